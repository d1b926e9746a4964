//! The plugin interface, over a vendor's GPUs.

use std::ffi::CStr;
use std::marker::PhantomData;

use omptarget_plugin::abi::{
    COSTLY_CALLS, DeviceInfo, Handles, IndirectCall, Request, STOPS_AT_EXIT, SymbolKind,
};
use omptarget_plugin::batch::{Granted, Launch, Op, Stage};
use omptarget_plugin::bitcode::Bitcode;
use omptarget_plugin::elf::{Elf, Machine};
use omptarget_plugin::timing::TimeRequest;
use omptarget_plugin::{Fault, Plugin, QueuedPlugin, log};
use once_cell::race::OnceBox;

use crate::allocations::warn_if_failed;
use crate::device::Device;
use crate::image::Image;
use crate::kernel::Kernel;
use crate::queued::QueuedBatch;
use crate::stream::Streams;
use crate::vendor::{Context, Gpu};
use crate::{Result, driver, exit_handlers, rpc};

/// Where a plugin keeps its GPUs. A generic type cannot have a `static`, so the vendor's crate does.
pub struct Gpus<G: Gpu>(OnceBox<Vec<Slot<G>>>);

struct Slot<G: Gpu> {
    gpu: G,
    open: OnceBox<Streams<G::Context>>,
}

impl<G: Gpu> Gpus<G> {
    pub const fn none_yet() -> Self {
        Self(OnceBox::new())
    }
}

/// Gives the place of a vendor's GPUs.
pub trait Home: Gpu {
    fn gpus() -> &'static Gpus<Self>;
}

/// Exports the plugin for a [`Gpu`].
#[macro_export]
macro_rules! export_gpu {
    ($gpu:ty) => {
        impl $crate::Home for $gpu {
            fn gpus() -> &'static $crate::Gpus<Self> {
                static GPUS: $crate::Gpus<$gpu> = $crate::Gpus::none_yet();
                &GPUS
            }
        }
        omptarget_plugin::export_plugin!(queued $crate::GpuPlugin<$gpu>);
    };
}

pub struct GpuPlugin<G>(PhantomData<G>);

/// A driver's queue that the program has been lent, or 0.
pub struct Loan<C: Context> {
    device: &'static Device<C>,
    queue: usize,
}

impl<C: Context> Drop for Loan<C> {
    fn drop(&mut self) {
        if self.queue != 0 {
            // SAFETY: the loan was the queue's only owner.
            let destroyed =
                self.device.enter().and_then(|context| unsafe { context.destroy_lent(self.queue) });
            warn_if_failed("destroy a queue", destroyed);
        }
    }
}

impl<G: Home> GpuPlugin<G> {
    fn slots() -> &'static [Slot<G>] {
        G::gpus().0.get().expect("the runtime has started the plugin")
    }

    fn streams(device: u32) -> Result<&'static Streams<G::Context>> {
        Self::slots()[device as usize].open.get().ok_or_else(|| Fault::other("the GPU is not open"))
    }

    fn device(device: u32) -> Result<&'static Device<G::Context>> {
        Self::streams(device).map(|streams| &streams.device)
    }
}

impl<G: Home> Plugin for GpuPlugin<G> {
    type Image = Image<G::Context>;

    const MACHINE: Machine = G::MACHINE;
    const IS_ACCELERATOR: bool = true;

    fn start() -> Result<u32> {
        driver::check_not_forked()?;
        let slots = G::gpus().0.get_or_try_init(|| {
            driver::watch_for_fork();
            match G::discover()? {
                none if none.is_empty() => Err(Fault::other("the driver finds no GPU")),
                gpus => {
                    Ok(Box::new(gpus.into_iter().map(|gpu| Slot { gpu, open: OnceBox::new() }).collect()))
                }
            }
        })?;
        Ok(slots.len() as u32)
    }

    fn describe(device: u32) -> DeviceInfo {
        let info = Self::slots()[device as usize].gpu.describe();
        let Some(names) = &G::DRIVER else { return info };
        // A library that was opened later may have brought another copy of the driver.
        let is_held = driver::load(names).is_some_and(|driver| exit_handlers::are_held_for(&driver));
        let stopping = if is_held { 0 } else { STOPS_AT_EXIT };
        DeviceInfo { capabilities: info.capabilities | COSTLY_CALLS | stopping, ..info }
    }

    fn check_image(device: u32, image: &[u8]) -> Result<()> {
        let gpu = &Self::slots()[device as usize].gpu;
        match Bitcode::parse(image) {
            Some(bitcode) => gpu.target(&bitcode.map_err(Fault::other)?).map(drop),
            None => gpu.check(&Elf::parse(image).map_err(Fault::other)?),
        }
    }

    fn open_device(device: u32, number: i32) -> Result<()> {
        driver::check_not_forked()?;
        let Slot { gpu, open } = &Self::slots()[device as usize];
        open.get_or_try_init(|| Ok(Box::new(Streams::new(Device::new(gpu.open()?, number as u32))))).map(drop)
    }

    fn stage_image(device: u32, image: &[u8]) -> Result<Self::Image> {
        Ok(Image::stage(Self::streams(device)?, Self::streams, &Self::slots()[device as usize].gpu, image))
    }

    fn load_image(image: &Self::Image) -> Result<()> {
        image.load()
    }

    fn find_symbol(image: &Self::Image, kind: SymbolKind, name: &CStr, _: u32) -> Result<usize> {
        driver::check_not_forked()?;
        match kind {
            SymbolKind::Kernel => image.kernel(name),
            SymbolKind::Variable => image.variable(name),
        }
    }

    fn construct_image(image: &Self::Image, calls: &[IndirectCall]) -> Result<()> {
        image.construct(calls, Self::slots().len())
    }

    fn finalize_image(image: &Self::Image) -> Result<()> {
        driver::check_not_forked()?;
        image.finalize()
    }

    fn allocate(device: u32, request: Request) -> Result<usize> {
        Self::device(device)?.allocate(request)
    }

    unsafe fn free(device: u32, _: Request, address: usize) {
        // SAFETY: the caller's promise.
        warn_if_failed("free memory", Self::device(device).map(|device| unsafe { device.free(address) }));
    }

    fn pin(device: u32, host: usize, size: usize) -> Result<usize> {
        Self::device(device)?.enter()?.pin(host, size)
    }

    fn unpin(device: u32, host: usize) -> Result<()> {
        Self::device(device)?.enter()?.unpin(host)
    }

    unsafe fn submit(device: u32, ops: &[Op]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { Self::streams(device)?.submit(ops, Self::streams, None) }
    }

    unsafe fn submit_timed(device: u32, ops: &[Op], times: TimeRequest) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { Self::streams(device)?.submit(ops, Self::streams, Some(times)) }
    }
}

impl<G: Home> QueuedPlugin for GpuPlugin<G> {
    type Batch = QueuedBatch<G::Context>;
    type Loan = Loan<G::Context>;

    // With no driver there is nothing to do, and `start` says why.
    fn load_driver(before_stop: extern "C" fn()) {
        rpc::remember_cores();
        let Some(driver) = G::DRIVER.as_ref().and_then(driver::load) else { return };
        // SAFETY: `load` has made it stay.
        if let Err(error) = unsafe { exit_handlers::hold_those_of(driver, before_stop) } {
            log::debug(&format!("the driver's exit handlers cannot be held back: {error}"));
        }
    }

    unsafe fn queue(device: u32, ops: &[Op], times: Option<TimeRequest>) -> Result<Self::Batch> {
        // SAFETY: the caller's promise.
        unsafe { QueuedBatch::new(Self::streams(device)?, ops, Self::streams, times) }
    }

    fn query(batch: &Self::Batch) -> Result<bool> {
        batch.query()
    }

    fn wait(batch: &Self::Batch, stage: Stage) -> Result<()> {
        batch.wait(stage)
    }

    fn drop_downloads(batch: &Self::Batch) -> Result<()> {
        batch.drop_downloads()
    }

    fn lend(device: u32, with_queue: bool) -> Result<(Handles, Self::Loan)> {
        let device = Self::device(device)?;
        let handles = device.enter()?.lend(with_queue)?;
        Ok((handles, Loan { device, queue: handles.queue }))
    }

    // A failure comes again, and is reported, when the kernel is launched.
    unsafe fn describe_launch(device: u32, launch: &Launch) -> Option<Granted> {
        Self::device(device).and_then(Device::enter).ok()?;
        // SAFETY: the caller's promise.
        unsafe { &*(launch.kernel as *const Kernel<G::Context>) }.grant(&launch.geometry).ok()
    }

    fn wait_for_loan(&Loan { device, queue }: &Self::Loan) -> Result<()> {
        if queue == 0 { Ok(()) } else { device.enter()?.wait_for_lent(queue) }
    }
}
