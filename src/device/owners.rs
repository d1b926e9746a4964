//! Which of a pool's caches each thread uses.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::sync::Thread;

pub const CACHES: usize = 64;
/// The thread that has each cache, or 0.
static OWNERS: [AtomicUsize; CACHES] = [const { AtomicUsize::new(0) }; CACHES];
/// A thread that finds this many caches taken shares its first choice.
const CHOICES: usize = 4;

/// The thread, and the cache that it tries first.
#[inline(always)]
fn first_choice() -> (usize, usize) {
    // `thread` points into the thread's stack. Stacks are an odd number of pages apart, so this spreads them well.
    let Thread(thread) = Thread::current();
    (thread, (thread >> 12) % CACHES)
}

/// The thread's cache, if that takes no search.
#[inline(always)]
pub fn usual_cache() -> Option<u8> {
    let (thread, first) = first_choice();
    (OWNERS[first].load(Ordering::Relaxed) == thread).then_some(first as u8)
}

/// The cache in which this thread allocates.
#[inline(always)]
pub fn own_cache() -> u8 {
    #[cold]
    fn search() -> u8 {
        let (thread, first) = first_choice();
        let is_had = |&cache: &usize| match OWNERS[cache].load(Ordering::Relaxed) {
            0 => OWNERS[cache].compare_exchange(0, thread, Ordering::Relaxed, Ordering::Relaxed).is_ok(),
            owner => owner == thread,
        };
        (first..first + CHOICES).map(|cache| cache % CACHES).find(is_had).unwrap_or(first) as u8
    }
    usual_cache().unwrap_or_else(search)
}
