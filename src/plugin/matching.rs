//! The one rule for which devices a module gets. Its images are as it lists them, sound or not.

use std::ops::Range;

use super::Plugin;
use crate::abi::Image;

impl Plugin {
    /// Whether there is an image for which it is worth starting.
    pub fn is_wanted_by<E>(&self, images: &[Result<Image, E>]) -> bool {
        images.iter().flatten().any(|image| self.may_take(image.machine))
    }

    /// Its devices, of which there are none unless it has started.
    pub fn devices(&self) -> Range<u32> {
        if let Some(&Ok(count)) = self.started() { 0..count } else { 0..0 }
    }

    /// Those that can run one of the images, each with the index of the first that it can.
    pub fn devices_for<E>(&self, images: &[Result<Image, E>]) -> impl Iterator<Item = (u32, usize)> {
        self.devices().filter_map(move |device| {
            Some((
                device,
                images.iter().position(|image| image.as_ref().is_ok_and(|image| self.runs(device, image)))?,
            ))
        })
    }

    pub fn runs(&self, device: u32, image: &Image) -> bool {
        self.may_take(image.machine) && self.check_image(device, image.bytes).is_ok()
    }
}
