//! The exported functions. Their callers keep the promises that the headers ask of them.

mod agent;
mod copy;
mod executable;
mod memory;
mod queue;
mod signal;
mod system;

use std::sync::atomic::{AtomicU32, Ordering};

use sim_core::calls::{self, Refusal};
use sim_core::ffi::OutBytes;
use sim_core::handles::Handle;

use crate::status::{Result, Status};

/// Calls of `hsa_init` that `hsa_shut_down` has not undone.
static REFERENCES: AtomicU32 = AtomicU32::new(0);

/// Runs the body of a function that works before `hsa_init`.
fn call_early(function: &str, body: impl FnOnce() -> Result) -> Status {
    let refuse = |refusal| match refusal {
        Refusal::Forked | Refusal::ShutDown => Status::NOT_INITIALIZED,
        Refusal::Injected(code) => code.map_or(Status::ERROR, Status),
    };
    calls::admit(function).map_err(refuse).and_then(|()| body()).err().unwrap_or(Status::SUCCESS)
}

/// Runs the body of any other function that returns a status.
fn call(function: &str, body: impl FnOnce() -> Result) -> Status {
    call_early(function, || {
        if REFERENCES.load(Ordering::Relaxed) == 0 { Err(Status::NOT_INITIALIZED) } else { body() }
    })
}

fn valid(condition: bool) -> Result {
    if condition { Ok(()) } else { Err(Status::INVALID_ARGUMENT) }
}

type Visitor = Option<extern "C" fn(Handle, usize) -> Status>;

fn visit(mut handles: impl Iterator<Item = Handle>, visitor: Visitor, data: usize) -> Result {
    let visitor = visitor.ok_or(Status::INVALID_ARGUMENT)?;
    handles.try_for_each(|handle| visitor(handle, data).into_result())
}

/// The answer to a query, at exactly the width that the header gives it.
enum Answer {
    Flag(bool),
    U16(u16),
    U32(u32),
    U64(u64),
    Bytes(Vec<u8>),
}

impl Answer {
    /// Text in an array of fixed length.
    fn padded(text: &str, length: usize) -> Self {
        let mut bytes = text.as_bytes().to_vec();
        bytes.resize(length, 0);
        Self::Bytes(bytes)
    }
}

/// `None` means that there is no such attribute.
fn answer(out: OutBytes, answer: Option<Answer>) -> Result {
    Ok(match answer.ok_or(Status::INVALID_ARGUMENT)? {
        Answer::Flag(flag) => out.put(&[flag.into()]),
        Answer::U16(value) => out.put(&value.to_le_bytes()),
        Answer::U32(value) => out.put(&value.to_le_bytes()),
        Answer::U64(value) => out.put(&value.to_le_bytes()),
        Answer::Bytes(bytes) => out.put(&bytes),
    }?)
}
