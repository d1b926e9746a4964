//! The exported functions. Their callers keep the promises that `cuda.h` asks of them.

mod context;
mod copy;
mod device;
mod legacy;
mod memory;
mod module;
mod stream;

use sim_core::calls::{self, Refusal};

use crate::driver::{DRIVER, Driver, Gpu};
use crate::status::{Result, Status};

/// Runs the body of a function that works before `cuInit`.
fn call_early(function: &str, body: impl FnOnce() -> Result) -> Status {
    let refuse = |refusal| match refusal {
        Refusal::Forked => Status::NOT_INITIALIZED,
        Refusal::ShutDown => Status::DEINITIALIZED,
        Refusal::Injected(code) => {
            // When a real wait fails, the work that it waited for is over.
            if function.ends_with("Synchronize") || function.ends_with("Query") {
                DRIVER.get().iter().flat_map(|driver| &driver.gpus).for_each(Gpu::drain);
            }
            code.map_or(Status::UNKNOWN, Status)
        }
    };
    calls::admit(function).map_err(refuse).and_then(|()| body()).err().unwrap_or(Status::SUCCESS)
}

/// Runs the body of any other function.
fn call(function: &str, body: impl FnOnce(&'static Driver) -> Result) -> Status {
    call_early(function, || {
        body(DRIVER.get().filter(|driver| !driver.gpus.is_empty()).ok_or(Status::NOT_INITIALIZED)?)
    })
}

fn valid(condition: bool) -> Result {
    if condition { Ok(()) } else { Err(Status::INVALID_VALUE) }
}
