//! What a thread reuses from one construct to the next, so that it allocates and shares nothing.

use omptarget_plugin::batch::Op;

use super::{Error, select};
use crate::abi::{Decoder, MapArrays, Phase, SourceString};
use crate::device::OpenDevice;
use crate::mapping::Plan;
use crate::observe::event::Change;
use crate::observe::{OriginCache, Session};
use crate::registry::{self, Kernel};
use crate::support::{Memo, PerThread};

/// A construct with more list items than this leaves no buffers behind.
const KEPT_CLAIMS: usize = 1 << 18;

#[derive(Default)]
pub(super) struct Workspace {
    pub decoder: Decoder,
    pub plan: Plan,
    /// For each private copy, its device address minus its host address.
    pub private_shifts: Vec<usize>,
    pub ops: Vec<Op>,
    /// Made when somebody first listens.
    pub notebook: Option<Box<Notebook>>,
    /// The registry's generation that the two caches belong to.
    generation: u64,
    pub origins: OriginCache,
    kernels: Memo<Kernel>,
}

/// What a thread reuses for watched constructs.
#[derive(Default)]
pub(super) struct Notebook {
    pub session: Session,
    pub changes: Vec<Change>,
}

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
                if workspace.decoder.maps.claims.capacity() > KEPT_CLAIMS {
                    workspace.release_buffers();
                }
                result
            },
        )
    }

    #[cold]
    fn forget_libraries(&mut self) {
        (self.generation, self.origins, self.kernels) =
            (registry::generation(), OriginCache::default(), Memo::default());
    }

    #[cold]
    fn release_buffers(&mut self) {
        (self.decoder, self.plan) = Default::default();
    }

    #[inline(always)]
    pub fn kernel(&mut self, device: &'static OpenDevice, key: usize) -> Result<Kernel, Error> {
        match self.kernels.get((key, device.device.number.into())) {
            Some(kernel) => Ok(kernel),
            None => self.learn_kernel(device, key),
        }
    }

    #[cold]
    #[inline(never)]
    fn learn_kernel(&mut self, device: &'static OpenDevice, key: usize) -> Result<Kernel, Error> {
        let kernel = registry::find_kernel(device, key).map_err(Error::new)?;
        self.kernels.insert((key, device.device.number.into()), kernel);
        Ok(kernel)
    }

    /// Decodes a construct's maps, and readies the device's table for them.
    ///
    /// # Safety
    /// `arrays` are as a compiler passes them for this phase.
    #[inline(always)]
    pub unsafe fn read_maps(
        &mut self,
        device: &'static OpenDevice,
        directive: SourceString,
        arrays: &MapArrays,
        phase: Phase,
    ) -> Result<(), Error> {
        self.decoder.directive = directive;
        // SAFETY: the caller's promise.
        unsafe { self.decoder.decode(arrays, phase, registry::offsets_in_bytes) }.map_err(Error::new)?;
        let maps = &self.decoder.maps;
        select::prepare_table(device, move |variable| maps.meets(variable))
    }
}
