//! Names the region in which a thread has faulted.
//!
//! The signal then takes the way that it would have taken, to the program's handler, a debugger or a core file.

use std::ffi::{c_int, c_void};
use std::io::{Cursor, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{mem, ptr};

use libc::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, sigaction, siginfo_t};

use crate::kernel::Kernel;
use crate::openmp::region;

const SIGNALS: [c_int; 4] = [SIGSEGV, SIGBUS, SIGFPE, SIGILL];
/// A fault this near to the stack pointer is taken for a stack overflow.
const NEAR_STACK_POINTER: usize = 64 << 10;

/// What each of `SIGNALS` did before.
static EARLIER: OnceLock<[sigaction; SIGNALS.len()]> = OnceLock::new();

/// A handler that the program sets later replaces this one.
pub fn install_handlers() {
    // SAFETY: all zeros is a valid `sigaction`, and the handler has the type that `SA_SIGINFO` asks for.
    unsafe {
        let earlier = SIGNALS.map(|signal| {
            let mut action = mem::zeroed();
            sigaction(signal, ptr::null(), &mut action);
            action
        });
        if EARLIER.set(earlier).is_ok() {
            for (signal, earlier) in SIGNALS.into_iter().zip(earlier) {
                let sa_flags = earlier.sa_flags | libc::SA_SIGINFO | libc::SA_ONSTACK;
                let action = sigaction { sa_sigaction: on_fault as *const () as usize, sa_flags, ..earlier };
                if earlier.sa_sigaction != libc::SIG_IGN {
                    sigaction(signal, &action, ptr::null_mut());
                }
            }
        }
    }
}

unsafe extern "C" fn on_fault(signal: c_int, info: &siginfo_t, context: *mut c_void) {
    static IS_REPORTED: AtomicBool = AtomicBool::new(false);
    let was_sent = info.si_code <= libc::SI_USER;
    let index = SIGNALS.iter().position(|&handled| handled == signal).expect("no other has this handler");
    let earlier = EARLIER.get().expect("it is set before the handlers")[index];
    // SAFETY: a running kernel is loaded, Linux passes a context, and a handler's flags give its type.
    unsafe {
        if let Some(kernel) = region::running_kernel().filter(|_| !was_sent)
            && !IS_REPORTED.swap(true, Ordering::Relaxed)
        {
            report(
                Kernel::from_handle(kernel),
                signal,
                info.si_addr() as usize,
                stack_pointer(&*context.cast()),
            );
        }
        match earlier.sa_sigaction {
            // A faulting instruction runs again on return, and then ends the process.
            libc::SIG_DFL => {
                libc::signal(signal, libc::SIG_DFL);
                if was_sent {
                    libc::raise(signal);
                }
            }
            handler if earlier.sa_flags & libc::SA_SIGINFO != 0 => {
                mem::transmute::<usize, extern "C" fn(c_int, &siginfo_t, *mut c_void)>(handler)(
                    signal, info, context,
                )
            }
            handler => mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
    }
}

fn stack_pointer(context: &libc::ucontext_t) -> usize {
    #[cfg(target_arch = "x86_64")]
    return context.uc_mcontext.gregs[libc::REG_RSP as usize] as usize;
    #[cfg(target_arch = "aarch64")]
    return context.uc_mcontext.sp as usize;
    #[cfg(target_arch = "powerpc64")]
    return context.uc_mcontext.gp_regs[1] as usize;
}

/// Does not allocate, because the fault may have happened inside `malloc`.
fn report(kernel: &Kernel, signal: c_int, address: usize, stack_pointer: usize) {
    let mut line = Cursor::new([0; 2048]);
    let label = kernel.label.get().map_or("a device constructor or destructor failed", String::as_str);
    // A message that is too long is cut short.
    let _ = write!(line, "omptarget: error: {label}: ").and_then(|()| match signal {
        SIGSEGV if address.abs_diff(stack_pointer) < NEAR_STACK_POINTER => {
            writeln!(
                line,
                "its stack overflowed\n  raise `ulimit -s` and OMP_STACKSIZE, or use smaller local arrays"
            )
        }
        SIGSEGV | SIGBUS => {
            writeln!(
                line,
                "invalid memory access at {address:#x}\n  `omptarget run --check` can find the cause"
            )
        }
        SIGFPE => writeln!(line, "arithmetic exception, such as an integer division by zero"),
        _ => writeln!(line, "illegal instruction or trap"),
    });
    // SAFETY: that many bytes have been written.
    unsafe { libc::write(libc::STDERR_FILENO, line.get_ref().as_ptr().cast(), line.position() as usize) };
}
