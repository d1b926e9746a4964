//! The messages between a program and the process that is its device, and the stream that carries them.
#![cfg(target_arch = "x86_64")]

mod channel;
pub mod descriptors;
mod message;
mod mirror;

pub use channel::Channel;
pub use message::{Answer, Change, Kernel, Order, Outcome, Report, Request, Touch};

use omptarget_trap::Span;

/// The addresses of device memory. Both processes keep them free of anything else.
pub const ARENA: Span = Span::sized(0x3000_0000_0000, 1 << 44);
