//! Work in order, which HSA itself does not offer: copy engines and queues know only signals.

use std::ops::Range;
use std::slice;

use hsa_sys::*;
use omptarget_gpu::vendor::{Context, Direction, Expected, Marker, PeerAddress, Queue, Shape};
use omptarget_gpu::{Block, Result};
use omptarget_plugin::timing::{self, Interval};
use omptarget_plugin::{Fault, log};

use crate::context::HsaContext;
use crate::executable::{Function, dimensions};
use crate::pools;
use crate::ring::{Order, Ring};
use crate::runtime::{call, get};
use crate::signals::Chain;

const PAGE: usize = 4096;
const WORD: usize = size_of::<u32>();

pub struct HsaStream {
    context: &'static HsaContext,
    chain: Chain,
    /// Chosen at the first launch.
    ring: Option<&'static Ring>,
    /// A buffer for a kernel's arguments, and whether a running kernel has it.
    arguments: Range<usize>,
    has_kernel: bool,
    wants_times: bool,
    /// The signal of the latest kernel.
    kernel_signal: hsa_signal_t,
    /// The program's memory that is locked for queued copies, with the GPU's address for each range.
    locked: Vec<(Range<usize>, usize)>,
}

impl HsaStream {
    pub fn new(context: &'static HsaContext) -> Result<Self> {
        let chain = Chain::new(context.hsa, context.health, context.hsa.settings.initial_signals)?;
        Ok(Self {
            context,
            chain,
            ring: None,
            arguments: 0..0,
            has_kernel: false,
            wants_times: false,
            kernel_signal: hsa_signal_t::default(),
            locked: Vec::new(),
        })
    }

    /// # Safety
    /// Both agents can reach both ranges until the stream is idle.
    unsafe fn copy_from(
        &mut self,
        destination: usize,
        owner: hsa_agent_t,
        source: usize,
        size: usize,
    ) -> Result<()> {
        let HsaContext { hsa, agent, .. } = *self.context;
        self.chain.step(|after, done| {
            // SAFETY: the caller's promise, and the chain keeps its signals.
            unsafe {
                call!(
                    hsa,
                    hsa_amd_memory_async_copy(
                        destination as _,
                        agent,
                        source as _,
                        owner,
                        size,
                        after.len() as u32,
                        list(after),
                        done
                    )
                )
            }
        })
    }

    /// The GPU's address for host memory, until the stream is idle. `None` if it cannot be locked.
    fn lock(&mut self, host: Range<usize>) -> Result<Option<usize>> {
        match self.locked.iter().find(|(range, _)| range.start < host.end && host.start < range.end) {
            Some((range, address)) if range.start <= host.start && host.end <= range.end => {
                return Ok(Some(address + (host.start - range.start)));
            }
            // Two locks of the same bytes need not be coherent.
            Some(_) => self.wait(Expected::Short).and_then(|()| self.unlock_host_memory())?,
            None => {}
        }
        let locked = self.context.pin(host.start, host.len());
        let address = locked.inspect_err(|fault| log::debug(&format!("staging a copy: {fault}"))).ok();
        self.locked.extend(address.map(|address| (host, address)));
        Ok(address)
    }

    fn argument_buffer(&mut self, size: usize) -> Result<&mut [u8]> {
        let HsaContext { hsa, agent, argument_pool, .. } = *self.context;
        if self.has_kernel {
            self.wait(Expected::Short)?;
        }
        if self.arguments.len() < size {
            let larger = size.next_multiple_of(PAGE);
            let start = argument_pool.allocate(hsa, larger, &[agent])?;
            let old = std::mem::replace(&mut self.arguments, start..start + larger);
            if !old.is_empty() {
                // SAFETY: no kernel has it.
                unsafe { pools::free(hsa, old.start)? };
            }
        }
        // SAFETY: the buffer is host memory of at least this size, and no kernel has it.
        Ok(unsafe { slice::from_raw_parts_mut(self.arguments.start as *mut u8, size) })
    }
}

fn list(signals: &[hsa_signal_t]) -> *const hsa_signal_t {
    if signals.is_empty() { std::ptr::null() } else { signals.as_ptr() }
}

impl Queue<HsaContext> for HsaStream {
    unsafe fn copy(&mut self, _: Direction, destination: usize, source: usize, size: usize) -> Result<()> {
        // SAFETY: the caller's promise. This GPU has access to its pinned memory.
        unsafe { self.copy_from(destination, self.context.agent, source, size) }
    }

    unsafe fn copy_pageable(
        &mut self,
        way: Direction,
        mut destination: usize,
        mut source: usize,
        size: usize,
    ) -> Result<bool> {
        let host = if way == Direction::Upload { &mut source } else { &mut destination };
        let Some(locked) = self.lock(*host..*host + size)? else { return Ok(false) };
        *host = locked;
        // SAFETY: the caller's promise, and the lock lasts until the stream is idle.
        unsafe { self.copy(way, destination, source, size) }.map(|()| true)
    }

    unsafe fn copy_from_peer(
        &mut self,
        destination: PeerAddress,
        peer: &HsaContext,
        source: PeerAddress,
        size: usize,
    ) -> Result<bool> {
        let admits = |host: &HsaContext, guest: &HsaContext| {
            host.peers.iter().any(|agent| agent.handle == guest.agent.handle)
        };
        let blocks = destination
            .allocation
            .zip(source.allocation)
            .filter(|_| admits(self.context, peer) && admits(peer, self.context));
        let Some((own_block, peer_block)) = blocks else { return Ok(false) };
        // SAFETY: the caller's promise. Every peer is admitted, so that no other copy loses its access.
        unsafe {
            pools::admit(peer.hsa, &self.context.peers, own_block)?;
            pools::admit(peer.hsa, &peer.peers, peer_block)?;
            self.copy_from(destination.address, peer.agent, source.address, size).map(|()| true)
        }
    }

    fn takes(&Block { destination, source, run, rows, planes }: &Block) -> bool {
        let fits = |start: usize, row: usize, plane: usize| {
            let has_room = run <= row && (planes.count == 1 || plane / row >= rows.count);
            has_room && [start, row, plane].iter().all(|number| number.is_multiple_of(WORD))
        };
        [run, rows.count, planes.count].iter().all(|&count| u32::try_from(count).is_ok())
            && fits(source, rows.source_stride, planes.source_stride)
            && fits(destination, rows.destination_stride, planes.destination_stride)
    }

    unsafe fn copy_block(&mut self, way: Direction, block: &Block) -> Result<bool> {
        let (HsaContext { hsa, agent, .. }, Block { run, rows, planes, .. }) = (self.context, *block);
        let side = |base: usize, pitch: usize, plane: usize| hsa_pitched_ptr_t {
            base: base as _,
            pitch,
            slice: if planes.count == 1 { pitch * rows.count } else { plane },
        };
        let to = side(block.destination, rows.destination_stride, planes.destination_stride);
        let from = side(block.source, rows.source_stride, planes.source_stride);
        let (origin, range) = (
            hsa_dim3_t::default(),
            hsa_dim3_t { x: run as u32, y: rows.count as u32, z: planes.count as u32 },
        );
        let direction = match way {
            Direction::Upload => hsaHostToDevice,
            Direction::Download => hsaDeviceToHost,
            Direction::Within => hsaDeviceToDevice,
        };
        // SAFETY: the caller's promise, and the chain keeps its signals.
        unsafe {
            let whole = self.chain.step(|after, done| {
                call!(
                    hsa,
                    hsa_amd_memory_async_copy_rect(
                        &to,
                        &origin,
                        &from,
                        &origin,
                        &range,
                        *agent,
                        direction,
                        after.len() as u32,
                        list(after),
                        done
                    )
                )
            });
            // It fails where the copy engines are switched off.
            Ok(whole.is_ok())
        }
    }

    unsafe fn fill(&mut self, address: usize, size: usize, byte: u8) -> Result<()> {
        self.wait(Expected::Short)?;
        // SAFETY: the caller's promise. It returns when it is done.
        unsafe {
            call!(
                self.context.hsa,
                hsa_amd_memory_fill(address as _, u32::from_ne_bytes([byte; WORD]), size / WORD)
            )
        }
    }

    unsafe fn launch(&mut self, function: &Function, shape: &Shape, arguments: &[usize]) -> Result<()> {
        let Shape { teams, threads, dynamic_group_memory } = *shape;
        let team_size = threads.iter().try_fold(1u32, |all, &count| all.checked_mul(count));
        let fits = team_size.is_some_and(|size| size <= self.context.limits().max_threads);
        let (true, [Some(x), Some(y), Some(z)]) =
            (fits, [0, 1, 2].map(|axis| teams[axis].checked_mul(threads[axis])))
        else {
            return Err(Fault::other(format_args!(
                "the GPU cannot run {teams:?} teams of {threads:?} threads"
            )));
        };
        let ring = self.ring.map_or_else(|| self.context.next_ring(), Ok)?;
        self.ring = Some(ring);
        if self.wants_times {
            ring.enable_profiling();
        }
        function.write_arguments(self.argument_buffer(function.buffer_size(arguments))?, shape, arguments);
        self.has_kernel = true;
        let packet = hsa_kernel_dispatch_packet_t {
            workgroup_size_x: threads[0] as u16,
            workgroup_size_y: threads[1] as u16,
            workgroup_size_z: threads[2] as u16,
            grid_size_x: x,
            grid_size_y: y,
            grid_size_z: z,
            private_segment_size: function.private_size,
            group_segment_size: function.group_size + dynamic_group_memory,
            kernel_object: function.object,
            kernarg_address: self.arguments.start as _,
            ..Default::default()
        };
        self.chain.step(|after, completion_signal| {
            self.kernel_signal = completion_signal;
            // SAFETY: the caller's promise. The signals and the arguments stay until the stream is idle.
            unsafe {
                after.iter().try_for_each(|&signal| ring.barrier(Order::Free, signal, Default::default()))?;
                ring.dispatch(
                    &hsa_kernel_dispatch_packet_t { completion_signal, ..packet },
                    dimensions(shape),
                )
            }
        })
    }

    fn time_next_kernel(&mut self) {
        self.wants_times = true;
    }

    fn kernel_time(&mut self) -> Result<Interval> {
        let HsaContext { hsa, agent, .. } = *self.context;
        // SAFETY: the signal is live, and the results have these types.
        let (ticks, ticks_now) = unsafe {
            (
                get!(hsa, hsa_amd_profiling_get_dispatch_time(agent, self.kernel_signal) -> hsa_amd_profiling_dispatch_time_t)?,
                get!(hsa, hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP) -> u64)?,
            )
        };
        let now = timing::now();
        let on_host = |then: u64| now.saturating_sub(hsa.nanoseconds(ticks_now.saturating_sub(then)));
        Ok(Interval { start: on_host(ticks.start), end: on_host(ticks.end) })
    }

    fn marker(&mut self) -> Result<Option<Marker>> {
        self.chain.marker()
    }

    fn wait(&mut self, expected: Expected) -> Result<()> {
        self.chain.wait(expected).map(|()| self.has_kernel = false)
    }

    fn poll(&mut self) -> Result<bool> {
        self.chain.poll().inspect(|&is_idle| self.has_kernel &= !is_idle)
    }

    /// The program may free its memory unseen, so no lock outlasts a batch.
    fn unlock_host_memory(&mut self) -> Result<()> {
        self.locked.drain(..).map(|(range, _)| self.context.unpin(range.start)).fold(Ok(()), Result::and)
    }
}
