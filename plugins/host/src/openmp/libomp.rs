//! Bindings to the process's libomp, which provides the threads, barriers, tasks and locks.

use std::ffi::{c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::atomic::{AtomicI32, Ordering};

use libloading::os::unix::{Library, RTLD_LAZY};
use omptarget_plugin::Fault;
use once_cell::race::OnceBox;

/// libomp's `ident_t`.
#[repr(C)]
pub struct Ident {
    reserved: [i32; 4],
    source: *const c_char,
}

pub type Location = *const Ident;
/// The storage of a `critical` construct's lock.
pub type LockName = *mut c_void;
type TaskEntry = extern "C" fn(i32, *mut c_void) -> i32;
type AllocateTask = unsafe extern "C" fn(Location, i32, i32, usize, usize, TaskEntry, i64) -> *mut c_void;

/// Routines that only need the calling thread to have entered its region's team. Every other routine of libomp
/// either takes the result of the first, or gives the same answer inside and outside that team.
pub const FORWARDED: [&str; 10] = [
    "__kmpc_global_thread_num",
    "omp_get_thread_num",
    "omp_get_num_threads",
    "omp_in_final",
    "omp_in_explicit_task",
    "omp_set_num_threads",
    "omp_set_dynamic",
    "omp_set_schedule",
    "omp_set_default_device",
    "omp_set_default_allocator",
];

const FROM_A_COMPILER: i32 = 2;
/// libomp's number for `ordered schedule(static, chunk)`.
const ORDERED_STATIC_CHUNKS: i32 = 65;
pub const UNKNOWN_LOCATION: Location =
    &Ident { reserved: [0, FROM_A_COMPILER, 0, 0], source: c";unknown;unknown;0;0;;".as_ptr() };

macro_rules! routines {
    ($($name:ident: $signature:ty,)* [$($later:ident: $later_signature:ty,)*]) => {
        pub struct Libomp {
            $(pub $name: $signature,)*
            $($later: Option<$later_signature>,)*
            pub forwarded: [Option<unsafe extern "C" fn(usize, usize) -> usize>; FORWARDED.len()],
        }

        impl Libomp {
            /// The error is the name that `library` lacks.
            fn find_in(library: &Library) -> Result<Self, &'static str> {
                // SAFETY: the fields have the types that libomp gives these functions.
                Ok(unsafe {
                    Self {
                        $($name: *library.get(stringify!($name).as_bytes()).or(Err(stringify!($name)))?,)*
                        $($later: library.get(stringify!($later).as_bytes()).ok().map(|found| *found),)*
                        forwarded: FORWARDED.map(|name| library.get(name.as_bytes()).ok().map(|found| *found)),
                    }
                })
            }
        }
    };
}

routines! {
    __kmpc_global_thread_num: unsafe extern "C" fn(Location) -> i32,
    __kmpc_push_num_threads: unsafe extern "C" fn(Location, i32, i32),
    __kmpc_fork_call: unsafe extern "C" fn(Location, i32, *const (), ...),
    __kmpc_serialized_parallel: unsafe extern "C" fn(Location, i32),
    __kmpc_end_serialized_parallel: unsafe extern "C" fn(Location, i32),
    __kmpc_barrier: unsafe extern "C" fn(Location, i32),
    __kmpc_critical: unsafe extern "C" fn(Location, i32, LockName),
    __kmpc_end_critical: unsafe extern "C" fn(Location, i32, LockName),
    __kmpc_reduce: unsafe extern "C" fn(Location, i32, i32, usize, usize, usize, LockName) -> i32,
    __kmpc_reduce_nowait: unsafe extern "C" fn(Location, i32, i32, usize, usize, usize, LockName) -> i32,
    __kmpc_end_reduce: unsafe extern "C" fn(Location, i32, LockName),
    __kmpc_end_reduce_nowait: unsafe extern "C" fn(Location, i32, LockName),
    __kmpc_dispatch_init_8u: unsafe extern "C" fn(Location, i32, i32, u64, u64, i64, i64),
    __kmpc_dispatch_next_8u: unsafe extern "C" fn(Location, i32, &mut i32, &mut u64, &mut u64, &mut i64) -> i32,
    __kmpc_dispatch_fini_8u: unsafe extern "C" fn(Location, i32),
    __kmpc_omp_task: unsafe extern "C" fn(Location, i32, *mut c_void) -> i32,
    kmp_get_stacksize_s: extern "C" fn() -> usize,
    omp_get_active_level: extern "C" fn() -> c_int,
    omp_get_ancestor_thread_num: extern "C" fn(c_int) -> c_int,
    omp_get_cancellation: extern "C" fn() -> c_int,
    omp_get_level: extern "C" fn() -> c_int,
    omp_get_max_active_levels: extern "C" fn() -> c_int,
    omp_get_max_threads: extern "C" fn() -> c_int,
    omp_get_num_procs: extern "C" fn() -> c_int,
    omp_get_proc_bind: extern "C" fn() -> c_int,
    omp_get_num_threads: extern "C" fn() -> c_int,
    omp_get_team_size: extern "C" fn(c_int) -> c_int,
    omp_get_thread_limit: extern "C" fn() -> c_int,
    omp_get_thread_num: extern "C" fn() -> c_int,
    omp_set_max_active_levels: extern "C" fn(c_int),
    omp_set_num_threads: extern "C" fn(c_int),
    // Only later releases have these.
    [
        __kmpc_omp_target_task_alloc: AllocateTask,
        omp_get_max_teams: extern "C" fn() -> c_int,
        omp_get_teams_thread_limit: extern "C" fn() -> c_int,
    ]
}

static FOUND: OnceBox<Libomp> = OnceBox::new();

/// Finds libomp. No handle is closed, so that it stays loaded.
pub fn connect() -> Result<(), Box<Fault>> {
    let find = || {
        // SAFETY: dlsym takes this handle, and makes what it finds a dependency of the plugin.
        let global = ManuallyDrop::new(unsafe { Library::from_raw(libc::RTLD_DEFAULT) });
        Libomp::find_in(&global).or_else(|missing| {
            // SAFETY: RTLD_NOLOAD runs no code.
            let open = |name| unsafe { Library::open(Some(name), RTLD_LAZY | libc::RTLD_NOLOAD) }.ok();
            let private =
                ["libomp.so.5", "libomp.so", "libiomp5.so"].into_iter().find_map(open).ok_or(missing)?;
            Libomp::find_in(&ManuallyDrop::new(private))
        })
    };
    FOUND
        .get_or_try_init(|| find().map(Box::new))
        .map(drop)
        .map_err(|missing| Fault::other(format_args!("its regions need libomp, and {missing} is not loaded")))
}

/// Whether any image has used OpenMP.
#[inline(always)]
pub fn is_connected() -> bool {
    FOUND.get().is_some()
}

#[inline]
pub fn libomp() -> &'static Libomp {
    FOUND.get().expect("libomp is found before an image that uses it is loaded")
}

impl Libomp {
    /// The calling thread's global thread id in libomp.
    pub fn thread(&self) -> i32 {
        // SAFETY: any thread may ask.
        unsafe { (self.__kmpc_global_thread_num)(UNKNOWN_LOCATION) }
    }

    /// The cores that the process may use.
    pub fn processors(&self) -> i32 {
        static COUNT: AtomicI32 = AtomicI32::new(0);
        if COUNT.load(Ordering::Relaxed) == 0 {
            COUNT.store((self.omp_get_num_procs)().max(1), Ordering::Relaxed);
        }
        COUNT.load(Ordering::Relaxed)
    }

    /// `OMP_NUM_TEAMS`, or zero.
    pub fn max_teams(&self) -> i32 {
        self.omp_get_max_teams.map_or(0, |get| get())
    }

    /// `OMP_TEAMS_THREAD_LIMIT`, or zero.
    pub fn teams_thread_limit(&self) -> i32 {
        self.omp_get_teams_thread_limit.map_or(0, |get| get())
    }

    /// Runs `body` on each thread of a new team of at most `threads`.
    pub fn parallel<F: Fn() + Sync>(&self, location: Location, threads: i32, body: F) {
        extern "C" fn enter<F: Fn()>(_: &i32, _: &i32, body: &F) {
            body();
        }
        // SAFETY: `enter` takes the one argument, which outlives the region.
        unsafe {
            (self.__kmpc_push_num_threads)(location, self.thread(), threads);
            (self.__kmpc_fork_call)(location, 1, enter::<F> as _, &raw const body);
        }
    }

    /// Runs `body` in a team of one thread. Its barriers do not wait, and its changes to OpenMP settings end
    /// with it.
    pub fn serialized(&self, body: impl FnOnce()) {
        self.begin_serialized();
        body();
        self.end_serialized();
    }

    pub(super) fn begin_serialized(&self) {
        // SAFETY: any thread may start a parallel region.
        unsafe { (self.__kmpc_serialized_parallel)(UNKNOWN_LOCATION, self.thread()) }
    }

    pub(super) fn end_serialized(&self) {
        // SAFETY: each caller has begun one on this thread.
        unsafe { (self.__kmpc_end_serialized_parallel)(UNKNOWN_LOCATION, self.thread()) }
    }

    /// The calling thread's next iterations of an `ordered` loop, after those that end at `done`.
    pub fn next_ordered(&self, count: u64, done: u64) -> Option<Range<u64>> {
        let (thread, end, mut first, mut last) = (self.thread(), count.checked_sub(1)?, 0, 0);
        // SAFETY: these are the calls that a compiler makes for such a loop, in their order.
        let has_more = unsafe {
            match done {
                0 => (self.__kmpc_dispatch_init_8u)(
                    UNKNOWN_LOCATION,
                    thread,
                    ORDERED_STATIC_CHUNKS,
                    0,
                    end,
                    1,
                    1,
                ),
                _ => (self.__kmpc_dispatch_fini_8u)(UNKNOWN_LOCATION, thread),
            }
            (self.__kmpc_dispatch_next_8u)(UNKNOWN_LOCATION, thread, &mut 0, &mut first, &mut last, &mut 0)
                != 0
        };
        has_more.then(|| first..last + 1)
    }

    /// Does what `#pragma omp target nowait` does first, and returns when libomp's helper threads are running.
    pub fn start_empty_target_task(&self) {
        const TIED: i32 = 1;
        const TASK_SIZE: usize = 5 * size_of::<usize>();
        extern "C" fn nothing(_: i32, _: *mut c_void) -> i32 {
            0
        }
        let (Some(allocate), thread) = (self.__kmpc_omp_target_task_alloc, self.thread()) else { return };
        // SAFETY: these are the calls that a compiler makes.
        unsafe {
            let task = allocate(UNKNOWN_LOCATION, thread, TIED, TASK_SIZE, 0, nothing, -1);
            (self.__kmpc_omp_task)(UNKNOWN_LOCATION, thread, task);
        }
    }

    /// Waits for the calling thread's team, and for its tasks.
    pub fn barrier(&self) {
        // SAFETY: any thread may wait.
        unsafe { (self.__kmpc_barrier)(UNKNOWN_LOCATION, self.thread()) }
    }
}
