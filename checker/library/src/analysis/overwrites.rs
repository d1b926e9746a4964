//! A directive's copy that replaces newer bytes by older ones.

use omptarget_notice::Phase;
use omptarget_trap::{PAGE, Span, memory};

use super::Checker;
use crate::model::{Overwrite, PageState, Pair};
use crate::report::Kind;

/// No number is wider.
const MAX_MARKER: usize = 8;

/// Whether the host has filled all of `span` with one value, as programs do to be sure that a result is new.
fn is_cleared(span: Span) -> bool {
    let mut pieces = span.pieces(PAGE).map(|piece| Span { end: piece.end + MAX_MARKER, ..piece }.clip(span));
    pieces.all(|piece| {
        memory::peek(piece)
            .is_some_and(|bytes| bytes.iter().zip(bytes.iter().skip(MAX_MARKER)).all(|(a, b)| a == b))
    })
}

fn first_lost_write(pair: &Pair, host: Span) -> Option<usize> {
    let first = pair.first_newer_on_host(host)?;
    let brings_results = !pair.users.is_empty();
    (!brings_results || !is_cleared(host)).then_some(first)
}

impl Checker {
    /// Call this before `device` is copied over `host`.
    pub(super) fn check_for_lost_write(&mut self, host: Span, device: Span) {
        let Some(site) =
            self.directive().filter(|directive| !directive.is_deferred).map(|directive| directive.site)
        else {
            return;
        };
        // Where kernels were not compared with the host, they may have written later than it.
        let Some(pair) =
            self.pairs.between(host.start, device.start).filter(|pair| pair.is_always_compared())
        else {
            return;
        };
        let Some(first) = first_lost_write(pair, host) else { return };
        let (key, offset) = ((Kind::LostHostWrite, site, pair.origin), first - pair.watch.bytes.start);
        if !self.report.repeat(key) {
            let (at, name, item) =
                (self.sources.at(site), self.sources.name(key.2), self.sources.item(key.2));
            let message = format!(
                "the directive{at} copies {name} back over what the host has written at byte {offset}"
            );
            let fix = format!(
                "send the host's change first, with `target update to` of that part of `{item}`, or make it after the \
                 copy; if the host's value is not needed, suppress this"
            );
            self.report.add(key, self.finding(key, message, fix));
        }
    }

    /// Call this before `host`, which is readable, is copied over `device`. Resetting the device in this way is
    /// right, so it is reported only if the host then reads the bytes as if they were results.
    pub(super) fn find_overwrite(&mut self, host: Span, device: Span) -> Option<Overwrite> {
        let site = self.directive().filter(|it| it.phase == Phase::Update && it.may_step)?.site;
        let start = self.pairs.between(host.start, device.start)?.watch.bytes.start;
        let states = [PageState::ReadOnly, PageState::Unwatched];
        let states = if self.is_stepped_for(start) { &states[..] } else { &states[..1] };
        let pair =
            self.pairs.get(start).filter(|pair| pair.watch.runs(host, &[PageState::Written]).is_empty())?;
        let writer = *pair.users.last().filter(|_| !pair.is_newer_on_host(host))?;
        let first =
            states.iter().filter_map(|&state| pair.find_newer_on_device(host, state, |_| true)).min()?;
        Some(Overwrite { bytes: Span { start: first, end: host.end }, site, writer })
    }
}
