//! Requests that run the host's code or end the process.

use std::ffi::{c_int, c_void};
use std::mem;

use omptarget_plugin::{Fault, log};

use super::port::Port;
use super::stdio::receive_strings;
use crate::Result;
use omptarget_plugin::modules::page_size;

unsafe extern "C" {
    fn quick_exit(status: c_int) -> !;
    /// glibc's way to flush every stream as `exit` does.
    fn fcloseall() -> c_int;
}

/// ```c
/// unsigned long long result = __llvm_omp_host_call(host_function, &argument, sizeof argument);
/// ```
pub fn host_call(port: &mut Port) -> Result<()> {
    let lanes = port.receive_bytes()?.into_iter().zip(port.receive_word()?).collect();
    port.answer(lanes, |(bytes, function)| {
        if !is_mapped(function as usize) {
            return Err(Fault::other(format_args!("{function:#x} is not the address of a host function")));
        }
        // The function may read the bytes as any type, so they are aligned as by `malloc`.
        let mut argument = vec![0u128; bytes.len().div_ceil(size_of::<u128>())];
        // SAFETY: the copy fits. The program vouches for the function and for its type.
        unsafe {
            bytes.as_ptr().copy_to_nonoverlapping(argument.as_mut_ptr().cast(), bytes.len());
            let function = mem::transmute::<u64, unsafe extern "C" fn(*mut c_void) -> u64>(function);
            Ok(function(argument.as_mut_ptr().cast()))
        }
    })
}

fn is_mapped(address: usize) -> bool {
    // SAFETY: it asks about one page, and the answer is one byte.
    unsafe { libc::mincore((address - address % page_size()) as _, 1, &mut 0) == 0 }
}

pub fn system(port: &mut Port) -> Result<()> {
    let commands = receive_strings(port)?;
    // SAFETY: it is a C string.
    port.answer(commands, |command| Ok(unsafe { libc::system(command.as_ptr()) } as u64))
}

/// As in LLVM, exit handlers do not run: they could wait for the kernel, which may never end.
pub fn exit(port: &mut Port) -> Result<()> {
    let status = prepare_to_end(port)?;
    // SAFETY: always allowed.
    unsafe { quick_exit(status) }
}

pub fn abort(port: &mut Port) -> Result<()> {
    prepare_to_end(port)?;
    std::process::abort()
}

/// Gives the status. The device first makes a round trip, so that its earlier requests have been served.
fn prepare_to_end(port: &mut Port) -> Result<c_int> {
    port.receive()?;
    port.send([[]; 0])?;
    let status = port.receive_word()?[0] as c_int;
    log::write_reports();
    // SAFETY: despite its name, it leaves the streams open and unbuffered.
    unsafe { fcloseall() };
    Ok(status)
}
