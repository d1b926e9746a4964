//! What the program or a listener can ask to be told about devices and their tables.

use omptarget_plugin::elf::Machine;

use super::diagnose::Bytes;
use super::submit::Submitter;
use super::{Error, select};
use crate::abi::{MapItem, Maps, SourceString};
use crate::device::list;
use crate::observe::event::Event;
use crate::observe::info::{self, Topics};
use crate::observe::{MaybeTrace, report};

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

/// Tells the listeners which items a directive maps. `address` gives the device's address for each.
#[inline]
pub(super) fn trace_items(
    submitter: &mut Submitter<impl MaybeTrace>,
    maps: &Maps,
    address: impl Fn(usize, &MapItem) -> Option<usize>,
) {
    if let Some(trace) = submitter.trace.get_mut().filter(|trace| trace.has_callbacks()) {
        let mapped = maps.items.iter().enumerate().filter(|(_, item)| item.is_mapped);
        let items: Vec<_> = mapped.map(|(index, item)| (*item, address(index, item))).collect();
        trace.tell(Event::Mapped(&items));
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

/// What a device is, in LLVM's words: lines of a key, two spaces and a value. `None` for the host.
pub fn device_kind(number: i64) -> Result<Option<String>, Error> {
    Ok(select::by_number(number)?.map(|device| {
        let name = device.info.name.to_string();
        let word = |start| {
            name.split([' ', '(', ')', ':', ',']).rfind(|word| word.starts_with(start)).unwrap_or(&name)
        };
        match device.plugin.machine() {
            Some(Machine::CUDA) => {
                format!(
                    "CUDA OpenMP Device Number  {number}\nDevice Name  {name}\nCompute Capabilities  {}\n",
                    word("sm_")
                )
            }
            Some(Machine::AMDGPU) => {
                format!("HSA OpenMP Device Number  {number}\nDevice Name  {}\n", word("gfx"))
            }
            _ => format!("Device Type  generic-elf-64bit\nDevice Name  {name}\n"),
        }
    }))
}
