//! Adds events to the profile so that a kill leaves whole JSON. The one exception is in `grow`.
//!
//! Linux can stop a write at any page boundary. So the file is its events, then spaces, then its trailer. New events
//! replace spaces, and none crosses a page boundary. A stream is simply appended to.

use std::io;

use omptarget_reports::output::{Destination, Output};

const PAGE: u64 = 4096;
const BUFFER: usize = 128 << 10;
/// The file doubles, within these bounds. It should grow seldom, because it then lacks its trailer for a moment.
const MIN_GROWTH: u64 = 64 << 10;
const MAX_GROWTH: u64 = 2 << 20;

pub struct ProfileFile {
    output: Output,
    trailer: String,
    /// The events that are not written yet.
    buffer: Vec<u8>,
    /// Where the written events end, and where the trailer starts.
    end: u64,
    capacity: u64,
}

impl ProfileFile {
    pub fn begin(mut output: Output, header: &str, trailer: String) -> io::Result<Self> {
        match output.destination {
            Destination::File => output.write_at(0, [header, &trailer].concat().as_bytes())?,
            Destination::Stream => output.append(header.as_bytes())?,
        }
        let end = header.len() as u64;
        Ok(Self { output, trailer, buffer: Vec::new(), end, capacity: end })
    }

    #[inline]
    pub fn add(&mut self, event: &[u8]) -> io::Result<()> {
        let room = (PAGE - (self.end + self.buffer.len() as u64) % PAGE) as usize;
        if event.len() > room && self.output.destination == Destination::File {
            self.buffer.resize(self.buffer.len() + room, b' ');
        }
        self.buffer.extend_from_slice(event);
        if self.buffer.len() >= BUFFER { self.flush() } else { Ok(()) }
    }

    /// After an error the file has the events of the last flush.
    pub fn flush(&mut self) -> io::Result<()> {
        let end = self.end + self.buffer.len() as u64;
        match self.output.destination {
            _ if self.buffer.is_empty() => {}
            Destination::Stream => self.output.append(&self.buffer)?,
            Destination::File => {
                let written = self.reserve(end).and_then(|()| self.output.write_at(self.end, &self.buffer));
                written.inspect_err(|_| _ = self.trim())?;
            }
        }
        self.end = end;
        self.buffer.clear();
        Ok(())
    }

    pub fn finish(&mut self) -> io::Result<()> {
        self.flush()?;
        match self.output.destination {
            Destination::File => self.trim(),
            Destination::Stream => self.output.append(self.trailer.as_bytes()),
        }
    }

    fn reserve(&mut self, end: u64) -> io::Result<()> {
        if end <= self.capacity {
            return Ok(());
        }
        let ample = (end + end.clamp(MIN_GROWTH, MAX_GROWTH)).next_multiple_of(PAGE);
        // The disk may have room only for what is needed now.
        self.grow(ample).or_else(|_| self.grow(end))
    }

    /// Moves the trailer. Between the last two writes the file has none, since no write changes two pages at once.
    fn grow(&mut self, capacity: u64) -> io::Result<()> {
        let (spaces, trailer) = (vec![b' '; BUFFER], self.trailer.len() as u64);
        for start in (self.capacity + trailer..capacity + trailer).step_by(BUFFER) {
            self.output.write_at(start, &spaces[..BUFFER.min((capacity + trailer - start) as usize)])?;
        }
        self.output.write_at(self.capacity, &spaces[..trailer as usize])?;
        self.output.write_at(capacity, self.trailer.as_bytes())?;
        self.capacity = capacity;
        Ok(())
    }

    /// Takes the spaces away.
    fn trim(&mut self) -> io::Result<()> {
        self.output.truncate(self.end + self.trailer.len() as u64)?;
        self.output.write_at(self.end, self.trailer.as_bytes())
    }
}
