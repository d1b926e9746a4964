//! One allocation of device memory. It ends as close to a page boundary as its alignment allows, so that
//! overruns fault.

use omptarget_notice::Origin;
use omptarget_trap::Span;

use super::{Window, poison};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Map,
    /// All of a region's private copies.
    Private,
    /// `omp_target_alloc`.
    Explicit,
    /// Pinned or managed memory, which the host has at the same address.
    Shared,
    /// The variables of an image.
    Image,
    /// Many small mappings, which are not checked one by one.
    Pack,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// It still holds an earlier block's data. Poisoning is delayed, because a copy may overwrite all of it.
    Recycled,
    /// It is all poison, and certainly has never been written.
    Unwritten,
    /// Some poison may be left.
    Partial,
    Defined,
}

bitflags::bitflags! {
    /// The reasons why a block is protected during a kernel.
    #[derive(Clone, Copy, Default)]
    pub struct Checks: u8 {
        /// Its first or last page has bytes outside the block.
        const REDZONE = 1;
        const POISON = 1 << 1;
        /// The host has newer bytes.
        const STALE = 1 << 2;
        /// The accesses are compared with those of `nowait` regions.
        const ORDER = 1 << 3;
    }
}

/// The state of a protected block during the current kernel.
#[derive(Clone, Copy, Default)]
pub struct LaunchState {
    pub checks: Checks,
    /// Whether this launch is checked in detail.
    pub is_sampled: bool,
    pub steps: u32,
    pub steps_of_first_thread: u32,
    pub unprotect_count: u32,
}

#[derive(Clone, Copy)]
pub struct Block {
    pub device: u32,
    /// Its pages, and the unmapped gaps on both sides. An access in a gap counts as an overrun of this block.
    pub reservation: Span,
    pub window: Window,
    pub bytes: Span,
    pub purpose: Purpose,
    pub content: Content,
    pub origin: Origin,
    /// Add this to a device address to get the host address.
    pub to_host: Option<usize>,
    pub launch_state: LaunchState,
    /// It is also mapped in the program, which may write to it unseen at any time.
    pub is_exposed: bool,
    /// The number of the last launch that had it as an argument or faulted on it. 0 if there was none.
    pub last_launch: u64,
    /// For how many launches after that it stays mapped in the worker.
    pub patience: u64,
}

impl Block {
    /// The unused bytes of its pages: before the block, and after it.
    pub fn redzones(&self) -> [Span; 2] {
        let pages = self.window.pages;
        let has_any = matches!(self.purpose, Purpose::Map | Purpose::Explicit);
        [Span { end: self.bytes.start, ..pages }, Span { start: self.bytes.end, ..pages }]
            .map(|redzone| if has_any { redzone } else { Span::default() })
    }

    pub fn poison_redzones(&self) {
        self.redzones().into_iter().for_each(|redzone| poison::fill(self.window, redzone));
    }

    /// Call this before the block is read.
    pub fn ensure_poisoned(&mut self) {
        if self.content == Content::Recycled {
            poison::fill(self.window, self.bytes);
            self.content = Content::Unwritten;
        }
    }

    /// Call this before every byte of `span` is written.
    pub fn expect_write(&mut self, span: Span) {
        if span == self.bytes {
            self.content = Content::Defined;
        } else {
            self.expect_partial_write();
        }
    }

    pub fn expect_partial_write(&mut self) {
        if self.content != Content::Defined {
            self.ensure_poisoned();
            self.content = Content::Partial;
        }
    }

    pub fn has_poison_in(&self, span: Span) -> bool {
        self.content == Content::Unwritten
            || self.content == Content::Partial && poison::is_in(self.window, self.bytes, span)
    }
}
