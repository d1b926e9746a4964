//! A queue. Its kernel runs behind the host's back, and a copy waits for that and is then made at once.

use std::slice;

use omptarget_gpu::vendor::{Direction, Expected, Marker, PeerAddress, Queue, Shape};
use omptarget_gpu::{Block, Result};
use omptarget_plugin::Fault;
use omptarget_plugin::timing::{self, Interval};
use omptarget_virtual_protocol::{Launch, MAX_THREADS, Request};

use crate::context::{Function, VirtualContext};
use crate::worker::{self, Ticket};

/// Bounds the buffer of a fill, or of a copy within the device.
const PIECE: usize = 1 << 20;

pub struct VirtualQueue {
    context: &'static VirtualContext,
    running: Option<Ticket>,
    kernel_time: Interval,
}

fn pieces(size: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..size).step_by(PIECE).map(move |done| (done, PIECE.min(size - done)))
}

impl VirtualQueue {
    pub fn new(context: &'static VirtualContext) -> Self {
        Self { context, running: None, kernel_time: Interval::default() }
    }

    fn finish_kernel(&mut self) -> Result<()> {
        if let Some(ticket) = self.running {
            worker::print(&self.context.worker.wait(ticket)?);
            (self.running, self.kernel_time.end) = (None, timing::now());
        }
        Ok(())
    }
}

impl Queue<VirtualContext> for VirtualQueue {
    unsafe fn copy(&mut self, way: Direction, destination: usize, source: usize, size: usize) -> Result<()> {
        self.finish_kernel()?;
        let context = self.context;
        match way {
            Direction::Upload => {
                // SAFETY: the caller's promise covers the host's side.
                context.write(destination, unsafe { slice::from_raw_parts(source as _, size) })
            }
            Direction::Download => {
                // SAFETY: as above.
                context.read(source, unsafe { slice::from_raw_parts_mut(destination as _, size) })
            }
            Direction::Within => pieces(size).try_for_each(|(done, size)| {
                let mut bytes = vec![0; size];
                context.read(source + done, &mut bytes)?;
                context.write(destination + done, &bytes)
            }),
        }
    }

    unsafe fn copy_pageable(
        &mut self,
        way: Direction,
        destination: usize,
        source: usize,
        size: usize,
    ) -> Result<bool> {
        // SAFETY: the caller's promise.
        unsafe { self.copy(way, destination, source, size) }.map(|()| true)
    }

    unsafe fn copy_from_peer(
        &mut self,
        _: PeerAddress,
        _: &VirtualContext,
        _: PeerAddress,
        _: usize,
    ) -> Result<bool> {
        Ok(false)
    }

    fn takes(_: &Block) -> bool {
        false
    }

    unsafe fn copy_block(&mut self, _: Direction, _: &Block) -> Result<bool> {
        Ok(false)
    }

    unsafe fn fill(&mut self, address: usize, size: usize, byte: u8) -> Result<()> {
        self.finish_kernel()?;
        pieces(size).try_for_each(|(done, size)| self.context.write(address + done, &vec![byte; size]))
    }

    unsafe fn launch(&mut self, function: &Function, shape: &Shape, arguments: &[usize]) -> Result<()> {
        self.finish_kernel()?;
        let (&Function { image, entry }, &Shape { teams, threads, dynamic_group_memory }) = (function, shape);
        if threads.iter().fold(1, |all: u32, &count| all.saturating_mul(count)) > MAX_THREADS {
            return Err(Fault::other(format_args!(
                "a team of {threads:?} threads has more than {MAX_THREADS}"
            )));
        }
        let launch =
            Launch { image, entry, teams, threads, dynamic_group_memory, arguments: arguments.into() };
        self.kernel_time.start = timing::now();
        self.running = Some(self.context.worker.send(Request::Launch(launch)));
        Ok(())
    }

    fn time_next_kernel(&mut self) {}

    fn kernel_time(&mut self) -> Result<Interval> {
        Ok(self.kernel_time)
    }

    fn marker(&mut self) -> Result<Option<Marker>> {
        self.finish_kernel().map(|()| None)
    }

    fn wait(&mut self, _: Expected) -> Result<()> {
        self.finish_kernel()
    }

    fn poll(&mut self) -> Result<bool> {
        let is_done = self.running.is_none_or(|ticket| self.context.worker.has_answered(ticket));
        if is_done { self.finish_kernel().map(|()| true) } else { Ok(false) }
    }

    fn unlock_host_memory(&mut self) -> Result<()> {
        Ok(())
    }
}
