//! Why a library or a kernel cannot be used on a device.

use std::sync::Arc;

use omptarget_plugin::Fault;

use super::explain_images;

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("no registered library has the region's kernel ({0:#x}); has its library been closed?{images}", images = explain_images())]
    UnknownKernel(usize),
    #[error("its library was unregistered while it was being loaded")]
    Unregistered,
    #[error("{library} has no image that device {device} can run{images}", images = explain_images())]
    NoImage { library: Arc<str>, device: u8 },
    #[error("cannot load {library} on device {device}: {fault}")]
    Failed { library: Arc<str>, device: u8, fault: Box<Fault> },
    #[error("the image on device {device} lacks the kernel {name}")]
    MissingKernel { name: String, device: u8 },
}
