//! A worker's file descriptors, and how a forked worker receives its own.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd, RawFd};

use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};

/// The worker's end of the stream.
pub const STREAM: RawFd = 3;
/// The file that holds device memory.
pub const STORAGE: RawFd = 4;
/// Standard output, standard error, and the two above.
pub const ALL: [RawFd; 4] = [1, 2, STREAM, STORAGE];

const SPACE: usize = rustix::cmsg_space!(ScmRights(ALL.len()));

pub fn send(stream: BorrowedFd, descriptors: &[BorrowedFd; ALL.len()]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut extra = SendAncillaryBuffer::new(&mut space);
    extra.push(SendAncillaryMessage::ScmRights(descriptors));
    rustix::io::retry_on_intr(|| {
        net::sendmsg(stream, &[IoSlice::new(&[0])], &mut extra, SendFlags::NOSIGNAL)
    })?;
    Ok(())
}

pub fn receive(stream: BorrowedFd) -> io::Result<[OwnedFd; ALL.len()]> {
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut extra = RecvAncillaryBuffer::new(&mut space);
    net::recvmsg(stream, &mut [IoSliceMut::new(&mut [0])], &mut extra, RecvFlags::empty())?;
    let descriptors = match extra.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(descriptors)) => descriptors.collect(),
        _ => Vec::new(),
    };
    descriptors.try_into().map_err(|_| io::Error::other("descriptors are missing"))
}
