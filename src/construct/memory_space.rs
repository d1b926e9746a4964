//! Memory that a set of devices can all use (OpenMP 6.0, `omp_get_devices_memspace`).

use std::ptr;

use omptarget_plugin::abi::MemoryKind;

use super::{Error, memory, select};

/// `omp_initial_device`, which unlike the host's number never changes.
const HOST: i32 = -1;
/// A block whose size is a multiple of a smaller power of two is aligned to that.
const MAX_ALIGNMENT: usize = 4096;

/// The numbers of the devices, and `HOST` if it is among them.
pub fn resources(numbers: &[i32], needs_host_access: bool) -> Result<Vec<i32>, Error> {
    let devices =
        numbers.iter().map(|&number| select::by_number(number.into())).collect::<Result<Vec<_>, _>>()?;
    if !devices.iter().flatten().is_sorted_by(|one, next| ptr::eq(one.plugin, next.plugin)) {
        return Err(Error::new("devices of different kinds have no memory in common"));
    }
    let numbers = devices.iter().map(|device| device.map_or(HOST, |device| device.number.into()));
    let mut resources: Vec<_> = numbers.chain(needs_host_access.then_some(HOST)).collect();
    resources.sort_unstable();
    resources.dedup();
    Ok(resources)
}

pub struct MemorySpace {
    /// The one that allocates.
    pub device: i32,
    kind: MemoryKind,
}

impl MemorySpace {
    pub fn of(resources: &[i32]) -> Self {
        let device = resources.iter().copied().find(|&number| number != HOST).unwrap_or(HOST);
        Self { device, kind: if resources.len() > 1 { MemoryKind::Managed } else { MemoryKind::Device } }
    }

    pub fn allocate(&self, size: usize, alignment: usize) -> Result<usize, Error> {
        if alignment > MAX_ALIGNMENT {
            return Err(Error::new(format_args!(
                "the alignment is {alignment}, and the limit is {MAX_ALIGNMENT}"
            )));
        }
        memory::allocate(
            size.checked_next_multiple_of(alignment.max(1)).unwrap_or(size),
            self.device,
            self.kind,
        )
    }
}
