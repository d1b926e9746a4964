//! The messages between a program and its worker, the process that acts as its device, and their transport.
#![cfg(target_arch = "x86_64")]

mod channel;
pub mod descriptors;
mod message;
mod serde_remote;
mod socket;

pub use channel::Channel;
pub use message::{
    AccessFault, Change, Command, FaultReply, KernelLaunch, Outcome, Race, RacingAccess, Request, Trace,
    WorkerMessage,
};
pub use socket::Socket;

use omptarget_trap::Span;

/// The addresses of device memory. Both processes keep them free of anything else.
pub const ARENA: Span = Span::sized(0x3000_0000_0000, 1 << 44);
