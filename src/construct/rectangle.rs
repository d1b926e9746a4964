//! The arguments of `omp_target_memcpy_rect`, checked and made into one strided copy.

use omptarget_plugin::{Dimension, StridedCopy};

use super::Error;

/// One of the two arrays. Its slices are outermost first, in elements.
pub struct Rectangle<'a> {
    pub address: usize,
    pub offsets: &'a [usize],
    pub dimensions: &'a [usize],
}

impl Rectangle<'_> {
    /// The address of the first element, if the section lies within the array.
    fn first(&self, element: usize, volume: &[usize], side: &str) -> Result<usize, Error> {
        let impossible = || Error::new(format_args!("the {side} array is too large to exist"));
        let (mut offset, mut stride) = (0, element);
        for (index, &length) in volume.iter().enumerate().rev() {
            let start = self.offsets[index];
            let end = start.checked_add(length).ok_or_else(impossible)?;
            // The outermost extent takes no part in addressing, and programs are careless with it.
            let extent = if index == 0 { end } else { self.dimensions[index] };
            if end > extent {
                return Err(Error::new(format_args!(
                    "elements {start} to {end} lie outside the {side} array, which has {extent} in dimension {index}"
                )));
            }
            let outer = stride.checked_mul(extent).ok_or_else(impossible)?;
            (offset, stride) = (offset + start * stride, outer);
        }
        self.address.checked_add(stride).map(|_| self.address + offset).ok_or_else(impossible)
    }

    /// The copy of `volume` from `source` into `self`. All slices have one length, of at most `MAX_DIMENSIONS`.
    pub fn copy_from(&self, source: &Self, element: usize, volume: &[usize]) -> Result<StridedCopy, Error> {
        if volume.contains(&0) {
            return Ok(StridedCopy::contiguous(self.address, source.address, 0));
        }
        let (to, from) =
            (self.first(element, volume, "destination")?, source.first(element, volume, "source")?);
        let mut copy = StridedCopy::contiguous(to, from, element);
        let (mut destination_stride, mut source_stride) = (element, element);
        for (index, &count) in volume.iter().enumerate().rev() {
            copy.repeat(Dimension { count, destination_stride, source_stride });
            destination_stride = destination_stride.wrapping_mul(self.dimensions[index]);
            source_stride = source_stride.wrapping_mul(source.dimensions[index]);
        }
        Ok(copy)
    }
}
