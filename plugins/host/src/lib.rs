//! The host plugin. Its devices run on this machine's CPU, and each has its own memory and its own copy of
//! every image.

mod call;
mod destructors;
mod faults;
mod fortran_output;
mod identity;
mod image;
mod image_file;
mod indirect;
mod kernel;
mod limits;
mod memory;
mod openmp;
mod parallel_copy;
mod per_device;
mod profiler;
mod rebind;
mod run;
mod signal_stack;

use std::ffi::CStr;

use omptarget_plugin::abi::{
    DeviceInfo, HOST_MEMORY_REACHABLE, IMMEDIATE_COPIES, IndirectCall, Request, SymbolKind,
};
use omptarget_plugin::batch::Op;
use omptarget_plugin::elf::Machine;
use omptarget_plugin::variables::{self, Count};
use omptarget_plugin::{BindImport, Fault, Plugin, Text, export_plugin, log};
use once_cell::race::OnceBox;

use crate::image::HostImage;
use crate::kernel::Kernel;

const DEFAULT_DEVICES: u32 = 4;
/// LLVM's vendor id in OpenMP's Additional Definitions. LLVM's own host devices report it too.
const VENDOR: u32 = 9;

struct Host;

export_plugin!(Host);

impl Plugin for Host {
    type Image = HostImage;

    const MACHINE: Machine = Machine::HOST;
    const IS_ACCELERATOR: bool = false;

    fn start() -> Result<u32, Box<Fault>> {
        let counts = Count(0..=per_device::MAX_DEVICES as u32);
        match variables::read("LIBOMPTARGET_HOST_DEVICES", &counts, log::warning) {
            Some(0) => Err(Fault::other("LIBOMPTARGET_HOST_DEVICES is 0")),
            count => Ok(count.unwrap_or(DEFAULT_DEVICES)),
        }
    }

    fn describe(device: u32) -> DeviceInfo {
        static MEMORY: OnceBox<u64> = OnceBox::new();
        DeviceInfo {
            name: Text::new(&format!("{} CPU", Self::MACHINE)),
            uid: Text::new(&format!("{}-{device}", Self::MACHINE)),
            memory: *MEMORY.get_or_init(|| Box::new(limits::usable_memory())),
            capabilities: HOST_MEMORY_REACHABLE | IMMEDIATE_COPIES,
            vendor: VENDOR,
            ..DeviceInfo::default()
        }
    }

    fn check_image(_: u32, image: &[u8]) -> Result<(), Box<Fault>> {
        image::check(image).map(drop)
    }

    fn open_device(device: u32, number: i32) -> Result<(), Box<Fault>> {
        identity::set_number(device, number);
        Ok(())
    }

    fn stage_image(device: u32, image: &[u8]) -> Result<HostImage, Box<Fault>> {
        HostImage::stage(device, image)
    }

    fn load_image(image: &HostImage) -> Result<(), Box<Fault>> {
        image.load()
    }

    fn find_symbol(
        image: &HostImage,
        kind: SymbolKind,
        name: &CStr,
        occurrence: u32,
    ) -> Result<usize, Box<Fault>> {
        let address = image.find(name, occurrence)?;
        Ok(if kind == SymbolKind::Kernel { image.kernel(name, address) } else { address })
    }

    const BIND_IMPORT: Option<BindImport<HostImage>> = Some(HostImage::bind_import);

    unsafe fn label_kernel(kernel: usize, label: &str) {
        // SAFETY: the caller's promise.
        unsafe { Kernel::from_handle(kernel) }.label.get_or_init(|| label.into());
    }

    // The loader has run the constructors.
    fn construct_image(image: &HostImage, calls: &[IndirectCall]) -> Result<(), Box<Fault>> {
        image.register_indirect_calls(calls);
        Ok(())
    }

    fn finalize_image(image: &HostImage) -> Result<(), Box<Fault>> {
        image.run_destructors();
        Ok(())
    }

    fn allocate(_: u32, request: Request) -> Result<usize, Box<Fault>> {
        memory::allocate(request)
    }

    unsafe fn free(_: u32, request: Request, address: usize) {
        // SAFETY: the caller's promise.
        unsafe { memory::free(request, address) }
    }

    // Kernels access host memory directly, so there is nothing to pin.
    fn pin(_: u32, host: usize, _: usize) -> Result<usize, Box<Fault>> {
        Ok(host)
    }

    fn unpin(_: u32, _: usize) -> Result<(), Box<Fault>> {
        Ok(())
    }

    #[inline]
    unsafe fn submit(_: u32, ops: &[Op]) -> Result<(), Box<Fault>> {
        // SAFETY: the caller's promise.
        unsafe { run::run_all(ops) };
        Ok(())
    }
}
