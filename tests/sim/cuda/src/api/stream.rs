//! Streams and events. Waiting, recording and destroying need no current context.

use std::sync::Mutex;
use std::time::Instant;

use sim_core::ffi::Out;
use sim_core::lane::Mark;
use sim_core::require;
use sim_core::settings::{SETTINGS, Sabotage};

use super::{call, valid};
use crate::driver::{Driver, Event, Gpu, Handle};
use crate::status::{Result, Status};
use crate::stream::Role;

const STREAM_NON_BLOCKING: u32 = 1;
const EVENT_FLAGS: u32 = 0x7;
const EVENT_DISABLE_TIMING: u32 = 0x2;

/// A point in a GPU's work. An event that was never recorded has none.
type Point<'a> = (&'a Gpu, Option<Mark>);

fn end_of_stream(driver: &Driver, stream: Handle) -> Point<'_> {
    let stream = driver.stream(stream);
    let gpu = &driver.gpus[stream.gpu];
    gpu.take_turn(&stream);
    (gpu, Some(stream.lane.mark()))
}

fn last_record(driver: &Driver, event: Handle) -> Point<'_> {
    let event = driver.events.get(event);
    let mark = event.recorded.lock().unwrap().clone();
    (&driver.gpus[event.gpu], mark)
}

fn synchronise((gpu, mark): Point) -> Result {
    if SETTINGS.sabotage != Sabotage::NoSync {
        mark.iter().for_each(Mark::wait);
    }
    gpu.health()
}

fn query((gpu, mark): Point) -> Result {
    let reached = SETTINGS.sabotage == Sabotage::NoSync || mark.iter().all(Mark::is_reached);
    gpu.health()?;
    if reached { Ok(()) } else { Err(Status::NOT_READY) }
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamCreate(stream: Out<Handle>, flags: u32) -> Status {
    call("cuStreamCreate", |driver| {
        let role = match flags {
            0 => Role::Blocking,
            STREAM_NON_BLOCKING => Role::NonBlocking,
            _ => return Err(Status::INVALID_VALUE),
        };
        Ok(stream.put(driver.streams.add(driver.current()?.create_stream(role)))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamDestroy_v2(stream: Handle) -> Status {
    call("cuStreamDestroy", |driver| driver.gpus[driver.streams.remove(stream).gpu].health())
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamGetCtx(stream: Handle, context: Out<Handle>) -> Status {
    call("cuStreamGetCtx", |driver| Ok(context.put(driver.gpus[driver.stream(stream).gpu].handle())?))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamSynchronize(stream: Handle) -> Status {
    call("cuStreamSynchronize", |driver| synchronise(end_of_stream(driver, stream)))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamQuery(stream: Handle) -> Status {
    call("cuStreamQuery", |driver| {
        let stream = driver.stream(stream);
        query((&driver.gpus[stream.gpu], Some(stream.lane.mark())))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32) -> Status {
    call("cuStreamWaitEvent", |driver| {
        valid(flags == 0)?;
        let stream = driver.stream(stream);
        if let (_, Some(mark)) = last_record(driver, event) {
            stream.lane.push(move |_| mark.wait());
        }
        driver.gpus[stream.gpu].health()
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuLaunchHostFunc(
    stream: Handle,
    function: Option<extern "C" fn(usize)>,
    data: usize,
) -> Status {
    call("cuLaunchHostFunc", |driver| {
        let (stream, function) = (driver.stream(stream), function.ok_or(Status::INVALID_VALUE)?);
        driver.owner(stream.gpu, "a stream")?.submit(&stream, move |_| {
            function(data);
            Ok(())
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventCreate(event: Out<Handle>, flags: u32) -> Status {
    call("cuEventCreate", |driver| {
        valid(flags & !EVENT_FLAGS == 0)?;
        let (gpu, time) = (driver.current()?.index, (flags & EVENT_DISABLE_TIMING == 0).then(Mutex::default));
        Ok(event.put(driver.events.add(Event { gpu, recorded: Mutex::new(None), time }))?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventDestroy_v2(event: Handle) -> Status {
    call("cuEventDestroy", |driver| driver.gpus[driver.events.remove(event).gpu].health())
}

#[unsafe(no_mangle)]
extern "C" fn cuEventRecord(event: Handle, stream: Handle) -> Status {
    call("cuEventRecord", |driver| {
        let event = driver.events.get(event);
        if event.time.is_some() {
            let event = event.clone();
            driver.stream(stream).lane.push(move |_| {
                event.time.iter().for_each(|time| *time.lock().unwrap() = Some(Instant::now()));
            });
        }
        let (gpu, mark) = end_of_stream(driver, stream);
        require!(
            event.gpu == gpu.index,
            "an event of GPU {} is recorded on a stream of GPU {}",
            event.gpu,
            gpu.index
        );
        *event.recorded.lock().unwrap() = mark;
        gpu.health()
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventSynchronize(event: Handle) -> Status {
    call("cuEventSynchronize", |driver| synchronise(last_record(driver, event)))
}

#[unsafe(no_mangle)]
extern "C" fn cuEventQuery(event: Handle) -> Status {
    call("cuEventQuery", |driver| query(last_record(driver, event)))
}

#[unsafe(no_mangle)]
extern "C" fn cuEventElapsedTime(milliseconds: Out<f32>, start: Handle, end: Handle) -> Status {
    call("cuEventElapsedTime", |driver| {
        let time_of = |event| {
            query(last_record(driver, event))?;
            let event = driver.events.get(event);
            event.time.as_ref().and_then(|time| *time.lock().unwrap()).ok_or(Status::INVALID_HANDLE)
        };
        Ok(milliseconds.put((time_of(end)? - time_of(start)?).as_secs_f32() * 1e3)?)
    })
}
