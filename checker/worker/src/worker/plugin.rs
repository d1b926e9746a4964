//! The plugin that loads the images and calls the kernels.

use std::error::Error;
use std::ffi::{CStr, CString, OsStr, OsString, c_int};
use std::sync::atomic::{AtomicI32, Ordering};
use std::{mem, ptr};

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};
use omptarget_plugin::Fault;
use omptarget_plugin::abi::{
    ENTRY_POINT, GetPlugin, IndirectCall, LogLevel, PluginTable, Services, Symbol, SymbolKind,
};
use omptarget_plugin::batch::{Launch, Op};
use omptarget_wire::KernelLaunch;

pub struct Plugin(&'static PluginTable);

/// Calls a function of the plugin table whose last parameter returns the error.
macro_rules! call {
    ($plugin:expr, $name:ident($($argument:expr),*)) => {
        // SAFETY: each method passes live buffers, and a handle that it created or that its caller
        // guarantees.
        unsafe { Fault::catch(|fault| $plugin.0.$name.expect("no plugin lacks it")($($argument,)* fault)) }
    };
}

static HOST_NUMBER: AtomicI32 = AtomicI32::new(0);

/// This process has no offload runtime, so these return the values that the program sees.
macro_rules! export_host_number {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> c_int {
            HOST_NUMBER.load(Ordering::Relaxed)
        }
    )*};
}
export_host_number!(__tgt_get_num_devices omp_get_num_devices omp_get_initial_device);

/// The plugin in the program has already printed any warning.
extern "C" fn ignore(_: LogLevel, _: *const u8, _: usize) {}

/// Prints nothing, because the program reports that its worker has died.
extern "C" fn fatal(_: *const u8, _: usize) -> ! {
    std::process::abort()
}

/// Only the program writes reports.
extern "C" fn write_reports() {}

/// The unsafe methods need the handle of a loaded image.
impl Plugin {
    pub fn open(plugin: &OsStr, libraries: impl Iterator<Item = OsString>) -> Result<Self, Box<dyn Error>> {
        static SERVICES: Services = Services {
            size: size_of::<Services>(),
            log: ignore,
            fatal,
            write_reports,
            version: omptarget_plugin::abi::ABI_VERSION,
        };
        // SAFETY: the program has loaded the same files. None is ever closed.
        unsafe {
            for library in libraries {
                mem::forget(Library::open(Some(library), RTLD_LAZY | RTLD_GLOBAL)?);
            }
            let plugin = Box::leak(Box::new(Library::new(plugin)?));
            let opened = Self(&*plugin.get::<GetPlugin>(ENTRY_POINT.to_bytes_with_nul())?(&SERVICES));
            Fault::catch(|fault| opened.0.start.expect("no plugin lacks it")(&mut 0, fault))
                .map_err(|fault| fault.to_string())?;
            Ok(opened)
        }
    }

    pub fn open_device(&self, device: u32, number: i32, host: i32) -> Result<(), Box<Fault>> {
        HOST_NUMBER.store(host, Ordering::Relaxed);
        call!(self, open_device(device, number))
    }

    pub fn load(&self, device: u32, bytes: &[u8], imports: &[(CString, usize)]) -> Result<usize, Box<Fault>> {
        let mut image = ptr::null_mut();
        call!(self, stage_image(device, bytes.as_ptr(), bytes.len(), &mut image))?;
        // SAFETY: it has just been staged.
        let bind =
            |(name, address): &(CString, usize)| unsafe { self.bind_import(image as usize, name, *address) };
        let loaded = imports.iter().try_for_each(bind).and_then(|()| call!(self, load_image(image)));
        // SAFETY: as above.
        loaded.map(|()| image as usize).inspect_err(|_| unsafe { self.unload(image as usize) })
    }

    pub unsafe fn bind_import(&self, image: usize, name: &CStr, address: usize) -> Result<(), Box<Fault>> {
        call!(self, bind_import(image as _, name.as_ptr(), address))
    }

    pub unsafe fn find(
        &self,
        image: usize,
        kind: SymbolKind,
        name: &CStr,
        occurrence: u32,
    ) -> Result<usize, Box<Fault>> {
        let (symbol, mut found) = (Symbol { kind, occurrence, name: name.as_ptr() }, 0);
        call!(self, find_symbol(image as _, symbol, &mut found)).map(|()| found)
    }

    pub unsafe fn label(&self, kernel: usize, label: &str) {
        // SAFETY: `kernel` was found in a loaded image.
        self.0.label_kernel.inspect(|set| unsafe { set(kernel, label.as_ptr(), label.len()) });
    }

    pub unsafe fn construct(&self, image: usize, calls: &[(usize, usize)]) -> Result<(), Box<Fault>> {
        let calls: Vec<_> = calls.iter().map(|&(host, device)| IndirectCall { host, device }).collect();
        call!(self, construct_image(image as _, calls.as_ptr(), calls.len()))
    }

    pub unsafe fn finalize(&self, image: usize) -> Result<(), Box<Fault>> {
        call!(self, finalize_image(image as _))
    }

    pub unsafe fn unload(&self, image: usize) {
        // SAFETY: `image` is the handle of a loaded image.
        self.0.unload_image.inspect(|unload| unsafe { unload(image as _) });
    }

    pub unsafe fn run(&self, kernel: &KernelLaunch) -> Result<(), Box<Fault>> {
        let KernelLaunch { device, handle, ref arguments, convention, geometry, .. } = *kernel;
        let (arguments, argument_count) = (arguments.as_ptr(), arguments.len());
        let launch = Launch { kernel: handle, arguments, argument_count, convention, geometry };
        call!(self, submit(device, &Op::Run(&launch), 1))
    }
}
