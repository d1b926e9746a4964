//! Advice about needless transfers: which copies are needless, when that is worth saying, and in which words.
//!
//! The checker and `--advise` each watch the data in their own way, and share the rest.

use crate::findings::{Finding, SourceLine};
use crate::kind::Kind;
use crate::units::Size;

/// A smaller allocation costs no more than the directive itself.
pub const MIN_ALLOCATED: usize = 256;
/// Up to this size, a copy's time on a GPU is nearly all latency.
pub const MAX_SMALL_COPY: usize = 1024;
/// A smaller copy costs no more than the directive itself, so it takes `MIN_SMALL_COPIES` of them to matter.
const MAX_TINY_COPY: u64 = 64;
/// Needless copies are reported if there are at least this many, with at least this many bytes in total.
const MIN_COPIES: u64 = 3;
const MIN_WASTED: u64 = 2048;
/// They are also reported if they uploaded at least this many bytes again.
const MIN_RESENT: u64 = 64 << 10;
const MIN_ALLOCATIONS: u64 = 8;
const MIN_SMALL_COPIES: u64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Advice {
    DuplicateTransfer,
    RoundTrip,
    RepeatedAllocation,
    FrequentSmallCopies,
}

/// The latest transfer of some data.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum LastTransfer {
    #[default]
    None,
    Uploaded,
    /// The host received new data.
    Downloaded,
    /// The host received the data that it had sent.
    DownloadedUnchanged,
}

impl LastTransfer {
    /// Notes an upload, and says why it is needless. `is_same` says that it has the bytes of the latest transfer.
    pub fn upload(&mut self, is_same: bool) -> Option<Advice> {
        match std::mem::replace(self, Self::Uploaded) {
            Self::Downloaded if is_same => Some(Advice::RoundTrip),
            Self::Uploaded | Self::DownloadedUnchanged if is_same => Some(Advice::DuplicateTransfer),
            _ => None,
        }
    }

    /// The same for a download.
    pub fn download(&mut self, is_same: bool) -> Option<Advice> {
        let advice;
        (*self, advice) = match *self {
            Self::Uploaded | Self::DownloadedUnchanged if is_same => {
                (Self::DownloadedUnchanged, Some(Advice::RoundTrip))
            }
            Self::Downloaded if is_same => (Self::Downloaded, Some(Advice::DuplicateTransfer)),
            _ => (Self::Downloaded, None),
        };
        advice
    }
}

/// The needless copies or allocations of one variable at one directive.
#[derive(Clone, Copy, Default)]
pub struct Waste {
    pub count: u64,
    pub bytes: u64,
    /// The bytes of the uploads among them.
    pub resent: u64,
}

/// What a piece of advice is about.
pub struct Subject {
    pub variable: Option<String>,
    pub line: Option<SourceLine>,
    /// Another directive whose copy has made these needless.
    pub since: Option<SourceLine>,
    /// It is a call of a routine, and not a directive.
    pub is_call: bool,
}

pub fn times(count: u64) -> String {
    if count == 1 { "once".into() } else { format!("{count} times") }
}

impl Advice {
    pub const ALL: [Self; 4] =
        [Self::DuplicateTransfer, Self::RoundTrip, Self::RepeatedAllocation, Self::FrequentSmallCopies];

    pub fn name(self) -> &'static str {
        match self {
            Self::DuplicateTransfer => "duplicate-transfer",
            Self::RoundTrip => "round-trip",
            Self::RepeatedAllocation => "repeated-allocation",
            Self::FrequentSmallCopies => "frequent-small-copies",
        }
    }

    /// `waste_of` gives each kind of waste of one variable at one directive. `copies` is how often the directive has
    /// copied the variable in its more frequent direction.
    pub fn is_worth_reporting(self, waste_of: &dyn Fn(Self) -> Waste, copies: u64) -> bool {
        let waste = waste_of(self);
        match self {
            // If most copies carry new data, the others are unchanged only by chance.
            Self::DuplicateTransfer | Self::RoundTrip => {
                let is_tiny = waste.bytes < MAX_TINY_COPY * waste.count;
                let min_copies = if is_tiny { MIN_SMALL_COPIES } else { MIN_COPIES };
                (waste.count >= min_copies && waste.bytes >= MIN_WASTED || waste.resent >= MIN_RESENT)
                    && 4 * waste.count >= 3 * copies.saturating_sub(1)
            }
            Self::RepeatedAllocation => waste.count >= MIN_ALLOCATIONS,
            // Needless copies are better left out than joined.
            Self::FrequentSmallCopies => {
                let is_needless = |other: Self| other.is_worth_reporting(waste_of, copies);
                waste.count >= MIN_SMALL_COPIES
                    && !is_needless(Self::DuplicateTransfer)
                    && !is_needless(Self::RoundTrip)
            }
        }
    }

    pub fn finding(self, subject: Subject, waste: Waste) -> Finding {
        let finding = Finding::new(Kind::Waste(self), self.message(&subject, waste), self.fix(&subject));
        let (count, bytes) = (waste.count, Some(waste.bytes));
        Finding { variable: subject.variable, directive: subject.line, count, bytes, ..finding }
    }

    fn message(self, subject: &Subject, Waste { count, bytes, .. }: Waste) -> String {
        let (who, unnamed) = match subject.is_call {
            true => ("the call", "a block"),
            false => ("the directive", "an unnamed variable"),
        };
        let name = subject.variable.as_ref().map_or(unnamed.into(), |name| format!("'{name}'"));
        let since = subject.since.as_ref().map_or_else(String::new, |line| format!(" since {line}"));
        let times = times(count);
        let what = match self {
            Self::DuplicateTransfer => {
                format!("copies {name} again, unchanged{since}, {times}: {bytes} bytes wasted")
            }
            Self::RoundTrip => {
                format!(
                    "copies {name} back to where it came from, unchanged{since}, {times}: {bytes} bytes wasted"
                )
            }
            Self::RepeatedAllocation => {
                format!("allocates {name} again {times}: {bytes} bytes allocated and freed needlessly")
            }
            Self::FrequentSmallCopies => {
                format!("copies {name} {times}, {} at a time", Size(bytes / count.max(1)))
            }
        };
        format!("{who}{} {what}", SourceLine::at(subject.line.as_ref()))
    }

    fn fix(self, subject: &Subject) -> String {
        let item = subject.variable.as_deref().unwrap_or("...");
        let keep = |clause| {
            format!("keep it on the device with `target data map({clause}: {item})` around these directives")
        };
        match (self, subject.is_call) {
            (Self::DuplicateTransfer | Self::RoundTrip, true) => "copy it only when it has changed".into(),
            (Self::RepeatedAllocation, true) => "allocate the block once, and keep it".into(),
            (Self::FrequentSmallCopies, true) => "gather the data, and copy it in one call".into(),
            (Self::DuplicateTransfer, false) => format!("{}, and update it only when it changes", keep("to")),
            (Self::RoundTrip, false) => format!("{}; if no region changes it, map it `to`", keep("tofrom")),
            (Self::RepeatedAllocation, false) => {
                format!("{}, and copy it with `target update` where that is needed", keep("alloc"))
            }
            (Self::FrequentSmallCopies, false) => "copy less often, or join small items into one array; \
                a scalar that regions only read can be `firstprivate`"
                .into(),
        }
    }
}
