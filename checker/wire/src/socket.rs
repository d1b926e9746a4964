//! The socket between the program and its worker.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::net::{self, RecvFlags, SendFlags};

/// Waking a thread that sleeps takes longer than a short kernel does, so a reader first polls for this long.
const POLLING: Duration = Duration::from_micros(100);
const MAX_SKIPS: u32 = 256;

pub struct Socket {
    stream: UnixStream,
    /// Polling in vain may keep the other side from its core. So after each such time, twice as many reads skip it.
    skips: u32,
    skips_left: u32,
}

impl From<UnixStream> for Socket {
    fn from(stream: UnixStream) -> Self {
        Self { stream, skips: 0, skips_left: 0 }
    }
}

impl Socket {
    fn poll(&mut self, bytes: &mut [u8]) -> Option<usize> {
        let start = Instant::now();
        while start.elapsed() < POLLING {
            if let Ok((count, _)) = net::recv(&self.stream, &mut *bytes, RecvFlags::DONTWAIT) {
                self.skips /= 2;
                return Some(count);
            }
        }
        self.skips = MAX_SKIPS.min(2 * self.skips + 1);
        self.skips_left = self.skips;
        None
    }
}

impl Read for Socket {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let polled = if self.skips_left == 0 { self.poll(bytes) } else { None };
        self.skips_left = self.skips_left.saturating_sub(1);
        polled.map_or_else(|| self.stream.read(bytes), Ok)
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(net::send(&self.stream, bytes, SendFlags::NOSIGNAL)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.stream.as_fd()
    }
}
