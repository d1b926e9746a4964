//! Which process a report is from.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Process {
    /// The same text for all processes that one command has started on one machine. `None` in an empty report.
    pub job: Option<String>,
    pub rank: Option<u32>,
    pub host: Option<String>,
    #[serde(rename = "process")]
    pub id: Option<u32>,
    pub program: Option<String>,
}
