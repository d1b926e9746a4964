//! The handlers for the host's faults on protected pages.

use std::arch::naked_asm;
use std::ffi::c_int;

use libc::{siginfo_t, ucontext_t};
use omptarget_trap::{Access, Span, stepping};

use super::{may_be_protected, signals};
use crate::analysis::{self, CheckerGuard, Handling};

const SEGV_ACCERR: c_int = 2;

/// A stack for the handlers. The program's alternate stack may hold little more than the signal frame.
#[repr(align(16))]
struct Stack([u8; 1 << 20]);

/// Only the thread that holds the checker's lock uses it.
static mut SPARE: Stack = Stack([0; _]);

pub fn install_handlers() {
    signals::install([on_fault, on_step]);
}

#[unsafe(naked)]
unsafe extern "C" fn call_on(
    act: &mut &mut dyn FnMut(),
    enter: extern "C" fn(&mut &mut dyn FnMut()),
    top: usize,
) {
    naked_asm!(
        // The CFI directives let the unwinder find the faulting code.
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov rsp, rdx",
        "call rsi",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}

fn on_spare_stack(mut guard: CheckerGuard, mut act: impl FnMut(&mut CheckerGuard)) {
    extern "C" fn enter(act: &mut &mut dyn FnMut()) {
        act();
    }
    let mut act: &mut dyn FnMut() = &mut || act(&mut guard);
    // SAFETY: this thread holds the lock, which also blocks every signal that could reuse the alternate
    // stack.
    unsafe { call_on(&mut act, enter, (&raw mut SPARE.0) as usize + size_of::<Stack>()) }
}

extern "C" fn on_fault(signal: c_int, info: &mut siginfo_t, context: &mut ucontext_t) {
    // SAFETY: a SIGSEGV has an address.
    let address = unsafe { info.si_addr() } as usize;
    let may_be_ours = info.si_code == SEGV_ACCERR && may_be_protected(Span::sized(address, 1));
    let mut handling = Handling::Forward;
    if let Some(guard) = may_be_ours.then(analysis::lock).flatten() {
        on_spare_stack(guard, |checker| {
            handling = checker.on_host_fault(Access::of_fault(info, context, None))
        });
    }
    match handling {
        Handling::Retry => {}
        Handling::Step => stepping::set(context, true),
        Handling::Forward => signals::forward(signal, info, context),
    }
}

extern "C" fn on_step(signal: c_int, info: &mut siginfo_t, context: &mut ucontext_t) {
    if info.si_code != libc::TRAP_TRACE {
        return signals::forward(signal, info, context);
    }
    let mut goes_on = false;
    if let Some(guard) = analysis::lock() {
        on_spare_stack(guard, |checker| {
            checker.after_step();
            goes_on = stepping::is_set(context) && checker.before_instruction(context);
        });
    }
    stepping::set(context, goes_on);
}
