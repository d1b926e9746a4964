//! Turns a kernel's signal into a message.

use std::ffi::c_int;
use std::{mem, ptr};

use libc::{SIGBUS, SIGFPE, SIGSEGV, siginfo_t, ucontext_t};

use super::{heap, lines, team};

/// A fault this near to the stack pointer is taken for a stack overflow.
const NEAR_STACK_POINTER: usize = 64 << 10;
const NEAR_NULL: usize = 1 << 20;
const SIGNAL_STACK: usize = 256 << 10;

pub fn install_handlers(signals: &[c_int]) {
    // SAFETY: all zeros is a valid `sigaction`, and the handler has the type that `SA_SIGINFO` asks for.
    unsafe {
        let sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        let action =
            libc::sigaction { sa_sigaction: on_fault as *const () as usize, sa_flags, ..mem::zeroed() };
        for &signal in signals {
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
}

/// The terminal sends these to the program too, which decides whether to end.
pub fn ignore_terminal() {
    for signal in [libc::SIGINT, libc::SIGQUIT] {
        // SAFETY: it sets no handler.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
}

/// Runs `work` with a stack for the handler, which needs more room than Rust's own gives.
pub fn with_signal_stack(work: impl FnOnce()) {
    let mut memory = Vec::<u8>::with_capacity(SIGNAL_STACK);
    let stack = libc::stack_t { ss_sp: memory.as_mut_ptr().cast(), ss_flags: 0, ss_size: SIGNAL_STACK };
    let mut earlier = stack;
    // SAFETY: the memory stays until the earlier stack is back.
    unsafe { libc::sigaltstack(&stack, &mut earlier) };
    work();
    // SAFETY: as above.
    unsafe { libc::sigaltstack(&earlier, ptr::null_mut()) };
}

/// It may allocate, because a kernel's code holds none of the worker's locks.
extern "C" fn on_fault(signal: c_int, info: &siginfo_t, context: &ucontext_t) {
    let register = |index: c_int| context.uc_mcontext.gregs[index as usize] as usize;
    // SAFETY: these signals have an address.
    let address = unsafe { info.si_addr() } as usize;
    let what = match signal {
        SIGSEGV if address.abs_diff(register(libc::REG_RSP)) < NEAR_STACK_POINTER => {
            "a stack overflow (raise LIBOMPTARGET_STACK_SIZE)".into()
        }
        // The CPU gives no address if it cannot be one.
        SIGSEGV if info.si_code == libc::SI_KERNEL => {
            "an access through a pointer that is misaligned or no address".into()
        }
        SIGSEGV | SIGBUS if address == usize::MAX => {
            "an access through a pointer that was never written".into()
        }
        SIGSEGV if address < NEAR_NULL && heap::has_refused() => {
            "an access through null after malloc has failed (raise LIBOMPTARGET_HEAP_SIZE)".into()
        }
        SIGSEGV | SIGBUS => format!("an access to {address:#x}, which is not this GPU's memory"),
        SIGFPE => "an integer division by zero".into(),
        _ => "an instruction that should be unreachable".into(),
    };
    team::current().fail(&what, lines::place_of_instruction(register(libc::REG_RIP)))
}
