//! Runs one simulated GPU's kernels, in a process that cannot reach the program's memory.
//!
//! The arguments are the program's process id and the file behind device memory. Standard input is
//! a socket that carries requests and replies.

use std::error::Error;
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io::Write;
use std::os::fd::FromRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::parent_id;
use std::sync::mpsc::{self, Sender};
use std::sync::{LazyLock, Mutex};
use std::{env, mem, ptr, thread};

use sim_core::arena;
use sim_core::twin::service;
use sim_core::twin::wire::{self, FAULT_TAG, Request};

const STACK_BYTES: usize = 64 << 20;

// SAFETY: nothing else in this process uses standard input.
static SOCKET: LazyLock<UnixStream> =
    LazyLock::new(|| unsafe { UnixStream::from_raw_fd(libc::STDIN_FILENO) });
static REPLYING: Mutex<()> = Mutex::new(());

type Job = (u64, Request);

/// The latest is used first, since libomp keeps a team for each thread that it has seen.
static IDLE: Mutex<Vec<Sender<Job>>> = Mutex::new(Vec::new());

fn main() -> Result<(), Box<dyn Error>> {
    let [_, program, memory] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("only a simulated driver starts this program".into());
    };
    // SAFETY: this only sets an attribute of the process.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
    if parent_id() != program.parse()? {
        return Ok(());
    }
    arena::reserve(&File::options().read(true).write(true).open(memory)?)?;
    catch_faults();

    while let Ok((tag, message)) = wire::read_frame(&*SOCKET) {
        let request = Request::decode(&message).ok_or("a request makes no sense")?;
        let idle = IDLE.lock().unwrap().pop();
        idle.map_or_else(start_runner, Ok)?.send((tag, request))?;
    }
    // SAFETY: always sound. Exit handlers may belong to twins that are long unloaded.
    unsafe { libc::_exit(0) }
}

fn start_runner() -> std::io::Result<Sender<Job>> {
    let (sender, jobs) = mpsc::channel::<Job>();
    let own_sender = sender.clone();
    thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        for (tag, request) in jobs {
            // SAFETY: this process exists to be at the mercy of twins.
            let reply = unsafe { service::serve(request) };
            IDLE.lock().unwrap().push(own_sender.clone());
            let _replying = REPLYING.lock().unwrap();
            // If the program has gone, so will this process in a moment.
            let _ = (&*SOCKET).write_all(&wire::frame(tag, &wire::bytes(reply)));
        }
    })?;
    Ok(sender)
}

fn catch_faults() {
    extern "C" fn report(signal: c_int, information: &libc::siginfo_t, _: *mut c_void) {
        // SAFETY: the field is plain data, and both calls are allowed in a signal handler.
        unsafe {
            let frame = [FAULT_TAG, 16, signal as u64, information.si_addr() as u64];
            libc::write(libc::STDIN_FILENO, frame.as_ptr().cast(), size_of_val(&frame));
            libc::_exit(1)
        }
    }
    for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGTRAP, libc::SIGFPE, libc::SIGABRT] {
        // SAFETY: zeros are an empty action, and the handler has the form that SA_SIGINFO asks for.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = report as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
}
