//! Finds the data alignment that machine code requires.

use iced_x86::{Decoder, EncodingKind, Instruction, Register};

use crate::usage::is_named;

fn alignment_of(instruction: &Instruction) -> usize {
    let size = instruction.memory_size().size();
    let is_on_data = !matches!(instruction.memory_base(), Register::None | Register::RSP | Register::RIP);
    // SSE requires aligned vector operands, with a few exceptions. AVX requires them only in its aligned
    // moves.
    let is_strict = || match instruction.encoding() {
        EncodingKind::Legacy => !is_named(instruction, &["movup", "dqu", "str"]),
        _ => is_named(instruction, &["movap", "movdqa", "movnt"]),
    };
    let is_operand = instruction.op_kinds().any(|kind| kind == iced_x86::OpKind::Memory);
    let is_on_frame = instruction.memory_base() == Register::RBP
        && (instruction.memory_displacement64() as i64) < 0
        && instruction.memory_index() == Register::None;
    if matches!(size, 16 | 32 | 64) && is_operand && is_on_data && !is_on_frame && is_strict() {
        size
    } else {
        1
    }
}

/// The largest alignment that an instruction in `code` needs to avoid a fault. Accesses to the stack and to
/// globals do not count.
pub fn required_alignment(code: &[u8]) -> usize {
    Decoder::new(64, code, 0).into_iter().map(|instruction| alignment_of(&instruction)).max().unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_strict_operands_on_data_count() {
        // movups xmm0, [rdi]; movaps [rsp], xmm0; vaddps ymm0, ymm0, [rdi]
        assert_eq!(
            required_alignment(&[0x0f, 0x10, 0x07, 0x0f, 0x29, 0x04, 0x24, 0xc5, 0xfc, 0x58, 0x07]),
            1
        );
        // addps xmm0, [rdi]
        assert_eq!(required_alignment(&[0x0f, 0x58, 0x07]), 16);
        // vmovaps ymm0, [rdi]
        assert_eq!(required_alignment(&[0xc5, 0xfc, 0x28, 0x07]), 32);
    }
}
