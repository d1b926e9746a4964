//! The source line of an instruction. Optimised GPU code has a table of lines and no other debugging information.

use gimli::{DebugLine, DebugLineOffset, LittleEndian};
use omptarget_plugin::elf::Elf;

use super::team;

/// Its `file:line`, or else its function. `None` unless it is in the kernel that this thread is running.
pub fn place_of_instruction(instruction: usize) -> Option<String> {
    let image = team::running()?.image;
    let (elf, address) = (Elf::parse(&image.bytes).ok()?, instruction.wrapping_sub(image.base) as u64);
    line_of(&elf, address).or_else(|| {
        let function = elf.symbols().find(|it| {
            !it.is_thread_local() && address.wrapping_sub(it.symbol.st_value) < it.symbol.st_size
        })?;
        Some(format!("function {}", function.name.to_string_lossy()))
    })
}

fn line_of(elf: &Elf, address: u64) -> Option<String> {
    let table = elf.contents(elf.section(c".debug_line")?);
    let mut offset = 0;
    loop {
        let program =
            DebugLine::new(table, LittleEndian).program(DebugLineOffset(offset), 8, None, None).ok()?;
        offset += program.header().unit_length() + size_of::<u32>();
        let (mut rows, mut previous) = (program.rows(), None::<gimli::LineRow>);
        while let Some((header, &row)) = rows.next_row().ok()? {
            if let Some(found) =
                previous.filter(|previous| (previous.address()..row.address()).contains(&address))
            {
                let file = match found.file(header)?.path_name() {
                    gimli::AttributeValue::String(name) => name.slice(),
                    gimli::AttributeValue::DebugLineStrRef(at) => elf
                        .contents(elf.section(c".debug_line_str")?)
                        .get(at.0..)?
                        .split(|&byte| byte == 0)
                        .next()?,
                    _ => return None,
                };
                return Some(format!("{}:{}", String::from_utf8_lossy(file), found.line()?));
            }
            previous = Some(row).filter(|row| !row.end_sequence());
        }
    }
}
