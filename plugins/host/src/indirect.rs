//! Translates a host function pointer or vtable pointer to the device's, for kernels from clang 23.
//!
//! Every thread does a lookup before every indirect or virtual call, so a lookup must not write to shared
//! memory.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering, fence};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread;

use omptarget_plugin::abi::IndirectCall;

use crate::per_device::{MAX_DEVICES, instance};

static TABLES: [Table; MAX_DEVICES] = [const { Table::new() }; MAX_DEVICES];

/// A device's `__llvm_omp_indirect_call_lookup`.
pub fn lookup(device: u32) -> *const () {
    extern "C" fn look_up<const DEVICE: usize>(host: usize) -> usize {
        TABLES[DEVICE].translate(host)
    }
    instance!(look_up, device)
}

pub fn add(device: u32, image: u64, calls: &[IndirectCall]) {
    TABLES[device as usize].edit(|images| drop(images.insert(image, calls.to_vec())));
}

pub fn remove(device: u32, image: u64) {
    TABLES[device as usize].edit(|images| drop(images.remove(&image)));
}

#[derive(Default)]
struct Slot {
    host: AtomicUsize,
    device: AtomicUsize,
}

type Images = BTreeMap<u64, Vec<IndirectCall>>;

/// The indirect calls of all images on one device, sorted by host address and protected by a sequence lock.
struct Table {
    images: Mutex<Images>,
    /// Odd while the slots are being written.
    version: AtomicUsize,
    length: AtomicUsize,
    /// One array for each power-of-two size. None is freed, because a reader may still be using it.
    arrays: [OnceLock<Box<[Slot]>>; u32::BITS as usize],
}

impl Table {
    const fn new() -> Self {
        Self {
            images: Mutex::new(BTreeMap::new()),
            version: AtomicUsize::new(0),
            length: AtomicUsize::new(0),
            arrays: [const { OnceLock::new() }; u32::BITS as usize],
        }
    }

    fn array_for(&self, length: usize) -> &OnceLock<Box<[Slot]>> {
        &self.arrays[length.next_power_of_two().ilog2() as usize]
    }

    /// An address that is not in the table is already a device address.
    #[inline(never)]
    fn translate(&self, host: usize) -> usize {
        loop {
            let version = self.version.load(Ordering::Acquire);
            let length = self.length.load(Ordering::Relaxed);
            let slots = self.array_for(length).get().map_or(&[][..], |array| &array[..length]);
            let found = slots.binary_search_by_key(&host, |slot| slot.host.load(Ordering::Relaxed));
            let device = found.map_or(host, |index| slots[index].device.load(Ordering::Relaxed));
            fence(Ordering::Acquire);
            if version.is_multiple_of(2) && version == self.version.load(Ordering::Relaxed) {
                return device;
            }
            thread::yield_now();
        }
    }

    fn edit(&self, change: impl FnOnce(&mut Images)) {
        let mut images = self.images.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut images);
        // If several images have the same host function, the earliest image wins.
        let mut calls: Vec<_> = images.values().flatten().collect();
        calls.sort_by_key(|call| call.host);
        calls.dedup_by_key(|call| call.host);
        let array = self
            .array_for(calls.len())
            .get_or_init(|| (0..calls.len().next_power_of_two()).map(|_| Slot::default()).collect());

        self.version.fetch_add(1, Ordering::Relaxed);
        fence(Ordering::Release);
        for (slot, call) in array.iter().zip(&calls) {
            slot.host.store(call.host, Ordering::Relaxed);
            slot.device.store(call.device, Ordering::Relaxed);
        }
        self.length.store(calls.len(), Ordering::Relaxed);
        self.version.fetch_add(1, Ordering::Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_function_passes_to_the_next_image_and_then_goes() {
        add(0, 1, &[IndirectCall { host: 10, device: 110 }]);
        add(0, 2, &[IndirectCall { host: 5, device: 205 }, IndirectCall { host: 10, device: 210 }]);
        let translated = |device: usize| [5, 7, 10].map(|host| TABLES[device].translate(host));
        assert_eq!((translated(0), translated(1)), ([205, 7, 110], [5, 7, 10]));
        remove(0, 1);
        assert_eq!(translated(0), [205, 7, 210]);
        remove(0, 2);
        assert_eq!(translated(0), [5, 7, 10]);
    }

    #[test]
    fn lookups_hold_while_other_images_come_and_go() {
        add(2, 0, &[1000, 1001, 1002].map(|host| IndirectCall { host, device: host + 1000 }));
        thread::scope(|scope| {
            let writer = scope.spawn(|| {
                for round in 0..20_000 {
                    add(
                        2,
                        1,
                        &(0..round % 9).map(|host| IndirectCall { host, device: 0 }).collect::<Vec<_>>(),
                    );
                    remove(2, 1);
                }
            });
            while !writer.is_finished() {
                assert_eq!(TABLES[2].translate(1001), 2001);
            }
        });
    }
}
