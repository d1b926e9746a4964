//! Small mappings that share pages, because pages of their own would cost far more than the program's own work.
//! Only writes just past their ends are found.

use omptarget_notice::Phase;
use omptarget_trap::Span;

use super::Checker;
use crate::model::poison;
use crate::report::Kind;

/// A directive's first mappings are never packed.
const UNPACKED_PER_DIRECTIVE: u32 = 64;
/// With more blocks than this, mappings up to this size are packed.
const MANY_BLOCKS: usize = 512;
const MAX_SIZE_AMONG_MANY: usize = 64 << 10;
/// So are a region's own up to this size, on runs that are not checked in detail.
const MAX_SIZE_IN_REGION: usize = 1 << 10;
const REDZONE: usize = 64;

const MANY_MAPPINGS: &str = "the program has very many small mappings, so only the first ones of each directive are \
    checked for unwritten and stale data";

impl Checker {
    pub(super) fn is_to_be_packed(&mut self, size: usize) -> bool {
        let is_among_many = size <= MAX_SIZE_AMONG_MANY && self.arena.block_count() > MANY_BLOCKS;
        let is_repeated = size <= MAX_SIZE_IN_REGION
            && self.directive().is_some_and(|it| it.phase == Phase::Region && !it.is_sampled);
        let count = self.packable.entry(self.site()).or_default();
        *count = count.saturating_add((is_among_many || is_repeated).into());
        let is_packed = (is_among_many || is_repeated) && *count > UNPACKED_PER_DIRECTIVE;
        if is_packed && !is_repeated {
            self.report.note(MANY_MAPPINGS);
        }
        is_packed
    }

    pub(super) fn allocate_packed(&mut self, device: u32, size: usize) -> Option<usize> {
        let address = self.packs.allocate(&mut self.arena, device, size + REDZONE)?;
        poison::fill(self.arena.block(address)?.window, Span::sized(address, size + REDZONE));
        if self.has_external_access {
            self.arena.expose(address);
        }
        Some(address)
    }

    pub(super) fn free_packed(&mut self, slot: Span) {
        let Some(window) = self.arena.block(slot.start).map(|block| block.window) else { return };
        for mapping in self.remove_mappings(slot) {
            let bytes = mapping.on_device();
            self.advisor.unmapped(&mapping, window.get(bytes));
            if let Some(address) = poison::first_change(window, Span::sized(bytes.end, REDZONE).clip(slot)) {
                let key @ (_, site, origin) = (Kind::OutOfSection, self.site(), mapping.origin);
                let (name, at) = (self.sources.name(origin), self.sources.at(site));
                let (byte, size) = (address - bytes.start, bytes.size());
                let message = format!(
                    "a region has written past the end of {name}, which is unmapped{at}: at byte {byte} of {size}"
                );
                let fix = "widen the section to all that the region uses, or correct the index".into();
                self.report.add(key, self.finding(key, message, fix));
            }
        }
    }
}
