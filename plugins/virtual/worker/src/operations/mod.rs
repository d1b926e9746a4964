//! What each site does. The names are NVPTX's intrinsics, PTX's instructions and the functions of CUDA's driver.

mod arithmetic;
mod assembly;
mod bits;
mod library;
mod threads;

use crate::execute::team;
use crate::site::{ASSEMBLY, Operation, Words};

/// One that we lack is reported when a thread gets to it. Most images hold code that never runs.
pub fn named(name: &str) -> Operation {
    let found = match name.strip_prefix(ASSEMBLY) {
        Some(text) => assembly::compile(text),
        None => name.strip_prefix("llvm.nvvm.").map_or_else(|| library::find(name), instruction),
    };
    let shown =
        name.strip_prefix(ASSEMBLY).and_then(|text| text.split_once(' ')).map_or(name, |(_, text)| text);
    let shown: String = shown.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(100).collect();
    let what = if name.contains([' ', '.']) {
        format!("a use of `{shown}`, which the virtual GPU lacks")
    } else {
        format!("a call of `{shown}`, which neither the image nor a GPU's driver defines")
    };
    found.unwrap_or_else(|| Box::new(move |site, _| team::current().fail(&what, site.place())))
}

fn instruction(name: &str) -> Option<Operation> {
    let parts: Vec<_> = name.split('.').collect();
    threads::find(&parts).or_else(|| bits::find(&parts)).or_else(|| arithmetic::find(&parts))
}

/// An operation with one result, which does not wait.
fn pure(result: impl Fn(&Words) -> u64 + Send + Sync + 'static) -> Option<Operation> {
    Some(Box::new(move |_, words| words[0] = result(words)))
}
