//! The records that describe a strided list item of `target update`.

use omptarget_plugin::{Dimension, MAX_DIMENSIONS, StridedCopy};
use smallvec::SmallVec;

use super::source::SourceString;
use crate::support::Span;

/// One for each dimension, outermost first, then one for the element.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub(super) struct Record {
    offset: usize,
    count: usize,
    stride: usize,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SectionError {
    #[error(
        "has more than {MAX_DIMENSIONS} dimensions or a damaged description \
         (older clangs damage it for an array in a structure: update through a pointer to the array)"
    )]
    Description,
    #[error("reaches beyond the address space")]
    Overflow,
    #[error(
        "is an array in a structure, and the compiler does not say where when a directive lists \
         several members: give it a directive of its own"
    )]
    SharedParent,
    #[error(
        "is described by the compiler in a way that has two readings: compile with -g, or make its last length \
         a constant"
    )]
    Ambiguous,
    #[error(
        "has a step, but the compiler passes it as contiguous: use clang 22 or later and a constant step, or \
         update the whole range"
    )]
    LostStep,
    #[error(
        "has a lower bound and a variable step in an outer dimension, which clang passes rightly only from 23 on: \
         make the step a constant, or add the bound to the pointer"
    )]
    VariableStep,
}

/// What is known about a section beside its records.
pub(super) struct Described<'a> {
    /// The number of records. Before clang 23 it is the bytes of the innermost dimension instead, if that length
    /// is not a constant.
    pub size: usize,
    pub name: SourceString,
    /// As from clang 23 on.
    pub offsets_in_bytes: bool,
    pub has_constant_size: &'a dyn Fn() -> bool,
}

/// One way to read the records.
#[derive(Clone, Copy, PartialEq)]
struct Reading {
    rank: usize,
    element: usize,
    offsets_in_bytes: bool,
}

impl Reading {
    /// `None` unless that many records can be dimensions, and the next one an element.
    fn with_rank(rank: usize, record: &impl Fn(usize) -> Record, offsets_in_bytes: bool) -> Option<Self> {
        let (element, offsets_in_bytes) = match record(rank) {
            Record { offset: 0, count: 1, stride: 1 } => (1, offsets_in_bytes),
            Record { offset: 0, count: 1, stride: size } => (size, false),
            Record { offset: 0, count: size, stride: 1 } => (size, true),
            _ => return None,
        };
        let is_dimension = |Record { count, stride, .. }| stride.is_multiple_of(element) && count < 1 << 40;
        (element > 0 && (0..rank).map(record).all(is_dimension)).then_some(Self {
            rank,
            element,
            offsets_in_bytes,
        })
    }

    /// Whether each dimension fits in one step of the dimension around it, as in an array.
    fn is_nested(self, record: &impl Fn(usize) -> Record) -> bool {
        (1..self.rank).all(|index| {
            let Record { count, stride, .. } = record(index);
            count.saturating_sub(1).saturating_mul(stride).saturating_add(self.element)
                <= record(index - 1).stride
        })
    }
}

/// The readings that fit, of which the first is the one that takes the size for a count, if that fits.
fn readings(described: &Described, record: &impl Fn(usize) -> Record) -> SmallVec<[Reading; 2]> {
    let &Described { size, offsets_in_bytes, .. } = described;
    let with_rank = |rank| Reading::with_rank(rank, record, offsets_in_bytes);
    let as_count = (2..=MAX_DIMENSIONS + 1).contains(&size).then(|| with_rank(size - 1)).flatten();
    let as_bytes =
        (1..=MAX_DIMENSIONS).filter(|_| !offsets_in_bytes).filter_map(with_rank).filter(|reading| {
            let bytes = record(reading.rank - 1).count.checked_mul(reading.element);
            bytes == Some(size) && !reading.offsets_in_bytes && Some(*reading) != as_count
        });
    let mut all: SmallVec<_> = as_count.into_iter().chain(as_bytes).collect();
    if all.len() > 1 && as_count.is_some() && (described.has_constant_size)() {
        all.truncate(1);
    }
    let rank = || described.name.variable().map(|text| text.subscripts().len());
    let tests: [&dyn Fn(&Reading) -> bool; 3] = [
        &|reading| Some(reading.rank) == rank(),
        &|reading| reading.offsets_in_bytes == offsets_in_bytes,
        &|reading| reading.is_nested(record),
    ];
    for is_likely in tests {
        if all.len() > 1 && all.iter().any(is_likely) {
            all.retain(|reading| is_likely(reading));
        }
    }
    all
}

/// A section, with addresses that count from the array's start.
#[derive(PartialEq)]
pub(super) struct Shape {
    pub extent: Span,
    pub copy: StridedCopy,
}

pub(super) fn shape(described: &Described, record: impl Fn(usize) -> Record) -> Result<Shape, SectionError> {
    let readings = readings(described, &record);
    let mut shapes = readings.iter().map(|&reading| shape_of(reading, &record, described.name));
    let first = shapes.next().ok_or(SectionError::Description)?;
    if shapes.all(|other| other == first) { first } else { Err(SectionError::Ambiguous) }
}

fn shape_of(
    Reading { rank, element, offsets_in_bytes }: Reading,
    record: impl Fn(usize) -> Record,
    name: SourceString,
) -> Result<Shape, SectionError> {
    let mut subscripts = None;
    let (mut first, mut extent) = (0usize, element);
    let mut copy = StridedCopy::contiguous(0, 0, element);
    for (depth, Record { offset, count, stride }) in (0..rank).rev().map(record).enumerate() {
        // The older form gives a lower bound in indices and only the product of step and row size.
        // The innermost row is an element. Further out, only the item's text knows the step.
        let unit = match (offsets_in_bytes, depth) {
            (true, _) => 1,
            (false, 0) => element,
            (false, _) if offset == 0 => 0,
            (false, _) => {
                let subscripts = subscripts
                    .get_or_insert_with(|| name.variable().map(|text| text.subscripts()).unwrap_or_default());
                let step =
                    subscripts.get(depth).map(|subscript| subscript.step.ok_or(SectionError::VariableStep));
                let step = step.transpose()?;
                stride / step.filter(|&step| step > 0 && stride.is_multiple_of(step)).unwrap_or(1)
            }
        };
        let advanced = |total: usize, times: usize, by: usize| total.checked_add(times.checked_mul(by)?);
        first = advanced(first, offset, unit).ok_or(SectionError::Overflow)?;
        extent = advanced(extent, count.saturating_sub(1), stride).ok_or(SectionError::Overflow)?;
        copy.repeat(Dimension { count, destination_stride: stride, source_stride: stride });
    }
    let extent = Span::new(first, if copy.run == 0 { 0 } else { extent }).ok_or(SectionError::Overflow)?;
    Ok(Shape { extent, copy })
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;

    /// The offset and length of each run.
    fn runs(size: usize, records: &[[usize; 3]], name: &CStr) -> Result<Vec<(usize, usize)>, SectionError> {
        let record = |index: usize| {
            let [offset, count, stride] = records.get(index).copied().unwrap_or([usize::MAX; 3]);
            Record { offset, count, stride }
        };
        // SAFETY: `name` outlives the call.
        let name = unsafe { SourceString::new(name.as_ptr()) };
        let described = Described { size, name, offsets_in_bytes: false, has_constant_size: &|| false };
        let Shape { extent, copy } = shape(&described, record)?;
        let mut runs = Vec::new();
        copy.for_each_block(0, |offset, _| runs.push((extent.start + offset, copy.run)));
        assert_eq!(runs.last().map(|(offset, size)| offset + size), Some(extent.end));
        Ok(runs)
    }

    #[test]
    fn both_generations_name_the_same_elements() {
        let expected = Ok([56, 72, 88, 152, 168, 184].map(|offset| (offset, 8)).to_vec());
        assert_eq!(runs(3, &[[48, 2, 96], [8, 3, 16], [0, 8, 1]], c""), expected);
        assert_eq!(runs(3, &[[1, 2, 96], [1, 3, 16], [0, 1, 8]], c";q[1:2:2][1:3:2];a.c;1;1;;"), expected);
    }

    #[test]
    fn a_size_in_bytes_is_told_from_a_count_of_records() {
        assert_eq!(runs(24, &[[1, 2, 48], [2, 3, 8], [0, 1, 8]], c""), Ok(vec![(64, 24), (112, 24)]));
        // Here 4 is also the size of the second record's two rows.
        let single_row = [[0, 2, 8], [0, 1, 2], [1, 1, 1], [0, 1, 1]];
        assert_eq!(runs(4, &single_row, c";a[0:2][0][1:1];a.c;1;1;;"), Ok(vec![(1, 1), (9, 1)]));
    }

    #[test]
    fn two_readings_are_told_apart_by_the_text_or_refused() {
        // The size is also a count, and the second record also an element.
        let one_column = [[2, 2, 32], [0, 1, 4], [0, 1, 2]];
        assert_eq!(runs(2, &one_column, c";a[2:2][0:n:2];a.c;1;1;;"), Ok(vec![(64, 2), (96, 2)]));
        assert_eq!(runs(2, &one_column, c""), Err(SectionError::Ambiguous));
        assert_eq!(runs(2, &one_column, c";a[2:2:k][0:n];a.c;1;1;;"), Err(SectionError::VariableStep));
    }

    #[test]
    fn nonsense_is_refused() {
        assert_eq!(runs(16, &[[7, 7, 7]], c""), Err(SectionError::Description));
        assert_eq!(runs(2, &[[0, 1 << 39, 1 << 39], [0, 1, 8]], c""), Err(SectionError::Overflow));
    }
}
