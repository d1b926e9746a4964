//! Remote serde definitions for the types of the plugin interface.

use omptarget_plugin::abi::SymbolKind;
use omptarget_plugin::batch::{Convention, Geometry, GroupFallback};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(remote = "SymbolKind")]
pub enum SymbolKindDef {
    Kernel,
    Variable,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Convention")]
pub enum ConventionDef {
    Plain,
    EnvironmentFirst,
    EnvironmentLast,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "GroupFallback")]
enum GroupFallbackDef {
    Abort,
    Null,
    DeviceMemory,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Geometry")]
pub struct GeometryDef {
    teams: [u32; 3],
    threads: [u32; 3],
    group_memory: u32,
    #[serde(with = "GroupFallbackDef")]
    group_fallback: GroupFallback,
    trip_count: u64,
}
