//! The `parallel` construct, for clang and flang alike.

use smallvec::SmallVec;

use super::libomp::{Location, libomp};
use super::region::{self, Running};
use super::team::Cores;
use super::{cores, shape};
use crate::call::call;
use crate::kernel::Kernel;

/// A body with up to this many arguments is called without allocating.
const INLINE_ARGUMENTS: usize = 32;

/// The body of a `teams` or `parallel` construct.
pub struct Outlined {
    function: usize,
    arguments: SmallVec<[usize; INLINE_ARGUMENTS]>,
}

impl Outlined {
    /// # Safety
    /// `function` takes pointers to two thread numbers, and then `arguments`.
    pub unsafe fn new(function: usize, arguments: impl Iterator<Item = usize>) -> Self {
        Self { function, arguments: arguments.collect() }
    }

    pub fn call(&self) {
        let omp = libomp();
        let numbers = [omp.thread(), (omp.omp_get_thread_num)()];
        let mut words = SmallVec::<[usize; INLINE_ARGUMENTS + 2]>::new();
        words.extend_from_slice(&numbers.each_ref().map(|number| &raw const *number as usize));
        words.extend_from_slice(&self.arguments);
        // SAFETY: `new` was promised that the function takes these.
        unsafe { call(self.function, words.as_ptr(), words.len()) };
    }
}

pub fn run(location: Location, num_threads: Option<i32>, body: &Outlined) {
    let (omp, team, running) = (libomp(), region::team(), Running::on_this_thread());
    let is_exact = num_threads.is_some_and(|threads| threads < shape::GPU_SIZED || !team.is_in_league);
    let most = if is_exact { i32::MAX } else { (omp.omp_get_max_threads)() };
    let wanted = num_threads.unwrap_or(most).min(most).min(team.spare_threads);
    let reservation = match team.cores {
        Cores::ToReserve { host_threads } if wanted > 1 => Some(cores::reserve(wanted, host_threads)),
        _ => None,
    };
    let threads = reservation.as_ref().filter(|_| !is_exact).map_or(wanted, |reserved| reserved.threads);
    if threads == 1 {
        return omp.serialized(|| body.call());
    }

    // SAFETY: the kernel of a running launch is loaded.
    let has_tasks = running.launch().is_some_and(|launch| unsafe { Kernel::of(launch) }.may_create_tasks);
    // A thread must stay in the team until the last task has run. With cancellation, some may not reach a barrier.
    let waits = has_tasks && (omp.omp_get_cancellation)() == 0;
    omp.parallel(location, threads, move || {
        let team = team.shared_among((omp.omp_get_num_threads)());
        region::as_member(running, team, || {
            body.call();
            if waits {
                omp.barrier();
            }
        });
        if has_tasks && !waits {
            region::stay_member(team);
        }
    });
    if has_tasks && !waits {
        region::stay_member(team);
    }
}
