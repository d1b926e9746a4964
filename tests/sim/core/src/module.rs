//! An image loaded on one GPU, and the launches of its kernels.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use omptarget_virtual_protocol::{FINI, INIT};

use crate::arena::{ADDRESSES, PAGE};
use crate::bitcode::Bitcode;
pub use crate::environment::Global;
use crate::environment::{self, DEVICE_ENVIRONMENT, Globals};
use crate::image::Image;
use crate::memory::{Gpus, Kind, MEMORY, Request};
use crate::reduction::{self, Reduction};
use crate::report::{give_up, note, trace};
use crate::require;
use crate::settings::SETTINGS;
use crate::threads::Jitter;
use crate::twin::catalogue::{self, Twin};
use crate::twin::loader::{Lifetime, Loader};
use crate::twin::{Executor, Fault};

const CONSTRUCTOR_KERNELS: [&str; 2] = ["nvptx$device$init", "amdgcn.device.init"];
const DESTRUCTOR_KERNELS: [&str; 2] = ["nvptx$device$fini", "amdgcn.device.fini"];
/// The step between variables, which leaves room to read any device environment at its greatest length.
const VARIABLE_ALIGNMENT: u64 = 64;

pub struct Launch {
    pub kernel: String,
    /// In blocks.
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    pub parameters: Vec<u64>,
    /// What else the driver wants in the trace.
    pub details: String,
}

pub struct Module {
    executor: Arc<Executor>,
    base: u64,
    twin: Option<&'static Twin>,
    /// Takes the twin's place.
    bitcode: Option<Mutex<Bitcode>>,
    globals: Globals,
    lifetime: Lifetime,
    /// The size of each teams reduction's buffer.
    reductions: BTreeMap<String, u64>,
    constructed: AtomicBool,
    /// The environment as last traced.
    traced: Mutex<Vec<String>>,
}

impl Module {
    pub fn load(executor: &Arc<Executor>, image: &Image) -> Result<Self, Fault> {
        let (gpu, twin) =
            (executor.gpu, SETTINGS.bitcode.is_none().then(|| catalogue::twin_of(image)).flatten());
        let loader = twin.map(Loader::new);
        let twin_size = loader.as_ref().map_or(0, Loader::size);
        let (mut globals, size) = lay_out(image, twin, twin_size);
        // Zeros at the end serve as the device environment of an image that has none.
        let request = Request {
            kind: Kind::Module,
            size: size + VARIABLE_ALIGNMENT,
            alignment: PAGE,
            owner: Some(gpu),
            gpus: Gpus::NONE.with(gpu),
        };
        let base = MEMORY.allocate(request).unwrap_or_else(|| give_up("no room for an image"));
        for (name, global) in &mut globals {
            let in_twin = global.address < twin_size;
            global.address += base;
            if in_twin {
                continue;
            }
            // A real driver relocates these to function addresses. Any distinct values will do.
            let stand_in = global.address.to_le_bytes();
            let initial = &image.variables[name].initial[..];
            MEMORY
                .write(global.address, if environment::is_array_object(name) { &stand_in } else { initial });
        }
        let environment = DEVICE_ENVIRONMENT.iter().find_map(|&name| globals.get(name));
        let environment = environment.map_or(base + size, |global| global.address);
        let lifetime = loader.map(|loader| loader.load(executor, base, environment)).transpose()?;

        let reduction = |kernel: &String| {
            let environment = image.variables.get(&format!("{kernel}_kernel_environment"))?;
            Some((kernel.clone(), reduction::buffer_size(&environment.initial)?))
        };
        let bitcode = SETTINGS.bitcode.as_ref().map(|(image, worker)| Bitcode::load(worker, image, &globals));
        let module = Self {
            bitcode: bitcode.transpose()?.map(Mutex::new),
            executor: executor.clone(),
            base,
            twin,
            globals,
            lifetime: lifetime.unwrap_or_default(),
            reductions: image.kernels.iter().filter_map(reduction).collect(),
            constructed: AtomicBool::new(false),
            traced: Mutex::default(),
        };
        note(format_args!("gpu{gpu} load an image of {} kernels", image.kernels.len()));
        // The compiler may have folded for the GPU a constructor that it kept in the twin.
        if !image.kernels.iter().any(|kernel| CONSTRUCTOR_KERNELS.contains(&&kernel[..])) {
            module.construct()?;
        }
        Ok(module)
    }

    pub fn unload(&self) {
        note(format_args!("gpu{} unload an image", self.gpu()));
        MEMORY.free(self.base, |_| true);
    }

    pub fn gpu(&self) -> usize {
        self.executor.gpu
    }

    pub fn globals(&self) -> &BTreeMap<String, Global> {
        &self.globals
    }

    /// Checks, traces and runs a launch whose turn has come.
    pub fn run(&self, launch: &Launch, jitter: &mut Jitter) -> Result<(), Fault> {
        let kernel = &launch.kernel[..];
        self.require_loaded(kernel);
        self.trace_environment();
        let outcome = if let Some(bitcode) = &self.bitcode {
            self.run_bitcode(&mut bitcode.lock().unwrap(), launch)
        } else if CONSTRUCTOR_KERNELS.contains(&kernel) {
            self.trace_array(launch, "init");
            self.construct()
        } else if DESTRUCTOR_KERNELS.contains(&kernel) {
            self.trace_array(launch, "fini");
            self.call_all(&self.lifetime.destructors)
        } else {
            self.run_twin(launch, jitter)
        };
        self.require_loaded(kernel);
        outcome.inspect_err(|fault| note(format_args!("gpu{} fault {fault:x?} in {kernel}", self.gpu())))
    }

    /// The device runtime does its own part here, so nothing is checked in its place.
    fn run_bitcode(&self, bitcode: &mut Bitcode, launch: &Launch) -> Result<(), Fault> {
        self.trace_launch(launch, "");
        if self.reductions.contains_key(&launch.kernel) {
            reduction::sabotage(launch.parameters[0]);
        }
        let kernel = match &launch.kernel[..] {
            kernel if CONSTRUCTOR_KERNELS.contains(&kernel) => INIT.to_string_lossy(),
            kernel if DESTRUCTOR_KERNELS.contains(&kernel) => FINI.to_string_lossy(),
            kernel => kernel.into(),
        };
        bitcode.run(&kernel, launch)
    }

    fn run_twin(&self, launch: &Launch, jitter: &mut Jitter) -> Result<(), Fault> {
        let kernel = &launch.kernel;
        require!(self.constructed.load(Ordering::Relaxed), "{kernel} runs before its image's constructors");
        let Some(function) = self.twin.and_then(|twin| twin.functions.get(kernel)) else {
            give_up(format!(
                "no file in SIM_TWINS has {kernel}; both builds must come from the same source file"
            ))
        };
        let (reduction, suffix) = match self.reductions.get(kernel) {
            Some(&size) => (
                Some(Reduction::begin(kernel, self.gpu(), launch.parameters[0], size)),
                format!(" launch-environment=[counters=0,0 buffer={size}]"),
            ),
            None => (None, String::new()),
        };
        self.trace_launch(launch, &suffix);
        self.executor.call(self.base + function.offset, &launch.parameters)?;
        if let Some(reduction) = reduction {
            jitter.pause();
            reduction.end();
        }
        Ok(())
    }

    fn construct(&self) -> Result<(), Fault> {
        require!(!self.constructed.swap(true, Ordering::Relaxed), "an image's constructors run twice");
        self.call_all(&self.lifetime.constructors)
    }

    fn call_all(&self, functions: &[u64]) -> Result<(), Fault> {
        functions.iter().try_for_each(|&function| self.executor.call(function, &[]))
    }

    fn require_loaded(&self, kernel: &str) {
        require!(
            MEMORY.find(self.base, 1).is_some(),
            "the image of {kernel} was unloaded before the kernel ended"
        );
    }

    fn trace_environment(&self) {
        let mut traced = self.traced.lock().unwrap();
        let lines = environment::inspect(&self.globals, self.gpu());
        for line in lines.iter().filter(|&line| !traced.contains(line)) {
            trace(format_args!("gpu{} {line}", self.gpu()));
        }
        *traced = lines;
    }

    fn trace_array(&self, launch: &Launch, stage: &str) {
        let alone = launch.grid == [1; 3] && launch.block == [1; 3];
        require!(alone, "{} is launched with more than one thread", launch.kernel);
        match &environment::priorities(&self.globals, self.gpu(), stage)[..] {
            [] => self.trace_launch(launch, ""),
            priorities => self.trace_launch(launch, &format!(" priorities={priorities:?}")),
        }
    }

    fn trace_launch(&self, launch: &Launch, suffix: &str) {
        let Launch { kernel, grid, block, dynamic_shared_bytes, parameters, details } = launch;
        let [grid, block] = [grid, block].map(|[x, y, z]| format!("{x}x{y}x{z}"));
        let parameters: Vec<_> = parameters.iter().map(|&word| describe_parameter(word)).collect();
        trace(format_args!(
            "gpu{} launch {kernel} grid={grid} block={block} shared={dynamic_shared_bytes} \
             parameters=[{}]{suffix}{details}",
            self.gpu(),
            parameters.join(" ")
        ));
    }
}

/// Places the variables that the twin lacks after it. Addresses count from the module's start.
fn lay_out(image: &Image, twin: Option<&Twin>, twin_size: u64) -> (Globals, u64) {
    let mut end = twin_size.next_multiple_of(VARIABLE_ALIGNMENT);
    let mut globals = Globals::new();
    for (name, variable) in &image.variables {
        let size = variable.size;
        let address = match twin.and_then(|twin| twin.variables.get(name)) {
            Some(symbol) if symbol.size == size => symbol.offset,
            _ => {
                let address = end;
                end += size.max(1).next_multiple_of(VARIABLE_ALIGNMENT);
                address
            }
        };
        globals.insert(name.clone(), Global { address, size, index: variable.index });
    }
    (globals, end)
}

/// A parameter, with nothing that differs from run to run.
fn describe_parameter(word: u64) -> String {
    /// Where Linux puts programs, libraries, heaps and stacks.
    const USER_ADDRESSES: std::ops::Range<u64> = 0x55 << 40..0x80 << 40;
    match word {
        u64::MAX => "-1".into(),
        _ if ADDRESSES.contains(&word) => "device".into(),
        _ if is_mapped(word) => "host".into(),
        // Unoptimised code stores a narrow scalar over what was on the stack, as a rule an address.
        _ if USER_ADDRESSES.contains(&word) => format!("{:#x}", word as u32),
        _ => format!("{word:#x}"),
    }
}

fn is_mapped(address: u64) -> bool {
    // SAFETY: this only asks about one page, and the answer is one byte.
    unsafe { libc::mincore((address / PAGE * PAGE) as _, 1, &mut 0) == 0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_lose_their_addresses_and_keep_their_values() {
        let on_host = &0u8 as *const u8 as u64;
        let words = [u64::MAX, ADDRESSES.start + 8, on_host, 7, 2.5f64.to_bits(), 0x7000_0000_0007];
        assert_eq!(
            words.map(describe_parameter),
            ["-1", "device", "host", "0x7", "0x4004000000000000", "0x7"]
        );
    }
}
