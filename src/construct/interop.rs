//! Interop objects, and their properties (OpenMP 5.2, 14.1 and 18.12).

use std::ffi::{CStr, c_void};

use super::select::Unopened;
use super::{Error, select};
use crate::device::{Device, OpenDevice};
use crate::plugin::Loan;
use crate::support::PerThread;

/// Names by number, from OpenMP's Additional Definitions.
const VENDORS: [&CStr; 13] = [
    c"unknown", c"amd", c"arm", c"bsc", c"fujitsu", c"gnu", c"hpe", c"ibm", c"intel", c"llvm", c"nec",
    c"nvidia", c"ti",
];
const RUNTIMES: [&CStr; 8] =
    [c"none", c"cuda", c"cuda_driver", c"opencl", c"sycl", c"hip", c"level_zero", c"hsa"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Property {
    RuntimeId,
    RuntimeName,
    Vendor,
    VendorName,
    DeviceNumber,
    Platform,
    Device,
    DeviceContext,
    TargetSync,
}

/// In the order of `omp_interop_property_t`, which counts down from -1, and of the enum.
const PROPERTIES: [(Property, &CStr); 9] = [
    (Property::RuntimeId, c"fr_id"),
    (Property::RuntimeName, c"fr_name"),
    (Property::Vendor, c"vendor"),
    (Property::VendorName, c"vendor_name"),
    (Property::DeviceNumber, c"device_num"),
    (Property::Platform, c"platform"),
    (Property::Device, c"device"),
    (Property::DeviceContext, c"device_context"),
    (Property::TargetSync, c"targetsync"),
];

impl Property {
    pub fn from_id(id: i32) -> Option<Self> {
        PROPERTIES.get(usize::try_from(!id).ok()?).map(|&(property, _)| property)
    }

    pub fn name(self) -> &'static CStr {
        PROPERTIES[self as usize].1
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Value {
    Integer(isize),
    Text(&'static CStr),
    /// A handle of the foreign runtime, if the object has it.
    Handle(Option<usize>),
}

/// The `interop-type` of `init`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Target,
    TargetSync,
}

pub type Callback = unsafe extern "C" fn(object: *mut Interop, data: *mut c_void);

pub struct Interop {
    device: &'static Device,
    kind: Kind,
    /// `None` on a device with no foreign runtime.
    loan: Option<Loan>,
    /// To be called when the object is next synchronised.
    pub callbacks: Vec<(Callback, *mut c_void)>,
}

/// The objects that `dispatch` has asked a thread for. The runtime owns them.
#[derive(Default)]
struct Implicit(#[expect(clippy::vec_box, reason = "the program holds their addresses")] Vec<Box<Interop>>);

static IMPLICIT: PerThread<Implicit> = PerThread::new();

impl Interop {
    /// `None` for the host, which is then `omp_interop_none`.
    pub fn new(device: i64, kind: Kind) -> Result<Option<Box<Self>>, Error> {
        let selected = select::if_open(device).map_or_else(Unopened::open, |device| Ok(Some(device)))?;
        let Some(&OpenDevice { device, .. }) = selected else { return Ok(None) };
        let loan = device.plugin.lend(device.index, kind == Kind::TargetSync).map_err(|fault| {
            Error::new(format_args!("cannot make an interop object on device {}: {fault}", device.number))
        })?;
        Ok(Some(Box::new(Self { device, kind, loan, callbacks: Vec::new() })))
    }

    /// Waits for the work that the program has put on the object's queue.
    pub fn wait(&self) -> Result<(), Error> {
        self.loan.as_ref().map_or(Ok(()), Loan::wait).map_err(|fault| {
            Error::new(format_args!(
                "an interop object's work failed on device {}: {fault}",
                self.device.number
            ))
        })
    }

    /// This thread's own object for the device that `self` is for. It lives as long as the thread.
    pub fn into_implicit(self: Box<Self>) -> *mut Self {
        IMPLICIT.with(|Implicit(objects)| {
            let identity = (self.device.number, self.kind);
            let existing = objects.iter().position(|object| (object.device.number, object.kind) == identity);
            let index = existing.unwrap_or_else(|| {
                objects.push(self);
                objects.len() - 1
            });
            &raw mut *objects[index]
        })
    }

    pub fn implicit_objects() -> Vec<*mut Self> {
        IMPLICIT.with(|Implicit(objects)| objects.iter_mut().map(|object| &raw mut **object).collect())
    }

    pub fn get(&self, property: Property) -> Value {
        let (info, handles) = (&self.device.info, self.loan.as_ref().map(|loan| loan.handles));
        let name = |names: &[&'static CStr], number: u32| {
            Value::Text(names.get(number as usize).unwrap_or(&c"unknown"))
        };
        match property {
            Property::RuntimeId => Value::Integer(info.foreign_runtime as isize),
            Property::RuntimeName => name(&RUNTIMES, info.foreign_runtime),
            Property::Vendor => Value::Integer(info.vendor as isize),
            Property::VendorName => name(&VENDORS, info.vendor),
            Property::DeviceNumber => Value::Integer(self.device.number.into()),
            Property::Platform => Value::Handle(None),
            // CUDA's first device is 0.
            Property::Device => Value::Handle(handles.map(|handles| handles.device)),
            Property::DeviceContext => Value::Handle(handles.map(|all| all.context).filter(|&at| at != 0)),
            Property::TargetSync => Value::Handle(handles.map(|all| all.queue).filter(|&at| at != 0)),
        }
    }
}
