//! The device tracing interface (OpenMP 5.2, 19.6.2). Every kind of device has it.
//!
//! The thread that fills or flushes a buffer hands it to the tool, holding no lock.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::{ptr, thread};

use super::abi::{Record, RecordType};
use crate::abi::libomp;
use crate::support::sync::{Mutex, Rank};
use omptarget_plugin::timing;

type Request = unsafe extern "C" fn(device: c_int, buffer: *mut usize, bytes: *mut usize);
type Complete = unsafe extern "C" fn(device: c_int, buffer: usize, bytes: usize, begin: u64, is_owned: c_int);

const RECORD: usize = size_of::<Record>();
/// From `ompt_set_result_t` and `ompt_record_t`.
const NEVER: c_int = 1;
const ALWAYS: c_int = 5;
const OMPT_RECORD: c_int = 1;

/// A tool may ask for each kind of record by either of its numbers, and gets that number back.
const KINDS: [[RecordType; 2]; 3] = [
    [RecordType::Target, RecordType::TargetEmi],
    [RecordType::DataOp, RecordType::DataOpEmi],
    [RecordType::Submit, RecordType::SubmitEmi],
];

#[derive(Default)]
pub struct DeviceTrace {
    /// For each of `KINDS`.
    wanted: [Option<RecordType>; 3],
    callbacks: Option<(Request, Complete)>,
    is_paused: bool,
    buffer: Option<Buffer>,
}

/// The tool's memory. A cursor is a record's address.
struct Buffer {
    start: usize,
    size: usize,
    used: usize,
    complete: Complete,
}

pub(super) static TRACES: Mutex<BTreeMap<u8, DeviceTrace>> = Mutex::new(Rank::Traces, BTreeMap::new());

/// A device's `ompt_device_t *`, which is opaque.
pub fn handle(device: u8) -> usize {
    usize::from(device) + 1
}

fn with<R>(handle: usize, work: impl FnOnce(&mut DeviceTrace) -> R) -> Option<R> {
    let device = u8::try_from(handle.checked_sub(1)?).ok()?;
    Some(work(TRACES.lock().entry(device).or_default()))
}

impl Buffer {
    fn deliver(self, device: c_int) {
        // SAFETY: the callback gets its own buffer back, with that many bytes of records.
        unsafe { (self.complete)(device, self.start, self.used, self.start as u64, 1) }
    }
}

pub fn add(device: u8, record: Record) {
    let mut spare = None;
    loop {
        let mut traces = TRACES.lock();
        let Some(trace) = traces.get_mut(&device).filter(|trace| !trace.is_paused) else { break };
        let wanted =
            KINDS.iter().position(|kinds| kinds.contains(&record.kind)).and_then(|index| trace.wanted[index]);
        let Some(((request, complete), kind)) = trace.callbacks.zip(wanted) else { break };
        if trace.buffer.is_none() {
            trace.buffer = spare.take();
        }
        if let Some(buffer) = &mut trace.buffer {
            // SAFETY: a buffer is kept only while it has room for a record.
            unsafe {
                ((buffer.start + buffer.used) as *mut Record).write_unaligned(Record { kind, ..record })
            };
            buffer.used += RECORD;
            let full = trace.buffer.take_if(|buffer| buffer.size - buffer.used < RECORD);
            drop(traces);
            full.into_iter().for_each(|full| full.deliver(device.into()));
            break;
        }
        drop(traces);
        let (mut start, mut size) = (0, 0);
        // SAFETY: both results can be written.
        unsafe { request(device.into(), &mut start, &mut size) };
        spare = (start != 0).then_some(Buffer { start, size, used: 0, complete });
        // OpenMP lets records be dropped while the tool gives no room.
        if start == 0 || size < RECORD {
            break;
        }
    }
    spare.into_iter().for_each(|unused| unused.deliver(device.into()));
}

/// # Safety
/// `name` is a C string.
pub unsafe extern "C" fn lookup(name: *const c_char) -> *const c_void {
    // SAFETY: the caller's promise.
    match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"ompt_get_device_num_procs" => processors as _,
        b"ompt_get_device_time" => device_time as _,
        b"ompt_translate_time" => translate_time as _,
        b"ompt_set_trace_ompt" => choose as _,
        b"ompt_set_trace_native" => choose_native as _,
        b"ompt_start_trace" => start as _,
        b"ompt_pause_trace" => pause as _,
        b"ompt_flush_trace" => flush as _,
        b"ompt_stop_trace" => stop as _,
        b"ompt_advance_buffer_cursor" => advance as _,
        b"ompt_get_record_type" => record_type as _,
        b"ompt_get_record_ompt" => record as _,
        b"ompt_get_record_native" | b"ompt_get_record_abstract" => no_native_record as _,
        _ => ptr::null(),
    }
}

/// Those that time its work.
extern "C" fn processors(_device: usize) -> c_int {
    thread::available_parallelism().map_or(1, |count| count.get() as c_int)
}

extern "C" fn device_time(_device: usize) -> u64 {
    timing::now()
}

/// To the scale of `omp_get_wtime`.
extern "C" fn translate_time(_device: usize, time: u64) -> f64 {
    libomp::wall_time() - timing::now().wrapping_sub(time) as i64 as f64 * 1e-9
}

/// A `kind` of 0 stands for all.
extern "C" fn choose(device: usize, enable: c_uint, kind: c_uint) -> c_int {
    let chosen = with(device, |trace| {
        let mut result = NEVER;
        for (wanted, kinds) in trace.wanted.iter_mut().zip(KINDS) {
            if let Some(known) = kinds.into_iter().find(|&known| kind == 0 || kind == known as c_uint) {
                (*wanted, result) = ((enable != 0).then_some(known), ALWAYS);
            }
        }
        result
    });
    chosen.unwrap_or(0)
}

extern "C" fn choose_native(_device: usize, _enable: c_int, _flags: c_int) -> c_int {
    NEVER
}

extern "C" fn start(device: usize, request: Option<Request>, complete: Option<Complete>) -> c_int {
    let start =
        |callbacks| with(device, |trace| (trace.callbacks, trace.is_paused) = (Some(callbacks), false));
    request.zip(complete).and_then(start).is_some().into()
}

extern "C" fn pause(device: usize, begin: c_int) -> c_int {
    with(device, |trace| trace.is_paused = begin != 0).is_some().into()
}

extern "C" fn flush(device: usize) -> c_int {
    let taken = with(device, |trace| trace.buffer.take());
    taken.map(|buffer| buffer.map(|buffer| buffer.deliver(device as c_int - 1))).is_some().into()
}

pub extern "C" fn stop(device: usize) -> c_int {
    with(device, |trace| trace.callbacks = None);
    flush(device)
}

extern "C" fn advance(
    _device: usize,
    buffer: usize,
    size: usize,
    current: u64,
    next: Option<&mut u64>,
) -> c_int {
    let following = current.saturating_add(RECORD as u64);
    let exists = following.saturating_add(RECORD as u64) <= buffer.saturating_add(size) as u64;
    next.filter(|_| exists).map(|next| *next = following).is_some().into()
}

extern "C" fn record_type(_buffer: usize, _current: u64) -> c_int {
    OMPT_RECORD
}

extern "C" fn record(_buffer: usize, current: u64) -> usize {
    current as usize
}

extern "C" fn no_native_record() -> usize {
    0
}
