//! Runs the virtual GPU's kernels in this process, where the checker sees their faults.

use std::io::{self, Write};
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::thread;

use omptarget_virtual_gpu::serve_in_checker;
use omptarget_virtual_protocol::Serve;
use omptarget_wire::WorkerMessage;

use super::channel;

const _: Serve = omptarget_virtual_gpu_serve;

#[unsafe(no_mangle)]
unsafe extern "C" fn omptarget_virtual_gpu_serve(socket: RawFd) {
    // SAFETY: the caller gives the socket away. The plugin will wait for the compilers that it starts.
    let socket = unsafe {
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        UnixStream::from_raw_fd(socket)
    };
    thread::spawn(|| {
        serve_in_checker(socket, fail).unwrap_or_else(|why| fail(format!("{why:#}"), Vec::new()))
    });
}

fn fail(why: String, printed: Vec<u8>) {
    // It is a file in memory, and there is nobody to tell if that is full.
    let _ = io::stdout().write_all(&printed).and_then(|()| io::stdout().flush());
    let mut channel = channel::lock();
    channel.send(&WorkerMessage::Failed(why));
    channel::exit_now()
}
