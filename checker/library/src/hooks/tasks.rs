//! Follows the tasks of `nowait` directives, and the calls of libomp with which the program waits for tasks.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{mem, slice};

use super::Word;
use super::imports::{Hook, Parameters, hook, hook_before};
use crate::analysis::{self, Dependence, NewTask, TaskId};

/// This many first tasks of a directive are tracked, and then fewer and fewer.
const EARLY_TASKS: u64 = 16;
/// A task that has not started or ended by then may be waiting for its creator.
const START_TIMEOUT: Duration = Duration::from_millis(200);
const END_TIMEOUT: Duration = Duration::from_secs(2);

type Routine = unsafe extern "C" fn(i32, *mut Task) -> i32;

/// The start of a `kmp_task_t`.
#[repr(C)]
struct Task {
    _shared: usize,
    routine: Routine,
}

/// A `kmp_depend_info`.
#[repr(C)]
struct DependInfo {
    address: usize,
    _size: usize,
    flags: u8,
}

const IN: u8 = 1;
const ALL_MEMORY: u8 = 0x80;

struct Queued {
    id: TaskId,
    routine: Routine,
    /// It sends when it starts, and is dropped when it ends.
    progress: Sender<()>,
}

struct Known {
    /// By the address of the task.
    queued: BTreeMap<usize, Queued>,
    /// How many tasks each routine has had. `None` after one of them has timed out.
    counts: BTreeMap<usize, Option<u64>>,
}

static HAS_PENDING: AtomicBool = AtomicBool::new(false);
thread_local!(static LAST_TARGET_TASK: Cell<Word> = const { Cell::new(0) });

/// Only a thread that holds the checker's lock takes this one, so a `fork` never orphans it.
fn known(_: &analysis::CheckerGuard) -> MutexGuard<'static, Known> {
    static KNOWN: Mutex<Known> = Mutex::new(Known { queued: BTreeMap::new(), counts: BTreeMap::new() });
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

macro_rules! hooks {
    ($($name:ident: $wrapper:expr,)* ; $($before:ident: $($hooked:ident)*;)*) => {
        pub static HOOKS: &[&Hook] = &[$(hook!(stringify!($name), $wrapper),)* $($(hook_before!($before: $hooked),)*)*];
    };
}

hooks! {
    __kmpc_omp_target_task_alloc: allocate,
    __kmpc_omp_task: submit_independent,
    __kmpc_omp_task_with_deps: submit,
    ;
    wait_for_tasks:
        __kmpc_omp_taskwait __kmpc_omp_wait_deps __kmpc_omp_taskwait_deps_51 __kmpc_end_taskgroup
        __kmpc_taskloop __kmpc_taskloop_5 __kmpc_barrier __kmpc_cancel_barrier __kmpc_copyprivate
        __kmpc_reduce __kmpc_reduce_nowait __kmpc_end_serialized_parallel __kmpc_fork_teams
        GOMP_taskwait GOMP_taskwait_depend GOMP_taskgroup_end GOMP_barrier GOMP_task GOMP_parallel
        __tgt_interop_init __tgt_interop_use __tgt_interop_destroy
        omp_target_memcpy_async omp_target_memcpy_rect_async omp_target_memset_async;
    begin_parallel_region: __kmpc_fork_call __kmpc_fork_call_if;
}

extern "C" fn wait_for_tasks() {
    if HAS_PENDING.load(Ordering::Acquire)
        && let Some(mut checker) = analysis::lock()
    {
        checker.wait_for_tasks();
        HAS_PENDING.store(false, Ordering::Release);
    }
}

extern "C" fn begin_parallel_region() {
    if let Some(mut checker) = analysis::lock() {
        checker.begin_parallel_region();
    }
}

unsafe fn allocate(hook: &Hook, parameters: Parameters) -> Word {
    // SAFETY: the original's contract.
    let task = unsafe { hook.call(parameters) };
    LAST_TARGET_TASK.set(task);
    task
}

unsafe fn submit_independent(hook: &Hook, [location, thread, task, ..]: Parameters) -> Word {
    // SAFETY: the original's contract.
    unsafe { submit(hook, [location, thread, task, 0, 0, 0, 0, 0, 0, 0, 0, 0]) }
}

/// # Safety
/// `list` has `count` entries.
unsafe fn dependences(count: Word, list: Word) -> Vec<Dependence> {
    let Ok(count @ 1..) = usize::try_from(count as i32) else { return Vec::new() };
    // SAFETY: the caller's promise.
    let list = unsafe { slice::from_raw_parts(list as *const DependInfo, count) };
    let decode = |&DependInfo { address, flags, .. }: &DependInfo| match flags {
        _ if flags & ALL_MEMORY != 0 || address == usize::MAX => Dependence::AllMemory,
        IN => Dependence::In(address),
        _ => Dependence::Out(address),
    };
    list.iter().map(decode).collect()
}

unsafe fn submit(hook: &Hook, parameters @ [_, _, task, count, list, ..]: Parameters) -> Word {
    // SAFETY: the original's contract, by which `task` is a task that has not started.
    unsafe {
        let dependences = dependences(count, list);
        let tracked = if LAST_TARGET_TASK.replace(0) == task {
            create(hook, &mut *(task as *mut Task), dependences)
        } else {
            if !dependences.is_empty() {
                wait_for_tasks();
            }
            None
        };
        let result = hook.call(parameters);
        tracked.into_iter().for_each(wait_until_run);
        result
    }
}

/// A task for which its creator is to wait.
struct Tracked {
    id: TaskId,
    routine: usize,
    progress: Receiver<()>,
}

fn create(hook: &Hook, task: &mut Task, dependences: Vec<Dependence>) -> Option<Tracked> {
    static GET_LEVEL: AtomicUsize = AtomicUsize::new(0);
    if GET_LEVEL.load(Ordering::Relaxed) == 0 {
        GET_LEVEL.store(hook.neighbour(c"omp_get_level")?, Ordering::Relaxed);
        // The first directive of a program may be this one, and only a use of the runtime starts the checker.
        let count_devices = hook.neighbour(c"omp_get_num_devices")?;
        // SAFETY: it has no parameters.
        unsafe { super::imports::call(count_devices, &[]) };
    }
    // SAFETY: that routine has this type.
    let get_level =
        unsafe { mem::transmute::<usize, extern "C" fn() -> i32>(GET_LEVEL.load(Ordering::Relaxed)) };
    let mut checker = analysis::lock().filter(|checker| !checker.is_unified)?;
    let (mut known, routine) = (known(&checker), task.routine as usize);
    let count = known.counts.entry(routine).or_insert(Some(0));
    *count = count.map(|count| count + 1);
    let is_tracked = count.is_some_and(|count| count <= EARLY_TASKS || count.is_power_of_two());

    let was_stepped = mem::take(&mut checker.thread.is_stepped);
    checker.pause_stepping(was_stepped && is_tracked);
    let id = checker.create_task(NewTask { dependences, is_tracked, get_level });
    HAS_PENDING.store(true, Ordering::Release);
    let (sender, progress) = mpsc::channel();
    let queued = Queued { id, routine: mem::replace(&mut task.routine, run), progress: sender };
    known.queued.insert((&raw mut *task).addr(), queued);
    is_tracked.then_some(Tracked { id, routine, progress })
}

fn wait_until_run(Tracked { id, routine, progress }: Tracked) {
    let has_run = progress.recv_timeout(START_TIMEOUT).is_ok()
        && progress.recv_timeout(END_TIMEOUT) == Err(mpsc::RecvTimeoutError::Disconnected);
    analysis::with(|checker| {
        if has_run {
            checker.thread.is_stepped = checker.watch_copies_of(id);
        } else {
            known(checker).counts.insert(routine, None);
            checker.untrack_task(id);
        }
    });
}

/// Takes the place of a task's own routine.
unsafe extern "C" fn run(thread: i32, task: *mut Task) -> i32 {
    let Queued { routine, progress, .. } = analysis::with(|checker| {
        let queued = known(checker).queued.remove(&task.addr()).expect("`create` has put it there");
        checker.set_running_task(Some(queued.id));
        queued
    });
    // Its creator may not be waiting.
    let _ = progress.send(());
    // SAFETY: libomp passes the task, whose routine this is.
    let result = unsafe {
        (*task).routine = routine;
        routine(thread, task)
    };
    analysis::with(|checker| checker.set_running_task(None));
    result
}
