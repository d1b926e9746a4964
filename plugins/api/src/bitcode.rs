//! What an image of LLVM bitcode says about its compiler and its target. The rest is left to LLVM.

use crate::elf::Machine;

pub const MAGIC: &[u8] = b"BC\xc0\xde";

// The numbers of blocks, and of records in them.
const MODULE: u64 = 8;
const ATTRIBUTE_GROUPS: u64 = 10;
const IDENTIFICATION: u64 = 13;
const PRODUCER: u64 = 1;
const TRIPLE: u64 = 2;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is LLVM bitcode, but truncated or damaged")]
    Damaged,
    #[error(
        "it is LLVM bitcode for {0}, and only that for GPUs is compiled; build without -fopenmp-target-jit"
    )]
    Target(String),
}

#[derive(Clone, Debug)]
pub struct Bitcode<'a> {
    pub bytes: &'a [u8],
    /// The release of LLVM that wrote it. No older one can read it.
    pub release: u32,
    pub machine: Machine,
    /// As `--offload-arch` named it, without features.
    pub processor: Option<String>,
}

impl<'a> Bitcode<'a> {
    /// `None` if the bytes are of another kind.
    pub fn parse(bytes: &'a [u8]) -> Option<Result<Self, Error>> {
        let mut reader = Reader { bytes: bytes.strip_prefix(MAGIC)?, position: 0, found: Found::default() };
        let is_whole = reader.read_block(None, 2).is_some();
        let Found { producer, triple, processor } = reader.found;
        let release = producer
            .trim_start_matches(|it: char| !it.is_ascii_digit())
            .split('.')
            .next()
            .unwrap_or_default()
            .parse();
        let (true, Ok(release), Some(triple)) = (is_whole, release, triple) else {
            return Some(Err(Error::Damaged));
        };
        Some(match triple.split('-').next() {
            Some("nvptx64") => Ok(Self { bytes, release, machine: Machine::CUDA, processor }),
            Some("amdgcn") => Ok(Self { bytes, release, machine: Machine::AMDGPU, processor }),
            _ => Err(Error::Target(triple)),
        })
    }
}

#[derive(Default)]
struct Found {
    producer: String,
    triple: Option<String>,
    processor: Option<String>,
}

/// How an abbreviation encodes one operand.
#[derive(Clone, Copy)]
enum Operand {
    Literal(u64),
    Fixed(u64),
    Variable(u64),
    /// Of the operand that follows.
    Array,
    Character,
}

/// Each method gives `None` for a damaged stream.
struct Reader<'a> {
    bytes: &'a [u8],
    /// In bits.
    position: usize,
    found: Found,
}

impl Reader<'_> {
    fn fixed(&mut self, width: u64) -> Option<u64> {
        (1..=64).contains(&width).then_some(())?;
        (0..width).try_fold(0, |value, place| {
            let bit = self.bytes.get(self.position / 8)? >> (self.position % 8) & 1;
            self.position += 1;
            Some(value | u64::from(bit) << place)
        })
    }

    /// In chunks whose highest bit says that another follows.
    fn variable(&mut self, width: u64) -> Option<u64> {
        let (bits, mut value) = (width.checked_sub(1).filter(|bits| (1..64).contains(bits))?, 0);
        for shift in (0..64).step_by(bits as usize) {
            let chunk = self.fixed(width)?;
            value |= (chunk & !(1 << bits)) << shift;
            if chunk >> bits == 0 {
                return Some(value);
            }
        }
        None
    }

    /// Reads to the end of the block, or until the triple has been found.
    fn read_block(&mut self, block: Option<u64>, width: u64) -> Option<()> {
        let mut abbreviations = Vec::new();
        while self.found.triple.is_none() {
            let record = match self.fixed(width)? {
                0 => {
                    self.position = self.position.next_multiple_of(32);
                    return Some(());
                }
                1 => {
                    self.enter_block(block)?;
                    continue;
                }
                2 => {
                    abbreviations.push(self.abbreviation()?);
                    continue;
                }
                3 => {
                    let (code, count) = (self.variable(6)?, self.variable(6)?);
                    [Some(code)]
                        .into_iter()
                        .chain((0..count).map(|_| self.variable(6)))
                        .collect::<Option<_>>()?
                }
                number => self.abbreviated(abbreviations.get(number as usize - 4)?)?,
            };
            self.found.note(block, &record);
        }
        Some(())
    }

    fn enter_block(&mut self, outer: Option<u64>) -> Option<()> {
        let (block, width) = (self.variable(8)?, self.variable(4)?);
        self.position = self.position.next_multiple_of(32);
        let words = self.fixed(32)? as usize;
        let end = Some(self.position + words * 32).filter(|end| end / 8 <= self.bytes.len())?;
        match (outer, block) {
            (None, IDENTIFICATION | MODULE) | (Some(MODULE), ATTRIBUTE_GROUPS) => {
                self.read_block(Some(block), width)?
            }
            _ => self.position = end,
        }
        Some(())
    }

    fn abbreviation(&mut self) -> Option<Vec<Operand>> {
        let count = self.variable(5)?;
        let operand = |_| {
            if self.fixed(1)? == 1 {
                return self.variable(8).map(Operand::Literal);
            }
            match self.fixed(3)? {
                1 => self.variable(5).map(Operand::Fixed),
                2 => self.variable(5).map(Operand::Variable),
                3 => Some(Operand::Array),
                4 => Some(Operand::Character),
                _ => None,
            }
        };
        (0..count).map(operand).collect()
    }

    fn abbreviated(&mut self, mut operands: &[Operand]) -> Option<Vec<u64>> {
        let mut record = Vec::new();
        while let Some(&operand) = operands.split_off_first() {
            if let Operand::Array = operand {
                // A literal takes no bits, so nothing would bound an array of them.
                let element = *operands.split_off_first().filter(|it| !matches!(it, Operand::Literal(_)))?;
                (0..self.variable(6)?)
                    .try_for_each(|_| self.scalar(element).map(|value| record.push(value)))?;
            } else {
                record.push(self.scalar(operand)?);
            }
        }
        Some(record)
    }

    fn scalar(&mut self, operand: Operand) -> Option<u64> {
        const CHARACTERS: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match operand {
            Operand::Literal(value) => Some(value),
            Operand::Fixed(width) => self.fixed(width),
            Operand::Variable(width) => self.variable(width),
            Operand::Character => Some(CHARACTERS[self.fixed(6)? as usize].into()),
            Operand::Array => None,
        }
    }
}

impl Found {
    fn note(&mut self, block: Option<u64>, record: &[u64]) {
        let text = |words: &[u64]| words.iter().map(|&word| char::from(word as u8)).collect::<String>();
        match (block, record) {
            (Some(IDENTIFICATION), [PRODUCER, name @ ..]) => self.producer = text(name),
            (Some(MODULE), [TRIPLE, name @ ..]) => self.triple = Some(text(name)),
            // An attribute's key and value each end in a zero.
            (Some(ATTRIBUTE_GROUPS), _) if self.processor.is_none() => {
                let value = text(record)
                    .split_once("target-cpu\0")
                    .and_then(|(_, rest)| Some(rest.split('\0').next()?.into()));
                self.processor = value;
            }
            _ => {}
        }
    }
}
