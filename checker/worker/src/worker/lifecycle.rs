//! Start, fork and exit. The worker exits when its program does. If device code ends the worker, the program
//! ends too.

use std::ffi::c_int;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{mem, process, ptr, thread};

use omptarget_wire::WorkerMessage;
use omptarget_wire::descriptors::{self, STORAGE, STREAM};

use super::channel;

/// The signals that device code causes itself. Signals from a terminal or a scheduler are for the program.
const FATAL: [c_int; 4] = [libc::SIGABRT, libc::SIGBUS, libc::SIGFPE, libc::SIGILL];

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, usize), argument: usize) -> c_int;
}

static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// Exits when the stream closes, even while a kernel runs.
fn watch_stream() {
    thread::spawn(|| {
        let mut stream = libc::pollfd { fd: STREAM, events: libc::POLLRDHUP, revents: 0 };
        // SAFETY: there is one descriptor.
        while unsafe { libc::poll(&mut stream, 1, -1) } != 1 {}
        channel::exit_now()
    });
}

/// The process starts with every signal blocked.
pub fn begin() {
    watch_stream();
    // SAFETY: nothing here uses the program's other descriptors, and the handlers have the right types.
    unsafe {
        libc::syscall(libc::SYS_close_range, STORAGE + 1, c_int::MAX, 0);
        libc::signal(libc::SIGCHLD, libc::SIG_IGN);
        // Rust's stack for signals is too small for a stack trace. The plugin gives one to a thread that has none.
        libc::sigaltstack(&libc::stack_t { ss_flags: libc::SS_DISABLE, ..mem::zeroed() }, ptr::null_mut());
        let mut own = mem::zeroed();
        for signal in FATAL.into_iter().chain([libc::SIGSEGV, libc::SIGTRAP]) {
            libc::signal(signal, killed as *const () as _);
            libc::sigaddset(&mut own, signal);
        }
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &own, ptr::null_mut());
    }
}

/// Reports calls of `exit` to the program. From here on, they come from device code.
pub fn forward_exit() {
    extern "C" fn exited(status: c_int, _: usize) {
        // SAFETY: null means every stream.
        unsafe { libc::fflush(ptr::null_mut()) };
        if !IS_EXITING.load(Ordering::Relaxed) {
            channel::lock().send(&WorkerMessage::Exited(status));
        }
    }
    // SAFETY: the handler has the right type.
    unsafe { on_exit(exited, 0) };
}

pub fn exit_normally() -> ! {
    IS_EXITING.store(true, Ordering::Relaxed);
    process::exit(0)
}

/// Returns in both processes. If `fork` fails, the new stream closes, which tells the forked program.
pub fn fork(own: [OwnedFd; descriptors::ALL.len()]) {
    // SAFETY: libomp handles its own threads across a fork. The only other thread watches the stream, and is
    // restarted here.
    unsafe {
        if libc::fork() == 0 {
            own.iter().zip(descriptors::ALL).for_each(|(new, place)| _ = libc::dup2(new.as_raw_fd(), place));
            watch_stream();
        }
    }
}

pub extern "C" fn killed(signal: c_int) -> ! {
    channel::lock().send(&WorkerMessage::Killed(signal));
    channel::exit_now()
}
