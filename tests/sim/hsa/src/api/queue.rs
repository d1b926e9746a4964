//! Queues and their indices.

use std::sync::atomic::Ordering::SeqCst;

use sim_core::calls;
use sim_core::ffi::Out;
use sim_core::handles::Handle;

use super::{call, valid};
use crate::faults::QueueHandler;
use crate::queue::Queue;
use crate::signal::SIGNALS;
use crate::status::Status;
use crate::topology::{Agent, QUEUE_SIZES};

/// `HSA_QUEUE_TYPE_MULTI` and `_SINGLE`.
const QUEUE_TYPES: [u32; 2] = [0, 1];

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_create(
    agent: Handle,
    size: u32,
    kind: u32,
    handler: Option<QueueHandler>,
    data: usize,
    _private_bytes: u32,
    _group_bytes: u32,
    queue: Out<usize>,
) -> Status {
    call("hsa_queue_create", || {
        let gpu = Agent::from_handle(agent).gpu().ok_or(Status::INVALID_QUEUE_CREATION)?;
        valid(size.is_power_of_two() && QUEUE_SIZES.contains(&size) && QUEUE_TYPES.contains(&kind))?;
        // The header lets a queue be larger than asked for.
        Ok(queue.put(Queue::create(gpu, size, kind, handler.map(|handler| (handler, data))))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_destroy(queue: usize) -> Status {
    call("hsa_queue_destroy", || {
        Queue::at(queue).destroy();
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_profiling_set_profiler_enabled(queue: usize, enable: i32) -> Status {
    call("hsa_amd_profiling_set_profiler_enabled", || {
        Queue::at(queue).is_profiled.store(enable != 0, SeqCst);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_profiling_get_dispatch_time(
    agent: Handle,
    signal: Handle,
    time: Out<[u64; 2]>,
) -> Status {
    call("hsa_amd_profiling_get_dispatch_time", || {
        valid(Agent::from_handle(agent).gpu().is_some())?;
        Ok(time.put(*SIGNALS.get(signal).dispatch_time.lock().unwrap())?)
    })
}

macro_rules! indices {
    ($($index:ident.$method:ident $parameters:tt -> $result:ty: $($name:ident)*;)*) => {
        $($(indices! { @one $name $index $method $parameters $result })*)*
    };
    (@one $name:ident $index:ident $method:ident ($($operand:ident)?) $result:ty) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name(queue: usize $(, $operand: u64)?) -> $result {
            calls::record(stringify!($name));
            Queue::at(queue).$index.$method($($operand,)? SeqCst)
        }
    };
}

indices! {
    read_index.load() -> u64: hsa_queue_load_read_index_relaxed hsa_queue_load_read_index_scacquire;
    write_index.load() -> u64: hsa_queue_load_write_index_relaxed hsa_queue_load_write_index_scacquire;
    write_index.store(index) -> (): hsa_queue_store_write_index_relaxed hsa_queue_store_write_index_screlease;
    write_index.fetch_add(count) -> u64: hsa_queue_add_write_index_relaxed hsa_queue_add_write_index_scacquire
        hsa_queue_add_write_index_screlease hsa_queue_add_write_index_scacq_screl;
}
