//! Finds races between a kernel's threads, for the checker.
//!
//! Threads run one at a time, so one clock gives each access a time. Each thread knows up to which time the accesses
//! of its warp, of its team and of all teams come before its own. A barrier or an atomic access moves those times
//! further than OpenMP promises, so a race may be missed, but none is made up.

use std::mem;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use omptarget_virtual_protocol::{MEMORY_SIZE, MEMORY_START, WARP};
use omptarget_wire::{Race, RacingAccess};

use crate::site::Site;

const WORD: usize = 8;
/// How many words are remembered. A word replaces an earlier one that has the same slot.
const SLOTS: usize = 1 << 17;
/// After this many accesses, the rest of the kernel is not checked.
const MAX_ACCESSES: u32 = 1 << 26;
const MAX_RACES: usize = 64;

static ARE_WANTED: AtomicBool = AtomicBool::new(false);
static FOUND: Mutex<Vec<Race>> = Mutex::new(Vec::new());

/// Returns the races of the kernels that `launch` runs.
pub fn find_in<R>(launch: impl FnOnce() -> R) -> (R, Vec<Race>) {
    ARE_WANTED.store(true, Ordering::Release);
    let result = launch();
    ARE_WANTED.store(false, Ordering::Release);
    (result, mem::take(&mut FOUND.lock().expect("a panic aborts")))
}

pub(super) fn are_wanted() -> bool {
    ARE_WANTED.load(Ordering::Acquire)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// With the value, if it is known.
    Write(Option<u64>),
}

/// What a thread has just done that may order it after others.
#[derive(Clone, Copy)]
pub enum Order {
    Barrier,
    Warp,
    /// An atomic or volatile read.
    Atomic(usize),
    /// It has got memory that another thread may have had.
    Allocation,
}

/// The accesses up to these times come before a thread's own.
#[derive(Clone, Copy, Default)]
struct Ordered {
    warp: u32,
    team: u32,
    all: u32,
}

#[derive(Clone, Copy, Default)]
struct Record {
    /// 0 if there is no record.
    time: u32,
    team: u32,
    thread: u16,
    /// A bit for each byte of the word.
    bytes: u8,
    site: Option<&'static Site>,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    word: usize,
    write: Record,
    value: Option<u64>,
    /// Thread 0 made that write, just after reading the word. When LLVM turns a team's serial code into code for all
    /// threads, the others make the same read for nothing, and only the write is left to thread 0.
    is_serial_update: bool,
    /// The latest, and the latest of another thread.
    reads: [Record; 2],
}

pub(super) struct Detector {
    slots: Vec<Slot>,
    time: u32,
    team: u32,
    threads: Vec<Ordered>,
    /// The latest `Ordered::all` in the team, which a barrier passes on.
    known_in_team: u32,
    /// The scheduler's round, and the time at which it started.
    round: (u64, u32),
    /// Each team has new memory at these addresses.
    shared_memory: Range<usize>,
    /// The pairs of sites that have raced.
    reported: Vec<[usize; 2]>,
}

impl Detector {
    pub fn new(threads: usize, shared_memory: Range<usize>) -> Self {
        let (slots, threads) = (vec![Slot::default(); SLOTS], vec![Ordered::default(); threads]);
        let (time, team, known_in_team, round, reported) = Default::default();
        Self { slots, time, team, threads, known_in_team, round, shared_memory, reported }
    }

    pub fn start_team(&mut self, number: u64) {
        (self.team, self.known_in_team) = (number as u32, 0);
        self.threads.fill(Ordered::default());
    }

    pub fn is_full(&self) -> bool {
        self.time >= MAX_ACCESSES
    }

    fn enter_round(&mut self, round: u64) {
        if self.round.0 != round {
            self.round = (round, self.time);
        }
    }

    pub fn order(&mut self, thread: u32, round: u64, order: Order) {
        self.enter_round(round);
        // Threads are released when a round starts. Those that have run since then are already past the barrier.
        let (own, (_, released)) = (&mut self.threads[thread as usize], self.round);
        match order {
            Order::Barrier => (own.team, own.all) = (own.team.max(released), self.known_in_team),
            Order::Warp => (own.warp, own.all) = (released, self.known_in_team),
            Order::Atomic(address) if self.shared_memory.contains(&address) => {
                (own.team, own.all) = (self.time, self.known_in_team);
            }
            Order::Atomic(_) | Order::Allocation => (own.all, self.known_in_team) = (self.time, self.time),
        }
    }

    pub fn access(&mut self, thread: u32, round: u64, bytes: Range<usize>, access: Access, site: &Site) {
        // The checker has the program's data elsewhere, so this memory is the device runtime's own.
        if bytes.start.wrapping_sub(MEMORY_START) < MEMORY_SIZE {
            return;
        }
        self.enter_round(round);
        self.time += 1;
        // SAFETY: the image outlives the launch, and so the detector.
        let site = Some(unsafe { &*std::ptr::from_ref(site) });
        for word in (bytes.start / WORD..bytes.end.div_ceil(WORD)).take(SLOTS) {
            let [start, end] =
                [bytes.start, bytes.end].map(|address| address.saturating_sub(word * WORD).min(WORD));
            let bytes = ((1u16 << end) - (1 << start)) as u8;
            self.access_word(
                word,
                Record { time: self.time, team: self.team, thread: thread as u16, bytes, site },
                access,
            );
        }
    }

    fn access_word(&mut self, word: usize, own: Record, access: Access) {
        // Arrays often lie a large power of two apart.
        let index = word.wrapping_add((word / SLOTS).wrapping_mul(40_503)) % SLOTS;
        let mut slot = Some(self.slots[index])
            .filter(|slot| slot.word == word)
            .unwrap_or(Slot { word, ..Slot::default() });
        let (ordered, is_shared) =
            (self.threads[usize::from(own.thread)], self.shared_memory.contains(&(word * WORD)));
        let races = |earlier: &Record| {
            let is_ordered = match earlier.team == own.team {
                false => is_shared,
                true if u32::from(earlier.thread) / WARP != u32::from(own.thread) / WARP => {
                    earlier.time <= ordered.team
                }
                true => earlier.thread == own.thread || earlier.time <= ordered.team.max(ordered.warp),
            };
            earlier.bytes & own.bytes != 0 && earlier.time > ordered.all && !is_ordered
        };
        let earlier_write = Some((slot.write, true)).filter(|(write, _)| races(write));
        let earlier = match access {
            Access::Read => {
                if (slot.reads[0].team, slot.reads[0].thread) != (own.team, own.thread) {
                    slot.reads[1] = slot.reads[0];
                }
                slot.reads[0] = own;
                earlier_write.filter(|(write, _)| !slot.is_serial_update || write.team != own.team)
            }
            Access::Write(value) => {
                // Storing the value that is there changes no result, and optimised code does it in all threads.
                let is_same = value.is_some() && value == slot.value && own.bytes == slot.write.bytes;
                let latest = slot.reads[0];
                slot.is_serial_update = own.thread == 0
                    && (latest.team, latest.thread) == (own.team, 0)
                    && latest.time > ordered.team;
                (slot.write, slot.value) = (own, value);
                let counts = |read: &Record| races(read) && (!slot.is_serial_update || read.team != own.team);
                let earlier_read = || slot.reads.into_iter().find(counts).map(|read| (read, false));
                earlier_write.or_else(earlier_read).filter(|_| !is_same)
            }
        };
        self.slots[index] = slot;
        if let Some(earlier) = earlier {
            self.report(
                word * WORD + (earlier.0.bytes & own.bytes).trailing_zeros() as usize,
                [earlier, (own, access != Access::Read)],
            );
        }
    }

    /// Each record comes with whether it is a write.
    fn report(&mut self, address: usize, records: [(Record, bool); 2]) {
        let sites = records.map(|(record, _)| record.site.map_or(0, |site| std::ptr::from_ref(site).addr()));
        if self.reported.len() < MAX_RACES && !self.reported.contains(&sites) {
            self.reported.push(sites);
            let accesses = records.map(|(Record { team, thread, site, .. }, writes)| RacingAccess {
                team,
                thread: thread.into(),
                writes,
                place: site.and_then(Site::place),
            });
            let is_in_team_memory = self.shared_memory.contains(&address);
            FOUND.lock().expect("a panic aborts").push(Race { address, is_in_team_memory, accesses });
        }
    }
}
