//! The System V convention: six words in registers, the rest on the stack.

use std::arch::naked_asm;

/// # Safety
/// `kernel` is a function of at most `count` word-sized parameters, and `arguments` holds `count` words.
#[unsafe(naked)]
pub unsafe extern "C" fn call(kernel: usize, arguments: *const usize, count: usize) {
    naked_asm!(
        // The CFI directives let debuggers and profilers unwind out of a kernel.
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov r11, rdi",
        "mov r10, rsi",
        "mov rax, rdx",
        "cmp rax, 6",
        "jbe 4f",
        // An odd number of stack words needs padding to keep the stack aligned to 16 bytes.
        "test al, 1",
        "jz 3f",
        "push rax",
        "3:",
        "push qword ptr [r10 + 8 * rax - 8]",
        "dec rax",
        "cmp rax, 6",
        "ja 3b",
        "4:",
        ".irp register, rdi, rsi, rdx, rcx, r8, r9",
        "dec rax",
        "js 5f",
        "mov \\register, [r10]",
        "add r10, 8",
        ".endr",
        "5:",
        "call r11",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}

pub const VARIADIC_REGISTERS: usize = 3;

macro_rules! variadic {
    ($function:ident) => {{
        #[unsafe(naked)]
        unsafe extern "C" fn entry() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                ".irp register, r9, r8, rcx",
                "push \\register",
                ".cfi_adjust_cfa_offset 8",
                ".endr",
                "mov rcx, rsp",
                "lea r8, [rsp + 32]",
                "call {function}",
                "add rsp, 24",
                ".cfi_adjust_cfa_offset -24",
                "ret",
                ".cfi_endproc",
                function = sym $function,
            )
        }
        entry as *const ()
    }};
}
pub(crate) use variadic;
