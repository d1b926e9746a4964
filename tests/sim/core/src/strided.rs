//! Copies of up to three dimensions. A plain copy is one of a single row.

use std::ptr;

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// In bytes.
    pub width: u64,
    pub rows: u64,
    pub layers: u64,
}

impl Shape {
    pub fn line(width: u64) -> Self {
        Self { width, rows: 1, layers: 1 }
    }

    pub fn bytes(self) -> u64 {
        self.width.saturating_mul(self.rows).saturating_mul(self.layers)
    }

    /// The layout with no gaps.
    pub fn packed(self, start: u64) -> Layout {
        Layout { start, pitch: self.width, slice: self.width.saturating_mul(self.rows) }
    }
}

/// One side of a copy.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub start: u64,
    /// Bytes from one row to the next.
    pub pitch: u64,
    /// Bytes from one layer to the next.
    pub slice: u64,
}

impl Layout {
    /// The same layout, from so many bytes, rows and layers further on.
    pub fn offset(self, [x, y, z]: [u64; 3]) -> Self {
        let steps = [x, y.saturating_mul(self.pitch), z.saturating_mul(self.slice)];
        Self { start: steps.into_iter().fold(self.start, u64::saturating_add), ..self }
    }

    /// Bytes from the first that a shape touches to the last. The shape is not empty.
    pub fn span(self, shape: Shape) -> u64 {
        Self { start: 0, ..self }.offset([shape.width, shape.rows - 1, shape.layers - 1]).start
    }
}

/// # Safety
/// The spans of both layouts are valid in this process.
pub unsafe fn copy(to: Layout, from: Layout, shape: Shape) {
    for z in 0..shape.layers {
        for y in 0..shape.rows {
            let (to, from) = (to.offset([0, y, z]).start, from.offset([0, y, z]).start);
            // SAFETY: each row lies within its span.
            unsafe { ptr::copy(from as *const u8, to as *mut u8, shape.width as usize) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_box_is_cut_out_of_a_cube() {
        let cube: Vec<u8> = (0..64).collect();
        let mut cut = [0u8; 8];
        let shape = Shape { width: 2, rows: 2, layers: 2 };
        let from = Layout { start: cube.as_ptr() as u64, pitch: 4, slice: 16 }.offset([1, 2, 2]);
        assert_eq!(from.span(shape), 22);
        // SAFETY: the box lies within the cube.
        unsafe { copy(shape.packed(cut.as_mut_ptr() as u64), from, shape) };
        assert_eq!(cut, [41, 42, 45, 46, 57, 58, 61, 62]);
    }
}
