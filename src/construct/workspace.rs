//! What a thread reuses from one construct to the next, so that it allocates and shares nothing.

use std::ptr;

use omptarget_plugin::batch::Op;

use super::submit::Submitter;
use super::{Error, flang_globals, select, tables};
use crate::abi::{Decoder, KernelCall, MapArrays, Phase, SourceString, Wait};
use crate::device::{OpenDevice, SpareChunks, list};
use crate::mapping::Plan;
use crate::observe::event::{Construct, Kind, Routine};
use crate::observe::{self, Items, NoTrace, Origin, OriginCache, Trace};
use crate::registry::{self, Kernel};
use crate::settings::settings;
use crate::support::{PerThread, PointerCache};

/// A construct with more list items than this leaves no buffers behind.
const KEPT_ITEMS: usize = 1 << 18;

#[derive(Default)]
pub(super) struct Workspace {
    pub buffers: Buffers,
    spare: SpareChunks,
    /// Made when somebody first listens.
    trace: Option<Box<Trace>>,
    /// The registry's generation that the two caches belong to.
    generation: u64,
    origins: OriginCache,
    kernels: PointerCache<Kernel>,
}

/// The state of the running construct. One that ends later takes this with it.
#[derive(Default)]
pub(super) struct Buffers {
    pub decoder: Decoder,
    pub plan: Plan,
    /// For each private copy, its device address minus its host address.
    pub private_shifts: Vec<usize>,
    /// The batch that holds a region's kernel.
    pub ops: Vec<Op>,
}

pub(super) type Traced<'w> = Submitter<'w, &'w mut Option<Box<Trace>>>;

static WORKSPACE: PerThread<Workspace> = PerThread::new();

impl Workspace {
    #[inline(always)]
    pub fn with<R>(work: impl FnOnce(&mut Self) -> R) -> R {
        WORKSPACE.with(
            #[inline(always)]
            |workspace| {
                if workspace.generation != registry::generation() {
                    workspace.forget_libraries();
                }
                let result = work(workspace);
                if workspace.buffers.decoder.maps.items.capacity() > KEPT_ITEMS {
                    workspace.release_buffers();
                }
                result
            },
        )
    }

    #[cold]
    fn forget_libraries(&mut self) {
        (self.generation, self.origins, self.kernels) =
            (registry::generation(), OriginCache::default(), PointerCache::default());
    }

    #[cold]
    fn release_buffers(&mut self) {
        (self.buffers, self.trace) = Default::default();
    }

    #[inline(always)]
    pub fn kernel(
        &mut self,
        device: &'static OpenDevice,
        call: &KernelCall,
        directive: SourceString,
    ) -> Result<Kernel, Error> {
        loop {
            if let Some(kernel) = self.kernels.get((call.key, ptr::from_ref(device).addr())) {
                return Ok(kernel);
            }
            self.learn_kernel(device, call.key, call.arrays, directive)?;
        }
    }

    #[cold]
    #[inline(never)]
    fn learn_kernel(
        &mut self,
        device: &'static OpenDevice,
        key: usize,
        arrays: MapArrays,
        directive: SourceString,
    ) -> Result<(), Error> {
        let kernel = registry::find_kernel(device, key, directive).map_err(Error::new)?;
        flang_globals::check(arrays)?;
        self.kernels.insert((key, ptr::from_ref(device).addr()), kernel);
        Ok(())
    }

    /// Decodes a construct's maps, and readies the device's table for them.
    #[inline(always)]
    pub fn read_maps(
        &mut self,
        device: &'static OpenDevice,
        directive: SourceString,
        arrays: &MapArrays,
        phase: Phase,
    ) -> Result<(), Error> {
        let Buffers { decoder, plan, .. } = &mut self.buffers;
        plan.prefetch(arrays.begins());
        decoder.decode(directive, arrays, phase, registry::offsets_in_bytes).map_err(Error::new)?;
        if !decoder.maps.attaches.is_empty() && settings().attaches_always {
            decoder.maps.attach_always();
        }
        let maps = &decoder.maps;
        select::prepare_table(device, move |variable| maps.meets(variable))
    }

    #[inline(always)]
    pub fn untraced(
        &mut self,
        device: &'static OpenDevice,
        directive: SourceString,
    ) -> (Submitter<'_, NoTrace>, &mut Buffers) {
        let Self { buffers, spare, origins, .. } = self;
        (Submitter { device, directive, origins, spare, trace: NoTrace }, buffers)
    }

    /// Runs a construct, with a trace if anybody listens. A directive's `arrays` have been read.
    #[inline(never)]
    pub fn traced<R>(
        &mut self,
        device: &'static OpenDevice,
        (kind, wait, kernel): (Kind, Wait, Origin),
        directive: SourceString,
        arrays: Option<&MapArrays>,
        run: impl FnOnce(&mut Traced, &mut Buffers) -> R,
    ) -> R {
        if !observe::is_on() {
            return self.with_trace(device, directive, &mut None, run);
        }
        // A `nowait` construct may overlap the thread's next ones, so it gets a trace of its own.
        let mut trace = self.trace.take_if(|_| wait == Wait::Blocking);
        let (site, host) = (self.origins.get(directive, SourceString::NONE), list::count() as i32);
        let construct = Construct { kind, wait, device: device.device.number, host, site, kernel };
        let items = arrays.zip(Some(Items {
            maps: &self.buffers.decoder.maps,
            directive,
            origins: &mut self.origins,
        }));
        trace.get_or_insert_default().begin(construct, items);
        let result = self.with_trace(device, directive, &mut trace, run);
        if wait == Wait::Blocking {
            self.trace = trace;
        }
        result
    }

    pub fn routine<R>(
        device: &'static OpenDevice,
        routine: Routine,
        wait: Wait,
        run: impl FnOnce(&mut Traced, &mut Buffers) -> R,
    ) -> R {
        let what = (Kind::Routine(routine), wait, Origin::UNKNOWN);
        Self::with(|workspace| workspace.traced(device, what, SourceString::NONE, None, run))
    }

    /// Runs the rest of a construct, and ends its trace unless `run` has deferred it.
    pub fn with_trace<R>(
        &mut self,
        device: &'static OpenDevice,
        directive: SourceString,
        trace: &mut Option<Box<Trace>>,
        run: impl FnOnce(&mut Traced, &mut Buffers) -> R,
    ) -> R {
        let Self { buffers, spare, origins, .. } = self;
        let result = run(&mut Submitter { device, directive, origins, spare, trace }, buffers);
        if let Some(trace) = trace {
            let is_directive = matches!(trace.construct.kind, Kind::Directive(_));
            trace.end(is_directive.then_some(Items { maps: &buffers.decoder.maps, directive, origins }));
            if is_directive {
                tables::tables_after(Some(directive));
            }
        }
        result
    }
}
