//! Tells the program of each fault, and does as it answers.

use std::cell::Cell;
use std::ffi::c_int;
use std::{mem, process, ptr};

use libc::{siginfo_t, ucontext_t};
use omptarget_trap::{Access, callers, set_stepping};
use omptarget_wire::{Answer, Change, Report, Touch};

use super::line::{self, Line};
use super::{life, pages};

/// One instruction on its way through open pages. It keeps the line, so that other threads' faults wait.
struct Step {
    line: Line,
    afterwards: Vec<Change>,
}

thread_local!(static STEP: Cell<Option<mem::ManuallyDrop<Step>>> = const { Cell::new(None) });

pub fn listen() {
    type Handler = extern "C" fn(c_int, &siginfo_t, &mut ucontext_t);
    for (signal, handler) in [(libc::SIGSEGV, touched as Handler), (libc::SIGTRAP, stepped)] {
        // SAFETY: the handler has the type that the flag asks for.
        unsafe {
            let action = libc::sigaction {
                sa_sigaction: handler as usize,
                sa_flags: libc::SA_SIGINFO,
                ..mem::zeroed()
            };
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
}

fn step_under_way() -> Option<Step> {
    STEP.take().map(mem::ManuallyDrop::into_inner)
}

extern "C" fn touched(signal: c_int, info: &siginfo_t, context: &mut ucontext_t) {
    if info.si_code <= libc::SI_USER {
        life::killed(signal);
    }
    let access = Access::of_fault(info, context);
    // SAFETY: the call has no preconditions.
    let is_first_thread = unsafe { libc::gettid() } as u32 == process::id();
    // One instruction can fault on several pages.
    let mut step = step_under_way().unwrap_or_else(|| Step { line: line::take(), afterwards: Vec::new() });
    step.line.send(&Report::Touched(Touch { access, is_first_thread }));
    loop {
        match step.line.receive() {
            Answer::Trace => step.line.send(&Report::Frames(callers(Some(access.instruction)))),
            Answer::Resume { now, afterwards } => {
                step.afterwards.extend(afterwards);
                break pages::change(now);
            }
        }
    }
    if !step.afterwards.is_empty() {
        set_stepping(context, true);
        STEP.set(Some(mem::ManuallyDrop::new(step)));
    }
}

extern "C" fn stepped(signal: c_int, _: &siginfo_t, context: &mut ucontext_t) {
    let Some(step) = step_under_way() else { life::killed(signal) };
    set_stepping(context, false);
    pages::change(step.afterwards);
}
