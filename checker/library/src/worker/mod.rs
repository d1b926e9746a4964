//! Sends requests to the worker, one at a time. Its faults go to `analysis`, and its output to the program's
//! streams.

mod device;
mod fork;
mod libraries;
mod spawn;

use std::fs::File;
use std::ops::{Deref, DerefMut};
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{io, mem, thread};

use omptarget_plugin::{Fault, FaultKind};
use omptarget_wire::{Channel, Command, FaultReply, Outcome, Request, Socket, Trace, WorkerMessage};

pub use self::device::{DeviceKind, note_gpu_bitcode};
pub use self::fork::Fork;
pub use self::libraries::without_unused_libraries;
use self::spawn::Endpoints;
pub use self::spawn::{plugin_file, remember_start};
use crate::analysis::{self, Run, this_thread};

static WORKER: Mutex<State> = Mutex::new(State::Unstarted);
static CALLER: AtomicU64 = AtomicU64::new(0);

enum State {
    Unstarted,
    Running(Worker),
    Ended,
    /// This thread has shut the worker down, and is about to exit the program.
    ShutDown(libc::pthread_t),
}

/// Exclusive access to the worker.
struct WorkerGuard(MutexGuard<'static, State>);

impl WorkerGuard {
    /// `None` in a signal handler that has interrupted a call.
    fn lock() -> Option<Self> {
        (CALLER.load(Ordering::Relaxed) != this_thread())
            .then(|| Self::of(WORKER.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    fn of(guard: MutexGuard<'static, State>) -> Self {
        CALLER.store(this_thread(), Ordering::Relaxed);
        Self(guard)
    }
}

impl Drop for WorkerGuard {
    fn drop(&mut self) {
        CALLER.store(0, Ordering::Relaxed);
    }
}

impl Deref for WorkerGuard {
    type Target = State;

    fn deref(&self) -> &State {
        &self.0
    }
}

impl DerefMut for WorkerGuard {
    fn deref_mut(&mut self) -> &mut State {
        &mut self.0
    }
}

struct Worker {
    channel: Channel<Socket>,
    /// Its standard output and standard error.
    outputs: [File; 2],
}

/// Why the worker can no longer be used.
enum Termination {
    Failed(Box<Fault>),
    Exited(i32),
    Killed(i32),
}

impl From<io::Error> for Termination {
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

fn unavailable() -> Box<Fault> {
    Fault::new(
        FaultKind::UNAVAILABLE,
        "the checker's worker process has ended, or a signal has interrupted it",
    )
}

pub fn call(request: Request) -> Result<Outcome, Box<Fault>> {
    let mut guard = WorkerGuard::lock().ok_or_else(unavailable)?;
    if let State::Unstarted = *guard {
        let storage = analysis::with(|checker| checker.arena.descriptor().try_clone_to_owned());
        let cannot = |error| Fault::other(format_args!("cannot start the checker's worker process: {error}"));
        *guard = State::Running(Worker::new(storage.and_then(spawn::spawn).map_err(cannot)?));
    }
    let worker = match *guard {
        State::Running(ref mut worker) => worker,
        State::ShutDown(thread) if thread != this_thread() => {
            drop(guard);
            loop {
                thread::park();
            }
        }
        _ => return Err(unavailable()),
    };
    let (outcome, outputs) = (worker.execute(request), worker.outputs.each_ref().map(drain));
    if outcome.is_err() {
        *guard = State::Ended;
    }
    drop(guard);
    print(outputs);
    // SAFETY: the program ends in the same way as if the kernel had run in it.
    unsafe {
        match outcome {
            Ok(Outcome::Failed(kind, why)) => Err(Fault::new(FaultKind(kind), why)),
            Ok(outcome) => Ok(outcome),
            Err(Termination::Failed(fault)) => Err(fault),
            Err(Termination::Exited(status)) => libc::exit(status),
            Err(Termination::Killed(signal)) => {
                libc::raise(signal);
                Err(Fault::other(format_args!("it has got signal {signal}")))
            }
        }
    }
}

/// Asks an idle worker to exit, and waits for it. A busy worker exits after the program does.
pub fn shut_down() {
    let Ok(mut guard) = WORKER.try_lock().map(WorkerGuard::of) else { return };
    if let State::Running(mut worker) = mem::replace(&mut *guard, State::ShutDown(this_thread())) {
        drop(guard);
        let _ = worker.exchange(Request::Exit, &mut Run::default());
        print(worker.outputs.each_ref().map(drain));
    }
}

/// Writes through the program's stdio streams, to keep the order with what they have buffered.
fn print(outputs: [Vec<u8>; 2]) {
    // SAFETY: each pointer and length come from one vector.
    unsafe {
        for (text, stream) in outputs.iter().zip([stdout, stderr]).filter(|(text, _)| !text.is_empty()) {
            libc::fwrite(text.as_ptr().cast(), 1, text.len(), stream);
            // Fortran's units write past this buffer.
            libc::fflush(stream);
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
    fn new(Endpoints { ours, outputs, .. }: Endpoints) -> Self {
        Self { channel: Channel::new(ours.into()), outputs }
    }

    fn execute(&mut self, request: Request) -> Result<Outcome, Termination> {
        let mut run = match &request {
            Request::Run(kernel) => analysis::with(|checker| checker.launch(&kernel.arguments)),
            _ => Run::default(),
        };
        let outcome = self.exchange(request, &mut run)?;
        let mut returned = Vec::new();
        for pages in run.pages_to_write_back() {
            match self.exchange(Request::Read(pages), &mut Run::default())? {
                Outcome::Bytes(bytes) => returned.push(bytes),
                other => return Err(Termination::Failed(unexpected(other))),
            }
        }
        analysis::with(|checker| {
            if let Outcome::Races(races) = &outcome {
                races.iter().for_each(|race| checker.report_kernel_race(&mut run, race));
            }
            checker.finish_launch(&mut run);
            checker.release_temporary_pages(run, returned);
        });
        Ok(outcome)
    }

    fn exchange(&mut self, request: Request, run: &mut Run) -> Result<Outcome, Termination> {
        let changes = analysis::with(|checker| mem::take(&mut checker.arena.changes));
        self.channel.send(&Command { changes, request })?;
        loop {
            let fault = match self.channel.receive()? {
                WorkerMessage::Done(outcome) => return Ok(outcome),
                WorkerMessage::Faulted(fault) => fault,
                WorkerMessage::Exited(status) => return Err(Termination::Exited(status)),
                WorkerMessage::Killed(signal) => return Err(Termination::Killed(signal)),
                WorkerMessage::Failed(why) => return Err(Termination::Failed(Fault::other(why))),
                WorkerMessage::Traced(_) => continue,
            };
            let mut trace =
                || match self.channel.send(&FaultReply::Trace).and_then(|()| self.channel.receive()) {
                    Ok(WorkerMessage::Traced(trace)) => trace,
                    _ => Trace::Frames(Vec::new()),
                };
            let answer = analysis::with(|checker| checker.on_device_fault(run, &fault, &mut trace));
            self.channel.send(&answer.map_err(Termination::Failed)?)?;
        }
    }
}
