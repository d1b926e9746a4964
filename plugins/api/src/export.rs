//! The safe face of the plugin table, for plugins written in Rust.

use std::ffi::{CStr, c_char, c_void};
use std::slice;

use crate::Fault;
use crate::abi::{ABI_VERSION, DeviceInfo, Handles, IndirectCall, PluginTable, Request, Symbol, SymbolKind};
use crate::batch::{Granted, Launch, Op, Stage};
use crate::elf::Machine;
use crate::timing::{self, Interval, TimeRequest};

pub type BindImport<Image> = fn(&Image, &CStr, usize) -> Result<(), Box<Fault>>;

/// A plugin. Each function has the contract of the [`PluginTable`] field of its name.
pub trait Plugin {
    /// A staged image. Dropping it unloads it.
    type Image: Send + Sync;

    const MACHINE: Machine;
    const IS_ACCELERATOR: bool;

    fn start() -> Result<u32, Box<Fault>>;
    fn describe(device: u32) -> DeviceInfo;
    fn check_image(device: u32, image: &[u8]) -> Result<(), Box<Fault>>;
    fn open_device(device: u32, number: i32) -> Result<(), Box<Fault>>;

    fn stage_image(device: u32, image: &[u8]) -> Result<Self::Image, Box<Fault>>;
    fn load_image(image: &Self::Image) -> Result<(), Box<Fault>>;
    fn find_symbol(
        image: &Self::Image,
        kind: SymbolKind,
        name: &CStr,
        occurrence: u32,
    ) -> Result<usize, Box<Fault>>;
    fn construct_image(image: &Self::Image, calls: &[IndirectCall]) -> Result<(), Box<Fault>>;
    fn finalize_image(image: &Self::Image) -> Result<(), Box<Fault>>;

    /// `None` if the device cannot link images.
    const BIND_IMPORT: Option<BindImport<Self::Image>> = None;

    /// # Safety
    /// `kernel` is of a loaded image.
    unsafe fn label_kernel(_kernel: usize, _label: &str) {}

    fn allocate(device: u32, request: Request) -> Result<usize, Box<Fault>>;
    /// # Safety
    /// `address` came from `allocate` with this request, and is no longer used.
    unsafe fn free(device: u32, request: Request, address: usize);
    fn pin(device: u32, host: usize, size: usize) -> Result<usize, Box<Fault>>;
    fn unpin(device: u32, host: usize) -> Result<(), Box<Fault>>;

    /// # Safety
    /// Every address in `ops` is valid for what the operation does with it.
    unsafe fn submit(device: u32, ops: &[Op]) -> Result<(), Box<Fault>>;

    /// As `submit`, after `request_times`. The default suits a device whose work the calling thread does.
    ///
    /// # Safety
    /// As for `submit`.
    unsafe fn submit_timed(device: u32, ops: &[Op], mut times: TimeRequest) -> Result<(), Box<Fault>> {
        let mut start = timing::now();
        for (index, op) in ops.iter().enumerate() {
            // SAFETY: the caller's promise, and the batch is still running.
            unsafe {
                Self::submit(device, slice::from_ref(op))?;
                let end = timing::now();
                times.answer(index, Interval { start, end });
                start = end;
            }
        }
        Ok(())
    }
}

/// The optional functions, for a device whose work goes on behind the host's back.
pub trait QueuedPlugin: Plugin {
    /// Dropping it releases it.
    type Batch: Send + Sync;
    /// Dropping it ends it.
    type Loan: Send;

    fn load_driver(before_stop: extern "C" fn());

    /// # Safety
    /// As for `submit`. The memory on both sides stays until the batch has passed its last stage.
    unsafe fn queue(device: u32, ops: &[Op], times: Option<TimeRequest>) -> Result<Self::Batch, Box<Fault>>;
    fn query(batch: &Self::Batch) -> Result<bool, Box<Fault>>;
    fn wait(batch: &Self::Batch, stage: Stage) -> Result<(), Box<Fault>>;
    fn drop_downloads(batch: &Self::Batch) -> Result<(), Box<Fault>>;
    fn lend(device: u32, with_queue: bool) -> Result<(Handles, Self::Loan), Box<Fault>>;
    fn wait_for_loan(loan: &Self::Loan) -> Result<(), Box<Fault>>;
    /// # Safety
    /// The launch's kernel is of a loaded image.
    unsafe fn describe_launch(device: u32, launch: &Launch) -> Option<Granted>;
}

/// Exports a [`Plugin`] from a `cdylib`, or with `queued` before its name a [`QueuedPlugin`].
#[macro_export]
macro_rules! export_plugin {
    (queued $plugin:ty) => {
        $crate::export_plugin!(@table $crate::queued_table_for::<$plugin>());
    };
    ($plugin:ty) => {
        $crate::export_plugin!(@table $crate::table_for::<$plugin>());
    };
    (@table $table:expr) => {
        #[unsafe(no_mangle)]
        extern "C" fn omptarget_plugin(
            services: &'static $crate::abi::Services,
        ) -> &'static $crate::abi::PluginTable {
            static TABLE: $crate::abi::PluginTable = $table;
            $crate::log::connect(services);
            &TABLE
        }
    };
}

/// For a library that chooses between several plugins, and so cannot use [`export_plugin!`].
pub const fn table_for<P: Plugin>() -> PluginTable {
    PluginTable {
        size: size_of::<PluginTable>(),
        version: ABI_VERSION,
        elf_machine: P::MACHINE.0,
        is_accelerator: P::IS_ACCELERATOR,
        start: Some(start::<P>),
        describe: Some(describe::<P>),
        check_image: Some(check_image::<P>),
        open_device: Some(open_device::<P>),
        stage_image: Some(stage_image::<P>),
        load_image: Some(load_image::<P>),
        find_symbol: Some(find_symbol::<P>),
        construct_image: Some(construct_image::<P>),
        finalize_image: Some(finalize_image::<P>),
        unload_image: Some(unload_image::<P>),
        allocate: Some(allocate::<P>),
        free: Some(free::<P>),
        pin: Some(pin::<P>),
        unpin: Some(unpin::<P>),
        submit: Some(submit::<P>),
        begin: None,
        poll: None,
        lend: None,
        wait_for_loan: None,
        end_loan: None,
        describe_launch: None,
        load_driver: None,
        queue: None,
        query: None,
        wait: None,
        drop_downloads: None,
        release: None,
        request_times: Some(timing::request_times),
        bind_import: if P::BIND_IMPORT.is_some() { Some(bind_import::<P>) } else { None },
        label_kernel: Some(label_kernel::<P>),
    }
}

#[doc(hidden)]
pub const fn queued_table_for<P: QueuedPlugin>() -> PluginTable {
    PluginTable {
        lend: Some(lend::<P>),
        wait_for_loan: Some(wait_for_loan::<P>),
        end_loan: Some(end_loan::<P>),
        describe_launch: Some(describe_launch::<P>),
        load_driver: Some(load_driver::<P>),
        queue: Some(queue::<P>),
        query: Some(query::<P>),
        wait: Some(wait::<P>),
        drop_downloads: Some(drop_downloads::<P>),
        release: Some(release::<P>),
        ..table_for::<P>()
    }
}

fn into_handle<T>(value: T) -> *mut c_void {
    Box::into_raw(Box::new(value)).cast()
}

/// # Safety
/// `value` and `fault` can be written.
#[inline]
unsafe fn answer<T>(result: Result<T, Box<Fault>>, value: *mut T, fault: *mut Fault) -> bool {
    let succeeded = result.is_ok();
    // SAFETY: the caller's promise.
    unsafe {
        match result {
            Ok(result) => value.write(result),
            Err(why) => fault.write(*why),
        }
    }
    succeeded
}

/// # Safety
/// `fault` can be written.
#[inline]
unsafe fn status(result: Result<(), Box<Fault>>, fault: *mut Fault) -> bool {
    // SAFETY: the caller's promise.
    unsafe { answer(result, &mut (), fault) }
}

unsafe extern "C" fn start<P: Plugin>(count: *mut u32, fault: *mut Fault) -> bool {
    // SAFETY: the runtime passes room for both results.
    unsafe { answer(P::start(), count, fault) }
}

unsafe extern "C" fn describe<P: Plugin>(device: u32, info: *mut DeviceInfo) {
    // SAFETY: the runtime passes room for the result.
    unsafe { info.write(P::describe(device)) }
}

unsafe extern "C" fn check_image<P: Plugin>(
    device: u32,
    image: *const u8,
    size: usize,
    fault: *mut Fault,
) -> bool {
    // SAFETY: the runtime keeps the image alive during the call.
    unsafe { status(P::check_image(device, slice::from_raw_parts(image, size)), fault) }
}

unsafe extern "C" fn open_device<P: Plugin>(device: u32, number: i32, fault: *mut Fault) -> bool {
    // SAFETY: the runtime passes room for the fault.
    unsafe { status(P::open_device(device, number), fault) }
}

unsafe extern "C" fn stage_image<P: Plugin>(
    device: u32,
    image: *const u8,
    size: usize,
    staged: *mut *mut c_void,
    fault: *mut Fault,
) -> bool {
    // SAFETY: the runtime keeps the image alive during the call, and passes room for both results.
    unsafe {
        let result = P::stage_image(device, slice::from_raw_parts(image, size));
        answer(result.map(into_handle), staged, fault)
    }
}

unsafe extern "C" fn load_image<P: Plugin>(image: *mut c_void, fault: *mut Fault) -> bool {
    // SAFETY: `image` came from `stage_image` and is not yet unloaded.
    unsafe { status(P::load_image(&*image.cast()), fault) }
}

unsafe extern "C" fn find_symbol<P: Plugin>(
    image: *mut c_void,
    symbol: Symbol,
    found: *mut usize,
    fault: *mut Fault,
) -> bool {
    // SAFETY: `image` came from `stage_image` and is not yet unloaded; the name is a C string.
    unsafe {
        let name = CStr::from_ptr(symbol.name);
        answer(P::find_symbol(&*image.cast(), symbol.kind, name, symbol.occurrence), found, fault)
    }
}

unsafe extern "C" fn bind_import<P: Plugin>(
    image: *mut c_void,
    name: *const c_char,
    address: usize,
    fault: *mut Fault,
) -> bool {
    let bind = P::BIND_IMPORT.expect("the table has this function only then");
    // SAFETY: `image` came from `stage_image` and is not yet unloaded; the name is a C string.
    unsafe { status(bind(&*image.cast(), CStr::from_ptr(name), address), fault) }
}

unsafe extern "C" fn label_kernel<P: Plugin>(kernel: usize, text: *const u8, length: usize) {
    // SAFETY: the runtime passes a loaded kernel, and that many bytes.
    unsafe { P::label_kernel(kernel, &String::from_utf8_lossy(slice::from_raw_parts(text, length))) }
}

unsafe extern "C" fn construct_image<P: Plugin>(
    image: *mut c_void,
    calls: *const IndirectCall,
    count: usize,
    fault: *mut Fault,
) -> bool {
    // SAFETY: `image` came from `stage_image` and is not yet unloaded; there are that many calls.
    unsafe { status(P::construct_image(&*image.cast(), slice::from_raw_parts(calls, count)), fault) }
}

unsafe extern "C" fn finalize_image<P: Plugin>(image: *mut c_void, fault: *mut Fault) -> bool {
    // SAFETY: `image` came from `stage_image` and is not yet unloaded.
    unsafe { status(P::finalize_image(&*image.cast()), fault) }
}

unsafe extern "C" fn unload_image<P: Plugin>(image: *mut c_void) {
    // SAFETY: `image` came from `stage_image`, and this is its last use.
    drop(unsafe { Box::from_raw(image.cast::<P::Image>()) });
}

unsafe extern "C" fn allocate<P: Plugin>(
    device: u32,
    request: Request,
    address: *mut usize,
    fault: *mut Fault,
) -> bool {
    // SAFETY: the runtime passes room for both results.
    unsafe { answer(P::allocate(device, request), address, fault) }
}

unsafe extern "C" fn free<P: Plugin>(device: u32, request: Request, address: usize) {
    // SAFETY: the table's contract is the trait's.
    unsafe { P::free(device, request, address) }
}

unsafe extern "C" fn pin<P: Plugin>(
    device: u32,
    host: usize,
    size: usize,
    address: *mut usize,
    fault: *mut Fault,
) -> bool {
    // SAFETY: the runtime passes room for both results.
    unsafe { answer(P::pin(device, host, size), address, fault) }
}

unsafe extern "C" fn unpin<P: Plugin>(device: u32, host: usize, fault: *mut Fault) -> bool {
    // SAFETY: the runtime passes room for the fault.
    unsafe { status(P::unpin(device, host), fault) }
}

unsafe extern "C" fn submit<P: Plugin>(device: u32, ops: *const Op, count: usize, fault: *mut Fault) -> bool {
    // SAFETY: the table's contract is the trait's.
    unsafe {
        if timing::may_be_requested() {
            return submit_timed::<P>(device, ops, count, fault);
        }
        status(P::submit(device, slice::from_raw_parts(ops, count)), fault)
    }
}

#[cold]
#[inline(never)]
unsafe extern "C" fn submit_timed<P: Plugin>(
    device: u32,
    ops: *const Op,
    count: usize,
    fault: *mut Fault,
) -> bool {
    // SAFETY: the table's contract is the trait's.
    unsafe {
        let ops = slice::from_raw_parts(ops, count);
        let done = match timing::take_request() {
            Some(times) => P::submit_timed(device, ops, times),
            None => P::submit(device, ops),
        };
        status(done, fault)
    }
}

unsafe extern "C" fn lend<P: QueuedPlugin>(
    device: u32,
    with_queue: bool,
    handles: *mut Handles,
    loan: *mut *mut c_void,
    fault: *mut Fault,
) -> bool {
    // SAFETY: the runtime passes room for all three results.
    unsafe {
        let lent = P::lend(device, with_queue).map(|(lent, kept)| {
            handles.write(lent);
            into_handle(kept)
        });
        answer(lent, loan, fault)
    }
}

unsafe extern "C" fn wait_for_loan<P: QueuedPlugin>(loan: *mut c_void, fault: *mut Fault) -> bool {
    // SAFETY: `loan` came from `lend` and has not ended.
    unsafe { status(P::wait_for_loan(&*loan.cast()), fault) }
}

unsafe extern "C" fn end_loan<P: QueuedPlugin>(loan: *mut c_void) {
    // SAFETY: `loan` came from `lend`, and this is its last use.
    drop(unsafe { Box::from_raw(loan.cast::<P::Loan>()) });
}

unsafe extern "C" fn describe_launch<P: QueuedPlugin>(
    device: u32,
    launch: *const Launch,
    granted: *mut Granted,
) {
    // SAFETY: the runtime passes a launch that it is about to submit, and a result that it has filled in.
    unsafe { *granted = P::describe_launch(device, &*launch).unwrap_or(*granted) }
}

extern "C" fn load_driver<P: QueuedPlugin>(before_stop: extern "C" fn()) {
    P::load_driver(before_stop);
}

unsafe extern "C" fn queue<P: QueuedPlugin>(
    device: u32,
    ops: *const Op,
    count: usize,
    token: *mut *mut c_void,
    fault: *mut Fault,
) -> bool {
    // SAFETY: the table's contract is the trait's.
    unsafe {
        let batch = P::queue(device, slice::from_raw_parts(ops, count), timing::take_request());
        answer(batch.map(into_handle), token, fault)
    }
}

unsafe extern "C" fn query<P: QueuedPlugin>(
    token: *mut c_void,
    is_done: *mut bool,
    fault: *mut Fault,
) -> bool {
    // SAFETY: `token` came from `queue` and has not been released.
    unsafe { answer(P::query(&*token.cast()), is_done, fault) }
}

unsafe extern "C" fn wait<P: QueuedPlugin>(token: *mut c_void, stage: Stage, fault: *mut Fault) -> bool {
    // SAFETY: `token` came from `queue` and has not been released.
    unsafe { status(P::wait(&*token.cast(), stage), fault) }
}

unsafe extern "C" fn drop_downloads<P: QueuedPlugin>(token: *mut c_void, fault: *mut Fault) -> bool {
    // SAFETY: `token` came from `queue` and has not been released.
    unsafe { status(P::drop_downloads(&*token.cast()), fault) }
}

unsafe extern "C" fn release<P: QueuedPlugin>(token: *mut c_void) {
    // SAFETY: `token` came from `queue`, and this is its last use.
    drop(unsafe { Box::from_raw(token.cast::<P::Batch>()) });
}
