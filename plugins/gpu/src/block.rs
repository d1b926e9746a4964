//! A section of at most three dimensions, which is what drivers copy in one call.

use std::ptr;

use omptarget_plugin::{Dimension, StridedCopy};

const ONCE: Dimension = Dimension { count: 1, destination_stride: 0, source_stride: 0 };

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub destination: usize,
    pub source: usize,
    /// Bytes in a row.
    pub run: usize,
    pub rows: Dimension,
    /// Its strides mean nothing if there is only one.
    pub planes: Dimension,
}

impl Block {
    pub(crate) fn contiguous(destination: usize, source: usize, run: usize) -> Self {
        Self { destination, source, run, rows: ONCE, planes: ONCE }
    }

    /// Stops at the first failure.
    pub(crate) fn try_for_each_in<E>(
        copy: &StridedCopy,
        mut visit: impl FnMut(Self) -> Result<(), E>,
    ) -> Result<(), E> {
        let dimension = |index| copy.dimensions().get(index).copied().unwrap_or(ONCE);
        copy.try_for_each_block(copy.rank.min(2), |destination, source| {
            visit(Self { destination, source, run: copy.run, rows: dimension(0), planes: dimension(1) })
        })
    }

    pub(crate) fn row_count(&self) -> usize {
        self.rows.count * self.planes.count
    }

    /// Cuts the outermost dimension that has more than one step.
    pub(crate) fn halves(self) -> [Self; 2] {
        let (mut first, mut second) = (self, self);
        let (cut, rest) = if self.planes.count > 1 {
            (&mut first.planes, &mut second.planes)
        } else {
            (&mut first.rows, &mut second.rows)
        };
        cut.count /= 2;
        rest.count -= cut.count;
        second.destination += cut.count * cut.destination_stride;
        second.source += cut.count * cut.source_stride;
        [first, second]
    }

    /// The two steps that make this copy by way of a dense buffer, whose rows start on words.
    pub(crate) fn through(self, buffer: usize) -> [Self; 2] {
        let (mut inward, mut outward) = (self, self);
        let (row, plane) = (self.dense_row(), self.dense_row() * self.rows.count);
        (inward.destination, inward.rows.destination_stride, inward.planes.destination_stride) =
            (buffer, row, plane);
        (outward.source, outward.rows.source_stride, outward.planes.source_stride) = (buffer, row, plane);
        [inward, outward]
    }

    fn dense_row(&self) -> usize {
        self.run.next_multiple_of(size_of::<u32>())
    }

    /// The size of that buffer.
    pub(crate) fn dense_size(&self) -> usize {
        self.dense_row().saturating_mul(self.row_count())
    }

    /// The destination and source of each row.
    pub fn each_row(self) -> impl Iterator<Item = (usize, usize)> {
        let Self { destination, source, rows, planes, .. } = self;
        (0..planes.count).flat_map(move |plane| {
            let (destination, source) =
                (destination + plane * planes.destination_stride, source + plane * planes.source_stride);
            (0..rows.count).map(move |row| {
                (destination + row * rows.destination_stride, source + row * rows.source_stride)
            })
        })
    }

    /// # Safety
    /// Both sides are the host's memory, and are apart.
    pub(crate) unsafe fn copy_on_host(self) {
        // SAFETY: the caller's promise.
        let copy = |(destination, source)| unsafe {
            ptr::copy_nonoverlapping(source as *const u8, destination as *mut u8, self.run)
        };
        if self.row_count() == 1 {
            copy((self.destination, self.source))
        } else {
            self.each_row().for_each(copy)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn halves_through_a_buffer_copy_what_the_whole_does() {
        let source: Vec<u8> = (0..=255).collect();
        let (mut direct, mut staged, mut buffer) = ([0u8; 256], [0u8; 256], [0u8; 256]);
        let into = |destination: &mut [u8]| Block {
            rows: Dimension { count: 3, destination_stride: 7, source_stride: 10 },
            planes: Dimension { count: 3, destination_stride: 30, source_stride: 50 },
            ..Block::contiguous(destination.as_mut_ptr() as usize, source.as_ptr() as usize + 1, 5)
        };
        let quarters = into(&mut staged).halves().into_iter().flat_map(Block::halves);
        let steps = quarters.flat_map(|part| part.through(buffer.as_mut_ptr() as usize));
        // SAFETY: every row lies within its array.
        steps.chain([into(&mut direct)]).for_each(|step| unsafe { step.copy_on_host() });
        assert_eq!((staged, direct[30 * 2 + 7 * 2 + 4]), (direct, 1 + 50 * 2 + 10 * 2 + 4));
    }
}
