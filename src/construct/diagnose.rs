//! Words for what went wrong with a map or with memory.

use std::fmt;

use omptarget_plugin::{Fault, FaultKind};

use super::Error;
use crate::abi::{MapItem, Modifiers, SourceString, Variable};
use crate::device::OpenDevice;
use crate::mapping::{EntrySummary, Fixed, MapError, Overrun};
use crate::observe::report;

/// A number of bytes, exactly and in round figures.
pub(super) struct Bytes(pub usize);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.0)?;
        if self.0 < 1024 { Ok(()) } else { write!(f, " ({})", omptarget_reports::units::Size(self.0 as u64)) }
    }
}

fn name(variable: Option<Variable>) -> String {
    variable.map_or_else(|| "a list item".into(), |variable| variable.to_string())
}

/// Both ranges, and where the mapping came from.
fn ranges(item: &MapItem, mapped: &EntrySummary) -> String {
    let source = mapped.origin.source();
    let what = source.variable.map(|variable| format!(" as {variable}")).unwrap_or_default();
    let how = match (mapped.fixed, source.place) {
        (Some(Fixed::Associated), _) => " by omp_target_associate_ptr".into(),
        (Some(_), _) => " by declare target".into(),
        (None, Some(place)) => format!(" at {place}"),
        (None, None) => " by an earlier directive".into(),
    };
    format!("\n  asked for: {}\n  mapped:    {}{what}{how}", item.span, mapped.host)
}

/// The caller holds no lock.
#[cold]
pub(super) fn allocation(device: &OpenDevice, size: usize, purpose: &str, fault: &Fault) -> Error {
    let number = device.device.number;
    let what = if fault.kind == FaultKind::OUT_OF_MEMORY { "is out of memory" } else { "failed" };
    Error::new(format_args!(
        "device {number} {what}: cannot allocate {}{purpose}, with {} in use of {}: {fault}",
        Bytes(size),
        Bytes(device.pool.in_use()),
        Bytes(device.device.info.memory as usize),
    ))
}

#[cold]
pub(super) fn map_error(device: &OpenDevice, error: &MapError) -> Error {
    let number = device.device.number;
    match error {
        MapError::Conflict { item, earlier } => Error::new(format_args!(
            "cannot map {} on device {number}: it reaches beyond an earlier mapping, which cannot grow{}\n  \
             map all of it the first time, or unmap the earlier part before this",
            name(item.name.variable()),
            ranges(item, earlier),
        )),
        MapError::NotPresent { item, part } => Error::new(format_args!(
            "{} has the 'present' modifier, but {} mapped on device {number}{}",
            name(item.name.variable()),
            if part.is_some() { "only a part of it is" } else { "it is not" },
            part.map_or_else(|| format!("\n  asked for: {}", item.span), |part| ranges(item, &part)),
        )),
        MapError::Allocation { host, origin, fault } => {
            allocation(device, host.size(), &format!(" for {}", name(origin.source().variable)), fault)
        }
        MapError::Transfer(fault) => failed_copy(device, fault),
    }
}

#[cold]
pub(super) fn failed_copy(device: &OpenDevice, fault: &Fault) -> Error {
    Error::new(format_args!("a copy failed on device {}: {fault}", device.device.number))
}

#[cold]
pub(super) fn failed_region(device: &OpenDevice, fault: &Fault) -> Error {
    Error::new(format_args!("the region failed on device {}: {fault}", device.device.number))
}

/// Says where a directive is, or how to find out.
#[cold]
pub fn at_directive(directive: SourceString, text: impl fmt::Display) -> Error {
    match directive.place() {
        Some(place) => Error::new(format_args!("{place}: {text}")),
        None => Error::new(format_args!("{text}\n  compile with -g to see the variable and the source line")),
    }
}

/// Warns once for each directive.
#[cold]
pub(super) fn warn_of_overrun(
    device: &OpenDevice,
    directive: SourceString,
    Overrun { item, mapped }: &Overrun,
) {
    let is_copy_out = item.modifiers.contains(Modifiers::FROM);
    let effect = if is_copy_out { "nothing is copied back" } else { "only the mapped part is copied" };
    let text = format!(
        "{} reaches beyond its mapping on device {}, so {effect}{}",
        name(item.name.variable()),
        device.device.number,
        ranges(item, mapped),
    );
    report::warning(&format!("overrun {directive:?} {:?}", item.name), at_directive(directive, text));
}
