//! Runs the threads of one team. Each goes on until it has to wait, and the seed chooses their order.

use std::mem;
use std::ptr::NonNull;
use std::sync::Mutex;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use omptarget_virtual_protocol::WARP;

use super::team::{self, Suspension, Team, Wait};

const LANES: usize = WARP as usize;

/// Stacks outlast a kernel, because mapping one costs more than most threads do.
static SPARE_STACKS: Mutex<Vec<DefaultStack>> = Mutex::new(Vec::new());

type Fiber = Coroutine<(), Suspension, (), DefaultStack>;

enum State {
    New,
    Ready(Fiber),
    Waiting(Fiber, Suspension),
    Ended,
}

impl State {
    fn wait(&self) -> Option<Wait> {
        if let Self::Waiting(_, (wait, _)) = self { Some(*wait) } else { None }
    }
}

pub struct Scheduler<'t> {
    team: &'t Team<'t>,
    states: Vec<State>,
    ready: Vec<u32>,
    stacks: Vec<DefaultStack>,
}

impl<'t> Scheduler<'t> {
    pub fn new(team: &'t Team<'t>) -> Self {
        team.make_current();
        Self { team, states: Vec::new(), ready: Vec::new(), stacks: Vec::new() }
    }

    pub fn run(&mut self, number: u64) {
        let (team, mut running) = (self.team, self.team.threads.len());
        team.number.set(number);
        // SAFETY: the last team has ended.
        unsafe { team.image.poison(&team.shared_memory, team.launch.dynamic_group_memory as usize) };
        self.states.clear();
        self.states.resize_with(running, || State::New);
        self.ready.extend(0..running as u32);
        let mut random = fastrand::Rng::with_seed(!(u64::from(team.settings.seed) << 32 ^ number));
        loop {
            random.shuffle(&mut self.ready);
            while let Some(thread) = self.ready.pop() {
                running -= usize::from(self.resume(thread));
            }
            if running == 0 {
                return;
            }
            // Lanes that are about to meet again do so before anybody asks which are active.
            self.release_warps();
            if self.ready.is_empty() {
                self.answer_active_masks();
            }
            self.release_barriers();
            self.release(0..self.states.len(), Wait::Poll);
            if self.ready.is_empty() {
                self.report_deadlock();
            }
        }
    }

    /// True if the thread has ended.
    fn resume(&mut self, thread: u32) -> bool {
        self.team.thread.set(thread);
        let mut fiber = match mem::replace(&mut self.states[thread as usize], State::Ended) {
            State::Ready(fiber) => fiber,
            _ => Coroutine::with_stack(self.stack(), run_thread),
        };
        if let CoroutineResult::Yield(suspension) = fiber.resume(()) {
            self.states[thread as usize] = State::Waiting(fiber, suspension);
            return false;
        }
        self.stacks.push(fiber.into_stack());
        self.team.note_progress();
        true
    }

    fn stack(&mut self) -> DefaultStack {
        let spare = self.stacks.pop().or_else(|| SPARE_STACKS.lock().expect("a panic aborts").pop());
        spare.map_or_else(|| DefaultStack::new(self.team.settings.stack_size), Ok).unwrap_or_else(|error| {
            self.team.fail(&format!("no stack ({error}; lower LIBOMPTARGET_VIRTUAL_GPU_CORES)"), None)
        })
    }

    /// Makes those of `threads` ready that wait for this.
    fn release(&mut self, threads: impl Iterator<Item = usize>, wait: Wait) {
        for thread in threads {
            if self.states[thread].wait() == Some(wait)
                && let State::Waiting(fiber, _) = mem::replace(&mut self.states[thread], State::Ended)
            {
                self.states[thread] = State::Ready(fiber);
                self.ready.push(thread as u32);
            }
        }
    }

    /// The lanes of the warp that starts with thread `first` whose state is such.
    fn lanes(&self, first: usize, is_such: impl Fn(&State) -> bool) -> u32 {
        self.states[first..]
            .iter()
            .take(LANES)
            .enumerate()
            .map(|(lane, it)| u32::from(is_such(it)) << lane)
            .sum()
    }

    /// Releases each group of a warp's lanes that wait for the same. `needs` gives the lanes that must be in it.
    fn release_groups(&mut self, needs: impl Fn(Wait) -> Option<u32>) {
        for first in (0..self.states.len()).step_by(LANES) {
            let mut undecided = self.lanes(first, |state| state.wait().and_then(&needs).is_some());
            while undecided != 0 {
                let wait =
                    self.states[first + undecided.trailing_zeros() as usize].wait().expect("it is waiting");
                let group = self.lanes(first, |state| state.wait() == Some(wait));
                undecided &= !group;
                let living = self.lanes(first, |state| !matches!(state, State::Ended));
                if needs(wait).is_some_and(|needed| needed & living & !group == 0) {
                    let members = (0..LANES).filter(|lane| group >> lane & 1 == 1).map(|lane| first + lane);
                    for thread in members.clone().map(|index| &self.team.threads[index]) {
                        thread.shared.set(thread.offered.get());
                        thread.lanes.set(group);
                    }
                    self.release(members, wait);
                }
            }
        }
    }

    fn release_warps(&mut self) {
        self.release_groups(|wait| if let Wait::Warp { mask } = wait { Some(mask) } else { None });
    }

    fn answer_active_masks(&mut self) {
        self.release_groups(|wait| matches!(wait, Wait::ActiveMask { .. }).then_some(0));
    }

    /// A barrier counts whole warps, and a warp has come when all its living lanes have.
    fn release_barriers(&mut self) {
        let mut barriers: Vec<_> = self
            .states
            .iter()
            .filter_map(State::wait)
            .filter(|it| matches!(it, Wait::Barrier { .. }))
            .collect();
        barriers.dedup();
        for barrier in barriers {
            let Wait::Barrier { threads, .. } = barrier else { continue };
            let living = self
                .states
                .chunks(LANES)
                .filter(|warp| warp.iter().any(|state| !matches!(state, State::Ended)));
            let has_come = |warp: &&[State]| {
                warp.iter().all(|it| matches!(it, State::Ended) || it.wait() == Some(barrier))
            };
            let needed = if threads == 0 { living.clone().count() } else { threads.div_ceil(WARP) as usize };
            if living.filter(has_come).count() >= needed {
                self.release(0..self.states.len(), barrier);
            }
        }
    }

    /// Names a thread of the smallest group that waits for the same, and one of another group.
    fn report_deadlock(&self) -> ! {
        let waiting = self.states.iter().enumerate().filter_map(|(thread, state)| match state {
            // SAFETY: the site is in the image.
            State::Waiting(_, (wait, site)) => Some((thread, *wait, unsafe { &**site }.place())),
            _ => None,
        });
        let count = |wait| waiting.clone().filter(|other| other.1 == wait).count();
        let kind = |wait| {
            if let Wait::Barrier { number, .. } = wait {
                format!("barrier {number}")
            } else {
                "its warp".into()
            }
        };
        let (thread, wait, place) =
            waiting.clone().min_by_key(|it| count(it.1)).expect("a thread has not ended");
        let other = waiting.clone().find(|other| other.1 != wait).map_or(
            "the rest have ended".into(),
            |(thread, wait, place)| {
                format!(
                    "thread {thread} waits for {}{}",
                    kind(wait),
                    place.map(|it| format!(" at {it}")).unwrap_or_default()
                )
            },
        );
        self.team.thread.set(thread as u32);
        self.team.fail(&format!("a deadlock: {other}, which leaves a wait for {}", kind(wait)), place)
    }
}

impl Drop for Scheduler<'_> {
    fn drop(&mut self) {
        SPARE_STACKS.lock().expect("a panic aborts").append(&mut self.stacks);
    }
}

fn run_thread(yielder: &Yielder<(), Suspension>, (): ()) {
    let team = team::current();
    team.threads[team.thread.get() as usize].yielder.set(Some(NonNull::from(yielder)));
    // SAFETY: the plugin has found the entry in the image, and has counted its arguments.
    unsafe {
        mem::transmute::<usize, extern "C" fn(*const usize)>(team.launch.entry)(
            team.launch.arguments.as_ptr(),
        )
    }
}
