//! Keeps what a Fortran region prints in order with the host's output.
//!
//! flang links a copy of its I/O runtime into each image, with units and buffers of its own. So each of its entry
//! points is made to jump to the program's copy. Where that cannot be done, the image's copy is flushed instead.

use std::ffi::{c_char, c_int};
use std::{mem, ptr};

use omptarget_plugin::elf::Elf;
use omptarget_plugin::fortran_io::{self, EntryPoints};
use omptarget_plugin::{Span, log, modules};

/// `output_unit` and `error_unit`.
const STANDARD_UNITS: [c_int; 2] = [6, 0];
/// `jmp *0(%rip)`, which is followed by the address. It fits, because functions are aligned to 16 bytes.
const JUMP: [u8; 6] = [0xff, 0x25, 0, 0, 0, 0];

/// The entry points of an image's copy, relative to wherever the image is loaded.
pub struct ImageRuntime {
    own: EntryPoints,
    /// An address in the executable or library that holds the image.
    owner: usize,
}

/// The routines with which an image's copy is flushed.
#[derive(Clone, Copy)]
pub struct Flush {
    begin: unsafe extern "C" fn(c_int, *const c_char, c_int) -> usize,
    end: unsafe extern "C" fn(usize) -> c_int,
}

impl ImageRuntime {
    pub fn of(elf: &Elf, owner: usize) -> Option<Self> {
        let own = fortran_io::entry_points(0, elf.dynamic_symbols());
        (!own.is_empty()).then_some(Self { own, owner })
    }

    /// `Some` if the image keeps its own units.
    ///
    /// # Safety
    /// The image is loaded at `base`, and no thread is running its code.
    pub unsafe fn connect(&self, base: usize) -> Option<Flush> {
        let program = cfg!(target_arch = "x86_64").then(|| fortran_io::find(self.owner)).flatten();
        // SAFETY: the caller's promise.
        if program.is_some_and(|program| unsafe { self.jump_to(&program, base) }) {
            return None;
        }
        log::debug("the program's Fortran I/O runtime cannot be used, so the image keeps its own units");
        let address = |name| self.own.get(name).map(|offset| base + offset);
        // SAFETY: these are the types of flang's entry points.
        unsafe {
            Some(Flush {
                begin: mem::transmute::<usize, unsafe extern "C" fn(_, _, _) -> _>(address("BeginFlush")?),
                end: mem::transmute::<usize, unsafe extern "C" fn(_) -> _>(address("EndIoStatement")?),
            })
        }
    }

    /// # Safety
    /// As for `connect`.
    unsafe fn jump_to(&self, program: &EntryPoints, base: usize) -> bool {
        let jumps =
            || self.own.iter().filter_map(|(name, offset)| Some((base + offset, *program.get(name)?)));
        let Some((first, last)) = jumps().min().zip(jumps().max()) else { return false };
        let pages = Span { start: first.0 & !(modules::page_size() - 1), end: last.0 + 16 };
        // SAFETY: the pages hold the image's code, and stay executable.
        let protect = |access| unsafe { libc::mprotect(pages.start as _, pages.size(), access) } == 0;
        let executable = libc::PROT_READ | libc::PROT_EXEC;
        if !protect(executable | libc::PROT_WRITE) {
            return false;
        }
        for (from, to) in jumps() {
            let code = [&JUMP[..], &to.to_ne_bytes()].concat();
            // SAFETY: nothing is running the function, and the program's copy takes the same arguments.
            unsafe { ptr::copy_nonoverlapping(code.as_ptr(), from as *mut u8, code.len()) };
        }
        protect(executable);
        true
    }
}

impl Flush {
    /// # Safety
    /// The image is loaded.
    pub unsafe fn standard_units(self) {
        for unit in STANDARD_UNITS {
            // SAFETY: these are the calls that flang makes for a `flush` statement.
            unsafe { (self.end)((self.begin)(unit, ptr::null(), 0)) };
        }
    }
}
