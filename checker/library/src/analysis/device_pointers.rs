//! Handles host code that uses a device address. The block is then mapped into the program, which continues
//! as it would with a host device.

use omptarget_notice::Origin;
use omptarget_trap::callers;

use super::Checker;
use crate::report::{Finding, Kind, SourceLine};

impl Checker {
    /// Returns false if no block was newly exposed. `instruction` is the faulting instruction, if any.
    pub(super) fn expose_to_host(&mut self, address: usize, instruction: Option<usize>) -> bool {
        if !self.arena.expose(address) {
            return false;
        }
        if let Some(bytes) = self.arena.block(address).map(|block| block.bytes) {
            self.for_pairs_in(bytes, |pair, _| pair.is_exposed = true);
        }
        if !self.has_external_access {
            self.report_device_pointer(address, instruction);
        }
        true
    }

    pub(super) fn report_device_pointer(&mut self, address: usize, instruction: Option<usize>) {
        let origin = self.arena.block(address).map(|block| block.origin).unwrap_or_default();
        let key = (Kind::UnmappedAccess, Origin::default(), origin);
        if self.report.repeat(key) {
            return;
        }
        let access = self.sources.innermost_line(&callers(instruction));
        let (at, block) = (SourceLine::at(access.as_ref()), self.sources.device_copy_of(origin));
        let message = format!("the host{at} uses the address of {block}");
        let fix = "use a device pointer only in regions and in the device memory routines".into();
        let mapped = self.sources.line(origin);
        self.report.add(key, Finding { access, mapped, ..self.finding(key, message, fix) });
    }
}
