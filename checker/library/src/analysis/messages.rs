//! Checks the buffers that the program gives to MPI. With MPI no page is protected, so each pair has a snapshot.

use omptarget_trap::Span;

use super::Checker;
use super::host_reads::{Mistake, Reader};
use crate::model::PageState;

impl Checker {
    /// Offers `is_wanted` each byte of `host` that is newer on the device, and returns the first that it takes.
    pub fn find_stale(&mut self, host: Span, mut is_wanted: impl FnMut(usize) -> bool) -> Option<usize> {
        let starts = Vec::from_iter(self.pairs.overlapping(host).map(|pair| pair.watch.bytes.start));
        starts.into_iter().find_map(|start| {
            let is_stepped = self.is_stepped_for(start);
            let pair = self.pairs.get(start).filter(|pair| is_stepped || pair.unmapped_at.is_none())?;
            pair.find_newer_on_device(host, PageState::Unwatched, &mut is_wanted)
        })
    }

    pub fn report_sent(&mut self, address: usize, routine: &'static str) {
        self.report_host_read(Mistake::Stale, address, Reader::Message(routine));
    }

    /// A message is about to be received at this address, which may be the host's or the device's.
    pub fn note_receive(&mut self, address: usize) {
        let first = Span::sized(address, 1);
        self.pairs.overlapping(first).for_each(|pair| {
            // The message may have the old values, so the host's copy can look stale afterwards and be right.
            pair.users.clear();
            pair.is_exposed = false;
        });
        self.for_pairs_in(first, |pair, _| pair.is_exposed = true);
    }
}
