//! Finds out whether a code object's machine code can reach one of its variables.
//!
//! LLVM's device runtime forces some variables into every image, used or not. Code reaches a variable either
//! through a pointer that a relocation fills in, or relative to the program counter:
//!
//! ```text
//! s_getpc_b64 s[4:5]
//! s_add_u32   s4, s4, variable@rel32@lo+4
//! ```
//!
//! A wrong yes costs memory and a wrong no breaks the program, so anything that looks like this counts.

use std::ops::Range;

use omptarget_plugin::elf::Elf;

/// The encoding SOP1 with no source operand. `s_getpc_b64` has it, with an opcode that differs by generation.
const GET_PC: u32 = 0xbe80_0000;
const GET_PC_MASK: u32 = 0xff80_00ff;
/// The offset is among this many words after it. Later generations put a few instructions between the two.
const DISTANCE: usize = 8;
const WORD: usize = size_of::<u32>();

pub fn reaches(image: &Elf, variable: &Range<u64>) -> bool {
    let mut code = image.sections.iter().filter(|section| section.is_executable());
    image.relocation_targets().any(|target| variable.contains(&target))
        || code.any(|section| code_reaches(image.contents(section), section.sh_addr, variable))
}

fn code_reaches(code: &[u8], address: u64, variable: &Range<u64>) -> bool {
    let words = code.as_chunks::<WORD>().0;
    let get_pcs = (0..words.len()).filter(|&index| u32::from_le_bytes(words[index]) & GET_PC_MASK == GET_PC);
    get_pcs.map(|index| index + 1).any(|next| {
        let counter = address.wrapping_add((next * WORD) as u64);
        let target = |&offset| counter.wrapping_add_signed(i32::from_le_bytes(offset).into());
        words[next..].iter().take(DISTANCE).any(|offset| variable.contains(&target(offset)))
    })
}
