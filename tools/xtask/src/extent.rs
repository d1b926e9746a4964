//! How much of the matrix of compilers, devices and architectures a run of the tests covers.

use std::env;
use std::ffi::OsString;

/// Each includes the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    /// A choice of what needs only Debian's packages.
    Debian,
    /// The CUDA plugin, and a compiler for each form of call.
    Conda,
    /// Every compiler and architecture.
    All,
}

impl Extent {
    /// The variable that asks the test harness for it.
    pub fn variable(self) -> Option<&'static str> {
        match self {
            Self::Debian => None,
            Self::Conda => Some("OMPTARGET_TEST_CONDA"),
            Self::All => Some("OMPTARGET_TEST_ALL"),
        }
    }

    pub fn from_environment() -> Self {
        let is_on = |value: OsString| !value.is_empty() && value != "0";
        let is_asked_for = |extent: &Self| extent.variable().and_then(env::var_os).is_some_and(is_on);
        [Self::All, Self::Conda].into_iter().find(is_asked_for).unwrap_or(Self::Debian)
    }
}
