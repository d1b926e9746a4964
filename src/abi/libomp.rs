//! What the runtime needs from libomp, found when first needed because libomp's soname varies.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::atomic::{AtomicBool, Ordering};

use libloading::os::unix::{Library, RTLD_LAZY};
use once_cell::race::OnceBox;

use super::source::Ident;
use crate::support::FloatFlags;
use crate::support::sync::assert_no_lock_held;

const SONAMES: [&str; 3] = ["libomp.so.5", "libomp.so", "libiomp5.so"];

/// `kmp_depend_info_t`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Dependence {
    address: usize,
    size: usize,
    flags: u8,
}

/// `kmp_task_t`, with our work where a compiler would put private variables.
#[repr(C)]
struct RawTask {
    _libomp: [usize; 5],
    work: *mut Box<dyn FnOnce() + Send>,
}

type TaskEntry = unsafe extern "C" fn(i32, *mut RawTask) -> i32;
type Location = *const Ident;
type Dependences = *const Dependence;

struct Libomp {
    default_device: unsafe extern "C" fn() -> c_int,
    set_default_device: unsafe extern "C" fn(c_int),
    set_defaults: unsafe extern "C" fn(*const c_char),
    thread_count: unsafe extern "C" fn(Location) -> i32,
    team_size: unsafe extern "C" fn() -> c_int,
    wall_time: unsafe extern "C" fn() -> f64,
    thread_number: unsafe extern "C" fn(Location) -> i32,
    wait_for: unsafe extern "C" fn(Location, i32, i32, Dependences, i32, Dependences),
    start_task: unsafe extern "C" fn(Location, i32, *mut RawTask, i32, Dependences, i32, Dependences) -> i32,
    /// From libomp 9 on.
    new_task: Option<unsafe extern "C" fn(Location, i32, i32, usize, usize, TaskEntry, i64) -> *mut RawTask>,
    /// These three from libomp 16 on.
    connect_tool: Option<unsafe extern "C" fn(*const c_void)>,
    has_task_team: Option<unsafe extern "C" fn(i32) -> bool>,
    task_handle: Option<unsafe extern "C" fn(i32) -> *mut *mut c_void>,
}

impl Libomp {
    #[inline]
    fn get() -> Option<&'static Self> {
        static FOUND: OnceBox<Libomp> = OnceBox::new();
        FOUND.get_or_try_init(|| Self::start().ok_or(())).ok()
    }

    #[cold]
    fn start() -> Option<Box<Self>> {
        let _flags = FloatFlags::save();
        // SAFETY: the routine may be called at any time.
        Self::find().inspect(|libomp| _ = unsafe { (libomp.default_device)() })
    }

    #[cold]
    fn find() -> Option<Box<Self>> {
        assert_no_lock_held();
        // By name, it is found also where an interpreter has loaded it outside the global scope.
        // SAFETY: RTLD_NOLOAD runs no code.
        let loaded = SONAMES
            .iter()
            .filter_map(|name| unsafe { Library::open(Some(name), RTLD_LAZY | libc::RTLD_NOLOAD) }.ok());
        [Library::this()].into_iter().chain(loaded).find_map(|library| {
            // SAFETY: the fields have the types that libomp gives these functions.
            let found = unsafe {
                Self {
                    default_device: *library.get(b"omp_get_default_device\0").ok()?,
                    set_default_device: *library.get(b"omp_set_default_device\0").ok()?,
                    set_defaults: *library.get(b"kmp_set_defaults\0").ok()?,
                    thread_count: *library.get(b"__kmpc_global_num_threads\0").ok()?,
                    team_size: *library.get(b"omp_get_num_threads\0").ok()?,
                    wall_time: *library.get(b"omp_get_wtime\0").ok()?,
                    connect_tool: library.get(b"ompt_libomp_connect\0").ok().map(|function| *function),
                    thread_number: *library.get(b"__kmpc_global_thread_num\0").ok()?,
                    wait_for: *library.get(b"__kmpc_omp_wait_deps\0").ok()?,
                    start_task: *library.get(b"__kmpc_omp_task_with_deps\0").ok()?,
                    new_task: library.get(b"__kmpc_omp_target_task_alloc\0").ok().map(|function| *function),
                    has_task_team: library.get(b"__kmpc_omp_has_task_team\0").ok().map(|function| *function),
                    task_handle: (library.get(b"__kmpc_omp_get_target_async_handle_ptr\0").ok())
                        .map(|function| *function),
                }
            };
            // The pointers are kept, so libomp must stay when the library that needed it is closed.
            crate::support::loader::keep_loaded(found.thread_number as usize);
            Some(Box::new(found))
        })
    }
}

/// The calling task's default device. `None` in a process without libomp.
#[inline]
pub fn default_device() -> Option<i32> {
    // SAFETY: the routine may be called at any time.
    Libomp::get().map(|libomp| unsafe { (libomp.default_device)() })
}

/// Sets the default device of the calling task, and of every thread that has not used OpenMP yet.
pub fn set_initial_default_device(number: i32) {
    if let Some(libomp) = Libomp::get() {
        let setting = format!("OMP_DEFAULT_DEVICE={number}\0");
        // SAFETY: the routines may be called at any time, and the setting is a C string.
        unsafe {
            (libomp.set_defaults)(setting.as_ptr().cast());
            (libomp.set_default_device)(number);
        }
    }
}

/// Whether another thread can start new tasks while this one sleeps. That takes a team of three, because the
/// first of libomp's helper threads runs no tasks.
pub fn has_other_task_threads() -> bool {
    // SAFETY: the routine may be called at any time.
    Libomp::get().is_some_and(|libomp| unsafe { (libomp.team_size)() } > 2)
}

/// `omp_get_wtime`, or 0 in a process without libomp.
pub fn wall_time() -> f64 {
    // SAFETY: the routine may be called at any time.
    Libomp::get().map_or(0.0, |libomp| unsafe { (libomp.wall_time)() })
}

/// Asks libomp to pass on the active OMPT tool, if there is one.
///
/// # Safety
/// `connection` is an `ompt_start_tool_result_t` that lasts.
pub unsafe fn connect_tool(connection: *const c_void) {
    if let Some(connect) = Libomp::get().and_then(|libomp| libomp.connect_tool) {
        // SAFETY: the caller's promise.
        unsafe { connect(connection) }
    }
}

/// libomp has not found `__tgt_target_nowait_query`, and would abort if a task were left open.
static LACKS_NOWAIT_QUERY: AtomicBool = AtomicBool::new(false);

/// To be called when the runtime joins the global scope of a running program. libomp looks for the runtime
/// only once, when it starts.
pub fn note_late_arrival() {
    // SAFETY: the routine may be called at any time, and does not start libomp.
    let has_started = Libomp::find().is_some_and(|libomp| unsafe { (libomp.thread_count)(ptr::null()) } > 0);
    LACKS_NOWAIT_QUERY.store(has_started, Ordering::Relaxed);
}

/// The running task, which libomp can keep open after its code has returned.
pub struct Task(NonNull<*mut c_void>);

impl Task {
    /// libomp then calls `__tgt_target_nowait_query` with the place of `state`, until that has become null.
    pub fn keep_open<T>(self, state: Box<T>) {
        // SAFETY: the place is in the task, which this thread is running.
        unsafe { self.0.write(Box::into_raw(state).cast()) }
    }
}

/// `None` if libomp cannot keep it open.
pub fn running_task() -> Option<Task> {
    let libomp = Libomp::get().filter(|_| !LACKS_NOWAIT_QUERY.load(Ordering::Relaxed))?;
    let (has_task_team, task_handle) = libomp.has_task_team.zip(libomp.task_handle)?;
    // SAFETY: the routines take the calling thread's number, and the place is the running task's.
    unsafe {
        let thread = (libomp.thread_number)(ptr::null());
        let place = has_task_team(thread).then(|| NonNull::new(task_handle(thread))).flatten();
        place.filter(|place| place.read().is_null()).map(Task)
    }
}

/// Waits for the tasks that these dependences name.
///
/// # Safety
/// The arguments are as a compiler passes them.
pub unsafe fn wait_for(location: Location, thread: i32, count: i32, dependences: Dependences) {
    if let Some(libomp) = Libomp::get().filter(|_| count > 0) {
        // SAFETY: the caller's promise.
        unsafe { (libomp.wait_for)(location, thread, count, dependences, 0, ptr::null()) }
    }
}

/// # Safety
/// `objects` are initialised `omp_depend_t`s.
unsafe fn dependences_of(objects: &[*const c_void]) -> Vec<Dependence> {
    // SAFETY: a depend object points to its records, and the record before them holds their count.
    let records = |first: Dependences| unsafe { slice::from_raw_parts(first, (*first.sub(1)).address) };
    objects
        .iter()
        .filter(|object| !object.is_null())
        .flat_map(|object| records(object.cast()))
        .copied()
        .collect()
}

/// Runs `work` as a target task, after the tasks that the depend objects name.
///
/// # Safety
/// `objects` are initialised `omp_depend_t`s.
pub unsafe fn defer(objects: &[*const c_void], work: Box<dyn FnOnce() + Send>) {
    unsafe extern "C" fn run(_thread: i32, task: *mut RawTask) -> i32 {
        // SAFETY: libomp runs each task once, and `defer` put the box there.
        let work = unsafe { Box::from_raw((*task).work) };
        work();
        0
    }

    // Without libomp there are no tasks to wait for.
    let Some(libomp) = Libomp::get() else { return work() };
    // SAFETY: the caller's promise. libomp has read the dependences when its call returns.
    unsafe {
        let dependences = dependences_of(objects);
        let (count, thread) = (dependences.len() as i32, (libomp.thread_number)(ptr::null()));
        let Some(new_task) = libomp.new_task else {
            wait_for(ptr::null(), thread, count, dependences.as_ptr());
            return work();
        };
        let task = new_task(ptr::null(), thread, 0, size_of::<RawTask>(), 0, run, -1);
        (*task).work = Box::into_raw(Box::new(work));
        (libomp.start_task)(ptr::null(), thread, task, count, dependences.as_ptr(), 0, ptr::null());
    }
}
