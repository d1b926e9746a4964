//! Runs a kernel's teams on the CPU's cores, and notices when they all spin in vain.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use omptarget_virtual_protocol::{Launch, Settings};

use super::image::Image;
use super::team::Team;
use super::{faults, races, report};

/// Teams start in any order within a group of this many, and the groups in order. LLVM's reductions rely on that.
const GROUP: u64 = 32;
/// Teams that wait for each other can be resident together, up to this many.
const MAX_RESIDENT: usize = 256;
/// After this long they are taken to wait for a team that has not started. Sooner, it may be the host that is late.
const STALL: Duration = Duration::from_millis(100);
const TICK: Duration = Duration::from_millis(5);

/// What one of the CPU's threads tells the watchdog.
#[derive(Default)]
pub struct Activity {
    pub progress: AtomicU64,
    pub polls: AtomicU64,
    is_done: AtomicBool,
    /// Tells it to report a deadlock.
    pub must_give_up: AtomicBool,
}

pub fn run(launch: &Launch, image: &Image, settings: Settings) {
    let (count, next) =
        (launch.teams.iter().fold(1, |all: u64, &it| all.saturating_mul(it.into())), AtomicU64::new(0));
    // One detector must see all teams. It misses those that get a thread of their own because others wait for them.
    let needs_detector = AtomicBool::new(races::are_wanted());
    let cores = if needs_detector.load(Relaxed) { 1 } else { settings.cores };
    let run_teams = |activity: &Activity| {
        let team = Team::new(launch, image, settings, activity, needs_detector.swap(false, Relaxed));
        while let Some(turn) = Some(next.fetch_add(1, Relaxed)).filter(|&turn| turn < count) {
            team.run(team_for(turn, count, settings.seed));
        }
        activity.is_done.store(true, Relaxed);
    };
    thread::scope(|scope| {
        let (sender, ended) = mpsc::channel();
        let start = || {
            let (activity, sender, run_teams) = (Arc::<Activity>::default(), sender.clone(), &run_teams);
            let own = activity.clone();
            let started = thread::Builder::new().spawn_scoped(scope, move || {
                faults::with_signal_stack(|| run_teams(&own));
                sender.send(())
            });
            started.unwrap_or_else(|error| {
                report::fail(format!("the virtual GPU cannot start a thread: {error}"))
            });
            Watched { activity, progress: 0, polls: 0, last_poll: None }
        };
        let mut watched: Vec<_> = (0..count.min(cores.into())).map(|_| start()).collect();
        let (mut running, mut moved) = (watched.len(), Instant::now());
        while running > 0 {
            if ended.recv_timeout(TICK).is_ok() {
                running -= 1;
                continue;
            }
            let states: Vec<_> = watched.iter_mut().filter_map(Watched::look).collect();
            // A thread that neither moves nor polls is computing, or has had no core.
            if states.contains(&State::Moving) || !states.contains(&State::Spinning) {
                moved = Instant::now();
            } else if moved.elapsed() > STALL && next.load(Relaxed) < count && running < MAX_RESIDENT {
                watched.push(start());
                running += 1;
            } else if settings.patience > 0
                && moved.elapsed().as_secs() >= settings.patience.into()
                && watched.iter().all(Watched::is_done_or_spins)
            {
                watched.iter().for_each(|it| it.activity.must_give_up.store(true, Relaxed));
            }
        }
    });
}

/// The team that starts after `turn` others.
fn team_for(turn: u64, count: u64, seed: u32) -> u64 {
    let first = turn - turn % GROUP;
    let mut group: Vec<_> = (first..count.min(first + GROUP)).collect();
    fastrand::Rng::with_seed(u64::from(seed) << 32 ^ first).shuffle(&mut group);
    group[(turn - first) as usize]
}

#[derive(PartialEq)]
enum State {
    Moving,
    Spinning,
    Silent,
}

/// With its counts at the last look.
struct Watched {
    activity: Arc<Activity>,
    progress: u64,
    polls: u64,
    last_poll: Option<Instant>,
}

impl Watched {
    /// `None` once it has no more teams.
    fn look(&mut self) -> Option<State> {
        let Activity { progress, polls, is_done, .. } = &*self.activity;
        let (progress, polls) = (progress.load(Relaxed), polls.load(Relaxed));
        let state = match (progress > self.progress, polls > self.polls) {
            (true, _) => State::Moving,
            (false, true) => State::Spinning,
            (false, false) => State::Silent,
        };
        if state == State::Spinning {
            self.last_poll = Some(Instant::now());
        }
        (self.progress, self.polls) = (progress, polls);
        (!is_done.load(Relaxed)).then_some(state)
    }

    /// One that has been silent for a second is doing work that the others may be waiting for.
    fn is_done_or_spins(&self) -> bool {
        self.activity.is_done.load(Relaxed) || self.last_poll.is_some_and(|then| then.elapsed().as_secs() < 1)
    }
}
