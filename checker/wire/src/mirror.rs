//! Shows serde the plugin interface's types.

use omptarget_plugin::abi::SymbolKind;
use omptarget_plugin::batch::{Convention, Geometry, GroupFallback};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(remote = "SymbolKind")]
pub enum OfSymbolKind {
    Kernel,
    Variable,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Convention")]
pub enum OfConvention {
    Plain,
    EnvironmentFirst,
    EnvironmentLast,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "GroupFallback")]
enum OfGroupFallback {
    Abort,
    Null,
    DeviceMemory,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Geometry")]
pub struct OfGeometry {
    teams: [u32; 3],
    threads: [u32; 3],
    group_memory: u32,
    #[serde(with = "OfGroupFallback")]
    group_fallback: GroupFallback,
    trip_count: u64,
}
