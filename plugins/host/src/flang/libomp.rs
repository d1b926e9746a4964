//! Bindings to the process's libomp, which provides the threads and also flang's barriers, tasks and locks.

use std::ffi::{c_char, c_int, c_void};
use std::mem::ManuallyDrop;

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
type Microtask = extern "C" fn(&i32, &i32, &&(dyn Fn() + Sync));

const FROM_A_COMPILER: i32 = 2;
/// libomp's number for `ordered schedule(static, chunk)`.
const ORDERED_STATIC_CHUNKS: i32 = 65;
const UNKNOWN_LOCATION: Location =
    &Ident { reserved: [0, FROM_A_COMPILER, 0, 0], source: c";unknown;unknown;0;0;;".as_ptr() };

macro_rules! routines {
    ($($name:ident: $signature:ty,)*) => {
        pub struct Libomp {
            $(pub $name: $signature,)*
        }

        impl Libomp {
            /// The error is the name that `library` lacks.
            fn find_in(library: &Library) -> Result<Self, &'static str> {
                // SAFETY: the fields have the types that libomp gives these functions.
                Ok(unsafe {
                    Self { $($name: *library.get(stringify!($name).as_bytes()).or(Err(stringify!($name)))?,)* }
                })
            }
        }
    };
}

routines! {
    __kmpc_global_thread_num: unsafe extern "C" fn(Location) -> i32,
    __kmpc_push_num_threads: unsafe extern "C" fn(Location, i32, i32),
    __kmpc_fork_call: unsafe extern "C" fn(Location, i32, Microtask, ...),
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
    omp_get_active_level: extern "C" fn() -> c_int,
    omp_get_ancestor_thread_num: extern "C" fn(c_int) -> c_int,
    omp_get_cancellation: extern "C" fn() -> c_int,
    omp_get_level: extern "C" fn() -> c_int,
    omp_get_max_active_levels: extern "C" fn() -> c_int,
    omp_get_max_teams: extern "C" fn() -> c_int,
    omp_get_max_threads: extern "C" fn() -> c_int,
    omp_get_num_teams: extern "C" fn() -> c_int,
    omp_get_num_threads: extern "C" fn() -> c_int,
    omp_get_team_num: extern "C" fn() -> c_int,
    omp_get_team_size: extern "C" fn(c_int) -> c_int,
    omp_get_teams_thread_limit: extern "C" fn() -> c_int,
    omp_get_thread_limit: extern "C" fn() -> c_int,
    omp_get_thread_num: extern "C" fn() -> c_int,
    omp_set_max_active_levels: extern "C" fn(c_int),
    omp_set_num_threads: extern "C" fn(c_int),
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
            let private = ["libomp.so.5", "libomp.so"].into_iter().find_map(open).ok_or(missing)?;
            Libomp::find_in(&ManuallyDrop::new(private))
        })
    };
    FOUND.get_or_try_init(|| find().map(Box::new)).map(drop).map_err(|missing| {
        Fault::other(format_args!("Fortran regions need libomp 13 or later, and {missing} is not loaded"))
    })
}

#[inline]
pub fn libomp() -> &'static Libomp {
    FOUND.get().expect("libomp is found before an image of flang's is loaded")
}

impl Libomp {
    /// The calling thread's global thread id in libomp.
    pub fn thread(&self) -> i32 {
        // SAFETY: any thread may ask.
        unsafe { (self.__kmpc_global_thread_num)(UNKNOWN_LOCATION) }
    }

    /// Runs `body` on each thread of a new team of at most `threads`.
    pub fn parallel(&self, threads: i32, body: &(dyn Fn() + Sync)) {
        extern "C" fn enter(_: &i32, _: &i32, body: &&(dyn Fn() + Sync)) {
            body();
        }
        // SAFETY: `enter` takes the one argument, which outlives the region.
        unsafe {
            (self.__kmpc_push_num_threads)(UNKNOWN_LOCATION, self.thread(), threads);
            (self.__kmpc_fork_call)(UNKNOWN_LOCATION, 1, enter, &raw const body);
        }
    }

    /// Runs `body` in a team of one thread. Its barriers do not wait, and its changes to OpenMP settings end
    /// with it.
    pub fn serialized(&self, body: impl FnOnce()) {
        let thread = self.thread();
        // SAFETY: the calls are a pair, on one thread.
        unsafe { (self.__kmpc_serialized_parallel)(UNKNOWN_LOCATION, thread) };
        body();
        // SAFETY: as above.
        unsafe { (self.__kmpc_end_serialized_parallel)(UNKNOWN_LOCATION, thread) };
    }

    /// Runs the calling thread's part of an `ordered` loop of `count` iterations.
    pub fn ordered_loop(&self, count: u64, body: impl Fn(u64)) {
        let Some(end) = count.checked_sub(1) else { return };
        let (thread, mut is_last, mut first, mut last, mut step) = (self.thread(), 0, 0, 0, 0);
        // SAFETY: these are the calls that a compiler makes for such a loop, in their order.
        unsafe {
            (self.__kmpc_dispatch_init_8u)(UNKNOWN_LOCATION, thread, ORDERED_STATIC_CHUNKS, 0, end, 1, 1);
            let next = self.__kmpc_dispatch_next_8u;
            while next(UNKNOWN_LOCATION, thread, &mut is_last, &mut first, &mut last, &mut step) != 0 {
                for iteration in first..=last {
                    body(iteration);
                    (self.__kmpc_dispatch_fini_8u)(UNKNOWN_LOCATION, thread);
                }
            }
        }
    }

    /// Waits for the calling thread's team, and for its tasks.
    pub fn barrier(&self) {
        // SAFETY: any thread may wait.
        unsafe { (self.__kmpc_barrier)(UNKNOWN_LOCATION, self.thread()) }
    }
}
