//! Reads from a cubin how many arguments each kernel takes.
//!
//! The driver can say that only from CUDA 12.4 on, and only by a call that fails, which `compute-sanitizer` reports.

use std::collections::BTreeMap;

use omptarget_plugin::elf::Elf;

/// Each kernel has a section named `.nv.info.KERNEL`. Each of its records is a format, an attribute and a 16-bit value.
const SECTION_PREFIX: &[u8] = b".nv.info.";
/// The format whose value is the length of further data.
const SIZED: u8 = 4;
/// The attribute whose value is the bytes of all parameters. A kernel with no parameters has no such record.
const PARAMETER_BYTES: u8 = 0x19;

/// By kernel name, in words. A kernel whose records are damaged is left out.
pub fn argument_counts(image: &Elf) -> BTreeMap<Box<[u8]>, usize> {
    let counts = image.named_sections().filter_map(|(name, section)| {
        let kernel = name.to_bytes().strip_prefix(SECTION_PREFIX)?;
        Some((kernel.into(), parameter_bytes(image.contents(section))?.div_ceil(size_of::<usize>())))
    });
    counts.collect()
}

fn parameter_bytes(mut records: &[u8]) -> Option<usize> {
    while !records.is_empty() {
        let (&[format, attribute, low, high], rest) = records.split_first_chunk()?;
        let value = usize::from(u16::from_le_bytes([low, high]));
        records = match format {
            SIZED => rest.get(value..)?,
            _ if attribute == PARAMETER_BYTES => return Some(value),
            _ => rest,
        };
    }
    Some(0)
}

#[cfg(test)]
mod tests {
    use super::parameter_bytes;

    #[test]
    fn data_is_not_taken_for_a_record() {
        let records = [4, 0x17, 4, 0, 3, 0x19, 8, 0, 3, 0x19, 24, 1];
        assert_eq!(parameter_bytes(&records), Some(280));
        assert_eq!(parameter_bytes(&records[..8]), Some(0));
        assert!([3, 4, 7, 11].iter().all(|&length| parameter_bytes(&records[..length]).is_none()));
    }
}
