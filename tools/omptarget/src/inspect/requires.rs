//! Reads `requires` from clang 9 to 18, which state it in code and not in an entry.
//!
//! Each source file gets a constructor that does nothing but call `__tgt_register_requires` with a constant.

use omptarget_plugin::elf::Machine;

use super::binary::Binary;
use crate::runtime::Entry;

pub const FUNCTION: &str = "__tgt_register_requires";
const ENTRY_FLAG: u32 = 0x10;
/// Room for a prologue, with the hooks of a profiler or a sanitizer.
const LONGEST_LEAD: u64 = 64;
const ENDBR64: &[u8] = b"\xf3\x0f\x1e\xfa";

/// The entry that a later clang would have made. `None` if the calls cannot be read.
pub fn as_entry(binary: &Binary) -> Option<Entry<'static>> {
    let data = binary.import(FUNCTION).map_or(Some(0), |function| announced(binary, function))?;
    Some(Entry { name: c"", address: 0, size: 0, flags: ENTRY_FLAG, data })
}

fn announced(binary: &Binary, function: u64) -> Option<u64> {
    let argument_in = |start: u64| {
        (start..start.saturating_add(LONGEST_LEAD)).find_map(|at| {
            let (argument, length) = first_argument(binary.rest_at(at)?)?;
            (callee(binary, at.checked_add(length)?)? == function).then_some(argument)
        })
    };
    let constructors = binary.constructors().into_iter().filter(|_| binary.machine == Machine::X86_64);
    constructors.filter_map(argument_in).reduce(|all, more| all | more)
}

/// The constant that x86_64 code puts in the first argument's register, and the length of that code.
fn first_argument(code: &[u8]) -> Option<(u64, u64)> {
    match *code {
        // mov $n, %edi
        [0xbf, n, 0, 0, 0, ..] => Some((n.into(), 5)),
        // mov $n, %eax; mov %eax, %edi
        [0xb8, n, 0, 0, 0, 0x89, 0xc7, ..] => Some((n.into(), 7)),
        // push $n; pop %rdi
        [0x6a, n, 0x5f, ..] => Some((n.into(), 3)),
        _ => None,
    }
}

/// Where a call or a jump ends up, through the PLT or straight through the GOT.
fn callee(binary: &Binary, address: u64) -> Option<u64> {
    match *binary.rest_at(address)? {
        [0xe8 | 0xe9, ..] => through_slot(binary, relative(binary, address, 1)?),
        // pop %rbp, before a tail call
        [0x5d, 0xe9, ..] => through_slot(binary, relative(binary, address, 2)?),
        _ => through_slot(binary, address),
    }
}

fn through_slot(binary: &Binary, address: u64) -> Option<u64> {
    let code = binary.rest_at(address)?;
    let landing = if code.starts_with(ENDBR64) { ENDBR64.len() } else { 0 };
    let opcode = match code[landing..] {
        [0xff, 0x15 | 0x25, ..] => 2,
        [0xf2, 0xff, 0x25, ..] => 3,
        _ => return None,
    };
    binary.word(relative(binary, address, landing + opcode)?)
}

/// The address in an instruction that ends in a 32-bit displacement, `offset` bytes after `address`.
fn relative(binary: &Binary, address: u64, offset: usize) -> Option<u64> {
    let displacement = i32::from_le_bytes(*binary.rest_at(address)?.get(offset..)?.first_chunk()?);
    address.checked_add_signed(offset as i64 + 4 + i64::from(displacement))
}
