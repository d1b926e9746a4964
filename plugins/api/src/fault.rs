//! How a plugin says what went wrong.

use std::fmt;
use std::mem::MaybeUninit;

use crate::Text;

/// The class of a failure. A number and not an enum, so that an unknown one from C is harmless.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FaultKind(pub u32);

impl FaultKind {
    /// Anything not named below.
    pub const OTHER: FaultKind = FaultKind(0);
    /// The runtime answers by giving back cached memory and trying again.
    pub const OUT_OF_MEMORY: FaultKind = FaultKind(1);
    /// The image has no such symbol.
    pub const NOT_FOUND: FaultKind = FaultKind(2);
    /// The process has lost the device for good, by `fork` or because the driver has shut down at exit.
    pub const UNAVAILABLE: FaultKind = FaultKind(3);
}

/// Why a call failed. The plugin fills in every field.
#[repr(C)]
#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: FaultKind,
    /// The device address at fault, or 0.
    pub address: usize,
    /// The cause, in the driver's words where there are any.
    pub text: Text,
}

impl Fault {
    #[cold]
    pub fn new(kind: FaultKind, text: impl fmt::Display) -> Box<Self> {
        Box::new(Self { kind, address: 0, text: Text::new(&text.to_string()) })
    }

    #[cold]
    pub fn other(text: impl fmt::Display) -> Box<Self> {
        Self::new(FaultKind::OTHER, text)
    }

    /// Calls a function of a plugin's table.
    ///
    /// # Safety
    /// `call` returns false only with the fault filled in, as the interface has every such function do.
    #[inline]
    pub unsafe fn catch(call: impl FnOnce(*mut Self) -> bool) -> Result<(), Box<Self>> {
        #[cold]
        fn boxed(fault: &Fault) -> Box<Fault> {
            Box::new(fault.clone())
        }
        let mut fault = MaybeUninit::uninit();
        // SAFETY: the caller's promise.
        if call(fault.as_mut_ptr()) { Ok(()) } else { Err(boxed(unsafe { fault.assume_init_ref() })) }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.address {
            0 => write!(f, "{}", self.text),
            address => write!(f, "{} (at device address {address:#x})", self.text),
        }
    }
}

impl std::error::Error for Fault {}
