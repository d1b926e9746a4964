//! Queues one run of a kernel, with its launch environment.

use omptarget_plugin::Fault;
use omptarget_plugin::abi::MemoryKind;
use omptarget_plugin::batch::{Convention, Geometry, Granted, GroupFallback};

use crate::Result;
use crate::device::Buffer;
use crate::environment::LaunchEnvironment;
use crate::kernel::Kernel;
use crate::settings::settings;
use crate::transfers::Transfers;
use crate::vendor::{ALIGNMENT, Context, Queue, Shape};

/// What a kernel is given in place of a launch environment that it will not read.
const NO_ENVIRONMENT: usize = usize::MAX;
/// More scratch memory than this is given back when its batch ends.
const KEPT_SCRATCH: usize = 1 << 20;

/// What launches on one queue reuse. They run one at a time, so they can.
pub struct Launcher<C: Context> {
    /// The launch environment, the reduction buffer and the fallback for group memory.
    scratch: Option<Buffer<C>>,
    arguments: Vec<usize>,
}

impl<C: Context> Launcher<C> {
    pub fn new() -> Self {
        Self { scratch: None, arguments: Vec::new() }
    }

    /// The queue is idle.
    pub fn shrink(&mut self) {
        self.scratch.take_if(|scratch| scratch.size > KEPT_SCRATCH);
    }

    /// Does all that comes before the launch itself, and gives its shape.
    #[inline(always)]
    pub fn prepare(
        &mut self,
        transfers: &mut Transfers<C>,
        kernel: &Kernel<C>,
        (convention, arguments): (Convention, &[usize]),
        asked: &Geometry,
    ) -> Result<Shape> {
        let Granted { teams, threads, .. } = kernel.grant(asked)?;
        let ((_, needs), limits) = (kernel.function()?, transfers.device.context.limits());

        let wanted = asked.group_memory.max(settings().group_memory);
        let room = limits.group_memory.saturating_sub(needs.static_group_memory);
        let fallback = (wanted > room).then_some(asked.group_fallback);
        // Only from clang 23 on can a kernel be told of a fallback.
        if fallback
            .is_some_and(|kind| kind == GroupFallback::Abort || convention != Convention::EnvironmentLast)
        {
            return Err(Fault::other(format_args!(
                "{wanted} bytes of dynamic shared memory are asked for each team, and there is room for {room}"
            )));
        }
        let shape =
            Shape { teams, threads, dynamic_group_memory: if fallback.is_none() { wanted } else { 0 } };

        let arguments = match needs.argument_count {
            Some(count) if count != arguments.len() => kernel.fit_arguments(arguments, count)?,
            _ => arguments,
        };
        self.arguments.clear();
        self.arguments.extend(arguments);
        let slot = match convention {
            Convention::Plain => None,
            Convention::EnvironmentFirst => Some(0),
            Convention::EnvironmentLast => arguments.len().checked_sub(1),
        };
        if let Some(slot) = slot.filter(|&slot| slot < arguments.len()) {
            self.arguments[slot] =
                self.environment(transfers, kernel, convention, &shape, (wanted, fallback))?;
        }
        Ok(shape)
    }

    /// # Safety
    /// The kernel has just been prepared with the arguments that it expects, and what they point to stays
    /// until the queue is idle.
    #[inline(always)]
    pub unsafe fn launch(
        &self,
        transfers: &mut Transfers<C>,
        kernel: &Kernel<C>,
        shape: &Shape,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { transfers.after_uploads()?.launch(&kernel.function()?.0, shape, &self.arguments) }
    }

    /// Uploads a launch environment if the kernel needs one, and gives its address.
    #[inline(always)]
    fn environment(
        &mut self,
        transfers: &mut Transfers<C>,
        kernel: &Kernel<C>,
        convention: Convention,
        shape: &Shape,
        (group_memory, fallback): (u32, Option<GroupFallback>),
    ) -> Result<usize> {
        let teams = shape.teams.iter().fold(1usize, |all, &count| all.saturating_mul(count as usize));
        let reduction = kernel.environment()?.reduction_bytes(teams);
        let is_trailing = convention == Convention::EnvironmentLast;
        if reduction == 0 && !(is_trailing && group_memory > 0) {
            return Ok(NO_ENVIRONMENT);
        }
        let spilled = if fallback == Some(GroupFallback::DeviceMemory) {
            teams.saturating_mul(group_memory as usize)
        } else {
            0
        };
        let spill_offset = (ALIGNMENT + reduction.min(isize::MAX as usize)).next_multiple_of(ALIGNMENT);
        let address = self.scratch(transfers, spill_offset.saturating_add(spilled))?;

        let environment = LaunchEnvironment {
            reduction_buffer: if reduction > 0 { address + ALIGNMENT } else { 0 },
            group_memory: if fallback == Some(GroupFallback::Null) { 0 } else { group_memory },
            fallback: fallback.map(|kind| (kind, if spilled > 0 { address + spill_offset } else { 0 })),
        };
        // SAFETY: the scratch memory starts with room for either layout.
        unsafe {
            if is_trailing {
                transfers.write(address, &environment.trailing())?;
            } else {
                transfers.write(address, &environment.leading())?;
            }
        }
        Ok(address)
    }

    fn scratch(&mut self, transfers: &mut Transfers<C>, size: usize) -> Result<usize> {
        if let Some(scratch) = &self.scratch {
            if scratch.size >= size {
                return Ok(scratch.address);
            }
            transfers.settle()?;
            self.scratch = None;
        }
        Ok(self.scratch.insert(Buffer::new(transfers.device, MemoryKind::Device, size)?).address)
    }
}
