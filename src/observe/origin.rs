//! Where a mapping was made. The text is copied, since a mapping can outlive the library that made it.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use crate::abi::{SourceLocation, SourceString, Variable};
use crate::support::PointerCache;
use crate::support::sync::{Mutex, Rank};

/// A list item of a directive, as far as the compiler has told.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Source {
    pub place: Option<SourceLocation>,
    pub variable: Option<Variable>,
    pub declaration: Option<SourceLocation>,
}

/// The number of a [`Source`]. Equal ones share it, so reloading a library adds none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin(u32);

pub(super) struct Origins {
    numbers: BTreeMap<Source, Origin>,
    sources: Vec<Source>,
}

pub(super) static ORIGINS: Mutex<Origins> =
    Mutex::new(Rank::Origins, Origins { numbers: BTreeMap::new(), sources: Vec::new() });

/// Called for each new origin, under the lock.
pub(super) static ON_NEW: OnceLock<fn(Origin, &Source)> = OnceLock::new();

impl Origin {
    pub const UNKNOWN: Self = Self(0);

    pub fn of(source: Source) -> Self {
        let Origins { numbers, sources } = &mut *ORIGINS.lock();
        *numbers.entry(source).or_insert_with_key(|source| {
            sources.push(source.clone());
            let origin = Self(sources.len() as u32);
            ON_NEW.get().inspect(|tell| tell(origin, source));
            origin
        })
    }

    /// Of a kernel or a `declare target` variable.
    pub fn named(name: &str) -> Self {
        Self::of(Source { variable: Some(Variable(name.into())), ..Source::default() })
    }

    #[inline]
    pub(super) fn number(self) -> usize {
        self.0 as usize
    }

    pub(super) fn name(self) -> String {
        self.source().variable.map_or_else(|| "unknown".into(), |variable| variable.0)
    }

    pub fn source(self) -> Source {
        self.0.checked_sub(1).map(|index| ORIGINS.lock().sources[index as usize].clone()).unwrap_or_default()
    }
}

/// One thread's origins by the addresses of their strings. Stale once any library is unloaded.
#[derive(Default)]
pub struct OriginCache(PointerCache<Origin>);

impl OriginCache {
    #[inline]
    pub fn get(&mut self, directive: SourceString, item: SourceString) -> Origin {
        self.0.get((directive.address(), item.address())).unwrap_or_else(|| self.learn(directive, item))
    }

    #[cold]
    fn learn(&mut self, directive: SourceString, item: SourceString) -> Origin {
        let origin = Origin::of(Source {
            place: directive.place(),
            variable: item.variable(),
            declaration: item.declaration(),
        });
        self.0.insert((directive.address(), item.address()), origin);
        origin
    }
}
