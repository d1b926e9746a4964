//! The runtime's parsers. It is built only as a C library, so they are compiled in here again.

#![allow(dead_code, unused_imports, reason = "the targets use only the parsers")]

#[path = "../../src/abi/mod.rs"]
pub mod abi;
#[path = "../../src/support/mod.rs"]
mod support;
