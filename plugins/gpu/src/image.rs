//! A GPU's copy of an image. What it needs is decided by the symbols that it has, not by a release number.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::ops::Range;
use std::ptr;
use std::sync::{Arc, Mutex};

use omptarget_plugin::abi::{IndirectCall, MemoryKind};
use omptarget_plugin::batch::{Convention, Geometry, Launch, Op, Route};
use omptarget_plugin::bitcode::Bitcode;
use omptarget_plugin::elf::Elf;
use omptarget_plugin::{Fault, FaultKind};
use once_cell::race::OnceBox;

use crate::device::Buffer;
use crate::environment::{DEVICE_ENVIRONMENT, DeviceEnvironment, KernelEnvironment};
use crate::jit::{self, Jit};
use crate::kernel::{Kernel, Module};
use crate::rpc::{Connection, Layout};
use crate::settings::settings;
use crate::stream::{Peers, Streams};
use crate::vendor::Context;
use crate::{Result, lock};

const HEAP: &CStr = c"__omp_rtl_device_memory_pool";
const HEAP_TRACKER: &CStr = c"__omp_rtl_device_memory_pool_tracker";
/// Count, total, least and greatest of the allocations so far.
const FRESH_TRACKER: [u64; 4] = [0, 0, u32::MAX as u64, 0];
/// The longest variable whose initial value is ever read.
const LONGEST_VALUE: u64 = 256;

struct Definition {
    /// Where its symbol is in the file, which gives the order of the symbol table.
    symbol_offset: usize,
    /// Where it is in the image.
    addresses: Range<u64>,
    size: usize,
    value: Vec<u8>,
}

/// The image as the driver gets it.
struct Code {
    bytes: Arc<[u8]>,
    symbols: BTreeMap<CString, Definition>,
}

pub struct Image<C: Context> {
    streams: &'static Streams<C>,
    peers: Peers<C>,
    jit: &'static dyn Jit,
    /// Machine code or bitcode.
    given: Arc<[u8]>,
    /// Where the program has the image.
    origin: usize,
    code: OnceBox<Code>,
    /// The runtime holds their addresses.
    kernels: Mutex<BTreeMap<CString, Box<Kernel<C>>>>,
    /// What its globals point to.
    buffers: Mutex<Vec<Buffer<C>>>,
    module: OnceBox<Arc<Module<C>>>,
}

fn not_found() -> Box<Fault> {
    Fault::new(FaultKind::NOT_FOUND, "the image has no such symbol")
}

fn c_name(parts: &[&[u8]]) -> CString {
    CString::new(parts.concat()).expect("the parts have no NUL")
}

impl Code {
    fn new(given: &Arc<[u8]>, gpu: &dyn Jit) -> Result<Self> {
        let bytes = match Bitcode::parse(given) {
            Some(bitcode) => jit::compile(gpu, &bitcode.map_err(Fault::other)?)?.into(),
            None => given.clone(),
        };
        let elf = Elf::parse(&bytes).map_err(Fault::other)?;
        let defined = elf.symbols().filter(|found| found.is_defined()).map(|found| {
            let value = elf.initial_value(&found.symbol).filter(|_| found.symbol.st_size <= LONGEST_VALUE);
            let (start, size) = (found.symbol.st_value, found.symbol.st_size);
            let addresses = start..start.saturating_add(size);
            let definition = Definition {
                symbol_offset: found.offset,
                addresses,
                size: size as usize,
                value: value.unwrap_or_default().into(),
            };
            (found.name.to_owned(), definition)
        });
        Ok(Self { symbols: defined.collect(), bytes })
    }
}

impl<C: Context> Image<C> {
    pub fn stage(streams: &'static Streams<C>, peers: Peers<C>, jit: &'static dyn Jit, bytes: &[u8]) -> Self {
        let (code, kernels, buffers, module) = Default::default();
        Self {
            streams,
            peers,
            jit,
            given: bytes.into(),
            origin: bytes.as_ptr() as usize,
            code,
            kernels,
            buffers,
            module,
        }
    }

    fn symbols(&self) -> &BTreeMap<CString, Definition> {
        static NONE: BTreeMap<CString, Definition> = BTreeMap::new();
        self.code.get().map_or(&NONE, |code| &code.symbols)
    }

    /// Racing threads each load it, and the losers unload theirs.
    pub fn load(&self) -> Result<()> {
        let load = || {
            let Code { bytes, .. } =
                self.code.get_or_try_init(|| Code::new(&self.given, self.jit).map(Box::new))?;
            let (device, elf) = (&self.streams.device, Elf::parse(bytes).map_err(Fault::other)?);
            let handle = device.enter()?.load(bytes, &elf)?;
            Ok(Box::new(Arc::new(Module { device, handle, _image: bytes.clone(), rpc: OnceBox::new() })))
        };
        self.module.get_or_try_init(load).map(drop)
    }

    fn module(&self) -> Result<&Arc<Module<C>>> {
        self.module.get().ok_or_else(|| Fault::other("the image is not loaded"))
    }

    pub fn variable(&self, name: &CStr) -> Result<usize> {
        self.symbols().get(name).ok_or_else(not_found)?;
        self.streams.device.enter()?.variable(&self.module()?.handle, name)
    }

    /// The address of a `Kernel`.
    pub fn kernel(&self, name: &CStr) -> Result<usize> {
        self.symbols().get(name).ok_or_else(not_found)?;
        let value = |suffix: &[u8]| {
            self.symbols().get(&c_name(&[name.to_bytes(), suffix])).map(|found| &*found.value)
        };
        let environment = KernelEnvironment::read(value(b"_kernel_environment"), value(b"_exec_mode"));
        let kernel = Box::new(Kernel::new(self.module()?.clone(), name, environment));
        if C::KERNEL_LOOKUP_MAY_BLOCK {
            // At the first launch, the lookup could wait for a kernel that is itself waiting for this one.
            self.streams.device.enter()?;
            kernel.function()?;
        }
        Ok(ptr::from_ref::<Kernel<C>>(lock(&self.kernels).entry(name.into()).or_insert(kernel)) as usize)
    }

    /// Whether the image has the variable, and its code may use it.
    fn uses(&self, variable: &CStr) -> bool {
        let elf = || Elf::parse(&self.code.get()?.bytes).ok();
        let is_used = |found: &Definition| elf().is_some_and(|elf| C::may_use(&elf, &found.addresses));
        self.symbols().get(variable).is_some_and(is_used)
    }

    pub fn construct(&self, calls: &[IndirectCall], device_count: usize) -> Result<()> {
        let limits = self.streams.device.context.limits();
        let environment = DeviceEnvironment {
            debug_bits: settings().debug_bits,
            device_count: device_count as u32,
            device_number: self.streams.device.number,
            group_memory: settings().group_memory,
            clock: limits.clock,
            indirect_calls: self.keep_copy(calls)?,
            indirect_call_count: calls.len(),
            parallelism: limits.parallelism,
        };
        DEVICE_ENVIRONMENT.iter().try_for_each(|name| self.set(name, &environment))?;
        if limits.heap > 0 && self.uses(HEAP) {
            let heap = self.keep(limits.heap).map_err(|fault| {
                let size = limits.heap;
                Fault::new(
                    fault.kind,
                    format_args!("no heap of {size} bytes (LIBOMPTARGET_HEAP_SIZE): {fault}"),
                )
            })?;
            self.set(HEAP, &[heap, limits.heap])?;
            self.set(HEAP_TRACKER, &FRESH_TRACKER)?;
        }
        self.connect_rpc_client()?;
        self.construct_objects()
    }

    /// From LLVM 20 on many images define the client, and few of them use it.
    fn connect_rpc_client(&self) -> Result<()> {
        let [pointer, record] = Layout::SYMBOLS;
        let name = if self.symbols().contains_key(pointer) { pointer } else { record };
        if name == record && !self.uses(record) {
            return Ok(());
        }
        let layout = Layout::of(name, self.symbols()[name].size)?;
        let address = match self.variable(name) {
            Err(fault) if fault.kind == FaultKind::NOT_FOUND => return Ok(()),
            _ if layout == Layout::Llvm19 => self.pointer_in(name)?,
            address => address?,
        };
        let connect = || Connection::new(&self.streams.device, layout, self.origin).map(Box::new);
        let client = &self.module()?.rpc.get_or_try_init(connect)?.client;
        // SAFETY: the client's record is longer than this.
        unsafe { self.upload(address, client.as_ptr().cast(), size_of_val(&client[..])) }
    }

    fn construct_objects(&self) -> Result<()> {
        if let Some(array) = self.function_array(b"__init_array_object_")? {
            self.set(c"__init_array_start", &array.start)?;
            self.set(c"__init_array_end", &array.end)?;
        }
        self.run_if_defined(C::INIT)
    }

    pub fn finalize(&self) -> Result<()> {
        if let Some(array) = self.function_array(b"__fini_array_object_")? {
            // The kernel of clang 18 to 21 skips an array of one function, because it tests `end - 8 > start`. So that
            // array is said to start one byte early. Every release reads from the end, and only compares with the start.
            let is_lone = array.len() == size_of::<usize>();
            self.set(c"__fini_array_start", &(array.start - usize::from(is_lone)))?;
            self.set(c"__fini_array_end", &array.end)?;
        }
        self.run_if_defined(C::FINI)
    }

    /// Makes the array of constructors or of destructors in device memory, where the linker has made none.
    ///
    /// For NVIDIA the compiler leaves a variable for each function, whose name ends in its priority. Those of
    /// one priority must run in the order of their definitions, which only the symbol table still shows.
    fn function_array(&self, prefix: &[u8]) -> Result<Option<Range<usize>>> {
        let priority = |name: &CStr| name.to_str().ok()?.rsplit('_').next()?.parse::<u32>().ok();
        let mut objects =
            Vec::from_iter(self.symbols().iter().filter(|(name, _)| name.to_bytes().starts_with(prefix)));
        if objects.is_empty() {
            return Ok(None);
        }
        objects.sort_unstable_by_key(|(name, definition)| (priority(name), definition.symbol_offset));
        let functions = objects.iter().map(|(name, _)| self.pointer_in(name)).collect::<Result<Vec<_>>>()?;
        let start = self.keep_copy(&functions)?;
        Ok(Some(start..start + size_of_val(&functions[..])))
    }

    /// Runs the kernel that calls the constructors or the destructors.
    fn run_if_defined(&self, kernel: &CStr) -> Result<()> {
        if !self.symbols().contains_key(kernel) {
            return Ok(());
        }
        let geometry = Geometry { teams: [1; 3], threads: [1; 3], ..Geometry::default() };
        let (kernel, convention) = (self.kernel(kernel)?, Convention::Plain);
        let launch = Launch { kernel, arguments: [].as_ptr(), argument_count: 0, convention, geometry };
        // SAFETY: these kernels take no arguments.
        unsafe { self.streams.submit(&[Op::Run(&launch)], self.peers, None) }
    }

    fn pointer_in(&self, name: &CStr) -> Result<usize> {
        let mut value = 0usize;
        let (destination, source) = (&raw mut value as usize, self.variable(name)?);
        let copy = Op::Copy { route: Route::Download, destination, source, size: size_of::<usize>() };
        // SAFETY: the variable is a pointer.
        unsafe { self.streams.submit(&[copy], self.peers, None) }.map(|()| value)
    }

    /// Writes as much of `value` as the variable has room for, if the image has it.
    fn set<T>(&self, name: &CStr, value: &T) -> Result<()> {
        let Some(definition) = self.symbols().get(name) else { return Ok(()) };
        match self.variable(name) {
            // The device runtime has been optimised to the point of not reading it.
            Err(fault) if fault.kind == FaultKind::NOT_FOUND => Ok(()),
            // SAFETY: both sides have that many bytes.
            found => unsafe {
                self.upload(found?, ptr::from_ref(value).cast(), definition.size.min(size_of::<T>()))
            },
        }
    }

    /// # Safety
    /// Both ranges are valid.
    unsafe fn upload(&self, destination: usize, source: *const u8, size: usize) -> Result<()> {
        let copy = Op::Copy { route: Route::Upload, destination, source: source as usize, size };
        // SAFETY: the caller's promise.
        unsafe { self.streams.submit(&[copy], self.peers, None) }
    }

    /// Device memory that lasts as long as the image.
    fn keep(&self, size: usize) -> Result<usize> {
        self.streams.device.enter()?;
        let buffer = Buffer::new(&self.streams.device, MemoryKind::Device, size)?;
        let address = buffer.address;
        lock(&self.buffers).push(buffer);
        Ok(address)
    }

    /// 0 for no items.
    fn keep_copy<T>(&self, items: &[T]) -> Result<usize> {
        if items.is_empty() {
            return Ok(0);
        }
        let address = self.keep(size_of_val(items))?;
        // SAFETY: both sides have that many bytes.
        unsafe { self.upload(address, items.as_ptr().cast(), size_of_val(items)) }.map(|()| address)
    }
}
