//! A CUDA stream.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{mem, ptr};

use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::sys::CUmemorytype::{CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST};
use cudarc::driver::sys::{CUDA_MEMCPY2D, CUDA_MEMCPY3D, CUevent_flags, CUresult, CUstream_flags};
use omptarget_gpu::vendor::{Context, Direction, Expected, Marker, PeerAddress, Queue, Shape};
use omptarget_gpu::{Block, Result};
use omptarget_plugin::log;
use omptarget_plugin::timing::{self, Interval};

use crate::context::CudaContext;
use crate::driver::{Handle, Status, call, get};

/// A kernel must opt in to more shared memory than this.
const USUAL_GROUP_MEMORY: u32 = 48 << 10;
/// `CU_DEVICE_ATTRIBUTE_MAX_PITCH` of every GPU so far.
const MAX_PITCH: usize = i32::MAX as usize;
/// The keys of `cuLaunchKernel`'s `extra`.
const BUFFER_POINTER: usize = 1;
const BUFFER_SIZE: usize = 2;
const END: usize = 0;

pub struct Function {
    handle: Handle,
    static_group_memory: u32,
    has_opted_in: AtomicBool,
    may_print: bool,
}

impl Function {
    pub fn new(handle: Handle, static_group_memory: u32, may_print: bool) -> Self {
        Self { handle, static_group_memory, has_opted_in: AtomicBool::new(false), may_print }
    }
}

pub struct CudaStream {
    context: &'static CudaContext,
    pub handle: Handle,
    /// What a long wait sleeps on.
    sleep_event: Option<Handle>,
    marker_event: Option<Handle>,
    timers: Option<Timers>,
    times_next_kernel: bool,
    /// The driver prints what a kernel gave to `printf` at a wait, but neither at a query nor at exit.
    may_hold_output: bool,
    /// The contexts to which it has tried to get direct access.
    peers: Vec<Handle>,
}

/// Events that record the time.
#[derive(Clone, Copy)]
struct Timers {
    kernel_start: Handle,
    kernel_end: Handle,
    /// Recorded on the idle stream, to relate the GPU's clock to the host's.
    now: Handle,
}

impl CudaStream {
    pub fn new(context: &'static CudaContext) -> Result<Self> {
        // SAFETY: the context is current.
        let handle =
            unsafe { get!(context.driver, cuStreamCreate(CUstream_flags::CU_STREAM_NON_BLOCKING as u32))? };
        Ok(Self {
            context,
            handle,
            sleep_event: None,
            marker_event: None,
            timers: None,
            times_next_kernel: false,
            may_hold_output: false,
            peers: Vec::new(),
        })
    }

    /// Records `event` after all work so far, and makes it first if need be.
    fn record(&self, event: Option<Handle>, waiting: CUevent_flags) -> Result<Handle> {
        let (driver, flags) =
            (self.context.driver, waiting as u32 | CUevent_flags::CU_EVENT_DISABLE_TIMING as u32);
        // SAFETY: the stream and the event are the driver's own.
        unsafe {
            let event = event.map_or_else(|| get!(driver, cuEventCreate(flags)), Ok)?;
            call!(driver, cuEventRecord(event, self.handle)).map(|()| event)
        }
    }

    fn timers(&mut self) -> Result<Timers> {
        // SAFETY: the context is current.
        let event =
            || unsafe { get!(self.context.driver, cuEventCreate(CUevent_flags::CU_EVENT_DEFAULT as u32)) };
        let timers = match self.timers {
            Some(timers) => timers,
            None => Timers { kernel_start: event()?, kernel_end: event()?, now: event()? },
        };
        Ok(*self.timers.insert(timers))
    }

    /// The nanoseconds between two events that have happened.
    fn elapsed(&self, from: Handle, to: Handle) -> Result<u64> {
        // SAFETY: the events are the driver's own.
        let milliseconds = unsafe { get!(self.context.driver, cuEventElapsedTime(from, to))? };
        // This conversion works on the bits, and so does not raise the program's `FE_INEXACT`.
        Ok((Duration::try_from_secs_f32(milliseconds).unwrap_or_default() / 1000).as_nanos() as u64)
    }

    /// The driver's header says that it may refuse a pitch that `cuMemAllocPitch` did not choose.
    fn is_accepted(&self, function: &str, status: Status) -> Result<bool> {
        if status == CUresult::CUDA_ERROR_INVALID_VALUE as Status {
            return Ok(false);
        }
        self.context.driver.check(function, status).map(|()| true)
    }

    /// Without direct access the driver copies through the host, so failing costs only speed.
    fn reach(&mut self, peer: &CudaContext) {
        let CudaContext { driver, device, .. } = *self.context;
        self.peers.push(peer.handle);
        // SAFETY: both devices and both contexts are the driver's own.
        let enabled = unsafe {
            get!(driver, cuDeviceCanAccessPeer(device, peer.device)).and_then(|can| {
                if can == 0 { Ok(()) } else { call!(driver, cuCtxEnablePeerAccess(peer.handle, 0)) }
            })
        };
        if let Err(fault) = enabled {
            log::debug(&format!("peer access: {fault}"));
        }
    }
}

/// Fills in the fields that the 2D and 3D descriptors share.
macro_rules! describe_copy {
    ($kind:ident, $way:expr, $block:expr, { $($rest:tt)* }) => {
        $kind {
            srcMemoryType: if $way == Direction::Upload { CU_MEMORYTYPE_HOST } else { CU_MEMORYTYPE_DEVICE },
            srcHost: $block.source as _,
            srcDevice: $block.source as _,
            srcArray: ptr::null_mut(),
            srcPitch: $block.rows.source_stride,
            srcXInBytes: 0,
            srcY: 0,
            dstMemoryType: if $way == Direction::Download { CU_MEMORYTYPE_HOST } else { CU_MEMORYTYPE_DEVICE },
            dstHost: $block.destination as _,
            dstDevice: $block.destination as _,
            dstArray: ptr::null_mut(),
            dstPitch: $block.rows.destination_stride,
            dstXInBytes: 0,
            dstY: 0,
            WidthInBytes: $block.run,
            Height: $block.rows.count,
            $($rest)*
        }
    };
}

impl Queue<CudaContext> for CudaStream {
    unsafe fn copy(&mut self, way: Direction, destination: usize, source: usize, size: usize) -> Result<()> {
        let driver = self.context.driver;
        // SAFETY: the caller's promise.
        unsafe {
            match way {
                Direction::Upload => {
                    call!(driver, cuMemcpyHtoDAsync_v2(destination, source, size, self.handle))
                }
                Direction::Download => {
                    call!(driver, cuMemcpyDtoHAsync_v2(destination, source, size, self.handle))
                }
                Direction::Within => {
                    call!(driver, cuMemcpyDtoDAsync_v2(destination, source, size, self.handle))
                }
            }
        }
    }

    unsafe fn copy_pageable(
        &mut self,
        way: Direction,
        destination: usize,
        source: usize,
        size: usize,
    ) -> Result<bool> {
        // SAFETY: the caller's promise. The driver stages pageable memory itself.
        unsafe { self.copy(way, destination, source, size) }.map(|()| true)
    }

    unsafe fn copy_from_peer(
        &mut self,
        destination: PeerAddress,
        peer: &CudaContext,
        source: PeerAddress,
        size: usize,
    ) -> Result<bool> {
        peer.check_not_reset()?;
        if !self.peers.contains(&peer.handle) {
            self.reach(peer);
        }
        let (to, from) = (self.context.handle, peer.handle);
        // SAFETY: the caller's promise.
        unsafe {
            call!(
                self.context.driver,
                cuMemcpyPeerAsync(destination.address, to, source.address, from, size, self.handle)
            )?
        };
        Ok(true)
    }

    /// Planes are counted in rows, so they must be a whole number of them apart.
    fn takes(&Block { run, rows, planes, .. }: &Block) -> bool {
        let fits = |row: usize, plane: usize| {
            (run..=MAX_PITCH).contains(&row)
                && (planes.count == 1 || (plane.is_multiple_of(row) && plane / row >= rows.count))
        };
        fits(rows.source_stride, planes.source_stride)
            && fits(rows.destination_stride, planes.destination_stride)
    }

    unsafe fn copy_block(&mut self, way: Direction, block: &Block) -> Result<bool> {
        let (driver, Block { rows, planes, .. }) = (self.context.driver, block);
        if planes.count == 1 {
            let copy = describe_copy!(CUDA_MEMCPY2D, way, block, {});
            // SAFETY: the caller's promise.
            return self
                .is_accepted("cuMemcpy2DAsync", unsafe { (driver.cuMemcpy2DAsync_v2)(&copy, self.handle) });
        }
        let copy = describe_copy!(CUDA_MEMCPY3D, way, block, {
            srcHeight: planes.source_stride / rows.source_stride,
            srcZ: 0,
            srcLOD: 0,
            dstHeight: planes.destination_stride / rows.destination_stride,
            dstZ: 0,
            dstLOD: 0,
            Depth: planes.count,
            reserved0: ptr::null_mut(),
            reserved1: ptr::null_mut(),
        });
        // SAFETY: the caller's promise.
        self.is_accepted("cuMemcpy3DAsync", unsafe { (driver.cuMemcpy3DAsync_v2)(&copy, self.handle) })
    }

    unsafe fn fill(&mut self, address: usize, size: usize, byte: u8) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(self.context.driver, cuMemsetD8Async(address, byte, size, self.handle)) }
    }

    #[inline]
    unsafe fn launch(&mut self, function: &Function, shape: &Shape, arguments: &[usize]) -> Result<()> {
        let driver = self.context.driver;
        let Shape { teams: [x, y, z], threads: [width, height, depth], dynamic_group_memory } = *shape;
        if function.static_group_memory + dynamic_group_memory > USUAL_GROUP_MEMORY
            && !function.has_opted_in.load(Ordering::Acquire)
        {
            // All that there is, so that launches of different sizes cannot undo each other's setting.
            let most = (self.context.limits().group_memory - function.static_group_memory) as i32;
            // SAFETY: the function is the driver's own.
            unsafe {
                call!(
                    driver,
                    cuFuncSetAttribute(
                        function.handle,
                        CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                        most
                    )
                )?
            };
            function.has_opted_in.store(true, Ordering::Release);
        }
        self.may_hold_output |= function.may_print;
        let size = size_of_val(arguments);
        let extra = [BUFFER_POINTER, arguments.as_ptr() as usize, BUFFER_SIZE, &raw const size as usize, END];
        let extra = if arguments.is_empty() { ptr::null() } else { extra.as_ptr() };
        let timers = mem::take(&mut self.times_next_kernel).then(|| self.timers()).transpose()?;
        // SAFETY: the caller's promise. The driver copies the arguments before it returns.
        unsafe {
            timers.map_or(Ok(()), |timers| call!(driver, cuEventRecord(timers.kernel_start, self.handle)))?;
            call!(
                driver,
                cuLaunchKernel(
                    function.handle,
                    x,
                    y,
                    z,
                    width,
                    height,
                    depth,
                    dynamic_group_memory,
                    self.handle,
                    ptr::null(),
                    extra
                )
            )?;
            timers.map_or(Ok(()), |timers| call!(driver, cuEventRecord(timers.kernel_end, self.handle)))
        }
    }

    fn time_next_kernel(&mut self) {
        self.times_next_kernel = true;
    }

    fn kernel_time(&mut self) -> Result<Interval> {
        let (driver, Timers { kernel_start, kernel_end, now }) = (self.context.driver, self.timers()?);
        // SAFETY: the stream and the event are the driver's own.
        unsafe {
            call!(driver, cuEventRecord(now, self.handle))?;
            call!(driver, cuEventSynchronize(now))?;
        }
        let end = timing::now().saturating_sub(self.elapsed(kernel_end, now)?);
        Ok(Interval { start: end.saturating_sub(self.elapsed(kernel_start, kernel_end)?), end })
    }

    fn marker(&mut self) -> Result<Option<Marker>> {
        self.marker_event = Some(self.record(self.marker_event, CUevent_flags::CU_EVENT_DEFAULT)?);
        Ok(self.marker_event.map(|event| Marker(event.0)))
    }

    /// Waiting for a stream spins, unless the program has told the context otherwise. An event can sleep.
    #[inline]
    fn wait(&mut self, expected: Expected) -> Result<()> {
        let driver = self.context.driver;
        self.may_hold_output = false;
        if expected == Expected::Short {
            // SAFETY: the stream is the driver's own.
            return unsafe { call!(driver, cuStreamSynchronize(self.handle)) };
        }
        let event = self.record(self.sleep_event, CUevent_flags::CU_EVENT_BLOCKING_SYNC)?;
        self.sleep_event = Some(event);
        // SAFETY: the event is the driver's own.
        unsafe { call!(driver, cuEventSynchronize(event)) }
    }

    fn unlock_host_memory(&mut self) -> Result<()> {
        Ok(())
    }

    fn poll(&mut self) -> Result<bool> {
        // SAFETY: the stream is the driver's own.
        let status = unsafe { (self.context.driver.cuStreamQuery)(self.handle) };
        if status == CUresult::CUDA_ERROR_NOT_READY as Status {
            return Ok(false);
        }
        self.context.driver.check("cuStreamQuery", status)?;
        if self.may_hold_output {
            self.wait(Expected::Short)?;
        }
        Ok(true)
    }
}
