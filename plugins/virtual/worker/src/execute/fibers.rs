//! Stacks, and the switch from one to another.
//!
//! A thread switches straight to the next, and not through a parent as a coroutine does. Threads at one barrier have
//! the same calls on their stacks, so the CPU then predicts every return. Loops can have a barrier in each iteration.

use std::arch::naked_asm;
use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use corosensei::stack::{DefaultStack, Stack as _};

/// Stacks start at different places in a page, or their tops would all compete for the same few cache lines.
const STAGGER: usize = 5 * 64;
const PAGE: usize = 4096;
const SAVED_REGISTERS: usize = 6;

/// Stacks outlast a kernel, because mapping one costs more than most threads do.
static SPARE: Mutex<Vec<Stack>> = Mutex::new(Vec::new());

pub struct Stack {
    _memory: DefaultStack,
    pub top: usize,
}

impl Stack {
    /// The stack pointer for a `switch` that starts `main`. Nothing may be running on the stack.
    pub fn prepare(&mut self, main: extern "C" fn() -> !) -> usize {
        // As after a call, the stack is one word short of aligned when `main` starts.
        let return_address = self.top - 2 * size_of::<usize>();
        // SAFETY: it is within the stack.
        unsafe { (return_address as *mut usize).write(main as usize) };
        return_address - SAVED_REGISTERS * size_of::<usize>()
    }
}

/// Saves the caller's stack pointer in `own`, and returns when another switch is made to that.
///
/// # Safety
/// `next` is from `prepare` or from a switch on this thread of the CPU, and is used once.
#[unsafe(naked)]
pub unsafe extern "C" fn switch(own: *mut usize, next: usize) {
    naked_asm!(
        "push rbp; push rbx; push r12; push r13; push r14; push r15",
        "mov [rdi], rsp; mov rsp, rsi",
        "pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp",
        "ret",
    )
}

/// The spare stacks of one of the CPU's threads.
#[derive(Default)]
pub struct Stacks(Vec<Stack>);

impl Stacks {
    pub fn take(&mut self, size: usize) -> io::Result<Stack> {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let spare = self.0.pop().or_else(|| SPARE.lock().expect("a panic aborts").pop());
        spare.map(Ok).unwrap_or_else(|| {
            let memory = DefaultStack::new(size.saturating_add(PAGE))?;
            let top = memory.base().get() - MADE.fetch_add(STAGGER, Ordering::Relaxed) % PAGE;
            Ok(Stack { _memory: memory, top })
        })
    }

    pub fn give_back(&mut self, stack: Stack) {
        self.0.push(stack);
    }
}

impl Drop for Stacks {
    fn drop(&mut self) {
        SPARE.lock().expect("a panic aborts").append(&mut self.0);
    }
}
