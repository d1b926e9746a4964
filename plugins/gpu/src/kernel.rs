//! A loaded module, and a kernel of it.

use std::ffi::{CStr, CString};
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Once};
use std::time::Duration;

use omptarget_plugin::batch::{Geometry, Granted};
use omptarget_plugin::{Fault, log};
use once_cell::race::OnceBox;

use crate::allocations::warn_if_failed;
use crate::device::Device;
use crate::environment::KernelEnvironment;
use crate::rpc::{Connection, RunningKernel};
use crate::running::Label;
use crate::settings::settings;
use crate::vendor::{Context, Expected, Needs};
use crate::{Result, geometry};

/// Waking from sleep costs tens of microseconds, which is nothing beside a kernel this long.
const LONG_RUN: Duration = Duration::from_millis(20);
/// One long run may only mean that the machine was busy.
const LONG_RUNS_TO_SLEEP: u8 = 2;
/// Leaves room in a fault's text for the driver's words.
const LONGEST_LABEL: usize = 200;

/// From a clock that is only good to a few milliseconds, and far cheaper to read than an exact one.
#[derive(Clone, Copy)]
pub struct StartTime(Duration);

impl StartTime {
    #[inline]
    pub fn now() -> Self {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `time` can be written, and this clock always exists.
        unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, &mut time) };
        Self(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }
}

/// Dropping it unloads it.
pub struct Module<C: Context> {
    pub device: &'static Device<C>,
    pub handle: C::Module,
    /// A driver may go on reading the image.
    pub _image: Arc<[u8]>,
    /// If the image may make RPC requests.
    pub rpc: OnceBox<Connection<C>>,
}

impl<C: Context> Drop for Module<C> {
    fn drop(&mut self) {
        // SAFETY: each kernel holds the module, and the runtime has withdrawn its variables.
        warn_if_failed(
            "unload an image",
            self.device.enter().and_then(|context| unsafe { context.unload(&self.handle) }),
        );
    }
}

pub struct Kernel<C: Context> {
    module: Arc<Module<C>>,
    name: CString,
    pub label: Label,
    /// A kernel that cannot be understood fails alone, when it is launched.
    environment: Result<KernelEnvironment>,
    function: OnceBox<(C::Function, Needs)>,
    /// How many of its latest runs were long.
    long_runs: AtomicU8,
    argument_warning: Once,
}

impl<C: Context> Kernel<C> {
    pub fn new(module: Arc<Module<C>>, name: &CStr, environment: Result<KernelEnvironment>) -> Self {
        let (label, long_runs) =
            (module.device.running.label(label(&name.to_string_lossy())), LONG_RUNS_TO_SLEEP.into());
        let (function, argument_warning) = (OnceBox::new(), Once::new());
        Self { module, name: name.into(), label, environment, function, long_runs, argument_warning }
    }

    pub fn environment(&self) -> Result<&KernelEnvironment> {
        self.environment.as_ref().map_err(Clone::clone)
    }

    /// Comes before each launch.
    pub fn start_serving(&self) -> Option<RunningKernel<C>> {
        self.module.rpc.get().map(Connection::start_kernel)
    }

    /// The first call looks it up. A program may have thousands of kernels that it never runs.
    pub fn function(&self) -> Result<&(C::Function, Needs)> {
        let Module { device, handle, .. } = &*self.module;
        self.function.get_or_try_init(|| device.context.function(handle, &self.name).map(Box::new))
    }

    #[inline(always)]
    pub fn grant(&self, asked: &Geometry) -> Result<Granted> {
        let (environment, cap) = (self.environment()?, self.function()?.1.max_threads);
        let limits = self.module.device.context.limits();
        let (teams, threads) = geometry::choose(asked, environment, cap, limits, settings());
        Ok(Granted { teams, threads, mode: environment.mode })
    }

    /// For a region that passes more or fewer arguments than the `count` that the kernel takes:
    ///
    /// ```c
    /// #pragma omp target map(x)
    /// {
    ///   x = 1;
    /// #ifndef __NVPTX__
    ///   x += y;   // only the host's compilation passes `y`
    /// #endif
    /// }
    /// ```
    ///
    /// As in LLVM 22, the last ones are left out. That is right only if they are the ones that the kernel lacks.
    #[cold]
    pub fn fit_arguments<'a>(&self, arguments: &'a [usize], count: usize) -> Result<&'a [usize]> {
        let mismatch = || {
            format!(
                "the region passes {} arguments and its kernel takes {count}, because it uses other variables \
                 when compiled for the GPU, for example by #ifdef or metadirective",
                arguments.len()
            )
        };
        let taken = arguments.get(..count).ok_or_else(|| Fault::other(mismatch()))?;
        self.argument_warning.call_once(|| {
            let kernel = label(&self.name.to_string_lossy());
            log::warning(&format!("kernel {kernel} may read the wrong variables: {}", mismatch()))
        });
        Ok(taken)
    }

    pub fn expected(&self) -> Expected {
        if self.long_runs.load(Ordering::Relaxed) < LONG_RUNS_TO_SLEEP {
            Expected::Short
        } else {
            Expected::Long
        }
    }

    #[inline]
    pub fn note_run(&self, StartTime(start): StartTime) {
        let took = StartTime::now().0.saturating_sub(start);
        let before = self.long_runs.load(Ordering::Relaxed);
        let now = if took < LONG_RUN { 0 } else { LONG_RUNS_TO_SLEEP.min(before + 1) };
        if now != before {
            self.long_runs.store(now, Ordering::Relaxed);
        }
    }
}

/// A region's kernel is named after its line, which is so known even without `-g`.
fn label(name: &str) -> String {
    let line = omptarget_plugin::KernelSymbol::parse(name).map(|symbol| symbol.line);
    let mut label: String = name.chars().take(LONGEST_LABEL).collect();
    label.extend(line.map(|line| format!(" (line {line})")));
    label
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_label_gives_the_line_where_the_name_has_one() {
        assert_eq!(
            super::label("__omp_offloading_1_2_a_list_l12_1"),
            "__omp_offloading_1_2_a_list_l12_1 (line 12)"
        );
        assert_eq!(super::label("my_loop"), "my_loop");
    }
}
