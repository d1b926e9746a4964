//! A rectangular section, described once instead of element by element.

/// The most dimensions that a section can have.
pub const MAX_DIMENSIONS: usize = 32;

/// One level of repetition. Strides are in bytes.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dimension {
    pub count: usize,
    pub destination_stride: usize,
    pub source_stride: usize,
}

/// A run of bytes, repeated along each dimension.
#[repr(C)]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StridedCopy {
    pub destination: usize,
    pub source: usize,
    /// Bytes that are contiguous on both sides.
    pub run: usize,
    /// How many of `dimensions` are in use.
    pub rank: usize,
    /// Innermost first. Every count is at least 2.
    pub dimensions: [Dimension; MAX_DIMENSIONS],
}

impl StridedCopy {
    pub fn contiguous(destination: usize, source: usize, run: usize) -> Self {
        Self { destination, source, run, rank: 0, dimensions: [Dimension::default(); MAX_DIMENSIONS] }
    }

    /// Repeats all that is there along a new outermost dimension, folding it away where it can.
    /// The caller has checked the number of dimensions, and that the section's extent is addressable.
    pub fn repeat(&mut self, outer: Dimension) {
        let adjoins = outer.destination_stride == self.run && outer.source_stride == self.run;
        if outer.count == 0 || self.run == 0 {
            (self.run, self.rank) = (0, 0);
        } else if self.rank == 0 && adjoins {
            self.run *= outer.count;
        } else if outer.count > 1 {
            self.dimensions[self.rank] = outer;
            self.rank += 1;
        }
    }

    pub fn dimensions(&self) -> &[Dimension] {
        &self.dimensions[..self.rank]
    }

    /// How many bytes are copied.
    pub fn size(&self) -> usize {
        self.dimensions().iter().fold(self.run, |size, dimension| size.saturating_mul(dimension.count))
    }

    /// Calls `visit(destination, source)` at the start of each block made of the run and the
    /// `inner` innermost dimensions.
    pub fn for_each_block(&self, inner: usize, mut visit: impl FnMut(usize, usize)) {
        fn walk(
            outer: &[Dimension],
            destination: usize,
            source: usize,
            visit: &mut impl FnMut(usize, usize),
        ) {
            let Some((outermost, rest)) = outer.split_last() else { return visit(destination, source) };
            for step in 0..outermost.count {
                let destination = destination + step * outermost.destination_stride;
                walk(rest, destination, source + step * outermost.source_stride, visit);
            }
        }
        walk(&self.dimensions()[inner..], self.destination, self.source, &mut visit);
    }

    /// As `for_each_block`, but no block is visited after a failure.
    pub fn try_for_each_block<E>(
        &self,
        inner: usize,
        mut visit: impl FnMut(usize, usize) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut outcome = Ok(());
        self.for_each_block(inner, |destination, source| {
            if outcome.is_ok() {
                outcome = visit(destination, source);
            }
        });
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dimension(count: usize, destination_stride: usize, source_stride: usize) -> Dimension {
        Dimension { count, destination_stride, source_stride }
    }

    #[test]
    fn adjoining_and_single_dimensions_fold_into_the_run() {
        let mut copy = StridedCopy::contiguous(1000, 0, 8);
        copy.repeat(dimension(4, 8, 8));
        copy.repeat(dimension(1, 999, 999));
        copy.repeat(dimension(2, 32, 64));
        assert_eq!((copy.run, copy.rank, copy.size()), (32, 1, 64));
        let mut runs = Vec::new();
        copy.for_each_block(0, |destination, source| runs.push((destination, source)));
        assert_eq!(runs, [(1000, 0), (1032, 64)]);
    }

    #[test]
    fn an_empty_dimension_empties_the_section() {
        let mut copy = StridedCopy::contiguous(0, 0, 8);
        copy.repeat(dimension(0, 16, 16));
        copy.repeat(dimension(5, 64, 64));
        assert_eq!((copy.size(), copy.rank), (0, 0));
    }
}
