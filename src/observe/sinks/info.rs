//! `LIBOMPTARGET_INFO`, with LLVM's bits and line formats, which people's scripts read.

use std::fmt::{self, Display};
use std::sync::atomic::{AtomicU32, Ordering};

use omptarget_plugin::batch::{Granted, Mode};

use crate::abi::{ListItem, Modifiers, Phase, SourceLocation, SourceString, Wait};
use crate::observe::event::{Action, Backing, Change, Construct, Event, Kind, Mapping, RefcountChange, Work};
use crate::observe::listeners::Listeners;
use crate::observe::report;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Topics: u32 {
        const ARGUMENTS = 0x1;
        const EXISTING_MAPPINGS = 0x2;
        const TABLES = 0x4;
        const CHANGED_MAPPINGS = 0x8;
        const KERNELS = 0x10;
        const COPIES = 0x20;
        const EMPTY_MAPPINGS = 0x40;
    }
}

static TOPICS: AtomicU32 = AtomicU32::new(0);

impl Topics {
    pub fn choose(self) {
        TOPICS.store(self.bits(), Ordering::Relaxed);
        Listeners::INFO.switch(!self.is_empty());
    }

    pub fn is_wanted(self) -> bool {
        Self::from_bits_retain(TOPICS.load(Ordering::Relaxed)).contains(self)
    }
}

struct Pointer(usize);

impl Display for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#018x}", self.0)
    }
}

fn prefixed(device: u8, text: impl Display) -> String {
    format!("omptarget device {device} info: {text}")
}

/// The file without its folder, the line and the column.
pub fn position(place: Option<SourceLocation>) -> String {
    let short = |SourceLocation { file, line, column, .. }| {
        format!("{}:{line}:{column}", file.rsplit('/').next().unwrap_or_default())
    };
    place.map_or_else(|| "unknown:0:0".into(), short)
}

fn name(item: SourceString) -> String {
    item.variable().map_or_else(|| "unknown".into(), |variable| variable.0)
}

pub fn on_event(construct: &Construct, event: Event) {
    let say = |text: String| report::line(prefixed(construct.device, text));
    match event {
        Event::Begin(items) if Topics::ARGUMENTS.is_wanted() => heading(construct, items.len())
            .into_iter()
            .chain(items.iter().map(|(item, _)| argument(item)))
            .for_each(say),
        Event::Mapped(items)
            if Topics::EMPTY_MAPPINGS.is_wanted() && construct.kind != Kind::Directive(Phase::Exit) =>
        {
            let absent = items
                .iter()
                .filter(|(item, found)| found.is_none() && !item.modifiers.contains(Modifiers::IMPLICIT));
            absent.for_each(|(item, _)| {
                say(format!("variable {} does not have a valid device counterpart", name(item.name)))
            });
        }
        Event::Changed(change) if change.mapping.backing != Backing::Private => {
            change_lines(change).into_iter().flatten().for_each(say)
        }
        Event::Started(&Work { action: Action::Kernel { granted, .. }, .. })
            if Topics::KERNELS.is_wanted() =>
        {
            report::line(launch_line(construct, granted))
        }
        Event::Started(work) if Topics::COPIES.is_wanted() => copy_line(work).into_iter().for_each(say),
        _ => {}
    }
}

fn heading(construct: &Construct, count: usize) -> Option<String> {
    let Kind::Directive(phase) = construct.kind else { return None };
    let nowait = if construct.wait == Wait::Blocking { "" } else { "nowait_" };
    let what = match phase {
        Phase::Region => "Entering OpenMP kernel".into(),
        // LLVM's spelling.
        Phase::Enter => format!("Entering OpenMP data region with being_{nowait}mapper"),
        Phase::Exit => format!("Exiting OpenMP data region with end_{nowait}mapper"),
        Phase::Update => format!("Updating data within the OpenMP data region with update_{nowait}mapper"),
    };
    Some(format!("{what} at {} with {count} arguments:", position(construct.site.source().place)))
}

fn argument(item: &ListItem) -> String {
    format!(
        "{}({})[{}] {}",
        item.clause(),
        name(item.name),
        item.size,
        if item.is_implicit() { "(implicit)" } else { "" }
    )
}

fn dynamic_count(mapping: &Mapping) -> String {
    if mapping.backing == Backing::Fixed { "INF".into() } else { mapping.dynamic.to_string() }
}

fn change_lines(&Change { mapping, refcount, is_hold }: &Change) -> [Option<String>; 2] {
    let Mapping { host, base, address, hold, backing, origin, .. } = mapping;
    let (start, address, size, dynamic) =
        (Pointer(host.start), Pointer(address), host.size(), dynamic_count(&mapping));
    let exists = |how: &str, name: String| {
        let (on_dynamic, on_hold) = if is_hold { ("", how) } else { (how, "") };
        Topics::EXISTING_MAPPINGS.is_wanted().then(|| {
            format!(
                "Mapping exists with HstPtrBegin={start}, TgtPtrBegin={address}, Size={size}, \
                 DynRefCount={dynamic}{on_dynamic}, HoldRefCount={hold}{on_hold}{name}"
            )
        })
    };
    let (name, tells_changes) =
        (origin.name(), Topics::CHANGED_MAPPINGS.is_wanted() && backing != Backing::Host);
    match refcount {
        RefcountChange::Created => {
            let line = format!(
                "Creating new map entry with HstPtrBase={}, HstPtrBegin={start}, TgtAllocBegin={address}, \
                 TgtPtrBegin={address}, Size={size}, DynRefCount={dynamic}, HoldRefCount={hold}, Name={name}",
                Pointer(base)
            );
            [tells_changes.then_some(line), None]
        }
        RefcountChange::Raised => [exists(" (incremented)", format!(", Name={name}")), None],
        RefcountChange::Unchanged => [exists(" (update suppressed)", String::new()), None],
        RefcountChange::Lowered => [exists(" (decremented)", String::new()), None],
        RefcountChange::Removed => {
            let line = format!(
                "Removing map entry with HstPtrBegin={start}, TgtPtrBegin={address}, Size={size}, Name={name}"
            );
            [exists(" (decremented, delayed deletion)", String::new()), tells_changes.then_some(line)]
        }
    }
}

fn copy_line(&Work { action, variable, other, address, bytes, .. }: &Work) -> Option<String> {
    let (host, device) = (Pointer(other), Pointer(address));
    let route = match action {
        Action::Upload => format!("host to device, HstPtr={host}, TgtPtr={device}"),
        Action::Download => format!("device to host, TgtPtr={device}, HstPtr={host}"),
        _ => return None,
    };
    Some(format!("Copying data from {route}, Size={bytes}, Name={}", variable.name()))
}

fn launch_line(construct: &Construct, Granted { teams, threads, mode }: Granted) -> String {
    let [teams, threads] = [teams, threads].map(|[x, y, z]| format!("[{x},{y},{z}]"));
    let mode = match mode {
        Mode::Bare => "BARE",
        Mode::Generic => "Generic",
        Mode::GenericAsSpmd => "Generic-SPMD",
        Mode::Spmd => "SPMD",
        Mode::NoLoop => "SPMD-No-Loop",
    };
    let (device, kernel) = (construct.device, construct.kernel.name());
    format!(
        "\"PluginInterface\" device {device} info: Launching kernel {kernel} with {teams} blocks and {threads} threads in {mode} mode"
    )
}

/// A device's table after the directive at `position`, with no final line break.
pub fn table(device: u8, position: &str, mappings: &[Mapping]) -> String {
    if mappings.is_empty() {
        return prefixed(device, "OpenMP Host-Device pointer mappings table empty");
    }
    let row = |[host, address, size, dynamic, hold, declaration]: [&dyn Display; 6]| {
        prefixed(
            device,
            format_args!("{host:<18} {address:<18} {size:<8} {dynamic:<11} {hold:<12} {declaration}"),
        )
    };
    let mut lines = vec![
        prefixed(device, format_args!("OpenMP Host-Device pointer mappings after block at {position}:")),
        row([&"Host Ptr", &"Target Ptr", &"Size (B)", &"DynRefCount", &"HoldRefCount", &"Declaration"]),
    ];
    lines.extend(mappings.iter().map(|mapping| {
        let declaration =
            format!("{} at {}", mapping.origin.name(), self::position(mapping.origin.source().declaration));
        let (host, address) = (Pointer(mapping.host.start), Pointer(mapping.address));
        row([&host, &address, &mapping.host.size(), &dynamic_count(mapping), &mapping.hold, &declaration])
    }));
    lines.join("\n")
}
