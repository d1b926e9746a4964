//! Handles a kernel's faults outside every block. The worker gets temporary pages with the host's data for
//! that address, so that the kernel can continue.

use omptarget_notice::{Origin, Role};
use omptarget_plugin::Fault;
use omptarget_trap::{Access, Action, PAGE, Paged, Span, memory};
use omptarget_wire::{ARENA, Change};

use super::run::{PendingFault, TemporaryPages};
use super::{Checker, Run};
use crate::model::{Block, BlockLookup, Mapping, PageState, Purpose, host};
use crate::report::{Finding, Kind};

/// The largest range of temporary pages that one fault maps.
const CHUNK: usize = 1 << 20;
/// After this many temporary ranges in one run, memory of unknown size is mapped in whole chunks too.
const MANY_TEMPORARIES: usize = 16;
/// How much of each mapping is searched for the pointer that a kernel has followed.
const SEARCHED: usize = 256 << 10;
/// An access is blamed on a pointer only if it is at most this far after it, or before it.
const REACH_AFTER: usize = 1 << 30;
const REACH_BEFORE: usize = PAGE;
/// Smaller values are taken to be numbers and not pointers.
const LOWEST: usize = 1 << 22;
const POINTER: usize = size_of::<usize>();

/// The pointer through which a kernel has most likely reached host memory.
#[derive(Clone, Copy)]
struct SuspectPointer {
    value: usize,
    origin: Origin,
    /// The pointer's offset in a mapped variable. `None` if the variable is the pointer itself.
    offset: Option<usize>,
}

impl Checker {
    pub(super) fn on_fault_outside_blocks(
        &mut self,
        run: &mut Run,
        pending: &mut PendingFault,
    ) -> Result<(), Box<Fault>> {
        let (address, can_resume) = (pending.access.address, pending.can_resume());
        if can_resume && run.has_temporary_pages(Span::sized(address, 1)) {
            return Ok(());
        }
        let (room, to_host) = match self.arena.look_up(address) {
            BlockLookup::Live(block) => {
                let (key, to_host) = (block.reservation.start, block.to_host);
                let sides = block.reservation.without(block.window.pages);
                self.report_overrun(run, key, address, Some(pending));
                (sides[usize::from(sides[1].contains(address))], to_host)
            }
            BlockLookup::Freed(freed) => {
                let (room, to_host) = (freed.block.reservation, freed.block.to_host);
                self.report_use_after_unmap(run, pending);
                (room, to_host)
            }
            BlockLookup::Elsewhere => return self.on_host_address(run, pending),
        };
        let pages = Span::around(address, CHUNK).clip(room);
        if !can_resume || run.has_temporary_pages(pages) {
            return Err(cannot_resume());
        }
        let of_host = |page: Span| to_host.and_then(|shift| memory::peek(page.moved(shift)));
        let bytes = pages
            .pieces(PAGE)
            .map(|page| of_host(page).unwrap_or_else(|| vec![0; PAGE]))
            .collect::<Vec<_>>()
            .concat();
        self.arena.changes.push(Change::MmapTemporary { address: pages.start, bytes });
        run.temporaries.insert(pages.start, TemporaryPages { pages, original: None });
        Ok(())
    }

    /// `pending` is `None` if the overrun was found after the kernel, from a changed redzone.
    pub(super) fn report_overrun(
        &mut self,
        run: &mut Run,
        key: usize,
        address: usize,
        pending: Option<&mut PendingFault>,
    ) {
        let Some(block) = self.arena.block(key) else { return };
        let (bytes, origin, is_explicit) = (block.bytes, block.origin, block.purpose == Purpose::Explicit);
        let (key, verb) = (
            (Kind::OutOfSection, run.site(), run.name_of(block)),
            pending.as_ref().map_or("writes", |pending| pending.verb()),
        );
        self.report_in_run(run, key, pending, |checker| {
            let (at, name, item) =
                (checker.sources.at(key.1), checker.sources.name(key.2), checker.sources.item(key.2));
            let side = if address < bytes.start { "before the start" } else { "past the end" };
            let (byte, size) = (address.wrapping_sub(bytes.start) as isize, bytes.size());
            let message = format!(
                "the region{at} {verb} {side} of {name}: at byte {byte}, where the device has {size} bytes"
            );
            let fix = match is_explicit {
                true => "allocate all that the region uses, or correct the index".into(),
                false => format!(
                    "widen the section in `map({item})` to all that the region uses, or correct the index"
                ),
            };
            Finding { mapped: checker.sources.line(origin), ..checker.finding(key, message, fix) }
        });
    }

    fn report_use_after_unmap(&mut self, run: &mut Run, pending: &mut PendingFault) {
        let BlockLookup::Freed(freed) = self.arena.look_up(pending.access.address) else { return };
        let (Block { reservation, origin, purpose, .. }, unmapped_at) = (freed.block, freed.site);
        let (key, verb) = ((Kind::UseAfterUnmap, run.site(), run.name_of(&freed.block)), pending.verb());
        let pointer = run
            .items()
            .iter()
            .filter(|item| reservation.contains(item.begin))
            .find_map(|item| self.sources.variable(item.origin));
        self.report_in_run(run, key, Some(pending), |checker| {
            let (at, item) = (checker.sources.at(key.1), checker.sources.item(origin));
            let through = pointer.map_or_else(String::new, |name| format!(" through '{name}'"));
            let (what, fix) = match purpose {
                Purpose::Map => (
                    format!(
                        "{}{through} after it was unmapped{}",
                        checker.sources.device_copy_of(origin),
                        checker.sources.at(unmapped_at)
                    ),
                    format!(
                        "unmap it after this region, or keep it with `target enter data map(alloc: {item})`"
                    ),
                ),
                _ => {
                    (format!("device memory{through} after it was freed"), "free it after this region".into())
                }
            };
            let [mapped, unmapped] = [origin, unmapped_at].map(|origin| checker.sources.line(origin));
            Finding { mapped, unmapped, ..checker.finding(key, format!("the region{at} {verb} {what}"), fix) }
        });
    }

    fn on_host_address(&mut self, run: &mut Run, pending: &mut PendingFault) -> Result<(), Box<Fault>> {
        let (address, can_resume) = (pending.access.address, pending.can_resume());
        let heap = host::memory().block_at(address);
        let extent = heap.map(Span::inner_pages).filter(|pages| pages.contains(address));
        let sizes = if extent.is_some() || run.temporaries.len() > MANY_TEMPORARIES {
            &[CHUNK, PAGE][..]
        } else {
            &[PAGE]
        };
        let mut choices = sizes
            .iter()
            .map(|&size| Span::around(address, size))
            .map(|pages| pages.clip(extent.unwrap_or(pages)));
        let found = choices.find_map(|pages| {
            (can_resume && !ARENA.contains(address) && !run.has_temporary_pages(pages)).then_some(())?;
            self.pairs
                .overlapping(pages)
                .for_each(|pair| pair.watch.transition(pages, PageState::PROTECTED, PageState::Written));
            Some((pages, memory::peek(pages)?))
        });
        let is_allowed = self.is_unified || self.pinned.iter().any(|pinned| pinned.contains(address));
        if !is_allowed || found.is_none() {
            // After an earlier mistake the pointer may be garbage, and a report would mislead.
            let suspect = self.find_suspect(run, address, heap);
            if run.findings.is_empty() || found.is_some() && suspect.is_some() {
                self.report_unmapped(run, pending, suspect, heap);
            }
        }
        let (pages, bytes) = found.ok_or_else(cannot_resume)?;
        run.temporaries.insert(pages.start, TemporaryPages { pages, original: Some(bytes.clone()) });
        self.arena.changes.push(Change::MmapTemporary { address: pages.start, bytes });
        Ok(())
    }

    fn find_suspect(&mut self, run: &Run, address: usize, heap: Option<Span>) -> Option<SuspectPointer> {
        let values = run.items().iter().filter(|item| {
            item.role == Role::Value
                && [0, POINTER].contains(&item.size)
                && run.arguments.contains(&item.begin)
        });
        let mut pointers: Vec<_> = values
            .map(|item| SuspectPointer { value: item.begin, origin: item.origin, offset: None })
            .collect();
        let near =
            Span { start: address.saturating_sub(REACH_AFTER), end: address.saturating_add(REACH_BEFORE) };
        for &key in &run.blocks {
            let Some(window) = self.arena.block(key).map(|block| block.window) else { continue };
            for &Mapping { host, address: start, origin, .. } in self.mappings.overlapping(window.pages) {
                let skipped = host.start.wrapping_neg() % POINTER;
                let bytes = window.get(Span::between(start + skipped, start + host.size().min(SEARCHED)));
                let words = bytes.as_chunks().0.iter().map(|&word| usize::from_ne_bytes(word)).enumerate();

                pointers.extend(words.filter(|&(_, value)| near.contains(value) && value >= LOWEST).map(
                    |(index, value)| SuspectPointer {
                        value,
                        origin,
                        offset: Some(skipped + index * POINTER),
                    },
                ));
            }
        }
        pointers.retain(|pointer| near.contains(pointer.value) && !(1..LOWEST).contains(&pointer.value));
        let is_elsewhere = |value| heap.is_some_and(|heap| !heap.contains(value));
        pointers.into_iter().min_by_key(|pointer| {
            (is_elsewhere(pointer.value), pointer.value > address, pointer.value.abs_diff(address))
        })
    }

    fn report_unmapped(
        &mut self,
        run: &mut Run,
        pending: &mut PendingFault,
        suspect: Option<SuspectPointer>,
        heap: Option<Span>,
    ) {
        let (access, verb) = (pending.access, pending.verb());
        let (site, origin) = (run.site(), suspect.map(|suspect| suspect.origin).unwrap_or_default());
        let key = (Kind::UnmappedAccess, site, origin);
        self.report_in_run(run, key, Some(pending), |checker| {
            let (what, fix) = checker.describe_unmapped(access, suspect, heap);
            let message = format!("the region{} {verb} {what}", checker.sources.at(site));
            let mapped =
                suspect.and_then(|suspect| suspect.offset).and_then(|_| checker.sources.line(origin));
            Finding { mapped, ..checker.finding(key, message, fix) }
        });
    }

    /// Describes what the kernel accessed, and the fix.
    fn describe_unmapped(
        &self,
        access: Access,
        suspect: Option<SuspectPointer>,
        heap: Option<Span>,
    ) -> (String, String) {
        // Only the first access is seen, so `to` could lose later writes.
        let address = access.address;
        let size = heap
            .map_or_else(String::new, |heap| format!("; the host has allocated {} bytes there", heap.size()));
        let origin = suspect.map(|suspect| suspect.origin).unwrap_or_default();
        let (name, item) = (self.sources.name(origin), self.sources.item(origin));
        let pointer = item.split('[').next().unwrap_or_default();
        match suspect {
            _ if access.action == Action::Execute => (
                "code that is not the device's".into(),
                "take the function's address on the device, or declare it `indirect`".into(),
            ),
            Some(SuspectPointer { value: 0, .. }) => (
                format!("through {name}, which is null"),
                "give it something to point to, and map that".into(),
            ),
            Some(SuspectPointer { offset: None, .. }) => (
                format!("host memory through {name}, which points to nothing that is mapped"),
                format!("add `map(tofrom: {pointer}[0:LENGTH])`{size}"),
            ),
            Some(SuspectPointer { offset: Some(offset), .. }) => (
                format!(
                    "host memory through the pointer at byte {offset} of {name}, \
                     which is not attached to mapped data"
                ),
                format!(
                    "map what it points to, by that pointer's own name: `map(tofrom: POINTER[0:LENGTH])`{size}"
                ),
            ),
            None if address < LOWEST => (
                format!(
                    "address {address:#x}, through a null pointer or a `link` variable that is not mapped"
                ),
                "map the variable, or what the pointer is to point to".into(),
            ),
            None => (
                format!("address {address:#x}, which is not device memory"),
                "map the data, or correct the pointer".into(),
            ),
        }
    }

    /// Removes the temporary pages, and copies the kernel's writes to the host. `returned` has the final
    /// contents of `Run::pages_to_write_back`.
    pub fn release_temporary_pages(&mut self, run: Run, returned: Vec<Vec<u8>>) {
        self.arena.changes.extend(run.temporaries.values().map(|temporary| Change::Remove(temporary.pages)));
        let originals = run
            .temporaries
            .into_values()
            .filter_map(|temporary| Some((temporary.pages, temporary.original?)));
        for ((pages, original), now) in originals.zip(returned).filter(|((_, original), now)| original != now)
        {
            self.pairs
                .overlapping(pages)
                .for_each(|pair| pair.watch.transition(pages, PageState::PROTECTED, PageState::Written));
            // Write only the changed bytes, because the host may have changed their neighbours meanwhile.
            let is_changed: Vec<_> =
                original.iter().zip(&now).map(|(original, now)| original != now).collect();
            let mut offset = 0;
            for bytes in is_changed.chunk_by(|one, next| one == next) {
                if bytes[0] {
                    // SAFETY: a kernel on the host's CPU would have written there too.
                    unsafe { memory::poke(pages.start + offset, &now[offset..offset + bytes.len()]) };
                }
                offset += bytes.len();
            }
        }
    }
}

fn cannot_resume() -> Box<Fault> {
    Fault::other("it cannot go on after that access")
}
