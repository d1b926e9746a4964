//! Where each release of LLVM keeps the client and the parts of the shared buffer.

use std::ffi::CStr;

use omptarget_plugin::Fault;

use crate::Result;

pub const PACKET_BYTES: usize = 64;
const MAILBOX_BYTES: usize = 4;
const HEADER_BYTES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// The symbol is a pointer to the client, and opcodes have 16 bits.
    Llvm19,
    /// Up to 22.
    Llvm20,
    /// The buffer starts with a doorbell. Zeros there tell the device that the host polls.
    Llvm23,
}

/// Offsets in the shared buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offsets {
    pub host_mailboxes: usize,
    pub device_mailboxes: usize,
    pub headers: usize,
    pub packets: usize,
    pub end: usize,
}

impl Layout {
    pub const SYMBOLS: [&CStr; 2] = [c"__llvm_libc_rpc_client", c"__llvm_rpc_client"];

    /// From one of `SYMBOLS` and its size.
    pub fn of(symbol: &CStr, size: usize) -> Result<Self> {
        match (symbol == Self::SYMBOLS[0], size) {
            (true, 8) => Ok(Self::Llvm19),
            (false, 552) => Ok(Self::Llvm20),
            (false, 2096) => Ok(Self::Llvm23),
            _ => Err(Fault::other(format_args!(
                "the RPC client {symbol:?} has {size} bytes, which is not the layout of LLVM 19 to 23"
            ))),
        }
    }

    pub fn max_ports(self) -> usize {
        if self == Self::Llvm23 { 16384 } else { 4096 }
    }

    pub fn offsets(self, ports: usize, lanes: usize) -> Offsets {
        let host_mailboxes = if self == Self::Llvm23 { 64 } else { 0 };
        let device_mailboxes = host_mailboxes + ports * MAILBOX_BYTES;
        let headers = device_mailboxes + ports * MAILBOX_BYTES;
        let packets = headers + ports * HEADER_BYTES;
        Offsets {
            host_mailboxes,
            device_mailboxes,
            headers,
            packets,
            end: packets + ports * lanes * PACKET_BYTES,
        }
    }

    /// The start of the client's record. The rest is a lock bit for each port, and starts as zeros.
    pub fn client(self, buffer: usize, ports: usize, offsets: &Offsets) -> Vec<usize> {
        let doorbell = (self == Self::Llvm23).then_some(0);
        let parts = [offsets.host_mailboxes, offsets.device_mailboxes, offsets.headers, offsets.packets];
        [ports].into_iter().chain(doorbell.into_iter().chain(parts).map(|offset| buffer + offset)).collect()
    }

    /// The opcode in a port's header, numbered as from LLVM 20 on.
    pub fn opcode(self, word: u64) -> u32 {
        match self {
            Self::Llvm19 => u32::from(b'c') << 24 | u32::from(word as u16),
            Self::Llvm20 | Self::Llvm23 => word as u32,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffers_have_the_sizes_that_llvm_22_allocates() {
        assert_eq!(Layout::Llvm20.offsets(4096, 32).end, 8_486_912);
        assert_eq!(Layout::Llvm20.offsets(3328, 64).end, 13_711_360);
    }
}
