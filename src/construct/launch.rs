//! Gives a kernel its arguments and its private copies.

use std::sync::atomic::Ordering;

use omptarget_plugin::batch::{Op, Route};

use super::submit::Submitter;
use super::workspace::Buffers;
use super::{Error, diagnose};
use crate::abi::{Arguments, KernelCall, MapItem, Maps};
use crate::device::{Capabilities, Layout};
use crate::mapping::{Backend, BlockId, Memory, Original, Plan, Table};
use crate::observe::MaybeTrace;
use crate::observe::event::{Backing, Change, Mapping, RefcountChange};
use crate::registry::Kernel;
use crate::support::sync::assert_no_lock_held;

/// The block that holds a region's private copies, if it has any.
#[must_use]
pub(super) struct Privates(Option<(usize, BlockId)>);

impl Privates {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    #[inline(always)]
    pub fn free(self, submitter: &Submitter<impl MaybeTrace>) {
        if let Self(Some((block, block_id))) = self {
            submitter.memory().free(block, block_id);
            submitter.spare.release(&submitter.device.pool);
        }
    }
}

/// Completes `call.launch`, which then points into `buffers`. What fills the private copies is added to their `ops`.
#[inline(always)]
pub(super) fn prepare(
    submitter: &mut Submitter<impl MaybeTrace>,
    buffers: &mut Buffers,
    kernel: Kernel,
    call: &mut KernelCall,
) -> Result<Privates, Error> {
    let has_privates = !buffers.decoder.maps.privates.is_empty();
    let privates = Privates(if has_privates { Some(copy_privates(submitter, buffers)?) } else { None });
    let Maps { items, arguments, .. } = &mut buffers.decoder.maps;
    if !items.is_empty() {
        translate_items(arguments, items, &buffers.plan);
    }
    if !arguments.pointers.is_empty() && submitter.device.has_functions.load(Ordering::Relaxed) {
        translate_functions(arguments, &submitter.device.table);
    }
    let launch = &mut call.launch;
    (launch.kernel, launch.convention) = (kernel.handle, call.convention.unwrap_or(kernel.convention));
    let words = arguments.words(launch.convention);
    (launch.arguments, launch.argument_count) = (words.as_ptr(), words.len());
    assert_no_lock_held();
    Ok(privates)
}

/// Packs the private copies into one block, points their arguments to it, and lists the operations that fill it.
///
/// ```c
/// #pragma omp target firstprivate(weights) private(scratch)
/// ```
#[inline(never)]
fn copy_privates(
    submitter: &mut Submitter<impl MaybeTrace>,
    buffers: &mut Buffers,
) -> Result<(usize, BlockId), Error> {
    let (Buffers { decoder, plan, private_shifts: shifts, ops }, device) = (buffers, submitter.device);
    let (maps, mut layout) = (&mut decoder.maps, Layout::default());
    shifts.clear();
    for private in &maps.privates {
        let span = private.span;
        shifts.push(layout.place(Original { span, base: span.start }).wrapping_sub(span.start));
    }
    let size = layout.size();
    let allocated = device.pool.allocate_private(size.max(1));
    let (block, block_id) =
        allocated.map_err(|fault| diagnose::allocation(device, size, " for private variables", &fault))?;

    if device.device.has(Capabilities::COSTLY_CALLS) {
        ops.push(Op::Fresh { address: block, size });
    }
    for (private, shift) in maps.privates.iter().zip(shifts.iter_mut()) {
        *shift = shift.wrapping_add(block);
        let (host, address) = (private.span, private.span.start.wrapping_add(*shift));
        if let Some(argument) = private.argument {
            let base = maps.arguments.word(argument);
            *base = base.wrapping_add(*shift);
        }
        if private.is_initialized {
            ops.push(Op::Copy {
                route: Route::Upload,
                destination: address,
                source: host.start,
                size: host.size(),
            });
        }
        if submitter.trace.get().is_some() {
            let (origin, backing) = (submitter.origin(private.name), Backing::Private);
            let mapping = Mapping { host, base: host.start, address, dynamic: 0, hold: 0, backing, origin };
            submitter.note(Change { mapping, refcount: RefcountChange::Created, is_hold: false });
        }
    }
    for capture in &maps.captures {
        if let Some(value) = plan.translate(capture.item, maps.items[capture.item].base) {
            ops.push(Op::Store { address: capture.pointer.wrapping_add(shifts[capture.private]), value });
        }
    }
    Ok((block, block_id))
}

/// A pointer to nothing that is mapped keeps its value (OpenMP 5.2, 5.8.6).
#[inline(never)]
fn translate_items(arguments: &mut Arguments, items: &[MapItem], plan: &Plan) {
    for (item, shift) in items.iter().zip(plan.shifts()) {
        if let Some((argument, shift)) = item.argument.zip(shift) {
            *arguments.word(argument) = item.base.wrapping_add(shift);
        }
    }
}

#[inline(never)]
fn translate_functions(arguments: &mut Arguments, table: &Table) {
    for index in 0..arguments.pointers.len() {
        let pointer = arguments.word(arguments.pointers[index]);
        if *pointer != 0 {
            *pointer = table.device_function(*pointer).unwrap_or(*pointer);
        }
    }
}
