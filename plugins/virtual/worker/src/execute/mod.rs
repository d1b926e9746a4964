//! Answers the plugin's requests.

mod faults;
mod fibers;
mod grid;
pub mod heap;
mod image;
mod lines;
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
use omptarget_virtual_protocol::{Request, Start};
use omptarget_wire::Channel;

use self::image::Image;

/// Returns when the program has gone.
pub fn serve() -> Result<()> {
    // SAFETY: there is one thread, and the plugin has made standard input a socket.
    let socket = unsafe {
        match libc::fork() {
            0 => UnixStream::from_raw_fd(libc::STDIN_FILENO),
            -1 => return Err(io::Error::last_os_error().into()),
            _ => return Ok(()),
        }
    };
    report::connect(socket.try_clone()?);
    let mut requests = Channel::new(socket);
    let Start { settings, memory_start, reachable } = requests.receive()?;
    map_memory(memory_start, &reachable)?;
    faults::install_handlers();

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
                thread::Builder::new().spawn(move || {
                    grid::run(&launch, &image, settings);
                    drop(image);
                    report::answer(number, Ok(report::take_printed()));
                })?;
                continue;
            }
        };
        report::answer(number, answer);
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
