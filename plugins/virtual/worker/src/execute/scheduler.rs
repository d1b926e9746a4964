//! Chooses which thread of a team runs next. Each goes on until it has to wait, and the seed chooses their order.

use std::iter;

use omptarget_virtual_protocol::{MAX_THREADS, WARP};

/// What a thread waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    /// Only for the others to have a turn.
    Poll,
    /// For this many threads, or with 0 for all that have not ended.
    Barrier { number: u32, threads: u32 },
    /// For these lanes of its warp.
    Warp { mask: u32 },
    /// To learn which lanes are at the same point: the same site, equally deep in their stacks.
    ActiveMask { site: usize, depth: usize },
}

/// A thread's part in a warp's operation.
#[derive(Clone, Copy, Default)]
pub struct Exchange {
    /// It moves to `shared` when all have come, and stays there until the next operation.
    pub offered: u64,
    pub shared: u64,
    /// The lanes that were in its last operation.
    pub lanes: u32,
}

/// A set of threads: for each warp, a mask of its lanes.
type Lanes = [u32; (MAX_THREADS / WARP) as usize];

/// The threads that wait for the same.
struct Group {
    wait: Wait,
    lanes: Lanes,
}

pub struct Scheduler {
    pub exchanges: Vec<Exchange>,
    /// A round starts when no thread is ready, and releases those whose wait is over.
    pub round: u64,
    living: Lanes,
    ready: Vec<u32>,
    waiting: Vec<Group>,
    random: fastrand::Rng,
}

fn threads_of(warp: usize, mut lanes: u32) -> impl Iterator<Item = u32> {
    iter::from_fn(move || {
        let lane = (lanes != 0).then(|| lanes.trailing_zeros())?;
        lanes &= lanes - 1;
        Some(warp as u32 * WARP + lane)
    })
}

fn flip(lanes: &mut Lanes, thread: u32) {
    lanes[(thread / WARP) as usize] ^= 1 << (thread % WARP);
}

impl Group {
    fn threads(&self) -> impl Iterator<Item = u32> {
        self.lanes.into_iter().enumerate().flat_map(|(warp, lanes)| threads_of(warp, lanes))
    }
}

impl Scheduler {
    pub fn new(threads: usize) -> Self {
        let (living, ready, waiting) = Default::default();
        Self {
            exchanges: vec![Exchange::default(); threads],
            round: 0,
            living,
            ready,
            waiting,
            random: fastrand::Rng::with_seed(0),
        }
    }

    pub fn start_team(&mut self, seed: u64) {
        self.ready.extend(0..self.exchanges.len() as u32);
        self.ready.iter().for_each(|&thread| flip(&mut self.living, thread));
        self.random.seed(seed);
        self.random.shuffle(&mut self.ready);
    }

    #[inline(always)]
    pub fn note_wait(&mut self, thread: u32, wait: Wait) {
        let index = self.waiting.iter().rposition(|group| group.wait == wait).unwrap_or_else(|| {
            self.waiting.push(Group { wait, lanes: Lanes::default() });
            self.waiting.len() - 1
        });
        flip(&mut self.waiting[index].lanes, thread);
    }

    pub fn note_end(&mut self, thread: u32) {
        flip(&mut self.living, thread);
    }

    /// `None` if all have ended, or there is a deadlock.
    #[inline]
    pub fn next(&mut self) -> Option<u32> {
        if self.ready.is_empty() {
            self.start_round();
        }
        self.ready.pop()
    }

    /// One thread from each group of waiting threads, with the smallest group first.
    pub fn waits(&mut self) -> Vec<(u32, Wait)> {
        self.waiting.sort_by_key(|group| group.threads().count());
        self.waiting.iter().filter_map(|group| Some((group.threads().next()?, group.wait))).collect()
    }

    #[inline(never)]
    fn start_round(&mut self) {
        self.round += 1;
        // Lanes that are about to meet again do so before anybody asks which are active.
        self.release_lanes(|wait| if let Wait::Warp { mask } = wait { Some(mask) } else { None });
        if self.ready.is_empty() {
            self.release_lanes(|wait| matches!(wait, Wait::ActiveMask { .. }).then_some(0));
        }
        self.release_groups();
        // Any thread can come before any other. Neighbours still follow each other, which a shuffle would undo,
        // and the CPU's prefetching with it.
        let first = self.random.usize(..=self.ready.len());
        self.ready.rotate_left(first);
        if self.random.bool() {
            self.ready.reverse();
        }
    }

    /// Releases those lanes of a warp that wait for the same. `needs` gives the lanes that must be among them.
    fn release_lanes(&mut self, needs: impl Fn(Wait) -> Option<u32>) {
        self.waiting.retain_mut(|group| {
            let Some(needed) = needs(group.wait) else { return true };
            for (warp, (lanes, living)) in group.lanes.iter_mut().zip(self.living).enumerate() {
                if needed & living & !*lanes == 0 {
                    for number in threads_of(warp, *lanes) {
                        let exchange = &mut self.exchanges[number as usize];
                        (exchange.shared, exchange.lanes) = (exchange.offered, *lanes);
                        self.ready.push(number);
                    }
                    *lanes = 0;
                }
            }
            group.lanes != Lanes::default()
        });
    }

    /// Releases the threads that poll, and those at a barrier that is complete.
    fn release_groups(&mut self) {
        // A barrier counts whole warps, and a warp has come when all its living lanes have.
        let warps_in = |group: &Group| {
            group
                .lanes
                .iter()
                .zip(&self.living)
                .filter(|&(&lanes, &living)| lanes != 0 && lanes == living)
                .count()
        };
        self.waiting.retain(|group| {
            let is_over = match group.wait {
                Wait::Poll => true,
                Wait::Barrier { threads: 0, .. } => group.lanes == self.living,
                Wait::Barrier { threads, .. } => warps_in(group) >= threads.div_ceil(WARP) as usize,
                Wait::Warp { .. } | Wait::ActiveMask { .. } => false,
            };
            if is_over {
                for (first, &lanes) in (0..).step_by(WARP as usize).zip(&group.lanes) {
                    match lanes {
                        u32::MAX => self.ready.extend(first..first + WARP),
                        _ => self.ready.extend(threads_of((first / WARP) as usize, lanes)),
                    }
                }
            }
            !is_over
        });
    }
}
