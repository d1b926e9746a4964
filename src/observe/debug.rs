//! `LIBOMPTARGET_DEBUG`: prints the `tracing` events of the runtime and its plugins.
//!
//! `tracing-subscriber`'s formatter keeps thread-locals and locks that fail in thread destructors
//! and after `fork`, where the runtime must work. This subscriber has neither.

use std::fmt::{self, Write};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Metadata, Subscriber, span};

use super::report;

/// Level 1 shows libraries, plugins, devices and constructs; 2 adds each map and copy.
static LEVEL: AtomicU32 = AtomicU32::new(0);
/// The program has asked for everything, through `__tgt_set_info_flag`.
static INFO: AtomicBool = AtomicBool::new(false);

pub fn set_level(level: u32) {
    LEVEL.store(level, Ordering::Relaxed);
    apply();
}

pub fn set_info(is_on: bool) {
    INFO.store(is_on, Ordering::Relaxed);
    apply();
}

fn filter() -> LevelFilter {
    match LEVEL.load(Ordering::Relaxed) {
        _ if INFO.load(Ordering::Relaxed) => LevelFilter::TRACE,
        0 => LevelFilter::OFF,
        1 => LevelFilter::DEBUG,
        _ => LevelFilter::TRACE,
    }
}

fn apply() {
    // Installing fails only if it has been done before.
    if filter() != LevelFilter::current() && tracing::subscriber::set_global_default(Printer).is_err() {
        tracing::callsite::rebuild_interest_cache();
    }
}

struct Printer;

struct Line(String);

impl Visit for Line {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        // Writing to a string cannot fail.
        let _ = match field.name() {
            "message" => write!(self.0, " {value:?}"),
            name => write!(self.0, " {name}={value:?}"),
        };
    }
}

impl Subscriber for Printer {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        *metadata.level() <= filter()
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(filter())
    }

    fn event(&self, event: &Event<'_>) {
        let mut line = Line("omptarget: debug:".into());
        event.record(&mut line);
        report::line(line.0);
    }

    // The runtime makes no spans.
    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }
    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}
