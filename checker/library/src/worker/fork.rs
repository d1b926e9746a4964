//! A forked child gets a forked worker, and a copy of device memory.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;

use omptarget_wire::{Request, descriptors};

use super::spawn::Ends;
use super::{Line, State, Worker};
use crate::judge::{self, Held, Run};
use crate::model::Storage;

/// Keeps every other thread from the worker and the checker, across a `fork`.
pub struct Fork {
    checker: Held,
    line: Line,
    /// What the child is to have.
    inheritance: io::Result<(State, File)>,
}

fn split(state: &mut State, storage: &File) -> io::Result<State> {
    let State::Running(worker) = state else {
        return Ok(if let State::Unstarted = state { State::Unstarted } else { State::Ended });
    };
    let ends = Ends::new()?;
    worker
        .exchange(Request::Fork, &mut Run::default())
        .map_err(|_| io::Error::other("the worker has ended"))?;
    descriptors::send(worker.channel.stream().as_fd(), &ends.for_worker(storage.as_fd()))?;
    Ok(State::Running(Worker::new(ends)))
}

impl Fork {
    /// `None` if the checker has not started, or a signal handler has interrupted it.
    pub fn prepare() -> Option<Self> {
        drop(judge::hold()?);
        let mut line = Line::take()?;
        let inheritance =
            Storage::empty_file().and_then(|storage| Ok((split(&mut line, &storage)?, storage)));
        let checker = judge::hold()?;
        let inheritance = inheritance
            .and_then(|(state, storage)| checker.arena.copy_to(&storage).map(|()| (state, storage)));
        Some(Self { checker, line, inheritance })
    }

    /// In the child. It reports only its own mistakes.
    pub fn inherit(mut self) -> io::Result<()> {
        self.checker.start_afresh();
        *self.line = State::Ended;
        let (state, storage) = self.inheritance?;
        self.checker.arena.move_to(storage).map(|()| *self.line = state)
    }
}
