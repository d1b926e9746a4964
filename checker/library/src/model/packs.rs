//! Cuts large blocks into slots, for small mappings that do not get pages of their own.

use std::collections::BTreeMap;

use omptarget_trap::Span;

use super::{Arena, Purpose};

const PACK_SIZE: usize = 1 << 20;

#[derive(Default)]
pub struct Packs {
    /// The addresses of the free slots, by device and size.
    free: BTreeMap<(u32, usize), Vec<usize>>,
    /// The device and the size of the slots, by the start of their pack.
    kinds: BTreeMap<usize, (u32, usize)>,
}

impl Packs {
    /// The address is aligned to the size, up to a page.
    pub fn allocate(&mut self, arena: &mut Arena, device: u32, size: usize) -> Option<usize> {
        let kind @ (_, size) = (device, size.next_power_of_two());
        let free = self.free.entry(kind).or_default();
        if free.is_empty() {
            let bytes = arena.allocate(device, PACK_SIZE, 1, Purpose::Pack)?.bytes;
            self.kinds.insert(bytes.start, kind);
            free.extend((bytes.start..bytes.end).step_by(size).rev());
        }
        free.pop()
    }

    /// Returns the slot. `None` if the address is not in a pack.
    pub fn free(&mut self, address: usize) -> Option<Span> {
        let (start, &kind) =
            self.kinds.range(..=address).next_back().filter(|(start, _)| address - *start < PACK_SIZE)?;
        let slot = Span::around(address - start, kind.1).moved(*start);
        self.free.entry(kind).or_default().push(slot.start);
        Some(slot)
    }
}
