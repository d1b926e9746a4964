//! The records that describe a strided list item of `target update`.

use omptarget_plugin::{Dimension, MAX_DIMENSIONS, StridedCopy};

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
}

impl Record {
    /// The size of an element, if this can be the last record.
    fn element(self) -> Option<usize> {
        match self {
            Self { offset: 0, count: 1, stride: size } | Self { offset: 0, count: size, stride: 1 } => {
                Some(size)
            }
            _ => None,
        }
        .filter(|&size| size > 0)
    }
}

/// How many records there are. `size` should say, but before clang 23 it holds the bytes of the
/// innermost dimension when that length is not a constant.
fn record_count(size: usize, record: &impl Fn(usize) -> Record) -> Option<usize> {
    let fits_as_count = || {
        let element = record(size - 1).element()?;
        let is_dimension =
            |index| record(index).stride.is_multiple_of(element) && record(index).count < 1 << 40;
        (0..size - 1).all(is_dimension).then_some(size)
    };
    let fits_as_bytes = |&last: &usize| {
        record(last)
            .element()
            .is_some_and(|element| record(last - 1).count.checked_mul(element) == Some(size))
    };
    let as_count = if (2..=MAX_DIMENSIONS + 1).contains(&size) { fits_as_count() } else { None };
    as_count.or_else(|| (1..=MAX_DIMENSIONS).find(fits_as_bytes).map(|last| last + 1))
}

/// A section, with addresses that count from the array's start.
pub(super) struct Shape {
    pub extent: Span,
    pub copy: StridedCopy,
}

/// `offsets_in_bytes` is asked only when the records cannot tell.
pub(super) fn shape(
    size: usize,
    record: impl Fn(usize) -> Record,
    name: SourceString,
    offsets_in_bytes: &dyn Fn() -> bool,
) -> Result<Shape, SectionError> {
    let rank = record_count(size, &record).ok_or(SectionError::Description)? - 1;
    let element = record(rank).element().ok_or(SectionError::Description)?;
    let in_bytes = if element == 1 { offsets_in_bytes() } else { record(rank).stride == 1 };

    let mut steps = None;
    let (mut first, mut extent) = (0usize, element);
    let mut copy = StridedCopy::contiguous(0, 0, element);
    for (depth, Record { offset, count, stride }) in (0..rank).rev().map(record).enumerate() {
        // The older form gives a lower bound in indices and only the product of step and row size.
        // The innermost row is an element. Further out, only the item's text knows the step.
        let unit = match (in_bytes, depth) {
            (true, _) => 1,
            (false, 0) => element,
            (false, _) if offset == 0 => 0,
            (false, _) => {
                let steps =
                    steps.get_or_insert_with(|| name.variable().map(|text| text.steps()).unwrap_or_default());
                let step = steps.get(depth).copied().flatten();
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
        let Shape { extent, copy } =
            shape(size, record, unsafe { SourceString::new(name.as_ptr()) }, &|| false)?;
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
        assert_eq!(runs(4, &single_row, c""), Ok(vec![(1, 1), (9, 1)]));
    }

    #[test]
    fn nonsense_is_refused() {
        assert_eq!(runs(16, &[[7, 7, 7]], c""), Err(SectionError::Description));
        assert_eq!(runs(2, &[[0, 1 << 39, 1 << 39], [0, 1, 8]], c""), Err(SectionError::Overflow));
    }
}
