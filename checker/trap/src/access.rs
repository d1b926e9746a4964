//! Decodes a faulting instruction. Linux gives only one address, and reports `s[i] += v` as a plain write.

use std::slice;
use std::sync::OnceLock;

use iced_x86::{Decoder, Instruction, InstructionInfoFactory, OpAccess, Register, UsedMemory};
use libc::{siginfo_t, ucontext_t};
use serde::{Deserialize, Serialize};

use crate::serde_remote::OptionalSpanDef;
use crate::usage::{self, Usage};
use crate::{PAGE, Span, memory, module_at};

const TRAP_FLAG: i64 = 0x100;
// Bits of a page fault's error code.
const WRITE: i64 = 2;
const FETCH: i64 = 16;
/// How many bytes of code are decoded, from the faulting instruction on.
const LOOKAHEAD: usize = 160;
/// Only this many bytes of a string instruction such as `rep movs` are checked.
const STRING: usize = 32;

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
}

impl Access {
    pub fn of_fault(info: &siginfo_t, context: &ucontext_t) -> Self {
        let registers = &context.uc_mcontext.gregs;
        let (instruction, error) =
            (registers[libc::REG_RIP as usize] as usize, registers[libc::REG_ERR as usize]);
        // SAFETY: a SIGSEGV has an address.
        let address = unsafe { info.si_addr() } as usize;
        let action = if error & WRITE != 0 { Action::Write } else { Action::Read(Usage::Masked) };
        // For other faults, the processor gives no address and no kind of access.
        let is_page_fault = info.si_code != libc::SI_KERNEL;
        let is_in_libc = is_in_libc(instruction);
        let undecoded =
            Self { instruction, address, bytes: None, action, repeats: false, is_page_fault, is_in_libc };
        if is_page_fault && error & FETCH != 0 {
            return Self { action: Action::Execute, ..undecoded };
        }
        let code = code_at(instruction);
        let mut decoder = Decoder::with_ip(64, &code, instruction as u64, 0);
        let (first, mut factory) = (decoder.decode(), InstructionInfoFactory::new());
        let repeats = first.is_string_instruction();
        let place = |operand: &UsedMemory| {
            let start = operand.virtual_address(0, |register, _, _| value_of(register, context))? as usize;
            let count =
                (registers[libc::REG_RCX as usize] as usize).saturating_mul(first.memory_size().size());
            let size = Some(operand.memory_size().size()).filter(|&size| size > 0);
            Some((Span::sized(start, size.unwrap_or(count.clamp(1, STRING))), operand.access()))
        };
        let mut operands = factory.info(&first).used_memory().iter().filter_map(place);
        let found = operands.find(|(bytes, _)| !is_page_fault || bytes.contains(address));
        let Some((bytes, access)) = found.filter(|_| !has_mask(&first)) else {
            return Self { repeats, ..undecoded };
        };
        let usage = match usage::of(&first, bytes.size(), decoder) {
            // libc's string functions load whole vectors, and then ignore the bytes that they do not need.
            _ if is_in_libc && bytes.size() > size_of::<usize>() => Usage::Copied,
            usage => usage,
        };
        let action = match access {
            OpAccess::Write | OpAccess::CondWrite => Action::Write,
            OpAccess::ReadWrite | OpAccess::ReadCondWrite => Action::Update(usage),
            _ => Action::Read(usage),
        };
        let address = if is_page_fault { address } else { bytes.start };
        Self { instruction, address, bytes: Some(bytes), action, repeats, is_page_fault, is_in_libc }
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

/// While this is on, the thread gets a SIGTRAP after each instruction.
pub fn set_stepping(context: &mut ucontext_t, is_on: bool) {
    let flags = &mut context.uc_mcontext.gregs[libc::REG_EFL as usize];
    *flags = if is_on { *flags | TRAP_FLAG } else { *flags & !TRAP_FLAG };
}
