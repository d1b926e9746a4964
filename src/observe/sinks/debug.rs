//! `LIBOMPTARGET_DEBUG`: prints the `tracing` events of the runtime and its plugins.
//!
//! `tracing-subscriber` chooses the events by topic. Its formatter is not used, because its thread-locals and
//! locks fail in thread destructors and after `fork`, where the runtime must work.

use std::fmt::{self, Write};

use tracing::field::{Field, Visit};
use tracing::{Event, Metadata, Subscriber, span};
use tracing_subscriber::filter::Targets;

use crate::observe::event::{self, Action, Construct, Work};
use crate::observe::listeners::Listeners;
use crate::observe::report;

const CONSTRUCT: &str = "omptarget::construct";
const MAPPING: &str = "omptarget::mapping";

pub fn start(targets: Targets) {
    let reads_traces = targets.would_enable(CONSTRUCT, &tracing::Level::DEBUG)
        || targets.would_enable(MAPPING, &tracing::Level::TRACE);
    if tracing::subscriber::set_global_default(Printer(targets)).is_ok() {
        Listeners::DEBUG.switch(reads_traces);
    }
}

pub fn on_event(construct: &Construct, event: event::Event) {
    let device = construct.device;
    match event {
        event::Event::Begin(_) => {
            let place = construct.site.source().place.map(|place| format!(" at {place}"));
            tracing::debug!(target: CONSTRUCT, "device {device}: {}{}", construct.kind.name(), place.unwrap_or_default());
        }
        event::Event::Mapped(items) => {
            for (item, _) in items {
                let name = item.name.variable().map(|variable| format!(" {variable}")).unwrap_or_default();
                let modifiers: Vec<_> =
                    item.modifiers.iter_names().map(|(name, _)| name.to_lowercase()).collect();
                tracing::trace!(target: MAPPING, "device {device}: map({}){name} {}", modifiers.join(","), item.span);
            }
        }
        event::Event::Started(Work { action: Action::Kernel { .. }, .. }) => {
            tracing::trace!(target: CONSTRUCT, "device {device}: kernel {}", construct.kernel.name())
        }
        event::Event::Finished(Work { action, other, address, bytes, .. }) if *bytes > 0 => {
            tracing::trace!(target: MAPPING, "device {device}: {action:?} of {bytes} bytes at {address:#x}, for {other:#x}")
        }
        _ => {}
    }
}

struct Printer(Targets);

struct LogLine(String);

impl Visit for LogLine {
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
        self.0.would_enable(metadata.target(), metadata.level())
    }

    fn event(&self, event: &Event<'_>) {
        let mut line = LogLine("omptarget: debug:".into());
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
