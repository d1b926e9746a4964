//! The `cuMemcpy` family.

use sim_core::memory::MEMORY;
use sim_core::report::violation;
use sim_core::require;
use sim_core::strided::{Layout, Shape};

use super::call;
use crate::driver::Handle;
use crate::properties::MAX_PITCH;
use crate::status::Status;
use crate::transfer::{self, End, Space, Timing};

fn line(space: Space, start: u64) -> End {
    End { space, layout: Layout { start, pitch: 0, slice: 0 } }
}

macro_rules! plain_copies {
    ($($name:literal: $synchronous:ident, $asynchronous:ident, $from:ident to $to:ident;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $synchronous(to: u64, from: u64, size: u64) -> Status {
            let (to, from) = (line(Space::$to, to), line(Space::$from, from));
            // SAFETY: the caller's promise.
            call($name, |driver| unsafe { transfer::copy(driver, to, from, Shape::line(size), Timing::Synchronous) })
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $asynchronous(to: u64, from: u64, size: u64, stream: Handle) -> Status {
            let (to, from, shape) = (line(Space::$to, to), line(Space::$from, from), Shape::line(size));
            // SAFETY: the caller's promise.
            call(concat!($name, "Async"), |driver| unsafe { transfer::copy(driver, to, from, shape, Timing::On(stream)) })
        }
    )*};
}

plain_copies! {
    "cuMemcpy": cuMemcpy, cuMemcpyAsync, Unified to Unified;
    "cuMemcpyHtoD": cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, Host to Device;
    "cuMemcpyDtoH": cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, Device to Host;
    "cuMemcpyDtoD": cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, Device to Device;
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpyPeerAsync(
    to: u64,
    to_context: Handle,
    from: u64,
    from_context: Handle,
    size: u64,
    stream: Handle,
) -> Status {
    call("cuMemcpyPeerAsync", |driver| {
        for (address, context) in [(to, to_context), (from, from_context)] {
            let gpu = driver.context(context).index;
            let foreign = MEMORY
                .find(address, size)
                .is_some_and(|block| !block.kind.is_on_host() && block.owner != Some(gpu));
            require!(!foreign, "a peer copy names the context of GPU {gpu} for another GPU's memory");
        }
        let (to, from) = (line(Space::Device, to), line(Space::Device, from));
        // SAFETY: neither end is the program's own memory.
        unsafe { transfer::copy(driver, to, from, Shape::line(size), Timing::On(stream)) }
    })
}

/// The fields of `CUDA_MEMCPY2D` and `CUDA_MEMCPY3D` that say where one side is.
#[repr(C)]
struct Place {
    memory_type: u32,
    host: u64,
    device: u64,
    array: u64,
}

#[repr(C)]
struct Side2D {
    x: u64,
    y: u64,
    place: Place,
    pitch: u64,
}

#[repr(C)]
struct Copy2D {
    from: Side2D,
    to: Side2D,
    width: u64,
    height: u64,
}

#[repr(C)]
struct Side3D {
    offset: [u64; 3],
    level_of_detail: u64,
    place: Place,
    reserved: u64,
    pitch: u64,
    height: u64,
}

#[repr(C)]
struct Copy3D {
    from: Side3D,
    to: Side3D,
    width: u64,
    height: u64,
    depth: u64,
}

impl Place {
    fn end(&self, offset: [u64; 3], pitch: u64, height: u64, shape: Shape) -> End {
        let (space, start) = match self.memory_type {
            1 => (Space::Host, self.host),
            2 => (Space::Device, self.device),
            4 => (Space::Unified, self.device),
            other => violation(format!("a strided copy has memory type {other}")),
        };
        if let Err(why) = check_pitches(offset, pitch, height, shape) {
            violation(format!(
                "a copy of {shape:?} at {offset:?} with pitch {pitch} and height {height}: {why}"
            ));
        }
        End { space, layout: Layout { start, pitch, slice: pitch.saturating_mul(height) }.offset(offset) }
    }
}

/// The rules in the description of `cuMemcpy3D`.
fn check_pitches([x, y, _]: [u64; 3], pitch: u64, height: u64, shape: Shape) -> Result<(), &'static str> {
    if pitch > MAX_PITCH.into() {
        Err("the pitch is above the device's greatest")
    } else if pitch < x.saturating_add(shape.width) {
        Err("a row is wider than the pitch")
    } else if height < y.saturating_add(shape.rows) {
        Err("a layer has more rows than the height")
    } else {
        Ok(())
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpy2DAsync_v2(copy: Option<&Copy2D>, stream: Handle) -> Status {
    call("cuMemcpy2DAsync", |driver| {
        let copy = copy.ok_or(Status::INVALID_VALUE)?;
        let shape = Shape { width: copy.width, rows: copy.height, layers: 1 };
        let end = |side: &Side2D| side.place.end([side.x, side.y, 0], side.pitch, u64::MAX, shape);
        // SAFETY: the caller's promise.
        unsafe { transfer::copy(driver, end(&copy.to), end(&copy.from), shape, Timing::On(stream)) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpy3DAsync_v2(copy: Option<&Copy3D>, stream: Handle) -> Status {
    call("cuMemcpy3DAsync", |driver| {
        let copy = copy.ok_or(Status::INVALID_VALUE)?;
        let shape = Shape { width: copy.width, rows: copy.height, layers: copy.depth };
        let end = |side: &Side3D| {
            require!(
                side.level_of_detail == 0 && side.reserved == 0,
                "a 3D copy's reserved fields are not zero"
            );
            // The header lets the height be zero for a single layer.
            let height = if shape.layers == 1 && side.height == 0 { u64::MAX } else { side.height };
            side.place.end(side.offset, side.pitch, height, shape)
        };
        // SAFETY: the caller's promise.
        unsafe { transfer::copy(driver, end(&copy.to), end(&copy.from), shape, Timing::On(stream)) }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_descriptions_have_the_headers_sizes() {
        assert_eq!((size_of::<Copy2D>(), size_of::<Copy3D>()), (128, 200));
    }

    #[test]
    fn a_box_must_fit_its_pitch_and_height() {
        let shape = Shape { width: 8, rows: 3, layers: 2 };
        assert!(check_pitches([8, 1, 5], 16, 4, shape).is_ok());
        assert!(check_pitches([9, 1, 0], 16, 4, shape).is_err());
        assert!(check_pitches([8, 2, 0], 16, 4, shape).is_err());
        assert!(check_pitches([0, 0, 0], 1 << 31, 4, shape).is_err());
    }
}
