//! Checks a dispatch packet and its arguments against its kernel, and runs it.

use std::array;
use std::ops::Range;
use std::sync::Arc;

use sim_core::image::{field, words};
use sim_core::memory::{Kind, MEMORY};
use sim_core::module::Launch;
use sim_core::report::{strict_violation, violation};
use sim_core::require;
use sim_core::threads::Jitter;
use sim_core::twin::Fault;

use crate::code_object::{Signature, Version};
use crate::executable::{KERNELS, Kernel};
use crate::packet::Dispatch;
use crate::topology::{GROUP_SEGMENT_BYTES, MAX_WORKGROUP_SIZE};

pub const ARGUMENT_ALIGNMENT: u32 = 16;
/// Among the implicit arguments of version 5.
const DYNAMIC_GROUP_BYTES: Range<usize> = 120..124;

/// A dispatch that has been rung in.
pub struct Pending {
    kernel: Arc<Kernel>,
    launch: Launch,
    address: u64,
    arguments: Vec<u8>,
}

impl Pending {
    pub fn new(gpu: usize, packet: &Dispatch) -> Self {
        let kernel = KERNELS.get(packet.kernel);
        let Kernel { name, module, signature } = &*kernel;
        require!(module.gpu() == gpu, "{name} is dispatched to a GPU for which it was not loaded");
        let complain = |why| format!("{name} is dispatched with {why}: {packet:?}");
        check_shape(packet, signature).unwrap_or_else(|why| violation(complain(why)));
        check_limits(packet, signature).unwrap_or_else(|why| strict_violation(complain(why)));

        let arguments = read_arguments(&kernel, packet.arguments);
        let (explicit, implicit) = arguments.split_at(signature.explicit_bytes as usize);
        if let Some(offset) = wrong_implicit_byte(packet, signature.version, implicit) {
            strict_violation(format!(
                "byte {offset} of the implicit arguments of {name} is wrong: {packet:?}"
            ));
        }
        let Dispatch { fences: [acquire, release], dimensions, private_bytes, group_bytes, .. } = packet;
        let launch = Launch {
            kernel: name.clone(),
            grid: workgroups(packet),
            block: packet.workgroup,
            dynamic_shared_bytes: group_bytes - signature.group_bytes,
            parameters: words(explicit),
            details: format!(
                " dimensions={dimensions} group={group_bytes} private={private_bytes} fences={acquire},{release} \
                 implicit=[{}]",
                describe_implicit(signature.version, implicit)
            ),
        };
        Self { kernel, launch, address: packet.arguments, arguments }
    }

    pub fn run(&self, jitter: &mut Jitter) -> Result<(), Fault> {
        self.require_same_arguments();
        self.kernel.module.run(&self.launch, jitter)?;
        self.require_same_arguments();
        Ok(())
    }

    fn require_same_arguments(&self) {
        let same = read_arguments(&self.kernel, self.address) == self.arguments;
        require!(same, "the arguments of {} changed before it ended", self.kernel.name);
    }
}

fn read_arguments(kernel: &Kernel, address: u64) -> Vec<u8> {
    let (what, size) =
        (format!("the argument buffer of {}", kernel.name), kernel.signature.argument_bytes.into());
    if size == 0 {
        return Vec::new();
    }
    let block = MEMORY.require_reachable(&what, kernel.module.gpu(), address, size);
    require!(block.kind == Kind::Arguments, "{what} is not from the kernarg pool");
    require!(address.is_multiple_of(ARGUMENT_ALIGNMENT.into()), "{what} is misaligned");
    MEMORY.read(address, size)
}

fn workgroups(packet: &Dispatch) -> [u32; 3] {
    array::from_fn(|axis| packet.grid[axis] / packet.workgroup[axis])
}

fn workgroup_size(packet: &Dispatch) -> u64 {
    packet.workgroup.map(u64::from).iter().product()
}

fn first_broken<const N: usize>(rules: [(bool, &'static str); N]) -> Result<(), &'static str> {
    rules.into_iter().find(|(kept, _)| !kept).map_or(Ok(()), |(_, why)| Err(why))
}

fn check_shape(packet: &Dispatch, signature: &Signature) -> Result<(), &'static str> {
    let axes = || packet.grid.into_iter().zip(packet.workgroup);
    first_broken([
        ((1..=3).contains(&packet.dimensions), "a wrong number of dimensions"),
        (axes().skip(packet.dimensions).all(|sizes| sizes == (1, 1)), "an unused dimension that is not 1"),
        // OpenMP's kernels are compiled for uniform workgroups.
        (
            axes().all(|(grid, group)| grid > 0 && grid.is_multiple_of(group)),
            "a grid that is not whole workgroups",
        ),
        (workgroup_size(packet) <= MAX_WORKGROUP_SIZE.into(), "a workgroup larger than the GPU allows"),
        (packet.group_bytes >= signature.group_bytes, "less group memory than its own"),
    ])
}

fn check_limits(packet: &Dispatch, signature: &Signature) -> Result<(), &'static str> {
    let least_private_bytes = signature.private_bytes.max(signature.dynamic_stack.into());
    first_broken([
        (
            workgroup_size(packet) <= signature.max_workgroup_size.into(),
            "a workgroup larger than it was built for",
        ),
        (packet.group_bytes <= GROUP_SEGMENT_BYTES, "more than 64 KiB of group memory"),
        (packet.private_bytes >= least_private_bytes, "too little private memory for its stack"),
        (!packet.fences.contains(&0), "a fence missing"),
    ])
}

/// The first byte that disagrees with the packet. A kernel may have only some of them.
fn wrong_implicit_byte(packet: &Dispatch, version: Version, implicit: &[u8]) -> Option<usize> {
    let mut expected = Vec::new();
    if version == Version::V5 {
        expected.extend(workgroups(packet).into_iter().flat_map(u32::to_le_bytes));
        expected.extend(packet.workgroup.into_iter().flat_map(|size| (size as u16).to_le_bytes()));
        expected.resize(64, 0);
        expected.push(packet.dimensions as u8);
    }
    let is_free = |offset| version == Version::V5 && DYNAMIC_GROUP_BYTES.contains(&offset);
    (0..implicit.len())
        .find(|&offset| !is_free(offset) && implicit[offset] != *expected.get(offset).unwrap_or(&0))
}

fn describe_implicit(version: Version, implicit: &[u8]) -> String {
    let mut parts = vec![format!("bytes={}", implicit.len())];
    if version == Version::V5 {
        let fields = [
            ("blocks", 0, 4, 3),
            ("sizes", 12, 2, 3),
            ("dimensions", 64, 2, 1),
            ("lds", DYNAMIC_GROUP_BYTES.start, 4, 1),
        ];
        for (name, offset, size, count) in fields {
            let value = |index| Some(field(implicit, offset + index * size, size)?.to_string());
            let values: Option<Vec<_>> = (0..count).map(value).collect();
            parts.extend(values.map(|values| format!("{name}={}", values.join("x"))));
        }
    }
    parts.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIGNATURE: Signature = Signature {
        version: Version::V5,
        group_bytes: 40,
        private_bytes: 0,
        argument_bytes: 264,
        explicit_bytes: 8,
        max_workgroup_size: 256,
        dynamic_stack: true,
    };
    const GOOD: Dispatch = Dispatch {
        fences: [2, 2],
        dimensions: 1,
        workgroup: [50, 1, 1],
        grid: [350, 1, 1],
        private_bytes: 16384,
        group_bytes: 40,
        kernel: 0,
        arguments: 0,
    };

    #[test]
    fn each_broken_rule_is_noticed() {
        let check =
            |packet| check_shape(&packet, &SIGNATURE).and_then(|()| check_limits(&packet, &SIGNATURE));
        assert_eq!(check(GOOD), Ok(()));
        for bad in [
            Dispatch { dimensions: 0, ..GOOD },
            Dispatch { grid: [350, 2, 1], ..GOOD },
            Dispatch { grid: [7, 1, 1], ..GOOD },
            Dispatch { workgroup: [0, 1, 1], ..GOOD },
            Dispatch { workgroup: [350, 1, 1], ..GOOD },
            Dispatch { group_bytes: 0, ..GOOD },
            Dispatch { group_bytes: 100_000, ..GOOD },
            Dispatch { private_bytes: 0, ..GOOD },
            Dispatch { fences: [2, 0], ..GOOD },
        ] {
            assert!(check(bad.clone()).is_err(), "{bad:?}");
        }
    }

    #[test]
    fn implicit_arguments_must_agree_with_the_packet() {
        let mut implicit = [0; 256];
        for (offset, value) in [(0, 7), (4, 1), (8, 1), (12, 50), (14, 1), (16, 1), (64, 1), (120, 9)] {
            implicit[offset] = value;
        }
        assert_eq!(wrong_implicit_byte(&GOOD, Version::V5, &implicit), None);
        assert_eq!(
            describe_implicit(Version::V5, &implicit),
            "bytes=256 blocks=7x1x1 sizes=50x1x1 dimensions=1 lds=9"
        );
        assert_eq!(wrong_implicit_byte(&GOOD, Version::V4, &implicit[..56]), Some(0));
        implicit[200] = 0xA5;
        assert_eq!(wrong_implicit_byte(&GOOD, Version::V5, &implicit), Some(200));
    }
}
