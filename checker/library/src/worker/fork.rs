//! A forked child gets a forked worker, and a copy of device memory.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;

use omptarget_wire::{Request, descriptors};

use super::spawn::Endpoints;
use super::{State, Worker, WorkerGuard};
use crate::analysis::{self, CheckerGuard, Run};
use crate::model::Storage;

/// Locks the worker and the checker across a `fork`.
pub struct Fork {
    checker: CheckerGuard,
    guard: WorkerGuard,
    /// The child's worker and device memory.
    for_child: io::Result<(State, File)>,
}

fn split(state: &mut State, storage: &File) -> io::Result<State> {
    let State::Running(worker) = state else {
        return Ok(if let State::Unstarted = state { State::Unstarted } else { State::Ended });
    };
    let endpoints = Endpoints::new()?;
    worker
        .exchange(Request::Fork, &mut Run::default())
        .map_err(|_| io::Error::other("the worker has ended"))?;
    descriptors::send(worker.channel.stream().as_fd(), &endpoints.for_worker(storage.as_fd()))?;
    Ok(State::Running(Worker::new(endpoints)))
}

impl Fork {
    /// `None` if the checker has not started, or a signal handler has interrupted it.
    pub fn prepare() -> Option<Self> {
        drop(analysis::lock()?);
        let mut guard = WorkerGuard::lock()?;
        let for_child = Storage::empty_file().and_then(|storage| Ok((split(&mut guard, &storage)?, storage)));
        let checker = analysis::lock()?;
        let for_child =
            for_child.and_then(|(state, storage)| checker.arena.copy_to(&storage).map(|()| (state, storage)));
        Some(Self { checker, guard, for_child })
    }

    /// Call this in the child, which then reports only its own mistakes.
    pub fn inherit(mut self) -> io::Result<()> {
        self.checker.reset_after_fork();
        *self.guard = State::Ended;
        let (state, storage) = self.for_child?;
        self.checker.arena.move_to(storage).map(|()| *self.guard = state)
    }
}
