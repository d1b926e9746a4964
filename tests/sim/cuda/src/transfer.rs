//! Copies, with the timing that CUDA's "API synchronization behavior" allows.

use sim_core::arena::ADDRESSES;
use sim_core::memory::MEMORY;
use sim_core::report::note;
use sim_core::require;
use sim_core::settings::{Downloads, SETTINGS};
use sim_core::strided::{self, Layout, Shape};

use crate::driver::{Driver, Handle};
use crate::status::{Result, Status};

/// What the caller says that an address is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Host,
    Device,
    Unified,
}

#[derive(Clone, Copy)]
pub struct End {
    pub space: Space,
    pub layout: Layout,
}

#[derive(Clone, Copy)]
pub enum Timing {
    /// On the default stream, as the functions without `Async`.
    Synchronous,
    On(Handle),
}

/// What an address really is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Backing {
    Pageable,
    Registered,
    Pinned,
    Device,
}

impl End {
    fn backing(&self, driver: &Driver, what: &str, shape: Shape) -> Result<Backing> {
        let (start, span) = (self.layout.start, self.layout.span(shape));
        if self.space == Space::Device || ADDRESSES.contains(&start) {
            let on_host = MEMORY.require(what, start, span).kind.is_on_host();
            require!(on_host || self.space != Space::Host, "{what} is device memory, given as host memory");
            return Ok(if on_host { Backing::Pinned } else { Backing::Device });
        }
        match driver.registered.lock().unwrap().iter().find(|range| range.contains(&start)) {
            Some(range) if span <= range.end - start => Ok(Backing::Registered),
            None if start != 0 => Ok(Backing::Pageable),
            _ => Err(Status::INVALID_VALUE),
        }
    }

    /// Where the simulator finds it, now that the copy's turn has come.
    fn locate(&self, driver: &Driver, what: &str, shape: Shape, at_call: Backing) -> Layout {
        let now = self.backing(driver, what, shape);
        require!(at_call != Backing::Registered || now == Ok(at_call), "{what} is no longer registered");
        match at_call {
            Backing::Pageable | Backing::Registered => self.layout,
            _ => Layout {
                start: MEMORY.alias(self.layout.start, self.layout.span(shape)) as u64,
                ..self.layout
            },
        }
    }
}

/// # Safety
/// An end that is the program's own memory is valid: a pageable source during this call, any
/// other until the stream has done the copy.
pub unsafe fn copy(driver: &'static Driver, to: End, from: End, shape: Shape, timing: Timing) -> Result {
    let stream = driver.stream(if let Timing::On(handle) = timing { handle } else { 0 });
    let gpu = driver.owner(stream.gpu, "a stream")?;
    if shape.bytes() == 0 {
        return Ok(());
    }
    let target = to.backing(driver, "a copy's destination", shape)?;
    let source = from.backing(driver, "a copy's source", shape)?;

    let staged = (source == Backing::Pageable).then(|| {
        let mut staged = vec![0u8; shape.bytes() as usize];
        // SAFETY: the caller's promise, and the buffer has the shape's size.
        unsafe { strided::copy(shape.packed(staged.as_mut_ptr() as u64), from.layout, shape) };
        staged
    });
    gpu.submit(&stream, move |_| {
        let from = match &staged {
            Some(staged) => shape.packed(staged.as_ptr() as u64),
            None => from.locate(driver, "the source of a queued copy", shape, source),
        };
        let to = to.locate(driver, "the destination of a queued copy", shape, target);
        note(format_args!("gpu{} copy {source:?} to {target:?} {shape:?}", gpu.index));
        // SAFETY: the driver's own memory was just checked; for the rest, the caller's promise.
        unsafe { strided::copy(to, from, shape) };
        Ok(())
    });

    if blocks(timing, target, source, SETTINGS.downloads) {
        stream.lane.mark().wait();
        gpu.health()?;
    }
    Ok(())
}

/// Whether the call returns only after the copy.
fn blocks(timing: Timing, target: Backing, source: Backing, downloads: Downloads) -> bool {
    match timing {
        // Even these may return early if they write to the device from the device or through staging.
        Timing::Synchronous => {
            target != Backing::Device || matches!(source, Backing::Pinned | Backing::Registered)
        }
        Timing::On(_) => target == Backing::Pageable && downloads == Downloads::Blocking,
    }
}

#[cfg(test)]
mod tests {
    use super::Backing::{Device, Pageable, Pinned};
    use super::*;

    #[test]
    fn a_call_waits_only_where_the_documentation_promises() {
        let waits = |timing, target, source| blocks(timing, target, source, Downloads::Deferred);
        assert!(waits(Timing::Synchronous, Pageable, Device) && waits(Timing::Synchronous, Device, Pinned));
        assert!(!waits(Timing::Synchronous, Device, Pageable) && !waits(Timing::Synchronous, Device, Device));
        assert!(!waits(Timing::On(0), Pageable, Device));
        assert!(blocks(Timing::On(0), Pageable, Device, Downloads::Blocking));
        assert!(!blocks(Timing::On(0), Pinned, Device, Downloads::Blocking));
    }
}
