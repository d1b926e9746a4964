//! Reports each fault to the program, and applies its reply.

use std::cell::Cell;
use std::ffi::c_int;
use std::mem::{self, ManuallyDrop};
use std::{process, ptr};

use libc::{siginfo_t, ucontext_t};
use omptarget_trap::{Access, callers, stepping};
use omptarget_virtual_gpu::{is_in_kernel, place_of_instruction};
use omptarget_wire::{AccessFault, Change, FaultReply, Trace, WorkerMessage};

use super::{channel, lifecycle, pages};

thread_local! {
    /// During a single step, the changes to apply after it.
    static STEP: Cell<Option<ManuallyDrop<Vec<Change>>>> = const { Cell::new(None) };
}

pub fn install_handlers() {
    type Handler = extern "C" fn(c_int, &siginfo_t, &mut ucontext_t);
    for (signal, handler) in [(libc::SIGSEGV, on_fault as Handler), (libc::SIGTRAP, on_step)] {
        // SAFETY: the handler has the type that the flag asks for.
        unsafe {
            let action = libc::sigaction {
                sa_sigaction: handler as usize,
                sa_flags: libc::SA_SIGINFO | libc::SA_ONSTACK,
                ..mem::zeroed()
            };
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
}

fn take_pending_step() -> Option<Vec<Change>> {
    STEP.take().map(ManuallyDrop::into_inner)
}

/// A GPU thread's stack cannot be unwound.
fn trace(instruction: usize) -> Trace {
    match is_in_kernel() {
        true => Trace::Place(place_of_instruction(instruction).unwrap_or_default()),
        false => Trace::Frames(callers(Some(instruction))),
    }
}

fn is_main_thread() -> bool {
    // SAFETY: the call has no preconditions.
    let thread = unsafe { libc::gettid() };
    thread as u32 == process::id()
}

/// glibc keeps a thread's descriptor at the top of its stack. `pthread_getattr_np` is not safe in a signal handler.
fn top_of_stack() -> usize {
    unsafe extern "C" {
        safe static __libc_stack_end: usize;
    }
    // SAFETY: the call has no preconditions.
    if is_main_thread() { __libc_stack_end } else { unsafe { libc::pthread_self() as usize } }
}

extern "C" fn on_fault(signal: c_int, info: &siginfo_t, context: &mut ucontext_t) {
    if info.si_code <= libc::SI_USER {
        lifecycle::killed(signal);
    }
    let access = Access::of_fault(info, context, (!is_in_kernel()).then(top_of_stack));
    let is_first_thread = is_in_kernel() || is_main_thread();
    // One instruction can fault on several pages.
    let (mut channel, mut after_step) = (channel::lock(), take_pending_step().unwrap_or_default());
    channel.send(&WorkerMessage::Faulted(AccessFault { access, is_first_thread }));
    loop {
        match channel.receive() {
            FaultReply::Trace => channel.send(&WorkerMessage::Traced(trace(access.instruction))),
            FaultReply::Resume { now, afterwards } => {
                after_step.extend(afterwards);
                break pages::change(now);
            }
        }
    }
    if !after_step.is_empty() {
        stepping::set(context, true);
        STEP.set(Some(ManuallyDrop::new(after_step)));
        // Other threads' faults wait until the step is over.
        channel::keep(channel);
    }
}

extern "C" fn on_step(signal: c_int, _: &siginfo_t, context: &mut ucontext_t) {
    let Some(after_step) = take_pending_step() else { lifecycle::killed(signal) };
    let _line = channel::lock();
    stepping::set(context, false);
    pages::change(after_step);
}
