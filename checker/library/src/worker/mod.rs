//! Calls on the worker, one at a time. Its faults go to the judge, and its output to the program's streams.

mod libraries;
mod spawn;

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Mutex, PoisonError};
use std::{io, mem};

use omptarget_plugin::{Fault, FaultKind};
use omptarget_wire::{Answer, Channel, Order, Outcome, Report, Request};

pub use self::libraries::without_unused_libraries;
pub use self::spawn::{host_plugin, remember_start};
use crate::judge::{self, Run};

const UNUSED: i32 = -1;
const STARTING: i32 = -2;
/// The process is a forked child, and the worker its parent's.
const LOST: i32 = -3;

/// The descriptor of the stream, or one of the values above.
static STREAM: AtomicI32 = AtomicI32::new(UNUSED);
static WORKER: Mutex<State> = Mutex::new(State::Unstarted);

enum State {
    Unstarted,
    Running(Worker),
    Ended,
}

struct Worker {
    channel: Channel<UnixStream>,
    /// Its standard output and standard error.
    outputs: [File; 2],
}

/// Why the worker is of no more use.
enum End {
    Failed(Box<Fault>),
    Exited(i32),
    Killed(i32),
}

impl From<io::Error> for End {
    fn from(error: io::Error) -> Self {
        Self::Failed(Fault::other(format_args!("the checker's worker process has ended: {error}")))
    }
}

unsafe extern "C" {
    pub static stdout: *mut libc::FILE;
    static stderr: *mut libc::FILE;
}

pub fn unexpected(outcome: Outcome) -> Box<Fault> {
    Fault::other(format_args!("the checker's worker has answered {outcome:?}"))
}

/// Fails in a process that has forked away from its devices.
pub fn ensure_own() -> Result<(), Box<Fault>> {
    let why = "under the checker, as on a GPU, a child cannot use the devices that were in use before fork()";
    if STREAM.load(Ordering::Acquire) == LOST { Err(Fault::new(FaultKind::UNAVAILABLE, why)) } else { Ok(()) }
}

/// In a forked child. Gives whether it can still have a worker of its own.
pub fn leave_to_parent() -> bool {
    let stream = STREAM.load(Ordering::Acquire);
    if stream >= 0 {
        // SAFETY: its owner is never used or dropped again. The worker must not wait for this process.
        unsafe { libc::close(stream) };
    }
    STREAM.store(if stream == UNUSED { UNUSED } else { LOST }, Ordering::Release);
    stream == UNUSED
}

pub fn call(request: Request) -> Result<Outcome, Box<Fault>> {
    ensure_own()?;
    let _ = STREAM.compare_exchange(UNUSED, STARTING, Ordering::AcqRel, Ordering::Acquire);
    let mut state = WORKER.lock().unwrap_or_else(PoisonError::into_inner);
    if let State::Unstarted = *state {
        let cannot = |error| Fault::other(format_args!("cannot start the checker's worker process: {error}"));
        let (stream, outputs) =
            spawn::spawn(judge::with(|checker| checker.arena.descriptor())).map_err(cannot)?;
        STREAM.store(stream.as_raw_fd(), Ordering::Release);
        *state = State::Running(Worker { channel: Channel::new(stream), outputs });
    }
    let State::Running(worker) = &mut *state else {
        return Err(Fault::new(FaultKind::UNAVAILABLE, "the checker's worker process has ended"));
    };
    let (outcome, outputs) = (worker.carry_out(request), worker.outputs.each_ref().map(drain));
    if outcome.is_err() {
        STREAM.store(STARTING, Ordering::Release);
        *state = State::Ended;
    }
    drop(state);
    // SAFETY: there are that many bytes. The program then ends as it would have with the kernel in it.
    unsafe {
        for (text, stream) in outputs.iter().zip([stdout, stderr]).filter(|(text, _)| !text.is_empty()) {
            libc::fwrite(text.as_ptr().cast(), 1, text.len(), stream);
        }
        match outcome {
            Ok(Outcome::Failed(kind, why)) => Err(Fault::new(FaultKind(kind), why)),
            Ok(outcome) => Ok(outcome),
            Err(End::Failed(fault)) => Err(fault),
            Err(End::Exited(status)) => libc::exit(status),
            Err(End::Killed(signal)) => {
                libc::raise(signal);
                Err(Fault::other(format_args!("it has got signal {signal}")))
            }
        }
    }
}

fn drain(file: &File) -> Vec<u8> {
    let mut text = vec![0; file.metadata().map_or(0, |file| file.len() as usize)];
    if !text.is_empty() && file.read_exact_at(&mut text, 0).and_then(|()| file.set_len(0)).is_err() {
        text.clear();
    }
    text
}

impl Worker {
    fn carry_out(&mut self, request: Request) -> Result<Outcome, End> {
        let mut run = match &request {
            Request::Run(kernel) => judge::with(|checker| checker.launch(&kernel.arguments)),
            _ => Run::default(),
        };
        let outcome = self.exchange(request, &mut run)?;
        let mut returned = Vec::new();
        for pages in run.lent_by_host() {
            if let Outcome::Bytes(bytes) = self.exchange(Request::Read(pages), &mut Run::default())? {
                returned.push(bytes);
            }
        }
        judge::with(|checker| {
            checker.conclude(&mut run);
            checker.settle_loans(run, returned);
        });
        Ok(outcome)
    }

    fn exchange(&mut self, request: Request, run: &mut Run) -> Result<Outcome, End> {
        let changes = judge::with(|checker| mem::take(&mut checker.arena.changes));
        self.channel.send(&Order { changes, request })?;
        loop {
            let touch = match self.channel.receive()? {
                Report::Done(outcome) => return Ok(outcome),
                Report::Touched(touch) => touch,
                Report::Exited(status) => return Err(End::Exited(status)),
                Report::Killed(signal) => return Err(End::Killed(signal)),
                Report::Frames(_) => continue,
            };
            let mut trace = || match self.channel.send(&Answer::Trace).and_then(|()| self.channel.receive()) {
                Ok(Report::Frames(frames)) => frames,
                _ => Vec::new(),
            };
            let answer = judge::with(|checker| checker.touched(run, &touch, &mut trace));
            self.channel.send(&answer.map_err(End::Failed)?)?;
        }
    }
}
