//! The table in which a compiler lists a module's kernels and variables, in either of its layouts.

const NARROW: usize = 32;
const WIDE: usize = 56;
const OPENMP: u16 = 1;

/// One record, whichever layout it came in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub address: usize,
    /// The address of a C string.
    pub name: usize,
    pub size: usize,
    pub flags: u32,
    pub data: u64,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("its offload entries have version {0}, which is newer than this runtime")]
    Version(u16),
    #[error("its table of offload entries is {0} bytes long, which fits no known layout")]
    Length(usize),
}

fn field<const N: usize>(record: &[u8], offset: usize) -> [u8; N] {
    std::array::from_fn(|index| record[offset + index])
}

fn word(record: &[u8], offset: usize) -> usize {
    usize::from_ne_bytes(field(record, offset))
}

fn half(record: &[u8], offset: usize) -> u16 {
    u16::from_ne_bytes(field(record, offset))
}

fn narrow(record: &[u8]) -> Entry {
    Entry {
        address: word(record, 0),
        name: word(record, 8),
        size: word(record, 16),
        flags: u32::from_ne_bytes(field(record, 24)),
        data: u32::from_ne_bytes(field(record, 28)).into(),
    }
}

fn wide(record: &[u8]) -> Entry {
    Entry {
        flags: u32::from_ne_bytes(field(record, 12)),
        address: word(record, 16),
        name: word(record, 24),
        size: word(record, 32),
        data: u64::from_ne_bytes(field(record, 40)),
    }
}

/// The OpenMP entries of a table. CUDA and HIP keep theirs in the same one.
pub fn parse(table: &[u8]) -> Result<Vec<Entry>, Error> {
    // A narrow `requires` record also starts with a zero word, so every record has a say. Its
    // next word is a pointer, which cannot pass for a small version and kind.
    let looks_wide = |record: &[u8]| word(record, 0) == 0 && half(record, 8) < 256 && half(record, 10) < 256;
    let records = table.chunks_exact(WIDE);
    if records.remainder().is_empty() && records.clone().all(looks_wide) {
        if let Some(version) = records.clone().map(|record| half(record, 8)).find(|&version| version > 1) {
            return Err(Error::Version(version));
        }
        Ok(records.filter(|record| half(record, 10) == OPENMP).map(wide).collect())
    } else if table.len().is_multiple_of(NARROW) {
        Ok(table.chunks_exact(NARROW).map(narrow).collect())
    } else {
        Err(Error::Length(table.len()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(words: &[u64]) -> Vec<u8> {
        words.iter().flat_map(|word| word.to_ne_bytes()).collect()
    }

    fn wide_record(version: u64, kind: u64, address: u64) -> [u64; 7] {
        [0, version | kind << 16 | 8 << 32, address, 0x7000, 4, 0, 0]
    }

    #[test]
    fn a_length_that_fits_both_layouts_is_decided_by_content() {
        let requires = [0, 0x40_0001, 0, 0x10 | 8 << 32];
        let mut narrow = requires.to_vec();
        narrow.extend([0x5000, 0x7000, 0, 0].repeat(6));
        let entries = parse(&table(&narrow)).unwrap();
        assert_eq!((entries.len(), entries[0].flags, entries[0].data), (7, 0x10, 8));

        let entries = parse(&table(&wide_record(1, 1, 0x5000).repeat(4))).unwrap();
        assert_eq!(entries, [Entry { address: 0x5000, name: 0x7000, size: 4, flags: 8, data: 0 }; 4]);
    }

    #[test]
    fn other_languages_are_skipped_and_unknown_layouts_refused() {
        assert_eq!(parse(&table(&wide_record(1, 2, 0x5000))), Ok(vec![]));
        assert_eq!(parse(&table(&wide_record(2, 1, 0x5000))), Err(Error::Version(2)));
        assert_eq!(parse(&[1; 40]), Err(Error::Length(40)));
    }
}
