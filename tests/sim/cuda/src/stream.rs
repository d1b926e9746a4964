//! Streams.

use std::sync::Arc;

use sim_core::lane::Lane;

/// How a stream relates to its context's default stream.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Default,
    /// Takes turns with the default stream.
    Blocking,
    NonBlocking,
}

pub struct Stream {
    pub gpu: usize,
    pub role: Role,
    pub lane: Arc<Lane>,
}

impl Stream {
    pub fn new(gpu: usize, role: Role) -> Arc<Self> {
        Arc::new(Self { gpu, role, lane: Lane::new() })
    }
}
