//! `LIBOMPTARGET_DEVICE_PER_RANK`: gives the ranks on one machine different default devices.

use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use omptarget_reports::mpi;

use crate::abi::libomp;
use crate::device::list;
use crate::observe::report;
use crate::{registry, settings};

static HAS_CHOSEN: AtomicBool = AtomicBool::new(false);

/// Called after each registration. The first use would be too late: libomp alone answers
/// `omp_get_default_device`, and a program may ask that before anything else.
pub fn choose_default_device() {
    if HAS_CHOSEN.load(Ordering::Acquire) || !settings::wants_device_per_rank() {
        return;
    }
    let Some(rank) = mpi::local_rank() else {
        if mpi::rank().is_some() {
            report::warn("ignoring LIBOMPTARGET_DEVICE_PER_RANK: this job's launcher gives no local rank");
        }
        return;
    };
    let mut devices = (0..registry::device_count()).filter_map(list::get);
    let Some(first) = devices.next() else { return };
    // A program with images for both kinds must not put its later ranks on the CPU beside the GPUs.
    let alike = 1 + devices.take_while(|device| ptr::eq(device.plugin, first.plugin)).count();
    if !HAS_CHOSEN.swap(true, Ordering::AcqRel) {
        let number = rank as usize % alike;
        tracing::debug!("local rank {rank}: the default device is {number}");
        libomp::set_initial_default_device(number as i32);
    }
}
