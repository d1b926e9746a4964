//! The processor's trap flag. While it is set, the thread gets a SIGTRAP after each instruction.

use std::arch::asm;

use libc::ucontext_t;

const TRAP_FLAG: i64 = 0x100;

/// For the code that a signal has interrupted.
pub fn set(context: &mut ucontext_t, is_on: bool) {
    let flags = &mut context.uc_mcontext.gregs[libc::REG_EFL as usize];
    *flags = if is_on { *flags | TRAP_FLAG } else { *flags & !TRAP_FLAG };
}

/// The instruction that clears the flag is itself still followed by a signal.
pub fn is_set(context: &ucontext_t) -> bool {
    context.uc_mcontext.gregs[libc::REG_EFL as usize] & TRAP_FLAG != 0
}

/// For the caller. SIGTRAP must have a handler.
pub fn start() {
    // SAFETY: it changes only that flag.
    unsafe { asm!("pushfq", "or qword ptr [rsp], {}", "popfq", const TRAP_FLAG) }
}

/// For the caller. Returns whether the flag was set.
pub fn stop() -> bool {
    let flags: i64;
    // SAFETY: it changes only that flag.
    unsafe {
        asm!("pushfq", "pop {}", out(reg) flags);
        if flags & TRAP_FLAG != 0 {
            asm!("pushfq", "and qword ptr [rsp], {}", "popfq", const !TRAP_FLAG);
        }
    }
    flags & TRAP_FLAG != 0
}
