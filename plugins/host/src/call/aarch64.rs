//! The AAPCS64 convention: eight words in registers, the rest on the stack.

use std::arch::naked_asm;

/// # Safety
/// `kernel` is a function of at most `count` word-sized parameters, and `arguments` holds `count` words.
#[unsafe(naked)]
pub unsafe extern "C" fn call(kernel: usize, arguments: *const usize, count: usize) {
    naked_asm!(
        // The CFI directives let debuggers and profilers unwind out of a kernel.
        ".cfi_startproc",
        "stp x29, x30, [sp, #-16]!",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "mov x29, sp",
        ".cfi_def_cfa_register x29",
        "mov x9, x0",
        "mov x10, x1",
        "mov x11, x2",
        "cmp x11, #8",
        "b.ls 4f",
        // The stack pointer moves by 16 bytes, so an odd word is pushed first, with padding above it.
        "tbz x11, #0, 3f",
        "sub x11, x11, #1",
        "ldr x12, [x10, x11, lsl #3]",
        "str x12, [sp, #-16]!",
        "3:",
        "cmp x11, #8",
        "b.ls 4f",
        "sub x11, x11, #2",
        "add x12, x10, x11, lsl #3",
        "ldp x12, x13, [x12]",
        "stp x12, x13, [sp, #-16]!",
        "b 3b",
        "4:",
        ".irp register, x0, x1, x2, x3, x4, x5, x6, x7",
        "cbz x11, 5f",
        "sub x11, x11, #1",
        "ldr \\register, [x10], #8",
        ".endr",
        "5:",
        "blr x9",
        "mov sp, x29",
        ".cfi_def_cfa_register sp",
        "ldp x29, x30, [sp], #16",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
    )
}

pub const VARIADIC_REGISTERS: usize = 5;

macro_rules! variadic {
    ($function:ident) => {{
        #[unsafe(naked)]
        unsafe extern "C" fn entry() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "stp x29, x30, [sp, #-64]!",
                ".cfi_def_cfa_offset 64",
                ".cfi_offset x29, -64",
                ".cfi_offset x30, -56",
                "mov x29, sp",
                "stp x3, x4, [sp, #16]",
                "stp x5, x6, [sp, #32]",
                "str x7, [sp, #48]",
                "add x3, sp, #16",
                "add x4, sp, #64",
                "bl {function}",
                "ldp x29, x30, [sp], #64",
                ".cfi_def_cfa_offset 0",
                ".cfi_restore x29",
                ".cfi_restore x30",
                "ret",
                ".cfi_endproc",
                function = sym $function,
            )
        }
        entry as *const ()
    }};
}
pub(crate) use variadic;
