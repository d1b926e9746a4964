//! The messages between a simulated driver and its worker.

use std::io::{self, Read};

use crate::arena::Access;
use crate::image::words;
use crate::memory::Change;

/// The tag of a worker's last message, which holds a signal's number and address.
pub const FAULT_TAG: u64 = u64::MAX;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    Protect(Vec<Change>),
    /// Answered with 1 if the library was loaded.
    Open(String),
    /// Answered with each symbol's address, or 0.
    Resolve(Vec<String>),
    Call {
        function: u64,
        arguments: Vec<u64>,
    },
}

const ACCESSES: [Access; 3] = [Access::None, Access::Data, Access::Code];

impl Request {
    pub fn encode(&self) -> Vec<u8> {
        let (kind, body) = match self {
            Self::Protect(changes) => (
                b'p',
                bytes(changes.iter().flat_map(|(pages, access)| [pages.start, pages.end, *access as u64])),
            ),
            Self::Open(library) => (b'o', library.clone().into_bytes()),
            Self::Resolve(names) => (b'r', names.iter().flat_map(|name| name.bytes().chain([0])).collect()),
            Self::Call { function, arguments } => (b'c', bytes([*function].iter().chain(arguments).copied())),
        };
        [&[kind], &body[..]].concat()
    }

    pub fn decode(message: &[u8]) -> Option<Self> {
        let (kind, body) = message.split_first()?;
        let change = |&[start, end, access]: &[u64; 3]| Some((start..end, *ACCESSES.get(access as usize)?));
        Some(match kind {
            b'p' => Self::Protect(words(body).as_chunks().0.iter().map(change).collect::<Option<_>>()?),
            b'o' => Self::Open(str::from_utf8(body).ok()?.into()),
            b'r' => {
                Self::Resolve(str::from_utf8(body).ok()?.split_terminator('\0').map(Into::into).collect())
            }
            b'c' => {
                let words = words(body);
                Self::Call { function: *words.first()?, arguments: words[1..].to_vec() }
            }
            _ => return None,
        })
    }
}

pub fn bytes(words: impl IntoIterator<Item = u64>) -> Vec<u8> {
    words.into_iter().flat_map(u64::to_le_bytes).collect()
}

/// A reply carries the tag of its request.
pub fn frame(tag: u64, message: &[u8]) -> Vec<u8> {
    [&bytes([tag, message.len() as u64]), message].concat()
}

pub fn read_frame(mut source: impl Read) -> io::Result<(u64, Vec<u8>)> {
    let mut header = [[0; 8]; 2];
    source.read_exact(header.as_flattened_mut())?;
    let [tag, length] = header.map(u64::from_le_bytes);
    let mut message = vec![0; length as usize];
    source.read_exact(&mut message)?;
    Ok((tag, message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requests_survive_the_wire() {
        for request in [
            Request::Protect(vec![(1..2, Access::Code), (3..4, Access::None), (5..6, Access::Data)]),
            Request::Open("libm.so.6".into()),
            Request::Resolve(vec![]),
            Request::Resolve(vec!["sin".into(), "cos".into()]),
            Request::Call { function: 7, arguments: vec![u64::MAX, 0] },
        ] {
            let (tag, message) = read_frame(&frame(9, &request.encode())[..]).unwrap();
            assert_eq!((tag, Request::decode(&message)), (9, Some(request)));
        }
    }
}
