//! Gives each region an initial thread of its own.
//!
//! The launching thread calls the kernel. At the kernel's first call into OpenMP it enters a serialized parallel
//! region, which has its own barriers, tasks and settings. So a kernel that makes no such call pays nothing.

use std::cell::Cell;
use std::ptr;

use omptarget_plugin::batch::Launch;

use super::libomp::{self, libomp};
use super::team::{Inherited, Team};
use super::{helpers, partner};
use crate::signal_stack;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// It has run no device code.
    New,
    /// So far no image has used OpenMP, so it does not matter whether this is a helper thread.
    Unchecked,
    /// One of libomp's helper threads, which run `nowait` regions.
    Helper,
    /// Any other thread, outside a region or before the region's first call into OpenMP.
    NoTeam,
    InTeam,
}

/// The clauses of the next `teams` or `parallel` construct, which clang passes in calls of their own.
#[derive(Clone, Copy, Default)]
pub(super) struct Clauses {
    pub num_teams: i32,
    pub thread_limit: i32,
    pub num_threads: i32,
}

struct Thread {
    state: Cell<State>,
    /// The region that it is working on, or null.
    launch: Cell<*const Launch>,
    /// Only for `InTeam`.
    team: Cell<Team>,
    clauses: Cell<Clauses>,
}

thread_local! {
    static THREAD: Thread = const {
        Thread {
            state: Cell::new(State::New),
            launch: Cell::new(ptr::null()),
            team: Cell::new(Team::OF_HOST),
            clauses: Cell::new(Clauses { num_teams: 0, thread_limit: 0, num_threads: 0 }),
        }
    };
}

/// A launch that is running. Other threads may read it until the launching thread's call returns.
#[derive(Clone, Copy)]
pub(super) struct Running(*const Launch);

// SAFETY: nothing writes to a launch, or to its arguments, while it runs.
unsafe impl Sync for Running {}

impl Running {
    pub fn on_this_thread() -> Self {
        Self(THREAD.with(|thread| thread.launch.get()))
    }

    /// `None` for device code outside a region, such as a constructor.
    pub fn launch(&self) -> Option<&Launch> {
        // SAFETY: a `Running` is only used within the region that it was taken in.
        unsafe { self.0.as_ref() }
    }
}

/// The handle of the kernel that this thread is working on. A signal handler may ask.
pub fn running_kernel() -> Option<usize> {
    Running::on_this_thread().launch().map(|launch| launch.kernel)
}

/// Runs `kernel(launch)` as a region.
#[inline(always)]
pub fn run(launch: &Launch, kernel: impl Fn(&Launch) + Sync) {
    THREAD.with(
        #[inline(always)]
        |thread| match thread.state.get() {
            State::NoTeam => thread.run(launch, kernel),
            State::Unchecked if !libomp::is_connected() => thread.run(launch, kernel),
            _ => thread.prepare_and_run(launch, &kernel),
        },
    )
}

impl Thread {
    #[inline(always)]
    fn run(&self, launch: &Launch, kernel: impl FnOnce(&Launch)) {
        let outer = self.launch.replace(launch);
        kernel(launch);
        if self.state.get() == State::InTeam {
            self.leave_team();
        }
        self.launch.set(outer);
    }

    #[cold]
    fn prepare_and_run(&self, launch: &Launch, kernel: &(dyn Fn(&Launch) + Sync)) {
        if self.state.get() == State::New {
            signal_stack::provide();
            self.state.set(State::Unchecked);
        }
        if self.state.get() == State::Unchecked && libomp::is_connected() {
            self.state.set(if helpers::is_this_thread() { State::Helper } else { State::NoTeam });
        }
        match self.state.get() {
            State::Helper => {
                let (running, inherited) =
                    (Running(launch), Inherited::from_this_thread().without_host_team());
                partner::run(&|| {
                    run(running.launch().expect("it was made from a reference"), |launch| {
                        THREAD.with(|partner| partner.enter_team(inherited));
                        kernel(launch);
                    })
                });
            }
            // A region has called host code, which launches another.
            State::InTeam => {
                let outer = self.team.get();
                self.state.set(State::NoTeam);
                self.run(launch, kernel);
                self.set_team(outer);
            }
            _ => self.run(launch, kernel),
        }
    }

    fn set_team(&self, team: Team) {
        self.team.set(team);
        self.state.set(State::InTeam);
    }

    #[inline(never)]
    fn enter_team(&self, inherited: Inherited) {
        helpers::start_if_racing(inherited.host_threads);
        libomp().begin_serialized();
        self.set_team(Team::of_region(inherited));
    }

    #[inline(never)]
    fn leave_team(&self) {
        libomp().end_serialized();
        self.state.set(State::NoTeam);
    }
}

/// The calling thread's team. Every routine that depends on the team or the task asks for it first.
#[inline]
pub(super) fn team() -> Team {
    THREAD.with(|thread| {
        if thread.state.get() != State::InTeam {
            if thread.launch.get().is_null() {
                return Team::OF_HOST;
            }
            thread.enter_team(Inherited::from_this_thread());
        }
        thread.team.get()
    })
}

/// Runs `body` as a member of `team`, on a thread that libomp has provided or on the one that asked for them.
pub(super) fn as_member(running: Running, team: Team, body: impl FnOnce()) {
    THREAD.with(|thread| {
        if thread.state.get() == State::New {
            signal_stack::provide();
            thread.state.set(State::NoTeam);
        }
        let outer = (thread.state.get(), thread.launch.replace(running.0), thread.team.get());
        thread.set_team(team);
        body();
        thread.state.set(outer.0);
        thread.launch.set(outer.1);
        thread.team.set(outer.2);
    })
}

/// Keeps the calling thread in `team` for the tasks that it runs before its next region.
pub(super) fn stay_member(team: Team) {
    THREAD.with(|thread| thread.set_team(team));
}

pub(super) fn set_clauses(clauses: Clauses) {
    THREAD.with(|thread| thread.clauses.set(clauses));
}

pub(super) fn take_clauses() -> Clauses {
    THREAD.with(|thread| thread.clauses.take())
}
