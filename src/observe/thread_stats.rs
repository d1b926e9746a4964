//! Where each thread records for the summary and the profile, so that threads share no lock.

use std::sync::atomic::{AtomicU32, Ordering};

use super::sinks::profile::Track;
use super::sinks::summary::Tally;
use crate::support::sync::{Guard, Mutex, Rank};

pub struct Page {
    pub tally: Tally,
    pub track: Track,
}

/// A thread that ends leaves its page to the next, so their number stays bounded.
pub(super) struct Pages {
    all: Vec<&'static Mutex<Page>>,
    unused: Vec<&'static Mutex<Page>>,
}

pub(super) static PAGES: Mutex<Pages> =
    Mutex::new(Rank::Pages, Pages { all: Vec::new(), unused: Vec::new() });
/// Counts the forks that led to this process.
static EPOCH: AtomicU32 = AtomicU32::new(0);

/// A thread's hold on a page, and the epoch that it is good for.
#[derive(Default)]
pub struct Ledger(Option<(&'static Mutex<Page>, u32)>);

impl Ledger {
    #[inline]
    pub fn page(&mut self) -> Guard<'static, Page> {
        self.current().unwrap_or_else(|| self.open()).lock()
    }

    #[inline]
    fn current(&self) -> Option<&'static Mutex<Page>> {
        self.0.filter(|&(_, epoch)| epoch == EPOCH.load(Ordering::Relaxed)).map(|(page, _)| page)
    }

    #[cold]
    fn open(&mut self) -> &'static Mutex<Page> {
        let mut pages = PAGES.lock();
        let page = pages.unused.pop().unwrap_or_else(|| {
            let page = Page { tally: Tally::default(), track: Track::new(pages.all.len() + 1) };
            let page = &*Box::leak(Box::new(Mutex::new(Rank::Page, page)));
            pages.all.push(page);
            page
        });
        self.0 = Some((page, EPOCH.load(Ordering::Relaxed)));
        page
    }
}

impl Drop for Ledger {
    fn drop(&mut self) {
        if let Some(page) = self.current() {
            PAGES.lock().unused.push(page);
        }
    }
}

impl Pages {
    /// In a child process, which reports only its own work. Other threads' pages may be locked for good.
    pub fn forget(&mut self) {
        (self.all, self.unused) = Default::default();
        EPOCH.fetch_add(1, Ordering::Relaxed);
    }
}

pub fn for_each_page(mut visit: impl FnMut(&mut Page)) {
    PAGES.lock().all.iter().for_each(|page| visit(&mut page.lock()));
}
