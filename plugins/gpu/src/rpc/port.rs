//! The handshake on one port of the shared buffer.
//!
//! Each side has a mailbox that holds 0 or 1. The device owns the port's packets while the two are equal,
//! and the host while they differ. A side hands over by flipping its own. The device always speaks first.
//!
//! A request comes from several lanes of a warp at once. Each step gives or takes one item for each of them.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};
use std::{slice, thread};

use omptarget_plugin::Fault;

use super::layout::{Offsets, PACKET_BYTES};
use crate::Result;

/// The most bytes that one lane may move in one step.
pub const MAX_LENGTH: usize = 1 << 30;
const WORD: usize = size_of::<u64>();
const WORDS: usize = PACKET_BYTES / WORD;

pub type Packet = [u64; WORDS];

/// The host's view of a shared buffer.
pub struct Ports {
    host_mailboxes: &'static [AtomicU32],
    device_mailboxes: &'static [AtomicU32],
    /// The mask of active lanes, and the opcode.
    headers: &'static [[AtomicU64; 2]],
    packets: &'static [[AtomicU64; WORDS]],
    lanes: usize,
}

impl Ports {
    /// # Safety
    /// `buffer` is aligned, has `offsets.end` bytes, and outlives the result.
    pub unsafe fn new(buffer: usize, offsets: &Offsets, ports: usize, lanes: usize) -> Self {
        // SAFETY: the caller's promise. The device writes there too, hence the atomics.
        unsafe {
            Self {
                host_mailboxes: slice::from_raw_parts((buffer + offsets.host_mailboxes) as _, ports),
                device_mailboxes: slice::from_raw_parts((buffer + offsets.device_mailboxes) as _, ports),
                headers: slice::from_raw_parts((buffer + offsets.headers) as _, ports),
                packets: slice::from_raw_parts((buffer + offsets.packets) as _, ports * lanes),
                lanes,
            }
        }
    }

    /// The ports that the host owns. Unless one is being served, each holds a new request.
    pub fn waiting(&self) -> impl Iterator<Item = usize> {
        let pairs = self.host_mailboxes.iter().zip(self.device_mailboxes).enumerate();
        pairs.filter(|(_, (host, device))| host.load(Acquire) != device.load(Acquire)).map(|(index, _)| index)
    }

    /// Starts on a request. `kernels` counts the running kernels that could go on with it.
    pub fn open<'p>(&'p self, index: usize, kernels: &'p AtomicUsize) -> Result<Port<'p>> {
        let [mask, opcode] = self.headers[index].each_ref().map(|word| word.load(Relaxed));
        if mask == 0 || mask.ilog2() as usize >= self.lanes {
            return Err(Fault::other(format_args!("a request names the lanes {mask:#x} of {}", self.lanes)));
        }
        let all = self.packets[index * self.lanes..][..self.lanes].iter().enumerate();
        Ok(Port {
            opcode,
            own: &self.host_mailboxes[index],
            device: &self.device_mailboxes[index],
            packets: all.filter(|(lane, _)| mask >> lane & 1 == 1).map(|(_, packet)| packet).collect(),
            kernels,
            has_received: false,
        })
    }
}

/// A request that is being served.
pub struct Port<'p> {
    /// The word of the header that holds it.
    pub opcode: u64,
    own: &'p AtomicU32,
    device: &'p AtomicU32,
    /// Those of the active lanes.
    packets: Vec<&'p [AtomicU64; WORDS]>,
    kernels: &'p AtomicUsize,
    /// The host keeps the port after it has received, since it may answer in the same packets.
    has_received: bool,
}

impl Port<'_> {
    pub fn lane_count(&self) -> usize {
        self.packets.len()
    }

    fn hand_over(&mut self) {
        self.own.store(self.own.load(Relaxed) ^ 1, Release);
        self.has_received = false;
    }

    fn wait(&self) -> Result<()> {
        loop {
            // Read first: a kernel may hand over and end at once.
            let is_abandoned = self.kernels.load(Acquire) == 0;
            if self.own.load(Relaxed) != self.device.load(Acquire) {
                return Ok(());
            }
            if is_abandoned {
                return Err(Fault::other("the kernel ended in the middle of the request"));
            }
            thread::yield_now();
        }
    }

    pub fn receive(&mut self) -> Result<Vec<Packet>> {
        if self.has_received {
            self.hand_over();
        }
        self.wait()?;
        self.has_received = true;
        Ok(self.packets.iter().map(|packet| packet.each_ref().map(|word| word.load(Relaxed))).collect())
    }

    /// The first word of each packet.
    pub fn receive_word(&mut self) -> Result<Vec<u64>> {
        Ok(self.receive()?.iter().map(|packet| packet[0]).collect())
    }

    /// Writes the leading words of each packet.
    pub fn send<const N: usize>(&mut self, answers: impl IntoIterator<Item = [u64; N]>) -> Result<()> {
        self.wait()?;
        for (packet, answer) in self.packets.iter().zip(answers) {
            packet.iter().zip(answer).for_each(|(word, value)| word.store(value, Relaxed));
        }
        self.hand_over();
        Ok(())
    }

    /// Sends one word to each lane, for what that lane has asked. The first failure ends the request.
    pub fn answer<T>(&mut self, requests: Vec<T>, serve: impl FnMut(T) -> Result<u64>) -> Result<()> {
        let answers = requests.into_iter().map(serve).collect::<Result<Vec<_>>>()?;
        self.send(answers.into_iter().map(|word| [word]))
    }

    /// Each lane sends a length and then that many bytes. All go on until the longest is done.
    pub fn receive_bytes(&mut self) -> Result<Vec<Vec<u8>>> {
        let first = self.receive()?;
        let lengths = first.iter().map(|packet| checked_length(packet[0])).collect::<Result<Vec<_>>>()?;
        let mut lanes: Vec<_> = first.iter().map(|packet| bytes_of(packet)[WORD..].to_vec()).collect();
        while lanes.iter().zip(&lengths).any(|(bytes, &length)| bytes.len() < length) {
            for ((bytes, &length), packet) in lanes.iter_mut().zip(&lengths).zip(self.receive()?) {
                if bytes.len() < length {
                    bytes.extend(bytes_of(&packet));
                }
            }
        }
        lanes.iter_mut().zip(lengths).for_each(|(bytes, length)| bytes.truncate(length));
        Ok(lanes)
    }

    /// The reverse of `receive_bytes`.
    pub fn send_bytes(&mut self, lanes: &[Vec<u8>]) -> Result<()> {
        let first = |bytes: &Vec<u8>| {
            let mut packet = packet_of(bytes);
            packet.rotate_right(1);
            packet[0] = bytes.len() as u64;
            packet
        };
        self.send(lanes.iter().map(first))?;
        let longest = lanes.iter().map(Vec::len).max().unwrap_or(0);
        (PACKET_BYTES - WORD..longest).step_by(PACKET_BYTES).try_for_each(|offset| {
            self.send(lanes.iter().map(|bytes| packet_of(bytes.get(offset..).unwrap_or_default())))
        })
    }

    /// Gives the port back to the device, unless the last step has.
    pub fn close(mut self) {
        if self.has_received {
            self.hand_over();
        }
    }
}

pub fn checked_length(length: u64) -> Result<usize> {
    usize::try_from(length).ok().filter(|&length| length <= MAX_LENGTH).ok_or_else(|| {
        Fault::other(format_args!("it gives a length of {length} bytes, and the limit is {MAX_LENGTH}"))
    })
}

pub fn bytes_of(packet: &Packet) -> [u8; PACKET_BYTES] {
    std::array::from_fn(|index| packet[index / WORD].to_le_bytes()[index % WORD])
}

/// As many bytes as fit, followed by zeros.
fn packet_of(bytes: &[u8]) -> Packet {
    let byte = |index: usize| bytes.get(index).copied().unwrap_or(0);
    std::array::from_fn(|word| u64::from_le_bytes(std::array::from_fn(|index| byte(word * WORD + index))))
}
