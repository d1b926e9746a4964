//! Length-prefixed messages over any byte stream.

use std::io::{self, BufReader, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

const HEADER: usize = size_of::<u64>();

pub struct Channel<S>(BufReader<S>);

impl<S: Read + Write> Channel<S> {
    pub fn new(stream: S) -> Self {
        Self(BufReader::new(stream))
    }

    pub fn stream(&self) -> &S {
        self.0.get_ref()
    }

    /// Whether a message has begun to arrive that polling the stream would not show.
    pub fn has_buffered(&self) -> bool {
        !self.0.buffer().is_empty()
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut bytes = postcard::to_extend(message, vec![0; HEADER]).map_err(io::Error::other)?;
        let length = (bytes.len() - HEADER) as u64;
        bytes[..HEADER].copy_from_slice(&length.to_le_bytes());
        self.0.get_mut().write_all(&bytes)
    }

    pub fn receive<M: DeserializeOwned>(&mut self) -> io::Result<M> {
        let mut length = [0; HEADER];
        self.0.read_exact(&mut length)?;
        let mut bytes = vec![0; u64::from_le_bytes(length) as usize];
        self.0.read_exact(&mut bytes)?;
        postcard::from_bytes(&bytes).map_err(io::Error::other)
    }
}
