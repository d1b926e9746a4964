//! Remote serde definitions for `Span`, whose crate does not depend on serde.

use serde::{Deserialize, Serialize};

use crate::Span;

#[derive(Serialize, Deserialize)]
#[serde(remote = "Span")]
pub struct SpanDef {
    start: usize,
    end: usize,
}

type OptionalSpan = Option<Span>;

#[derive(Serialize, Deserialize)]
#[serde(remote = "OptionalSpan")]
pub(crate) enum OptionalSpanDef {
    None,
    Some(#[serde(with = "SpanDef")] Span),
}
