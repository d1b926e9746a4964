//! Gives each piece of a batch's work its time.

use omptarget_plugin::timing::Interval;

use super::event::{Action, Work};

/// Puts a batch's work in order within `batch`. Where the plugin has given no times, copies share theirs by
/// their bytes, unless a kernel is among them, which takes all of it.
pub fn fill_in(mut works: &mut [Work], mut batch: Interval) {
    while !works.is_empty() {
        let untimed = works.iter().take_while(|work| work.time.end == 0).count();
        let (before, rest) = works.split_at_mut(untimed);
        let (start, end) = (
            batch.start,
            rest.first().map_or(batch.end, |next| next.time.start.clamp(batch.start, batch.end)),
        );
        let weight = |work: &Work| {
            if matches!(work.action, Action::Kernel { .. }) { 1 << 62 } else { work.bytes.max(1) as u128 }
        };
        let (all, mut done) = (before.iter().map(weight).sum::<u128>(), 0);
        for work in before {
            done += weight(work);
            work.time =
                Interval { start: batch.start, end: start + (u128::from(end - start) * done / all) as u64 };
            batch.start = work.time.end;
        }
        let Some((timed, later)) = rest.split_first_mut() else { return };
        timed.time = Interval { start: end, end: timed.time.end.clamp(end, batch.end) };
        (batch.start, works) = (timed.time.end, later);
    }
}
