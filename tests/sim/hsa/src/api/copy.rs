//! Copies and fills.

use std::ptr;

use sim_core::arena::ADDRESSES;
use sim_core::ffi::Array;
use sim_core::handles::Handle;
use sim_core::memory::{Kind, MEMORY};
use sim_core::report::{note, violation};
use sim_core::require;
use sim_core::strided::{Layout, Shape};

use super::{call, valid};
use crate::status::Status;
use crate::topology::Agent;
use crate::transfer::{self, Transfer};

/// All but host to host.
const DIRECTIONS: [u32; 3] = [1, 2, 3];

/// A copy of no bytes leaves its signal alone.
#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_async_copy(
    to: u64,
    to_agent: Handle,
    from: u64,
    from_agent: Handle,
    size: u64,
    count: u32,
    dependencies: Array<Handle>,
    completion: Handle,
) -> Status {
    call("hsa_amd_memory_async_copy", || {
        valid(to != 0 && from != 0 && completion != 0)?;
        if size == 0 {
            return Ok(());
        }
        require!(to.abs_diff(from) >= size, "a copy's source and destination overlap");
        let gpu = |(agent, address)| match agent {
            0 => MEMORY.find(address, size)?.owner,
            _ => Agent::from_handle(agent).gpu(),
        };
        let (shape, gpus) =
            (Shape::line(size), [(to_agent, to), (from_agent, from)].into_iter().filter_map(gpu));
        let copy = Transfer { to: shape.packed(to), from: shape.packed(from), shape, gpus: gpus.collect() };
        let has_gpu = copy.gpus.iter().next().is_some();
        require!(has_gpu || !is_on_device(to) && !is_on_device(from), "a copy of device memory names no GPU");
        copy.start(dependencies.get(count as usize)?, completion);
        Ok(())
    })
}

fn is_on_device(address: u64) -> bool {
    MEMORY.find(address, 1).is_some_and(|block| matches!(block.kind, Kind::Device | Kind::Module))
}

/// `hsa_pitched_ptr_t`.
#[repr(C)]
struct Pitched {
    base: u64,
    pitch: u64,
    slice: u64,
}

impl Pitched {
    fn check(&self, [x, y, _]: [u64; 3], shape: Shape) -> Result<(), &'static str> {
        if !(self.base | self.pitch | self.slice).is_multiple_of(4) {
            Err("the base, pitch and slice must be multiples of 4")
        } else if x + shape.width > self.pitch {
            Err("a row is wider than the pitch")
        } else if (self.slice != 0 || shape.layers > 1) && y + shape.rows > self.slice / self.pitch {
            Err("a layer has more rows than the slice")
        } else {
            Ok(())
        }
    }

    fn layout(&self, offset: &[u32; 3], shape: Shape) -> Layout {
        let (layout, offset) =
            (Layout { start: self.base, pitch: self.pitch, slice: self.slice }, offset.map(u64::from));
        if let Err(why) = self.check(offset, shape) {
            violation(format!("a copy of {shape:?} at {offset:?} in {layout:?}: {why}"));
        }
        layout.offset(offset)
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_async_copy_rect(
    to: Option<&Pitched>,
    to_offset: Option<&[u32; 3]>,
    from: Option<&Pitched>,
    from_offset: Option<&[u32; 3]>,
    range: Option<&[u32; 3]>,
    agent: Handle,
    direction: u32,
    count: u32,
    dependencies: Array<Handle>,
    completion: Handle,
) -> Status {
    call("hsa_amd_memory_async_copy_rect", || {
        let (Some((to, to_offset)), Some((from, from_offset)), Some(range)) =
            (to.zip(to_offset), from.zip(from_offset), range)
        else {
            return Err(Status::INVALID_ARGUMENT);
        };
        valid(completion != 0 && DIRECTIONS.contains(&direction))?;
        let gpu = Agent::from_handle(agent)
            .gpu()
            .unwrap_or_else(|| violation("a strided copy is given to the CPU"));
        let [width, rows, layers] = range.map(u64::from);
        let shape = Shape { width, rows, layers };
        if shape.bytes() == 0 {
            return Ok(());
        }
        let (to, from) = (to.layout(to_offset, shape), from.layout(from_offset, shape));
        Transfer { to, from, shape, gpus: [gpu].into_iter().collect() }
            .start(dependencies.get(count as usize)?, completion);
        Ok(())
    })
}

/// This one blocks, and takes any memory.
#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_memory_copy(to: u64, from: u64, size: u64) -> Status {
    let locate = |what, address| {
        if !ADDRESSES.contains(&address) {
            return address as *mut u8;
        }
        transfer::locate(&MEMORY.require(what, address, size), address, size) as *mut u8
    };
    call("hsa_memory_copy", || {
        valid(to != 0 && from != 0)?;
        if size > 0 {
            note(format_args!("copy {size} bytes at once"));
            // SAFETY: the runtime's own memory was checked; for the rest, the caller's promise.
            unsafe {
                ptr::copy(locate("a copy's source", from), locate("a copy's destination", to), size as usize)
            };
        }
        Ok(())
    })
}

/// This one blocks too.
#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_fill(address: u64, value: u32, count: u64) -> Status {
    call("hsa_amd_memory_fill", || {
        valid(address != 0 && address.is_multiple_of(4))?;
        if count > 0 {
            let block = MEMORY.require("a fill's destination", address, count.saturating_mul(4));
            if let Kind::Locked { .. } = block.kind {
                return Err(Status::INVALID_ALLOCATION);
            }
            note(format_args!("fill {count} words"));
            MEMORY.write(address, &value.to_le_bytes().repeat(count as usize));
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_box_must_be_aligned_and_fit() {
        let shape = Shape { width: 7, rows: 3, layers: 2 };
        let passes = |base, pitch, slice, offset| Pitched { base, pitch, slice }.check(offset, shape).is_ok();
        assert!(passes(4, 8, 32, [1, 1, 9]));
        assert!(!passes(2, 8, 32, [0; 3]) && !passes(4, 10, 40, [0; 3]) && !passes(4, 8, 0, [0; 3]));
        assert!(!passes(4, 8, 32, [2, 0, 0]) && !passes(4, 8, 32, [0, 2, 0]));
    }
}
