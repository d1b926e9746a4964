//! The team that one of the CPU's threads is running, as its GPU threads see it. Each of those is a fiber.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::mem;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::Relaxed;

use omptarget_virtual_protocol::{Launch, Settings, WARP, region};

use super::fibers::{self, Stack, Stacks};
use super::grid::Activity;
use super::image::Image;
use super::races::{Access, Detector, Order};
use super::report;
use super::scheduler::{Exchange, Scheduler, Wait};
use crate::site::Site;

/// Most polls end soon, so only after this many does it matter whether they see a change.
const UNWATCHED_POLLS: u32 = 4096;
const POLLS_IN_A_TURN: u32 = 256;
const MAX_WATCHED_ADDRESSES: usize = 1 << 16;

#[derive(Default)]
struct Thread {
    /// From when it starts until it ends.
    stack: RefCell<Option<Stack>>,
    /// 0 unless it has started and is waiting.
    stack_pointer: Cell<usize>,
    last_wait: Cell<Option<NonNull<Site>>>,
}

pub struct Team<'k> {
    pub launch: &'k Launch,
    pub image: &'k Image,
    pub settings: Settings,
    pub activity: &'k Activity,
    pub shared_memory: Range<usize>,
    threads: Vec<Thread>,
    scheduler: RefCell<Scheduler>,
    stacks: RefCell<Stacks>,
    /// That of `run`, while the threads are running.
    stack_pointer: Cell<usize>,
    pub number: Cell<u64>,
    /// The thread that is running.
    pub thread: Cell<u32>,
    idle_polls: Cell<u32>,
    polled_values: RefCell<HashMap<usize, u64>>,
    detector: Option<RefCell<Detector>>,
}

thread_local! {
    static CURRENT: Cell<*const Team<'static>> = const { Cell::new(ptr::null()) };
}

pub fn running() -> Option<&'static Team<'static>> {
    // SAFETY: a team outlives its fibers.
    unsafe { CURRENT.get().as_ref() }
}

/// For operations, which only a kernel's threads call.
pub fn current() -> &'static Team<'static> {
    running().unwrap_or_else(|| report::fail("the virtual GPU has crashed".into()))
}

/// The place of `number` in a box of these sides.
pub fn coordinates(number: u64, [width, height, _]: [u32; 3]) -> [u64; 3] {
    let (width, height) = (u64::from(width), u64::from(height));
    [number % width, number / width % height, number / width / height]
}

impl<'k> Team<'k> {
    pub fn new(
        launch: &'k Launch,
        image: &'k Image,
        settings: Settings,
        activity: &'k Activity,
        finds_races: bool,
    ) -> Self {
        let threads: Vec<_> = (0..launch.threads.iter().product()).map(|_: u32| Thread::default()).collect();
        let (number, thread, idle_polls, polled_values, stacks, stack_pointer) = Default::default();
        let shared_memory = image.shared_memory();
        Self {
            launch,
            image,
            settings,
            activity,
            detector: finds_races.then(|| RefCell::new(Detector::new(threads.len(), shared_memory.clone()))),
            shared_memory,
            scheduler: RefCell::new(Scheduler::new(threads.len())),
            threads,
            stacks,
            stack_pointer,
            number,
            thread,
            idle_polls,
            polled_values,
        }
    }

    /// Runs the team of this number to its end.
    pub fn run(&self, number: u64) {
        CURRENT.set(ptr::from_ref(self).cast());
        self.number.set(number);
        // SAFETY: the last team has ended.
        unsafe { self.image.poison(&self.shared_memory, self.launch) };
        self.scheduler.borrow_mut().start_team(!(u64::from(self.settings.seed) << 32 ^ number));
        self.detector.as_ref().inspect(|detector| detector.borrow_mut().start_team(number));
        if let Some(first) = self.next() {
            self.switch_to(first, &self.stack_pointer);
        }
    }

    /// `None` if all have ended.
    #[inline]
    fn next(&self) -> Option<u32> {
        let next = self.scheduler.borrow_mut().next();
        if next.is_none() {
            self.report_any_deadlock();
        }
        next
    }

    #[inline(always)]
    fn switch_to(&self, thread: u32, own: &Cell<usize>) {
        self.thread.set(thread);
        let stack_pointer = match self.own().stack_pointer.take() {
            0 => self.start_thread(),
            waiting => waiting,
        };
        // SAFETY: the stack pointer has just been taken or made.
        unsafe { fibers::switch(own.as_ptr(), stack_pointer) }
    }

    #[cold]
    fn start_thread(&self) -> usize {
        let stack = self.stacks.borrow_mut().take(self.settings.stack_size).unwrap_or_else(|error| {
            self.fail(&format!("no stack ({error}; lower LIBOMPTARGET_VIRTUAL_GPU_CORES)"), None)
        });
        self.own().stack.borrow_mut().insert(stack).prepare(run_threads)
    }

    /// Names a thread of the smallest group that waits for the same, and one of the largest.
    #[cold]
    fn report_any_deadlock(&self) {
        let describe = |&(thread, wait): &(u32, Wait)| {
            let awaited = if let Wait::Barrier { number, .. } = wait {
                format!("barrier {number}")
            } else {
                "its warp".into()
            };
            // SAFETY: the site is in the image.
            (
                thread,
                awaited,
                self.threads[thread as usize]
                    .last_wait
                    .get()
                    .and_then(|site| unsafe { site.as_ref() }.place()),
            )
        };
        let waits = self.scheduler.borrow_mut().waits();
        let Some((fewest, rest)) = waits.split_first() else { return };
        let others =
            rest.last().map(describe).map_or("the rest have ended".into(), |(thread, awaited, place)| {
                format!(
                    "thread {thread} waits for {awaited}{}",
                    place.map(|it| format!(" at {it}")).unwrap_or_default()
                )
            });
        let (thread, awaited, place) = describe(fewest);
        self.thread.set(thread);
        self.fail(&format!("a deadlock ({others}) in a wait for {awaited}"), place)
    }

    pub fn lane(&self) -> u32 {
        self.thread.get() % WARP
    }

    fn own(&self) -> &Thread {
        &self.threads[self.thread.get() as usize]
    }

    #[inline(always)]
    pub fn wait(&self, wait: Wait, site: &Site) {
        let (thread, own) = (self.thread.get(), self.own());
        own.last_wait.set(Some(site.into()));
        let next = {
            let mut scheduler = self.scheduler.borrow_mut();
            scheduler.note_wait(thread, wait);
            scheduler.next()
        };
        match next {
            Some(next) if next != thread => self.switch_to(next, &own.stack_pointer),
            Some(_) => {}
            None => self.report_any_deadlock(),
        }
        match wait {
            Wait::Barrier { .. } => self.note_order(Order::Barrier),
            Wait::Warp { .. } => self.note_order(Order::Warp),
            Wait::Poll | Wait::ActiveMask { .. } => {}
        }
    }

    #[inline(always)]
    pub fn note_order(&self, order: Order) {
        if let Some(detector) = &self.detector {
            detector.borrow_mut().order(self.thread.get(), self.scheduler.borrow().round, order);
        }
    }

    /// Call this before a plain load or store.
    pub fn note_access(&self, bytes: Range<usize>, access: Access, site: &Site) {
        let Some(detector) = self.detector.as_ref().filter(|detector| !detector.borrow().is_full()) else {
            return;
        };
        // Another thread will get this stack.
        let top = self.own().stack.borrow().as_ref().map_or(0, |stack| stack.top);
        if top.wrapping_sub(bytes.start) > self.settings.stack_size {
            if access != Access::Read {
                // Otherwise a long team could pass for one that spins, and the next would start with no detector.
                self.note_progress();
            }
            detector.borrow_mut().access(
                self.thread.get(),
                self.scheduler.borrow().round,
                bytes,
                access,
                site,
            );
        }
    }

    fn exchange_of(&self, thread: u32) -> Exchange {
        self.scheduler.borrow().exchanges[thread as usize]
    }

    /// Waits for the lanes in `mask`. Gives those that have come, and a way to read the value that each offered.
    pub fn exchange(&self, mask: u32, value: u64, site: &Site) -> (u32, impl Fn(u32) -> u64) {
        if mask >> self.lane() & 1 == 0 {
            self.fail(
                &format!("a warp's operation whose mask, {mask:#x}, lacks the thread's own lane"),
                site.place(),
            );
        }
        self.scheduler.borrow_mut().exchanges[self.thread.get() as usize].offered = value;
        self.wait(Wait::Warp { mask }, site);
        let first = self.thread.get() - self.lane();
        (self.exchange_of(self.thread.get()).lanes, move |lane| self.exchange_of(first + lane).shared)
    }

    pub fn active_mask(&self, site: &Site) -> u32 {
        let depth =
            self.own().stack.borrow().as_ref().map_or(0, |stack| stack.top - (&raw const site).addr());
        self.wait(Wait::ActiveMask { site: ptr::from_ref(site).addr(), depth }, site);
        self.exchange_of(self.thread.get()).lanes
    }

    /// Lets the other threads run before this one reads `address`, or before it sleeps.
    pub fn poll(&self, address: Option<usize>, site: &Site) {
        self.wait(Wait::Poll, site);
        address.inspect(|&address| self.note_order(Order::Atomic(address)));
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

    fn note_progress(&self) {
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

/// A fiber's start. When its thread ends and the next has not started, that one takes over the stack.
extern "C" fn run_threads() -> ! {
    let team = current();
    // SAFETY: the plugin has found the entry in the image, and has counted its arguments.
    let entry = unsafe { mem::transmute::<usize, extern "C" fn(*const usize)>(team.launch.entry) };
    loop {
        entry(team.launch.arguments.as_ptr());
        team.note_progress();
        team.scheduler.borrow_mut().note_end(team.thread.get());
        let stack = team.own().stack.take().expect("it is running on it");
        let next = team.next().inspect(|&next| team.thread.set(next));
        let stack_pointer = next.map_or(&team.stack_pointer, |_| &team.own().stack_pointer).take();
        if stack_pointer == 0 {
            team.own().stack.replace(Some(stack));
        } else {
            team.stacks.borrow_mut().give_back(stack);
            // SAFETY: the stack pointer has just been taken, and nothing uses this stack before the switch.
            unsafe { fibers::switch(&mut 0, stack_pointer) };
        }
    }
}
