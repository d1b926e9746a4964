//! The driver's state: each GPU's primary context, and the objects behind handles.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Mutex, OnceLock};

pub use sim_core::handles::Handle;
use sim_core::handles::Handles;
use sim_core::lane::Mark;
use sim_core::memory::{Gpus, MEMORY};
use sim_core::module::Module;
use sim_core::report::{strict_violation, violation};
use sim_core::settings::{self, Rules, SETTINGS};
use sim_core::threads::Jitter;
use sim_core::twin::{Executor, Reach};

use crate::cubin::Signature;
use crate::properties::Architecture;
use crate::status::{Result, Status};
use crate::stream::{Role, Stream};

const FIRST_CONTEXT: Handle = 0xC0_0000;
/// The null stream and `CU_STREAM_LEGACY`.
const DEFAULT_STREAMS: [Handle; 2] = [0, 1];

thread_local! {
    pub static CURRENT: Cell<Handle> = const { Cell::new(0) };
}

pub static DRIVER: OnceLock<Driver> = OnceLock::new();

pub struct Event {
    pub gpu: usize,
    pub recorded: Mutex<Option<Mark>>,
    /// When its stream last reached it. `None` if it was made without timing.
    pub time: Option<Mutex<Option<std::time::Instant>>>,
}

pub struct Library {
    pub module: Arc<Module>,
    pub functions: BTreeMap<String, Handle>,
}

pub struct Function {
    pub name: String,
    pub module: Arc<Module>,
    pub signature: Signature,
    pub max_dynamic_shared_bytes: AtomicU32,
}

pub struct Context {
    pub references: u32,
    /// How often all that it owns has been destroyed.
    pub resets: u64,
    /// False from a reset until it is next retained.
    pub is_active: bool,
    pub flags: u32,
    /// By `CUlimit`.
    pub limits: [u64; 3],
    /// The GPUs that have enabled access to this one's memory.
    pub peers: Gpus,
}

pub struct Gpu {
    pub index: usize,
    pub architecture: Architecture,
    pub executor: Arc<Executor>,
    pub context: Mutex<Context>,
    default_stream: Arc<Stream>,
    /// Also those that were destroyed with work pending.
    streams: Mutex<Vec<Arc<Stream>>>,
    sticky_error: OnceLock<Status>,
}

impl Gpu {
    fn new((index, architecture): (usize, Architecture)) -> Self {
        let default_stream = Stream::new(index, Role::Default);
        Self {
            index,
            architecture,
            executor: Executor::new(index, Reach::Granted),
            context: Mutex::new(Context {
                references: 0,
                resets: 0,
                is_active: false,
                flags: 0,
                limits: [1024, 1 << 20, 8 << 20],
                peers: Gpus::NONE,
            }),
            streams: Mutex::new(vec![default_stream.clone()]),
            default_stream,
            sticky_error: OnceLock::new(),
        }
    }

    pub fn handle(&self) -> Handle {
        FIRST_CONTEXT + 16 * self.index as u64
    }

    /// The error of a kernel that has faulted.
    pub fn health(&self) -> Result {
        self.sticky_error.get().map_or(Ok(()), |&status| Err(status))
    }

    pub fn create_stream(&self, role: Role) -> Arc<Stream> {
        let stream = Stream::new(self.index, role);
        let mut streams = self.streams.lock().unwrap();
        streams.retain(|stream| Arc::strong_count(stream) > 1 || !stream.lane.mark().is_reached());
        streams.push(stream.clone());
        stream
    }

    fn marks(&self, wanted: impl Fn(Role) -> bool) -> Vec<Mark> {
        self.streams
            .lock()
            .unwrap()
            .iter()
            .filter(|stream| wanted(stream.role))
            .map(|stream| stream.lane.mark())
            .collect()
    }

    /// Makes `stream` wait for those with which it takes turns.
    pub fn take_turn(&self, stream: &Arc<Stream>) {
        let mut earlier = match stream.role {
            Role::Default => self.marks(|role| role == Role::Blocking),
            Role::Blocking => self.marks(|role| role == Role::Default),
            Role::NonBlocking => return,
        };
        earlier.retain(|mark| !mark.is_reached());
        if !earlier.is_empty() {
            stream.lane.push(move |_| earlier.iter().for_each(Mark::wait));
        }
    }

    /// Queues work, which is dropped if a kernel faults first.
    pub fn submit(
        &'static self,
        stream: &Arc<Stream>,
        job: impl FnOnce(&mut Jitter) -> Result + Send + 'static,
    ) {
        self.take_turn(stream);
        stream.lane.push(move |jitter| {
            jitter.pause();
            if let Err(status) = self.health().and_then(|()| job(jitter)) {
                self.sticky_error.get_or_init(|| status);
            }
        });
    }

    pub fn drain(&self) {
        self.marks(|_| true).iter().for_each(Mark::wait);
    }

    /// Freeing and unloading "may" wait for the GPU, so only stock is allowed to count on it.
    pub fn drain_for_stock(&self) {
        if SETTINGS.rules == Rules::Stock {
            self.drain();
        }
    }
}

pub struct Driver {
    pub gpus: Vec<Gpu>,
    pub streams: Handles<Stream>,
    pub events: Handles<Event>,
    pub libraries: Handles<Library>,
    pub functions: Handles<Function>,
    /// What `cuMemHostRegister` has pinned.
    pub registered: Mutex<Vec<Range<u64>>>,
}

impl Driver {
    pub fn new() -> Self {
        Self {
            gpus: settings::gpus("SIM_GPUS", "sm_90", Architecture::parse)
                .into_iter()
                .enumerate()
                .map(Gpu::new)
                .collect(),
            streams: Handles::new("stream"),
            events: Handles::new("event"),
            libraries: Handles::new("module"),
            functions: Handles::new("function"),
            registered: Mutex::default(),
        }
    }

    pub fn device(&self, ordinal: i32) -> Result<&Gpu> {
        self.gpus.get(ordinal as usize).ok_or(Status::INVALID_DEVICE)
    }

    pub fn context(&self, handle: Handle) -> &Gpu {
        let gpu =
            self.gpus.iter().find(|gpu| gpu.handle() == handle && gpu.context.lock().unwrap().references > 0);
        gpu.unwrap_or_else(|| match handle {
            0 => violation("a call needs a context, and none is current on its thread"),
            _ => violation(format!("{handle:#x} is no retained context")),
        })
    }

    /// The GPU of the current context, unless it has faulted.
    pub fn current(&self) -> Result<&Gpu> {
        let gpu = self.context(CURRENT.get());
        gpu.health().map(|()| gpu)
    }

    /// The GPU that owns `what`, unless it has faulted. Its context should be current.
    pub fn owner(&self, gpu: usize, what: &str) -> Result<&Gpu> {
        let gpu = &self.gpus[gpu];
        if CURRENT.get() != gpu.handle() {
            strict_violation(format!("{what} of GPU {} is used while its context is not current", gpu.index));
        }
        gpu.health().map(|()| gpu)
    }

    pub fn stream(&self, handle: Handle) -> Arc<Stream> {
        if DEFAULT_STREAMS.contains(&handle) {
            self.context(CURRENT.get()).default_stream.clone()
        } else {
            self.streams.get(handle)
        }
    }

    /// Destroys all that a context owns.
    pub fn reset(&self, gpu: &Gpu, context: &mut Context) {
        (context.resets, context.is_active) = (context.resets + 1, false);
        gpu.drain();
        self.streams.remove_all(|stream| stream.gpu == gpu.index);
        self.events.remove_all(|event| event.gpu == gpu.index);
        self.functions.remove_all(|function| function.module.gpu() == gpu.index);
        self.libraries.remove_all(|library| library.module.gpu() == gpu.index);
        for block in MEMORY.blocks(|block| block.owner == Some(gpu.index)) {
            MEMORY.free(block.start, |_| true);
        }
    }
}
