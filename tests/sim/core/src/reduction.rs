//! Plays the device runtime's part in a teams reduction: it checks and then dirties the launch
//! environment and the buffer, neither of which a twin touches.

use std::ops::Range;
use std::sync::Mutex;

use crate::image::{field, words};
use crate::memory::MEMORY;
use crate::require;
use crate::settings::{SETTINGS, Sabotage};

const KERNEL_ENVIRONMENT_BYTES: usize = 48;
const LAUNCH_ENVIRONMENT_BYTES: u64 = 16;
const COUNTER_BYTES: u64 = 8;
const DIRT: u8 = 0xD1;

/// What running launches are using.
static IN_USE: Mutex<Vec<Range<u64>>> = Mutex::new(Vec::new());

/// The size of the buffer that a kernel with this environment needs, if it has a teams reduction.
pub fn buffer_size(kernel_environment: &[u8]) -> Option<u64> {
    let positive = |offset| field(kernel_environment, offset, 4).filter(|&value| value as i32 > 0);
    (kernel_environment.len() == KERNEL_ENVIRONMENT_BYTES).then_some(positive(20)? * positive(24)?)
}

/// If that is asked for, leaves the counters as a runtime would that had not reset them.
pub fn sabotage(environment: u64) {
    if SETTINGS.sabotage == Sabotage::LaunchEnvironment {
        MEMORY.fill(environment, COUNTER_BYTES, 1);
    }
}

pub struct Reduction<'a> {
    kernel: &'a str,
    counters: Range<u64>,
    buffer: Range<u64>,
}

impl<'a> Reduction<'a> {
    pub fn begin(kernel: &'a str, gpu: usize, environment: u64, size: u64) -> Self {
        let what = format!("the launch environment of {kernel}");
        MEMORY.require_reachable(&what, gpu, environment, LAUNCH_ENVIRONMENT_BYTES);
        sabotage(environment);
        let fields = words(&MEMORY.read(environment, LAUNCH_ENVIRONMENT_BYTES));
        let (counters, buffer) = (fields[0], fields[1]);
        require!(counters == 0, "{what} has counters that are not zero: {counters:#x}");
        MEMORY.require_reachable(&format!("the reduction buffer of {kernel}"), gpu, buffer, size);
        require!((environment | buffer).is_multiple_of(8), "{what} or its reduction buffer is misaligned");

        let reduction = Self {
            kernel,
            counters: environment..environment + COUNTER_BYTES,
            buffer: buffer..buffer + size,
        };
        for range in reduction.ranges() {
            let claimed = claim(&mut IN_USE.lock().unwrap(), range);
            require!(claimed, "{what} or its reduction buffer is in use by another running launch");
            MEMORY.fill(range.start, range.end - range.start, DIRT);
        }
        reduction
    }

    pub fn end(self) {
        let what =
            format!("the launch environment or reduction buffer of {}, at the kernel's end", self.kernel);
        for range in self.ranges() {
            let size = range.end - range.start;
            MEMORY.require(&what, range.start, size);
            require!(
                MEMORY.read(range.start, size) == vec![DIRT; size as usize],
                "{what}, has been overwritten"
            );
            IN_USE.lock().unwrap().retain(|used| used != range);
        }
    }

    fn ranges(&self) -> [&Range<u64>; 2] {
        [&self.counters, &self.buffer]
    }
}

fn claim(in_use: &mut Vec<Range<u64>>, range: &Range<u64>) -> bool {
    let free = in_use.iter().all(|used| used.end <= range.start || range.end <= used.start);
    if free {
        in_use.push(range.clone());
    }
    free
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_positive_size_and_length_make_a_reduction() {
        let environment =
            |size: i32, length: i32| [0, 0, 0, 0, 0, size, length, 0, 0, 0, 0, 0].map(i32::to_le_bytes);
        assert_eq!(buffer_size(environment(8, 1024).as_flattened()), Some(8192));
        assert_eq!(buffer_size(environment(0, 1024).as_flattened()), None);
        assert_eq!(buffer_size(environment(8, -1).as_flattened()), None);
    }

    #[test]
    fn running_launches_may_be_neighbours_but_not_overlap() {
        let mut in_use = Vec::new();
        assert!(claim(&mut in_use, &(16..32)) && claim(&mut in_use, &(32..48)));
        assert!(!claim(&mut in_use, &(0..17)));
    }
}
