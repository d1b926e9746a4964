//! Asynchronous copies. Nothing but their signals orders them, and they read their source late.
//!
//! ROCr puts a GPU's short copies in one ring. So one that waits for a signal also holds up those after it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use sim_core::handles::Handle;
use sim_core::lane::Lane;
use sim_core::memory::{Block, Gpus, Kind, MEMORY};
use sim_core::report::note;
use sim_core::strided::{self, Layout, Shape};
use sim_core::threads::{self, Jitter};

use crate::signal::{Completion, Dependency};

/// Keeps the delays of copies apart from those of any queue.
const JITTER_QUEUE: u64 = 1 << 32;
const LONGEST_IN_RING: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub struct Transfer {
    pub to: Layout,
    pub from: Layout,
    /// Not empty.
    pub shape: Shape,
    /// Those that must have access to both sides.
    pub gpus: Gpus,
}

impl Transfer {
    pub fn start(self, dependencies: &[Handle], completion: Handle) {
        static COPIES: AtomicU64 = AtomicU64::new(0);
        self.locate("a copy's destination", self.to);
        self.locate("a copy's source", self.from);
        let dependencies: Vec<_> = dependencies.iter().copied().map(Dependency::new).collect();
        let completion = Completion::new(completion);
        let mut jitter = Jitter::new(JITTER_QUEUE, COPIES.fetch_add(1, Ordering::Relaxed));
        let copy = move || {
            jitter.pause();
            let (target, to) = self.locate("the destination of a queued copy", self.to);
            let (source, from) = self.locate("the source of a queued copy", self.from);
            note(format_args!("copy {source:x?} to {target:x?} {:?}", self.shape));
            // SAFETY: both sides were just checked, and whoever locks memory keeps it valid until unlocking.
            unsafe { strided::copy(to, from, self.shape) };
            completion.finish();
        };
        self.ring().push(move |jitter| {
            jitter.pause();
            dependencies.into_iter().for_each(Dependency::wait);
            threads::spawn(copy);
        });
    }

    /// Where the copy waits for its signals.
    fn ring(&self) -> Arc<Lane> {
        static RINGS: Mutex<BTreeMap<usize, Arc<Lane>>> = Mutex::new(BTreeMap::new());
        match self.gpus.iter().next().filter(|_| self.shape.bytes() < LONGEST_IN_RING) {
            Some(gpu) => RINGS.lock().unwrap().entry(gpu).or_insert_with(Lane::new).clone(),
            None => Lane::new(),
        }
    }

    /// What one side is, and where the simulator finds it.
    fn locate(&self, what: &str, side: Layout) -> (Kind, Layout) {
        let span = side.span(self.shape);
        let block = MEMORY.require(what, side.start, span);
        for gpu in self.gpus.iter() {
            MEMORY.require_reachable(what, gpu, side.start, span);
        }
        (block.kind, Layout { start: locate(&block, side.start, span), ..side })
    }
}

/// Where the simulator finds these bytes of a block.
pub fn locate(block: &Block, address: u64, size: u64) -> u64 {
    match block.kind {
        Kind::Locked { host } => host + (address - block.start),
        _ => MEMORY.alias(address, size) as u64,
    }
}
