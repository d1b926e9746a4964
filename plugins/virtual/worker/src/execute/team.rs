//! The team that one of the CPU's threads is running, as its GPU threads see it. Each of those is a fiber.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use corosensei::Yielder;
use omptarget_virtual_protocol::{Launch, Settings, WARP, region};

use super::grid::Activity;
use super::image::Image;
use super::report;
use crate::site::Site;

/// Most polls end soon, so only after this many does it matter whether they see a change.
const UNWATCHED_POLLS: u32 = 4096;
const POLLS_IN_A_TURN: u32 = 256;
const MAX_WATCHED_ADDRESSES: usize = 1 << 16;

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

pub type Suspension = (Wait, *const Site);

#[derive(Default)]
pub struct Thread {
    pub yielder: Cell<Option<ptr::NonNull<Yielder<(), Suspension>>>>,
    /// Its value for a warp's operation. It moves to `shared` when all have come, and stays there until the next.
    pub offered: Cell<u64>,
    pub shared: Cell<u64>,
    /// The lanes that were in its last operation.
    pub lanes: Cell<u32>,
}

pub struct Team<'k> {
    pub launch: &'k Launch,
    pub image: &'k Image,
    pub settings: Settings,
    pub activity: &'k Activity,
    pub shared_memory: Range<usize>,
    pub threads: Vec<Thread>,
    pub number: Cell<u64>,
    /// The thread that is running.
    pub thread: Cell<u32>,
    idle_polls: Cell<u32>,
    polled_values: RefCell<HashMap<usize, u64>>,
}

thread_local! {
    static CURRENT: Cell<*const Team<'static>> = const { Cell::new(ptr::null()) };
}

/// For operations, which only a kernel's threads call.
pub fn current() -> &'static Team<'static> {
    // SAFETY: a team outlives its fibers.
    unsafe { CURRENT.get().as_ref() }.unwrap_or_else(|| report::fail("the virtual GPU has crashed".into()))
}

/// The place of `number` in a box of these sides.
pub fn coordinates(number: u64, [width, height, _]: [u32; 3]) -> [u64; 3] {
    let (width, height) = (u64::from(width), u64::from(height));
    [number % width, number / width % height, number / width / height]
}

impl<'k> Team<'k> {
    pub fn new(launch: &'k Launch, image: &'k Image, settings: Settings, activity: &'k Activity) -> Self {
        let threads = (0..launch.threads.iter().product()).map(|_: u32| Thread::default()).collect();
        let (number, thread, idle_polls, polled_values) = Default::default();
        let shared_memory = image.shared_memory();
        Self {
            launch,
            image,
            settings,
            activity,
            shared_memory,
            threads,
            number,
            thread,
            idle_polls,
            polled_values,
        }
    }

    pub fn make_current(&self) {
        CURRENT.set(ptr::from_ref(self).cast());
    }

    pub fn lane(&self) -> u32 {
        self.thread.get() % WARP
    }

    fn own(&self) -> &Thread {
        &self.threads[self.thread.get() as usize]
    }

    pub fn wait(&self, wait: Wait, site: &Site) {
        let yielder = self.own().yielder.get().expect("a fiber sets it first");
        // SAFETY: it is the running fiber's own.
        unsafe { yielder.as_ref() }.suspend((wait, site));
    }

    /// Waits for the lanes in `mask`. Gives those that have come, and a way to read the value that each offered.
    pub fn exchange(&self, mask: u32, value: u64, site: &Site) -> (u32, impl Fn(u32) -> u64) {
        if mask >> self.lane() & 1 == 0 {
            self.fail(
                &format!("a warp's operation whose mask, {mask:#x}, lacks the thread's own lane"),
                site.place(),
            );
        }
        self.own().offered.set(value);
        self.wait(Wait::Warp { mask }, site);
        let first = self.thread.get() - self.lane();
        (self.own().lanes.get(), move |lane| self.threads[(first + lane) as usize].shared.get())
    }

    pub fn active_mask(&self, site: &Site) -> u32 {
        // The yielder lies at the start of the fiber's stack.
        let depth = self
            .own()
            .yielder
            .get()
            .map_or(0, |start| start.addr().get().wrapping_sub((&raw const site).addr()));
        self.wait(Wait::ActiveMask { site: ptr::from_ref(site).addr(), depth }, site);
        self.own().lanes.get()
    }

    /// Lets the other threads run before this one reads `address`, or before it sleeps.
    pub fn poll(&self, address: Option<usize>, site: &Site) {
        self.wait(Wait::Poll, site);
        self.activity.polls.store(self.activity.polls.load(Relaxed) + 1, Relaxed);
        self.idle_polls.set(self.idle_polls.get().saturating_add(1));
        // What it waits for may need this core: another team, or the host's RPC server.
        if self.idle_polls.get().is_multiple_of(POLLS_IN_A_TURN) {
            std::thread::yield_now();
        }
        if self.idle_polls.get() > UNWATCHED_POLLS
            && address.is_some_and(|address| self.may_have_changed(address))
        {
            self.note_progress();
        }
        if self.activity.must_give_up.load(Relaxed) {
            let seconds = self.settings.patience;
            let what = format!(
                "a deadlock: for {seconds} s (LIBOMPTARGET_VIRTUAL_GPU_PATIENCE), all threads have waited for memory that does not change"
            );
            self.fail(&what, site.place());
        }
    }

    fn may_have_changed(&self, address: usize) -> bool {
        // The host may take its time to answer a request.
        if region(None).contains(&address) {
            return true;
        }
        // SAFETY: the kernel is about to read from the same page. If that is not its own, the fault is reported.
        let value = unsafe { ((address & !7) as *const u64).read_volatile() };
        let mut values = self.polled_values.borrow_mut();
        if values.len() == MAX_WATCHED_ADDRESSES {
            values.clear();
        }
        values.insert(address, value) != Some(value)
    }

    pub fn note_progress(&self) {
        self.idle_polls.set(0);
        self.activity.progress.store(self.activity.progress.load(Relaxed) + 1, Relaxed);
    }

    /// Blames the running thread.
    pub fn fail(&self, what: &str, place: Option<String>) -> ! {
        let (team, thread, seed) = (self.number.get(), self.thread.get(), self.settings.seed);
        let place = place.map(|place| format!(" at {place}")).unwrap_or_default();
        report::fail(format!("{what}, by thread {thread} of team {team}{place}, with seed {seed}"))
    }
}
