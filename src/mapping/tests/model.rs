//! OpenMP's map rules written as plainly as can be: byte by byte, over an unsorted list.

use super::device::{HOST_SIZE, POISON};
use crate::abi::{Claim, Modifiers};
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

fn has(claim: &Claim, modifier: Modifiers) -> bool {
    claim.modifiers.contains(modifier)
}

impl Model {
    pub fn new(host: Vec<u8>) -> Self {
        Self { host, device: vec![Byte::Data(POISON); HOST_SIZE], mappings: Vec::new() }
    }

    pub fn holder(&self, byte: usize) -> Option<usize> {
        self.mappings.iter().position(|mapping| mapping.span.contains(byte))
    }

    /// The mapping that holds the address, or else a neighbour whose base lies beyond it.
    pub fn pointee(&self, address: usize) -> Option<usize> {
        let below = (0..address)
            .rev()
            .find_map(|byte| self.holder(byte))
            .filter(|&at| address <= self.mappings[at].base);
        let above = (address..HOST_SIZE)
            .find_map(|byte| self.holder(byte))
            .filter(|&at| self.mappings[at].base <= address);
        self.holder(address).or(below).or(above)
    }

    /// The mappings that a claim names.
    pub fn named(&self, claim: &Claim) -> Vec<usize> {
        if claim.span.is_empty() {
            return self.pointee(claim.span.start).into_iter().collect();
        }
        (0..self.mappings.len()).filter(|&at| meet(self.mappings[at].span, claim.span)).collect()
    }

    fn is_all_mapped(&self, claim: &Claim) -> bool {
        !self.named(claim).is_empty()
            && (claim.span.start..claim.span.end).all(|byte| self.holder(byte).is_some())
    }

    fn copy(&mut self, claim: &Claim, direction: Modifiers, is_due: impl Fn(&Self, usize) -> bool) {
        for byte in (claim.span.start..claim.span.end).filter(|_| has(claim, direction)) {
            if self.holder(byte).is_some_and(|at| is_due(self, at) || has(claim, Modifiers::ALWAYS))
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
    fn counted(&self, claims: &[Claim], hold: bool) -> Vec<usize> {
        let is_named = |at: &usize| {
            claims.iter().any(|claim| has(claim, Modifiers::HOLD) == hold && self.named(claim).contains(at))
        };
        (0..self.mappings.len()).filter(is_named).collect()
    }

    /// Returns how many mappings there were before. The new ones come after them.
    pub fn enter(&mut self, claims: &[Claim]) -> Result<usize, Refused> {
        let old = self.mappings.len();
        let mut absent: Vec<_> = claims.iter().filter(|claim| !claim.span.is_empty()).collect();
        for claim in &absent {
            let is_within = self.mappings.iter().any(|mapping| mapping.span.covers(claim.span));
            if !is_within && (has(claim, Modifiers::PRESENT) || !self.named(claim).is_empty()) {
                return Err(Refused);
            }
        }
        absent.retain(|claim| self.named(claim).is_empty());
        absent.sort_by_key(|claim| claim.span.start);
        for claim in absent {
            match self.mappings[old..].last_mut().filter(|last| meet(last.span, claim.span)) {
                Some(last) => last.span = last.span.hull(claim.span),
                None => {
                    self.mappings.push(Mapping { span: claim.span, base: claim.base, dynamic: 0, hold: 0 })
                }
            }
        }
        if claims
            .iter()
            .any(|claim| has(claim, Modifiers::PRESENT) && !self.named(claim).iter().any(|&at| at < old))
        {
            self.mappings.truncate(old);
            return Err(Refused);
        }
        for at in old..self.mappings.len() {
            let span = self.mappings[at].span;
            self.device[span.start..span.end].fill(Byte::Data(POISON));
        }
        self.counted(claims, false).into_iter().for_each(|at| self.mappings[at].dynamic += 1);
        self.counted(claims, true).into_iter().for_each(|at| self.mappings[at].hold += 1);
        claims.iter().for_each(|claim| self.copy(claim, Modifiers::TO, |_, at| at >= old));
        Ok(old)
    }

    fn check_present(&self, claims: &[Claim]) -> Result<(), Refused> {
        claims
            .iter()
            .all(|claim| !has(claim, Modifiers::PRESENT) || self.is_all_mapped(claim))
            .then_some(())
            .ok_or(Refused)
    }

    pub fn exit(&mut self, claims: &[Claim]) -> Result<(), Refused> {
        self.check_present(claims)?;
        for at in self.counted(claims, false) {
            self.mappings[at].dynamic = self.mappings[at].dynamic.saturating_sub(1);
        }
        for at in self.counted(claims, true) {
            self.mappings[at].hold = self.mappings[at].hold.saturating_sub(1);
        }
        for claim in claims.iter().filter(|claim| has(claim, Modifiers::DELETE)) {
            self.named(claim).into_iter().for_each(|at| self.mappings[at].dynamic = 0);
        }
        let is_dead = |mapping: &Mapping| mapping.dynamic == 0 && mapping.hold == 0;
        claims
            .iter()
            .for_each(|claim| self.copy(claim, Modifiers::FROM, |model, at| is_dead(&model.mappings[at])));
        self.mappings.retain(|mapping| !is_dead(mapping));
        Ok(())
    }

    pub fn update(&mut self, claims: &[Claim]) -> Result<(), Refused> {
        self.check_present(claims)?;
        for claim in claims {
            self.copy(claim, claim.modifiers & (Modifiers::TO | Modifiers::FROM), |_, _| true);
        }
        Ok(())
    }
}
