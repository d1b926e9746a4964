//! Reserves SIGSEGV and SIGTRAP for the checker. The program can still set handlers for them, and gets the
//! signals that are its own.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::{mem, ptr};

use libc::{sighandler_t, siginfo_t, sigset_t, ucontext_t};

use super::next;
use crate::interrupts;

pub type Handler = extern "C" fn(c_int, &mut siginfo_t, &mut ucontext_t);

const RESERVED: [c_int; 2] = [libc::SIGSEGV, libc::SIGTRAP];

static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
/// The actions that the program has set for the reserved signals.
// SAFETY: all zeros is the default action.
static ACTIONS: Mutex<[libc::sigaction; 2]> = Mutex::new(unsafe { mem::zeroed() });

unsafe fn next_sigaction(signal: c_int, new: *const libc::sigaction, old: *mut libc::sigaction) -> c_int {
    // SAFETY: the original's contract.
    unsafe {
        next!(sigaction: unsafe extern "C" fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int)(
            signal, new, old,
        )
    }
}

/// `handlers` is in the order of `RESERVED`.
pub fn install(handlers: [Handler; 2]) {
    let mut actions = ACTIONS.lock().unwrap_or_else(PoisonError::into_inner);
    for ((signal, handler), old) in RESERVED.into_iter().zip(handlers).zip(&mut *actions) {
        // The program's handler may need its alternate stack, and may itself touch a protected page.
        let sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_NODEFER | libc::SA_RESTART;
        // SAFETY: the handler has the type that the flags ask for.
        unsafe {
            next_sigaction(
                signal,
                &libc::sigaction { sa_sigaction: handler as usize, sa_flags, ..mem::zeroed() },
                old,
            )
        };
    }
    IS_INSTALLED.store(true, Ordering::Release);
}

/// Returns the program's action for a reserved signal, and replaces it with the result of `new`, if any.
fn exchange(
    signal: c_int,
    new: impl FnOnce(&libc::sigaction) -> Option<libc::sigaction>,
) -> Option<libc::sigaction> {
    let index = RESERVED
        .iter()
        .position(|&reserved| reserved == signal)
        .filter(|_| IS_INSTALLED.load(Ordering::Acquire))?;
    let action = &mut ACTIONS.lock().unwrap_or_else(PoisonError::into_inner)[index];
    Some(mem::replace(action, new(action).unwrap_or(*action)))
}

/// Handles a signal with the action that the program has set.
pub fn forward(signal: c_int, info: &mut siginfo_t, context: &mut ucontext_t) {
    // SAFETY: all zeros is the default action, and a handler has the type that its flags say.
    unsafe {
        let reset =
            |action: &libc::sigaction| (action.sa_flags & libc::SA_RESETHAND != 0).then(|| mem::zeroed());
        let Some(action) = exchange(signal, reset) else { return };
        match action.sa_sigaction {
            libc::SIG_IGN if info.si_code <= libc::SI_USER => {}
            libc::SIG_DFL | libc::SIG_IGN => {
                next_sigaction(signal, &mem::zeroed(), ptr::null_mut());
                // A real fault repeats when this handler returns, which gives the right core dump.
                if signal != libc::SIGSEGV || info.si_code <= libc::SI_USER {
                    libc::raise(signal);
                }
            }
            handler => {
                pthread_sigmask(libc::SIG_BLOCK, &action.sa_mask, ptr::null_mut());
                mem::transmute::<usize, Handler>(handler)(signal, info, context);
            }
        }
    }
}

fn note_action(signal: c_int, handler: sighandler_t) {
    let is_from_fault =
        RESERVED.contains(&signal) || [libc::SIGBUS, libc::SIGFPE, libc::SIGILL].contains(&signal);
    if !is_from_fault && ![libc::SIG_DFL, libc::SIG_IGN].contains(&handler) {
        interrupts::note_handler();
    }
}

/// A fault with its signal blocked would kill the process.
pub fn without_reserved(mut set: sigset_t) -> sigset_t {
    // SAFETY: the set is valid.
    RESERVED.into_iter().for_each(|signal| _ = unsafe { libc::sigdelset(&mut set, signal) });
    set
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(
    signal: c_int,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    // SAFETY: the original's contract.
    unsafe {
        let new = new.as_ref().map(|new| libc::sigaction { sa_mask: without_reserved(new.sa_mask), ..*new });
        new.inspect(|new| note_action(signal, new.sa_sigaction));
        let Some(earlier) = exchange(signal, |_| new) else {
            return next_sigaction(signal, new.as_ref().map_or(ptr::null(), ptr::from_ref), old);
        };
        if let Some(old) = old.as_mut() {
            *old = earlier;
        }
        0
    }
}

macro_rules! set_handler {
    ($($name:ident: $flags:expr,)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(signal: c_int, handler: sighandler_t) -> sighandler_t {
            note_action(signal, handler);
            // SAFETY: the original's contract.
            unsafe {
                let new = libc::sigaction { sa_sigaction: handler, sa_flags: $flags, ..mem::zeroed() };
                let original = || next!($name: unsafe extern "C" fn(c_int, sighandler_t) -> sighandler_t)(signal, handler);
                exchange(signal, |_| Some(new)).map_or_else(original, |old| old.sa_sigaction)
            }
        }
    )*};
}
set_handler! {
    signal: libc::SA_RESTART,
    bsd_signal: libc::SA_RESTART,
    sysv_signal: libc::SA_RESETHAND,
    __sysv_signal: libc::SA_RESETHAND,
}

macro_rules! set_mask {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(how: c_int, new: *const sigset_t, old: *mut sigset_t) -> c_int {
            // SAFETY: the original's contract.
            unsafe {
                let new = new.as_ref().map(|&new| if how == libc::SIG_UNBLOCK { new } else { without_reserved(new) });
                let original = next!($name: unsafe extern "C" fn(c_int, Option<&sigset_t>, *mut sigset_t) -> c_int);
                original(how, new.as_ref(), old)
            }
        }
    )*};
}
set_mask!(sigprocmask pthread_sigmask);
