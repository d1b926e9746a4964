//! `LIBOMPTARGET_DEBUG`: prints the `tracing` events of the runtime and its plugins.
//!
//! `tracing-subscriber`'s formatter keeps thread-locals and locks that fail in thread destructors
//! and after `fork`, where the runtime must work. This subscriber has neither.

use std::fmt::{self, Write};
use std::sync::atomic::{AtomicU32, Ordering};

use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Metadata, Subscriber, span};

use super::event::{self, Action, Construct, Work};
use super::listeners::Listeners;
use super::report;

/// Level 1 shows libraries, plugins, devices and constructs; 2 adds each map and copy.
static LEVEL: AtomicU32 = AtomicU32::new(0);

pub fn set_level(level: u32) {
    LEVEL.store(level, Ordering::Relaxed);
    if level > 0 && tracing::subscriber::set_global_default(Printer).is_ok() {
        Listeners::DEBUG.switch(true);
    }
}

fn filter() -> LevelFilter {
    if LEVEL.load(Ordering::Relaxed) > 1 { LevelFilter::TRACE } else { LevelFilter::DEBUG }
}

pub(super) fn hear(construct: &Construct, event: event::Event) {
    let device = construct.device;
    match event {
        event::Event::Begin(_) => {
            let place = construct.site.source().place.map(|place| format!(" at {place}"));
            tracing::debug!("device {device}: {}{}", construct.kind.name(), place.unwrap_or_default());
        }
        event::Event::Mapped(items) => {
            for (claim, _) in items {
                let name = claim.name.variable().map(|variable| format!(" {variable}")).unwrap_or_default();
                let modifiers: Vec<_> =
                    claim.modifiers.iter_names().map(|(name, _)| name.to_lowercase()).collect();
                tracing::trace!("device {device}: map({}){name} {}", modifiers.join(","), claim.span);
            }
        }
        event::Event::Started(Work { action: Action::Kernel { .. }, .. }) => {
            tracing::trace!("device {device}: kernel {}", construct.kernel.name())
        }
        event::Event::Finished(Work { action, other, address, bytes, .. }) if *bytes > 0 => {
            tracing::trace!("device {device}: {action:?} of {bytes} bytes at {address:#x}, for {other:#x}")
        }
        _ => {}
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
