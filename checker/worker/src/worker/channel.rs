//! The channel to the program. One thread uses it at a time.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use omptarget_wire::descriptors::{self, STREAM};
use omptarget_wire::{Channel, Socket, WorkerMessage};
use serde::de::DeserializeOwned;

static CHANNEL: LazyLock<Mutex<Channel<Socket>>> =
    // SAFETY: the process starts with this descriptor, and nothing else takes it.
    LazyLock::new(|| Mutex::new(Channel::new(unsafe { UnixStream::from_raw_fd(STREAM) }.into())));

pub struct ChannelGuard(MutexGuard<'static, Channel<Socket>>);

thread_local!(static KEPT: Cell<Option<ManuallyDrop<ChannelGuard>>> = const { Cell::new(None) });

pub fn lock() -> ChannelGuard {
    let wait = || ChannelGuard(CHANNEL.lock().unwrap_or_else(PoisonError::into_inner));
    KEPT.take().map_or_else(wait, ManuallyDrop::into_inner)
}

/// Keeps the channel locked by this thread, until one of its signal handlers calls `lock`.
pub fn keep(channel: ChannelGuard) {
    KEPT.set(Some(ManuallyDrop::new(channel)));
}

/// Ends the process at once, whatever its threads are doing.
pub fn exit_now() -> ! {
    // SAFETY: always allowed.
    unsafe { libc::_exit(0) }
}

/// Without the program there is nothing to do, so any failure ends the process.
impl ChannelGuard {
    pub fn send(&mut self, report: &WorkerMessage) {
        self.0.send(report).unwrap_or_else(|_| exit_now());
    }

    pub fn receive_descriptors(&mut self) -> [OwnedFd; descriptors::ALL.len()] {
        descriptors::receive(self.0.stream().as_fd()).unwrap_or_else(|_| exit_now())
    }

    pub fn receive<M: DeserializeOwned>(&mut self) -> M {
        self.0.receive().unwrap_or_else(|_| exit_now())
    }
}
