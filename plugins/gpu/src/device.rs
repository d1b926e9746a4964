//! An open GPU.

use omptarget_plugin::abi::{MemoryKind, Request};
use omptarget_plugin::{Fault, FaultKind, Text};

use crate::allocations::{Allocations, warn_if_failed};
use crate::rpc::Server;
use crate::running::Running;
use crate::vendor::{ALIGNMENT, Context};
use crate::{Result, driver};

pub struct Device<C> {
    pub context: C,
    /// Its OpenMP device number.
    pub number: u32,
    pub allocations: Allocations,
    pub rpc: Server,
    pub running: Running,
}

impl<C: Context> Device<C> {
    pub fn new(context: C, number: u32) -> Self {
        Self {
            context,
            number,
            allocations: Allocations::default(),
            rpc: Server::default(),
            running: Running::default(),
        }
    }

    /// Comes before each run of driver calls, because the program may have switched contexts.
    #[inline]
    pub fn enter(&self) -> Result<&C> {
        driver::check_not_forked()?;
        self.context.enter().map_err(|fault| self.blame(fault))?;
        Ok(&self.context)
    }

    pub fn allocate(&self, request: Request) -> Result<usize> {
        self.allocations.allocate(self.enter()?, request).map_err(|fault| self.blame(fault))
    }

    /// # Safety
    /// `address` came from `allocate`, and is no longer used.
    pub unsafe fn free(&self, address: usize) {
        // SAFETY: the caller's promise.
        warn_if_failed(
            "free memory",
            self.enter().map(|context| unsafe { self.allocations.free(context, address) }),
        );
    }

    /// Names the running kernels. One that faults fails every later call, on any thread.
    #[cold]
    pub fn blame(&self, mut fault: Box<Fault>) -> Box<Fault> {
        let running = self.running.names();
        if fault.kind == FaultKind::OTHER && !running.is_empty() {
            fault.text = Text::new(&format!("{}, in kernel {}", fault.text, running.join(" or ")));
        }
        fault
    }
}

/// Memory that the plugin itself uses, freed when dropped.
pub struct Buffer<C: Context> {
    device: &'static Device<C>,
    pub address: usize,
    pub size: usize,
}

impl<C: Context> Buffer<C> {
    /// The context has been entered.
    pub fn new(device: &'static Device<C>, kind: MemoryKind, size: usize) -> Result<Self> {
        let address =
            device.allocations.allocate(&device.context, Request { kind, size, alignment: ALIGNMENT })?;
        Ok(Self { device, address, size })
    }
}

impl<C: Context> Drop for Buffer<C> {
    fn drop(&mut self) {
        // SAFETY: its owner drops it only when no work uses it.
        unsafe { self.device.free(self.address) }
    }
}
