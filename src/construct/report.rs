//! What the program can ask to have printed.

use super::diagnose::Bytes;
use super::{Error, select};
use crate::abi::SourceString;
use crate::device::list;
use crate::observe::info::{self, Topics};
use crate::observe::report;

/// The position that LLVM gives for a table that no directive has led to.
pub const NO_DIRECTIVE: &str = "libomptarget:0:0";

/// Every device's table.
pub fn mapping_tables(position: &str) -> impl Iterator<Item = String> {
    list::all().map(move |device| {
        info::table(
            device.number,
            position,
            &device.if_open().map(|open| open.table.mappings()).unwrap_or_default(),
        )
    })
}

/// Prints the tables, if `LIBOMPTARGET_INFO` asks for them.
pub(super) fn tables_after(directive: Option<SourceString>) {
    if Topics::TABLES.is_wanted() {
        let position = directive.map_or(NO_DIRECTIVE.into(), |directive| info::position(directive.place()));
        mapping_tables(&position).for_each(report::line);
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
