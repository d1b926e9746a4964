//! Why a construct's list items are refused.

use super::source::SourceString;
use super::strided::SectionError;

/// A compiler can tie members to their structure only up to here.
pub(super) const MAX_ITEMS: usize = 65_535;
/// Stops a mapper that was given a wild length before it takes all memory.
pub(super) const MAX_COMPONENTS: usize = 1 << 26;

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("the construct has {0} list items, and the limit is {MAX_ITEMS}")]
    Items(i32),
    #[error("the construct's mappers give more than {MAX_COMPONENTS} components, which is the limit")]
    Components,
    #[error("the mapper of {} nests deeper than the stack allows; does its data point back to itself?", item(*.0))]
    Depth(SourceString),
    #[error("{} has an impossible size: {size} bytes at {begin:#x}", item(*.name))]
    Size { name: SourceString, begin: usize, size: i64 },
    #[error("the section {} {cause}", item(*.name))]
    Section { name: SourceString, cause: SectionError },
}

fn item(name: SourceString) -> String {
    name.variable().map_or_else(|| "a list item".into(), |variable| variable.to_string())
}
