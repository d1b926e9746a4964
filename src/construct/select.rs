//! What a device number means.

use std::sync::atomic::{AtomicBool, Ordering};

use super::{Error, listening};
use crate::abi::libomp;
use crate::device::{Capabilities, Device, OpenDevice, list};
use crate::observe::report;
use crate::registry;
use crate::settings::{Offload, settings};
use crate::support::{FloatFlags, Span};

/// `omp_initial_device`. In a compiler's call it stands for "no `device` clause" instead.
const INITIAL: i64 = -1;
/// `omp_invalid_device`.
pub const INVALID: i32 = -2;
/// The host's number in libomp 8 to 11.
const OLD_INITIAL: i64 = -10;

/// The device number of a directive, when no open device has it.
pub(super) struct Unopened {
    number: i64,
    is_default: bool,
}

/// The directive's device, if it is already open. `Unopened::open` is separate, to keep this usual case fast.
#[inline]
pub(super) fn if_open(clause: i64) -> Result<&'static OpenDevice, Unopened> {
    let is_default = clause == INITIAL;
    let number = if is_default { libomp::default_device().unwrap_or(0).into() } else { clause };
    list::get(number as usize).and_then(Device::if_open).ok_or(Unopened { number, is_default })
}

impl Unopened {
    /// `None` is the host.
    #[cold]
    pub fn open(self) -> Result<Option<&'static OpenDevice>, Error> {
        let Self { number, is_default } = self;
        if registry::device_count() == 0 && number != i64::from(INVALID) {
            if settings().offload != Offload::Mandatory {
                tracing::debug!("no devices, so the host takes the construct{}", why_no_devices());
                return Ok(None);
            }
            // The default device's number is then the host's, but the program did not ask for the host.
            if is_default && number >= 0 {
                return Err(no_such_device(number));
            }
        }
        by_number(number)?.map(open).transpose()
    }
}

/// The device of a routine, not yet opened. `None` is the host.
#[inline]
pub fn by_number(number: i64) -> Result<Option<&'static Device>, Error> {
    list::get(number as usize).map_or_else(|| beyond_the_list(number), |device| Ok(Some(device)))
}

/// The device of a memory routine. `None` is the host.
#[inline]
pub(super) fn for_routine(number: i32) -> Result<Option<&'static OpenDevice>, Error> {
    by_number(number.into())?.map(|device| device.if_open().map_or_else(|| open(device), Ok)).transpose()
}

fn beyond_the_list(number: i64) -> Result<Option<&'static Device>, Error> {
    if number == INITIAL || number == OLD_INITIAL {
        return Ok(None);
    }
    match usize::try_from(number).map(|number| (number, number.cmp(&registry::device_count()))) {
        Ok((number, std::cmp::Ordering::Less)) => Ok(list::get(number)),
        Ok((_, std::cmp::Ordering::Equal)) => Ok(None),
        _ => Err(no_such_device(number)),
    }
}

/// For a program that asks. One that finds no device may run on the host, and so never get an error.
pub fn announced_device_count() -> usize {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    let count = registry::device_count();
    if count == 0 && settings().virtual_gpu && !HAS_WARNED.swap(true, Ordering::Relaxed) {
        report::warn(&why_no_virtual_gpu());
    }
    count
}

fn why_no_virtual_gpu() -> String {
    format!(
        "the virtual GPU has nothing to run: build with --offload-arch=sm_90 -fopenmp-target-jit{}",
        why_no_devices()
    )
}

fn why_no_devices() -> String {
    if settings().offload == Offload::Disabled {
        ": OMP_TARGET_OFFLOAD is DISABLED".into()
    } else {
        registry::explain_images()
    }
}

/// OpenMP 5.2 ends the program for `omp_invalid_device`, and for any bad number when offloading is mandatory.
#[cold]
fn no_such_device(number: i64) -> Error {
    let is_mandatory = settings().offload == Offload::Mandatory;
    let error = match registry::device_count() {
        _ if number == i64::from(INVALID) => Error::new("the device number is omp_invalid_device"),
        0 if settings().virtual_gpu && is_mandatory => Error::new(why_no_virtual_gpu()),
        0 if is_mandatory => Error::new(format_args!(
            "there is no device, and OMP_TARGET_OFFLOAD is MANDATORY{}",
            why_no_devices()
        )),
        0 => Error::new(format_args!("there is no device {number}, only the host{}", why_no_devices())),
        count => Error::new(format_args!(
            "there is no device {number}: they go from 0 to {}, and the host is {count}",
            count - 1
        )),
    };
    error.fatal_if(is_mandatory || number == i64::from(INVALID))
}

/// For a device that is being opened, or that is open when a library registers.
pub(super) fn check_requirements(device: &Device) {
    if registry::shares_memory() && !device.has(Capabilities::HOST_MEMORY_REACHABLE) {
        report::warn(&format!(
            "the program requires unified_shared_memory, but device {} ({}) reaches only pinned and \
             managed host memory",
            device.number, device.info.name
        ));
    }
}

#[cold]
pub(super) fn open(device: &'static Device) -> Result<&'static OpenDevice, Error> {
    let _no_fork = registry::fork_guard::ForkGuard::new();
    let _flags = FloatFlags::save();
    let number = device.number;
    check_requirements(device);
    listening::start();
    let is_first = device.if_open().is_none();
    let opened =
        device.open().map_err(|fault| Error::new(format_args!("cannot open device {number}: {fault}")))?;
    if is_first {
        registry::precede_exit_handlers_of(device);
    }
    Ok(opened)
}

/// Makes sure that the device's table has the `declare target` variables, before it is asked about what `uses` names.
#[inline]
pub(super) fn prepare_table(device: &'static OpenDevice, uses: impl Fn(Span) -> bool) -> Result<(), Error> {
    if device.is_current(registry::generation()) {
        Ok(())
    } else {
        registry::load_variables(device, &{ uses }).map_err(Error::new)
    }
}
