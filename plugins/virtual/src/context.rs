//! A virtual GPU in use: its worker, its memory and its images.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::ops::Range;

use omptarget_gpu::Result;
use omptarget_gpu::vendor::{Context, Limits, Marker, Needs};
use omptarget_plugin::abi::{Handles, MemoryKind};
use omptarget_plugin::elf::Elf;
use omptarget_plugin::{Fault, FaultKind};
use omptarget_virtual_protocol::{
    self as protocol, ARITY, ENTRY, GROUP_MEMORY, MAX_THREADS, MEMORY_START, Request, Settings, Start, WARP,
    region,
};

use crate::memory::Memory;
use crate::queue::VirtualQueue;
use crate::worker::Worker;

const LIMITS: Limits = Limits {
    default_threads: 128,
    // Few, because starting a thread costs far more than on a GPU. Odd, because the stride of a loop is the
    // number of threads, and a power of two would use few lines of the CPU's caches.
    default_teams: 125,
    max_threads: MAX_THREADS,
    max_teams: i32::MAX as u32,
    warp: WARP,
    group_memory: GROUP_MEMORY,
    clock: 1_000_000_000,
    parallelism: 64,
    staged_copy: 0,
    heap: 0,
    rpc_ports: 64,
};

pub struct VirtualContext {
    pub worker: Worker,
    memory: &'static Memory,
    index: u32,
}

pub struct Module {
    base: usize,
    /// Each one's address in the image, and its value if that is a word.
    symbols: BTreeMap<Vec<u8>, (usize, Option<u32>)>,
}

pub struct Function {
    pub image: usize,
    pub entry: usize,
}

impl VirtualContext {
    pub fn new(index: u32, settings: Settings) -> Result<Self> {
        let memory = Memory::get()?;
        let start = Start {
            settings,
            memory_start: MEMORY_START,
            reachable: vec![region(None), region(Some(index))],
        };
        Ok(Self { worker: Worker::start(&memory.file, &start)?, memory, index })
    }

    pub fn read(&self, address: usize, bytes: &mut [u8]) -> Result<()> {
        if Memory::holds(address) {
            return self.memory.read(address, bytes);
        }
        self.worker
            .call(Request::Read(address..address + bytes.len()))
            .map(|read| bytes.copy_from_slice(&read))
    }

    pub fn write(&self, address: usize, bytes: &[u8]) -> Result<()> {
        if Memory::holds(address) {
            return self.memory.write(address, bytes);
        }
        self.worker.call(Request::Write(address, bytes.into())).map(drop)
    }
}

impl Module {
    fn symbol(&self, name: &CStr, ending: &str) -> Result<(usize, Option<u32>)> {
        let found = self.symbols.get(&[name.to_bytes(), ending.as_bytes()].concat());
        let &(offset, value) =
            found.ok_or_else(|| Fault::new(FaultKind::NOT_FOUND, "the image has no such symbol"))?;
        Ok((self.base + offset, value))
    }
}

impl Context for VirtualContext {
    type Module = Module;
    type Function = Function;
    type Queue = VirtualQueue;

    const INIT: &'static CStr = protocol::INIT;
    const FINI: &'static CStr = protocol::FINI;
    const KERNEL_LOOKUP_MAY_BLOCK: bool = false;
    // A copy after a kernel would make the thread that queues it wait.
    const QUEUES_SHARE_COPY_ORDER: bool = true;

    fn may_use(_: &Elf, _: &Range<u64>) -> bool {
        true
    }

    fn enter(&self) -> Result<()> {
        Ok(())
    }

    fn limits(&self) -> &Limits {
        &LIMITS
    }

    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<usize> {
        self.memory.allocate((kind == MemoryKind::Device).then_some(self.index), size)
    }

    unsafe fn free(&self, _: MemoryKind, address: usize) -> Result<()> {
        self.memory.free(address);
        Ok(())
    }

    // Copies can use any memory, and kernels none of the program's.
    fn pin(&self, host: usize, _: usize) -> Result<usize> {
        Ok(host)
    }

    fn unpin(&self, _: usize) -> Result<()> {
        Ok(())
    }

    fn load(&self, image: &[u8], elf: &Elf) -> Result<Module> {
        let base = self.worker.call(Request::Load(image.into()))?;
        let base = usize::from_ne_bytes(base.try_into().expect("the worker answers with an address"));
        let symbols =
            elf.symbols().filter(|found| found.is_defined() && !found.is_thread_local()).map(|found| {
                let value = elf.initial_value(&found.symbol).and_then(|bytes| bytes.try_into().ok());
                (
                    found.name.to_bytes().into(),
                    (found.symbol.st_value as usize, value.map(u32::from_ne_bytes)),
                )
            });
        Ok(Module { base, symbols: symbols.collect() })
    }

    unsafe fn unload(&self, module: &Module) -> Result<()> {
        // It fails only if the worker has ended, and the image with it.
        let _ = self.worker.call(Request::Unload(module.base));
        Ok(())
    }

    fn variable(&self, module: &Module, name: &CStr) -> Result<usize> {
        module.symbol(name, "").map(|(address, _)| address)
    }

    fn function(&self, module: &Module, name: &CStr) -> Result<(Function, Needs)> {
        let ((entry, _), (_, arity)) = (module.symbol(name, ENTRY)?, module.symbol(name, ARITY)?);
        let argument_count = Some(arity.unwrap_or(0) as usize);
        let needs = Needs { max_threads: LIMITS.max_threads, static_group_memory: 0, argument_count };
        Ok((Function { image: module.base, entry }, needs))
    }

    fn queue(&'static self) -> Result<VirtualQueue> {
        Ok(VirtualQueue::new(self))
    }

    fn wait_for_marker(&self, _: Marker) -> Result<()> {
        unreachable!("copies are done when they are queued, so there are no markers")
    }

    // There is no foreign runtime whose handles a program could use.
    fn lend(&'static self, _: bool) -> Result<Handles> {
        Ok(Handles { device: 0, context: 0, queue: 0 })
    }

    fn wait_for_lent(&'static self, _: usize) -> Result<()> {
        unreachable!("no queue is lent")
    }

    unsafe fn destroy_lent(&self, _: usize) -> Result<()> {
        unreachable!("no queue is lent")
    }
}
