//! OpenMP's map rules written as plainly as can be: byte by byte, over an unsorted list.

use super::device::{HOST_SIZE, POISON};
use crate::abi::{MapItem, Modifiers};
use crate::support::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Byte {
    Data(u8),
    /// Part of an attached pointer.
    Attached,
}

#[derive(Clone, Debug)]
pub struct Mapping {
    pub span: Span,
    pub base: usize,
    pub dynamic: u64,
    pub hold: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refused;

#[derive(Clone)]
pub struct Model {
    pub host: Vec<u8>,
    /// By host address.
    pub device: Vec<Byte>,
    pub mappings: Vec<Mapping>,
}

fn meet(one: Span, other: Span) -> bool {
    (one.start..one.end).any(|byte| other.contains(byte))
}

fn has(item: &MapItem, modifier: Modifiers) -> bool {
    item.modifiers.contains(modifier)
}

impl Model {
    pub fn new(host: Vec<u8>) -> Self {
        Self { host, device: vec![Byte::Data(POISON); HOST_SIZE], mappings: Vec::new() }
    }

    pub fn container(&self, byte: usize) -> Option<usize> {
        self.mappings.iter().position(|mapping| mapping.span.contains(byte))
    }

    /// The mapping that holds the address, or else a neighbour whose base lies beyond it.
    pub fn pointee(&self, address: usize) -> Option<usize> {
        let below = (0..address)
            .rev()
            .find_map(|byte| self.container(byte))
            .filter(|&at| address <= self.mappings[at].base);
        let above = (address..HOST_SIZE)
            .find_map(|byte| self.container(byte))
            .filter(|&at| self.mappings[at].base <= address);
        self.container(address).or(below).or(above)
    }

    /// The mappings that an item names.
    pub fn named(&self, item: &MapItem) -> Vec<usize> {
        if item.span.is_empty() {
            return self.pointee(item.span.start).into_iter().collect();
        }
        (0..self.mappings.len()).filter(|&at| meet(self.mappings[at].span, item.span)).collect()
    }

    fn is_all_mapped(&self, item: &MapItem) -> bool {
        !self.named(item).is_empty()
            && (item.span.start..item.span.end).all(|byte| self.container(byte).is_some())
    }

    fn copy(&mut self, item: &MapItem, direction: Modifiers, is_due: impl Fn(&Self, usize) -> bool) {
        let is_copied = has(item, direction) && (direction == Modifiers::TO || self.is_all_mapped(item));
        for byte in (item.span.start..item.span.end).filter(|_| is_copied) {
            if self.container(byte).is_some_and(|at| is_due(self, at) || has(item, Modifiers::ALWAYS))
                && let Byte::Data(on_device) = &mut self.device[byte]
            {
                if direction == Modifiers::TO {
                    *on_device = self.host[byte]
                } else {
                    self.host[byte] = *on_device
                }
            }
        }
    }

    /// The mappings whose dynamic or hold count the construct changes, each once.
    fn counted(&self, items: &[MapItem], hold: bool) -> Vec<usize> {
        let is_named = |at: &usize| {
            items.iter().any(|item| has(item, Modifiers::HOLD) == hold && self.named(item).contains(at))
        };
        (0..self.mappings.len()).filter(is_named).collect()
    }

    /// Returns how many mappings there were before. The new ones come after them.
    pub fn enter(&mut self, items: &[MapItem]) -> Result<usize, Refused> {
        let old = self.mappings.len();
        let mut absent: Vec<_> = items.iter().filter(|item| !item.span.is_empty()).collect();
        for item in &absent {
            let is_within = self.mappings.iter().any(|mapping| mapping.span.covers(item.span));
            if !is_within && (has(item, Modifiers::PRESENT) || !self.named(item).is_empty()) {
                return Err(Refused);
            }
        }
        absent.retain(|item| self.named(item).is_empty());
        absent.sort_by_key(|item| item.span.start);
        for item in absent {
            match self.mappings[old..].last_mut().filter(|last| meet(last.span, item.span)) {
                Some(last) => last.span = last.span.hull(item.span),
                None => self.mappings.push(Mapping { span: item.span, base: item.base, dynamic: 0, hold: 0 }),
            }
        }
        if items
            .iter()
            .any(|item| has(item, Modifiers::PRESENT) && !self.named(item).iter().any(|&at| at < old))
        {
            self.mappings.truncate(old);
            return Err(Refused);
        }
        for at in old..self.mappings.len() {
            let span = self.mappings[at].span;
            self.device[span.start..span.end].fill(Byte::Data(POISON));
        }
        self.counted(items, false).into_iter().for_each(|at| self.mappings[at].dynamic += 1);
        self.counted(items, true).into_iter().for_each(|at| self.mappings[at].hold += 1);
        items.iter().for_each(|item| self.copy(item, Modifiers::TO, |_, at| at >= old));
        Ok(old)
    }

    fn check_present(&self, items: &[MapItem]) -> Result<(), Refused> {
        items
            .iter()
            .all(|item| !has(item, Modifiers::PRESENT) || self.is_all_mapped(item))
            .then_some(())
            .ok_or(Refused)
    }

    pub fn exit(&mut self, items: &[MapItem]) -> Result<(), Refused> {
        self.check_present(items)?;
        for at in self.counted(items, false) {
            self.mappings[at].dynamic = self.mappings[at].dynamic.saturating_sub(1);
        }
        for at in self.counted(items, true) {
            self.mappings[at].hold = self.mappings[at].hold.saturating_sub(1);
        }
        for item in items.iter().filter(|item| has(item, Modifiers::DELETE)) {
            self.named(item).into_iter().for_each(|at| self.mappings[at].dynamic = 0);
        }
        let is_dead = |mapping: &Mapping| mapping.dynamic == 0 && mapping.hold == 0;
        items
            .iter()
            .for_each(|item| self.copy(item, Modifiers::FROM, |model, at| is_dead(&model.mappings[at])));
        self.mappings.retain(|mapping| !is_dead(mapping));
        Ok(())
    }

    pub fn update(&mut self, items: &[MapItem]) -> Result<(), Refused> {
        self.check_present(items)?;
        for item in items {
            self.copy(item, item.modifiers & (Modifiers::TO | Modifiers::FROM), |_, _| true);
        }
        Ok(())
    }
}
