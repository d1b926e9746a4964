//! What the compiler has told about directives and their list items.

use std::collections::BTreeMap;

use omptarget_notice::Origin;

use super::Line;

#[derive(Default)]
pub struct Source {
    pub line: Option<Line>,
    pub variable: Option<String>,
}

#[derive(Default)]
pub struct Sources(BTreeMap<Origin, Source>);

impl Sources {
    pub fn learn(&mut self, origin: Origin, source: Source) {
        self.0.insert(origin, source);
    }

    pub fn line(&self, origin: Origin) -> Option<Line> {
        self.0.get(&origin)?.line.clone()
    }

    pub fn variable(&self, origin: Origin) -> Option<String> {
        self.0.get(&origin)?.variable.clone()
    }

    /// As ` at FILE:LINE`, or nothing.
    pub fn at(&self, origin: Origin) -> String {
        Line::at(self.line(origin).as_ref())
    }

    /// For a sentence.
    pub fn name(&self, origin: Origin) -> String {
        self.variable(origin).map_or_else(|| "an unnamed variable".into(), |name| format!("'{name}'"))
    }

    /// For a clause.
    pub fn item(&self, origin: Origin) -> String {
        self.variable(origin).unwrap_or_else(|| "...".into())
    }
}
