//! What the program can ask to have printed.

use super::diagnose::Bytes;
use super::{Error, select};
use crate::device::list;
use crate::observe::report;

/// Every open device's table, on standard error.
pub fn mapping_tables() {
    for open in list::open() {
        let summaries = open.table.summaries();
        report::line(format_args!(
            "omptarget: device {} has {} mappings",
            open.device.number,
            summaries.len()
        ));
        for summary in summaries {
            let source = summary.origin.source();
            let count =
                if summary.fixed.is_some() { "infinite".into() } else { summary.counts.dynamic.to_string() };
            report::line(format_args!(
                "omptarget:   {} at {:#x}, count {count}, hold {}{}{}",
                summary.host,
                summary.device,
                summary.counts.hold,
                source.variable.map(|variable| format!(", {variable}")).unwrap_or_default(),
                source.place.map(|place| format!(", from {place}")).unwrap_or_default(),
            ));
        }
    }
}

/// A device's properties, one on each line. `None` for the host.
pub fn device_description(number: i64) -> Result<Option<String>, Error> {
    Ok(select::by_number(number)?.map(|device| {
        let (info, plugin) = (&device.info, device.plugin.path.display());
        let memory = Bytes(info.memory as usize);
        format!(
            "Device {number}: {}\n    UID: {}\n    Memory: {memory}\n    Plugin: {plugin}\n",
            info.name, info.uid
        )
    }))
}
