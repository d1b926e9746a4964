//! Follows a loaded value through the next instructions, because correct code loads many bytes that it never
//! uses.

use iced_x86::{Decoder, FlowControl, Instruction, InstructionInfoFactory, OpAccess, OpKind, Register};
use serde::{Deserialize, Serialize};

use crate::Span;

/// Wider loads are vectors or block copies.
const SCALAR: usize = 8;
/// Parts of the names of instructions that use only some lanes of a vector, for example to pick interleaved
/// members or to find the end of a string.
const SELECTING: [&str; 13] = [
    "shuf", "unpck", "perm", "blend", "pack", "align", "extr", "pmovd", "pmovq", "cmpeqb", "pcmpb", "minub",
    "stri",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Usage {
    /// All of it goes into a result.
    Computed,
    /// It is only stored elsewhere, like a structure with its padding, or its use could not be followed.
    Copied,
    /// Only a part counts, as when a bit-field is set.
    Masked,
}

impl Usage {
    /// Whether a load of `bytes` certainly uses a bad byte. `is_bad` tells whether a span contains one.
    pub fn uses_any(self, bytes: Span, is_bad: impl Fn(Span) -> bool) -> bool {
        match (self, bytes.size() > SCALAR) {
            (Self::Computed, _) | (Self::Copied, false) => is_bad(bytes),
            (Self::Copied, true) => bytes.pieces(SCALAR).all(is_bad),
            (Self::Masked, true) => bytes.pieces(SCALAR / 2).all(is_bad),
            (Self::Masked, false) => false,
        }
    }
}

pub(crate) fn is_named(instruction: &Instruction, stems: &[&str]) -> bool {
    let name = format!("{:?}", instruction.mnemonic()).to_lowercase();
    stems.iter().any(|stem| name.contains(stem))
}

/// `None` if the instruction only moves the value to another register.
fn classify(instruction: &Instruction, size: usize) -> Option<Usage> {
    use iced_x86::Mnemonic::{And, Andn, Or, Push, Test};
    let is_selecting = size > SCALAR && is_named(instruction, &SELECTING);
    match instruction.mnemonic() {
        And | Andn | Or => Some(Usage::Masked),
        Test if instruction.op0_register() != instruction.op1_register() => Some(Usage::Masked),
        // An atomic write is an exchange whose result is ignored.
        _ if is_named(instruction, &["xchg"]) => Some(Usage::Masked),
        Push => Some(Usage::Copied),
        _ if is_selecting => Some(Usage::Masked),
        _ if !is_named(instruction, &["mov", "broadcast", "lddqu"]) => Some(Usage::Computed),
        _ => (instruction.op0_kind() != OpKind::Register).then_some(Usage::Copied),
    }
}

fn is_for_argument(register: Register) -> bool {
    use Register::{R8, R9, RCX, RDI, RDX, RSI};
    [RDI, RSI, RDX, RCX, R8, R9].contains(&register) || register.is_vector_register() && register.number() < 8
}

/// `load` reads `size` bytes, and `rest` decodes the instructions after it.
pub(crate) fn of(load: &Instruction, size: usize, rest: Decoder) -> Usage {
    if let Some(usage) = classify(load, size) {
        return usage;
    }
    let (mut register, mut factory) = (load.op0_register().full_register(), InstructionInfoFactory::new());
    for next in rest {
        let uses = factory.info(&next).used_registers().iter();
        let mut uses = uses.filter(|used| used.register().full_register() == register).peekable();
        if uses.peek().is_some() {
            if uses.all(|used| used.access() == OpAccess::Write) {
                break;
            }
            if [next.memory_base(), next.memory_index()].contains(&register) {
                return Usage::Computed;
            }
            match classify(&next, size) {
                Some(usage) => return usage,
                None => register = next.op0_register().full_register(),
            }
        }
        match next.flow_control() {
            FlowControl::Next | FlowControl::ConditionalBranch => {}
            FlowControl::Call if size <= SCALAR && is_for_argument(register) => return Usage::Computed,
            _ => break,
        }
    }
    Usage::Copied
}

#[cfg(test)]
mod tests {
    use super::*;

    fn usage(code: &[u8]) -> Usage {
        let mut decoder = Decoder::new(64, code, 0);
        let load = decoder.decode();
        of(&load, load.memory_size().size(), decoder)
    }

    #[test]
    fn a_value_is_followed_to_its_first_use() {
        // add [rdi], eax
        assert_eq!(usage(&[0x01, 0x07]), Usage::Computed);
        // mov eax, [rdi]; mov ecx, eax; add edx, ecx
        assert_eq!(usage(&[0x8b, 0x07, 0x89, 0xc1, 0x01, 0xca]), Usage::Computed);
        // mov eax, [rdi]; mov [rsi], eax
        assert_eq!(usage(&[0x8b, 0x07, 0x89, 0x06]), Usage::Copied);
        // mov al, [rdi]; and al, 0xfe
        assert_eq!(usage(&[0x8a, 0x07, 0x24, 0xfe]), Usage::Masked);
        // movups xmm0, [rdi]; shufps xmm0, xmm1, 0x88
        assert_eq!(usage(&[0x0f, 0x10, 0x07, 0x0f, 0xc6, 0xc1, 0x88]), Usage::Masked);
        // mov eax, [rdi]; mov eax, ecx; add edx, eax
        assert_eq!(usage(&[0x8b, 0x07, 0x89, 0xc8, 0x01, 0xc2]), Usage::Copied);
    }
}
