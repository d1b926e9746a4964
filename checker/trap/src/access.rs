//! Decodes a faulting instruction. Linux gives only one address, and reports `s[i] += v` as a plain write.

use std::slice;
use std::sync::OnceLock;

use iced_x86::{Decoder, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, Register, UsedMemory};
use libc::{siginfo_t, ucontext_t};
use serde::{Deserialize, Serialize};

use crate::serde_remote::OptionalSpanDef;
use crate::usage::{self, Usage};
use crate::{PAGE, Span, memory, module_at};

// Bits of a page fault's error code.
const WRITE: i64 = 2;
const FETCH: i64 = 16;
/// How many bytes of code are decoded, from the faulting instruction on.
const LOOKAHEAD: usize = 160;
/// Only this many bytes of a string instruction such as `rep movs` are checked.
const STRING: usize = 32;
/// A fault this near to the stack pointer is on the stack.
const NEAR_STACK_POINTER: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    Read(Usage),
    Write,
    Update(Usage),
    Execute,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Access {
    pub instruction: usize,
    /// Where it faulted.
    pub address: usize,
    /// All the bytes that it accesses, or `None` if they depend on a mask.
    #[serde(with = "OptionalSpanDef")]
    pub bytes: Option<Span>,
    pub action: Action,
    /// It is a string instruction, which would fault on every iteration if it were single-stepped.
    pub repeats: bool,
    /// If false, the address is invalid or misaligned, and no change to a page would help.
    pub is_page_fault: bool,
    pub is_in_libc: bool,
    pub is_atomic: bool,
    pub is_on_stack: bool,
}

/// What the instruction is about to do, at which a signal has stopped a thread.
pub enum Upcoming {
    SystemCall(libc::c_long),
    Accesses(Vec<Access>),
}

impl Upcoming {
    /// Gives only the accesses to bytes that are wanted.
    pub fn of(context: &ucontext_t, mut is_wanted: impl FnMut(Span) -> bool) -> Self {
        let decoded = Decoded::at(context);
        if decoded.first.mnemonic() == Mnemonic::Syscall {
            return Self::SystemCall(context.uc_mcontext.gregs[libc::REG_RAX as usize]);
        }
        let wanted = decoded.operands.iter().filter(|(bytes, _)| is_wanted(*bytes));
        Self::Accesses(wanted.map(|&operand| decoded.access(operand)).collect())
    }
}

struct Decoded {
    /// From the instruction on.
    code: Vec<u8>,
    first: Instruction,
    operands: Vec<(Span, OpAccess)>,
}

impl Decoded {
    fn at(context: &ucontext_t) -> Self {
        let register = |index: libc::c_int| context.uc_mcontext.gregs[index as usize] as usize;
        let code = code_at(register(libc::REG_RIP));
        let first = Decoder::with_ip(64, &code, register(libc::REG_RIP) as u64, 0).decode();
        let place = |operand: &UsedMemory| {
            let start = operand.virtual_address(0, |register, _, _| value_of(register, context))? as usize;
            let count = register(libc::REG_RCX).saturating_mul(first.memory_size().size());
            let size = Some(operand.memory_size().size()).filter(|&size| size > 0);
            Some((Span::sized(start, size.unwrap_or(count.clamp(1, STRING))), operand.access()))
        };
        let operands =
            InstructionInfoFactory::new().info(&first).used_memory().iter().filter_map(place).collect();
        Self { code, first, operands }
    }

    fn access(&self, (bytes, access): (Span, OpAccess)) -> Access {
        let Self { code, first, .. } = self;
        let undecoded = Access::at(first.ip() as usize, bytes.start, Action::Write);
        let rest = Decoder::with_ip(64, &code[first.len()..], first.next_ip(), 0);
        let usage = match usage::of(first, bytes.size(), rest) {
            // libc's string functions load whole vectors, and then ignore the bytes that they do not need.
            _ if undecoded.is_in_libc && bytes.size() > size_of::<usize>() => Usage::Copied,
            usage => usage,
        };
        let action = match access {
            OpAccess::Write | OpAccess::CondWrite => Action::Write,
            OpAccess::ReadWrite | OpAccess::ReadCondWrite => Action::Update(usage),
            _ => Action::Read(usage),
        };
        Access {
            bytes: (!has_mask(first)).then_some(bytes),
            action,
            repeats: first.is_string_instruction(),
            is_atomic: first.has_lock_prefix() || first.mnemonic() == Mnemonic::Xchg,
            ..undecoded
        }
    }
}

impl Access {
    fn at(instruction: usize, address: usize, action: Action) -> Self {
        let (bytes, repeats, is_atomic, is_on_stack) = Default::default();
        let (is_page_fault, is_in_libc) = (true, is_in_libc(instruction));
        Self {
            instruction,
            address,
            bytes,
            action,
            repeats,
            is_page_fault,
            is_in_libc,
            is_atomic,
            is_on_stack,
        }
    }

    /// `top_of_stack` is that of the faulting thread, if it is known.
    pub fn of_fault(info: &siginfo_t, context: &ucontext_t, top_of_stack: Option<usize>) -> Self {
        let register = |index: libc::c_int| context.uc_mcontext.gregs[index as usize];
        let (instruction, error) = (register(libc::REG_RIP) as usize, register(libc::REG_ERR));
        // SAFETY: a SIGSEGV has an address.
        let address = unsafe { info.si_addr() } as usize;
        // For other faults, the processor gives no address and no kind of access.
        let is_page_fault = info.si_code != libc::SI_KERNEL;
        if is_page_fault && error & FETCH != 0 {
            return Self::at(instruction, address, Action::Execute);
        }
        let decoded = Decoded::at(context);
        let access =
            match decoded.operands.iter().find(|(bytes, _)| !is_page_fault || bytes.contains(address)) {
                Some(&operand) => decoded.access(operand),
                None => {
                    let action = if error & WRITE != 0 { Action::Write } else { Action::Read(Usage::Masked) };
                    Self {
                        repeats: decoded.first.is_string_instruction(),
                        ..Self::at(instruction, address, action)
                    }
                }
            };
        let address = if is_page_fault { address } else { access.address };
        let stack_pointer = register(libc::REG_RSP) as usize;
        // A frame that is larger than the stack faults far above the stack pointer.
        let is_on_stack = address.abs_diff(stack_pointer) < NEAR_STACK_POINTER
            || top_of_stack.is_some_and(|top| (stack_pointer..top).contains(&address));
        Self { address, is_page_fault, is_on_stack, ..access }
    }

    /// The bytes that it reads, if they are known, and how their value is used.
    pub fn read(&self) -> Option<(Span, Usage)> {
        match self.action {
            Action::Read(usage) | Action::Update(usage) => Some((self.bytes?, usage)),
            Action::Write | Action::Execute => None,
        }
    }

    pub fn writes(&self) -> bool {
        matches!(self.action, Action::Write | Action::Update(_))
    }
}

fn is_in_libc(instruction: usize) -> bool {
    static LIBC: OnceLock<Option<Span>> = OnceLock::new();
    let libc = LIBC.get_or_init(|| Some(module_at(libc::gnu_get_libc_version as *const () as usize)?.extent));
    libc.is_some_and(|libc| libc.contains(instruction))
}

fn code_at(instruction: usize) -> Vec<u8> {
    let wanted = Span::sized(instruction, LOOKAHEAD);
    let near = wanted.clip(Span::around(instruction, PAGE));
    // SAFETY: the processor has just fetched from this page.
    let certain = || unsafe { slice::from_raw_parts(near.start as *const u8, near.size()) }.to_vec();
    (near != wanted).then(|| memory::peek(wanted)).flatten().unwrap_or_else(certain)
}

fn has_mask(instruction: &Instruction) -> bool {
    instruction.op_mask() != Register::None || usage::is_named(instruction, &["maskmov"])
}

/// `None` for a vector of indices, and for thread-local storage.
fn value_of(register: Register, context: &ucontext_t) -> Option<u64> {
    use libc::*;
    const SAVED: [c_int; 16] = [
        REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI, REG_R8, REG_R9, REG_R10,
        REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
    ];
    match register {
        Register::ES | Register::CS | Register::SS | Register::DS => Some(0),
        _ if register.is_gpr64() => {
            Some(context.uc_mcontext.gregs[*SAVED.get(register.number())? as usize] as u64)
        }
        _ => None,
    }
}
