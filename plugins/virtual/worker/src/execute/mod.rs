//! Answers the plugin's requests.

mod faults;
mod fibers;
mod grid;
pub mod heap;
mod image;
mod lines;
pub mod races;
pub mod report;
pub mod scheduler;
pub mod team;

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::FromRawFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result, ensure};
use omptarget_virtual_protocol::{Request, Settings, Start};
use omptarget_wire::Channel;

use self::image::Image;
pub use self::lines::place_of_instruction;
use self::report::Replies;

/// Whether the calling thread runs the threads of a kernel.
pub fn is_in_kernel() -> bool {
    team::running().is_some()
}

/// Returns when the program has gone.
pub fn serve_alone() -> Result<()> {
    // SAFETY: there is one thread, and the plugin has made standard input a socket.
    let socket = unsafe {
        match libc::fork() {
            0 => UnixStream::from_raw_fd(libc::STDIN_FILENO),
            -1 => return Err(io::Error::last_os_error().into()),
            _ => return Ok(()),
        }
    };
    let (replies, mut requests) = (Replies::new(&socket)?, Channel::new(socket));
    let Start { settings, memory_start, reachable } = requests.receive()?;
    map_memory(memory_start, &reachable)?;
    let for_failure = replies.clone();
    report::on_failure(move |why, printed| for_failure.end(why, printed));
    faults::install_handlers(&[libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL]);
    faults::ignore_terminal();
    answer_requests(requests, &replies, settings)
}

/// The checker handles SIGSEGV. `on_failure` gets why a kernel has failed and what it has printed, and must not return.
pub fn serve_in_checker(socket: UnixStream, on_failure: fn(String, Vec<u8>)) -> Result<()> {
    let (replies, mut requests) = (Replies::new(&socket)?, Channel::new(socket));
    let Start { settings, .. } = requests.receive()?;
    report::on_failure(on_failure);
    faults::install_handlers(&[libc::SIGFPE, libc::SIGILL]);
    answer_requests(requests, &replies, settings)
}

fn answer_requests(mut requests: Channel<UnixStream>, replies: &Replies, settings: Settings) -> Result<()> {
    let own_memory = File::options().read(true).write(true).open("/proc/self/mem")?;
    let not_memory = |address: usize| format!("{address:#x} is not device memory");
    let mut images = BTreeMap::new();
    while let Ok((number, request)) = requests.receive() {
        let answer = match request {
            Request::Load(bytes) => Image::load(bytes).map(|image| {
                let base = image.base;
                images.insert(base, Arc::new(image));
                base.to_ne_bytes().into()
            }),
            Request::Unload(base) => {
                images.remove(&base).map(|_| Vec::new()).context("there is no such image")
            }
            Request::Read(range) => {
                let mut bytes = vec![0; range.len()];
                own_memory
                    .read_exact_at(&mut bytes, range.start as u64)
                    .context(not_memory(range.start))
                    .map(|()| bytes)
            }
            Request::Write(address, bytes) => own_memory
                .write_all_at(&bytes, address as u64)
                .context(not_memory(address))
                .map(|()| Vec::new()),
            Request::Launch(launch) => {
                let image = images.get(&launch.image).context("there is no such image")?.clone();
                let replies = replies.clone();
                thread::Builder::new().spawn(move || {
                    grid::run(&launch, &image, settings);
                    drop(image);
                    replies.answer(number, Ok(report::take_printed()));
                })?;
                continue;
            }
        };
        replies.answer(number, answer);
    }
    Ok(())
}

/// Standard output is the memory's file.
fn map_memory(memory_start: usize, reachable: &[Range<usize>]) -> Result<()> {
    for range in reachable {
        let (access, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_FIXED_NOREPLACE);
        // SAFETY: the flag lets it replace nothing.
        unsafe {
            let offset = (range.start - memory_start) as i64;
            let start = libc::mmap(range.start as _, range.len(), access, flags, libc::STDOUT_FILENO, offset);
            ensure!(start as usize == range.start, "cannot map its memory: {}", io::Error::last_os_error());
            libc::madvise(start, range.len(), libc::MADV_DONTDUMP);
        }
    }
    Ok(())
}
