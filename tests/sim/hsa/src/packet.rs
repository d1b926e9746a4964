//! AQL packets.

use std::array;

use sim_core::handles::Handle;

/// The 64 bytes of a slot.
pub type Words = [u64; 8];

pub const TYPE_INVALID: u8 = 1;
const TYPE_KERNEL_DISPATCH: u8 = 2;
const TYPE_BARRIER_AND: u8 = 3;
const SYSTEM_SCOPE: u8 = 2;

#[derive(Debug, PartialEq, Eq)]
pub struct Packet {
    /// Whether it waits for all earlier packets of its queue.
    pub barrier: bool,
    pub completion: Handle,
    pub body: Body,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Body {
    Dispatch(Dispatch),
    BarrierAnd(Vec<Handle>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dispatch {
    /// The scopes of the acquire and the release fence.
    pub fences: [u8; 2],
    pub dimensions: usize,
    pub workgroup: [u32; 3],
    /// In work-items.
    pub grid: [u32; 3],
    pub private_bytes: u32,
    pub group_bytes: u32,
    pub kernel: Handle,
    pub arguments: u64,
}

impl Packet {
    pub fn decode(words: &Words) -> Result<Self, &'static str> {
        let halves = |word: u64| [word as u32, (word >> 32) as u32];
        let quarter = |index: usize| (words[index / 4] >> (16 * (index % 4))) as u16;
        let header = quarter(0);
        let fences = [9, 11].map(|shift| (header >> shift) as u8 & 3);
        if header >> 13 != 0 || fences.iter().any(|&scope| scope > SYSTEM_SCOPE) {
            return Err("has a malformed header");
        }
        let (body, reserved) = match header as u8 {
            TYPE_KERNEL_DISPATCH => {
                let ([_, x], [y, z], [private_bytes, group_bytes]) =
                    (halves(words[1]), halves(words[2]), halves(words[3]));
                let dispatch = Dispatch {
                    fences,
                    dimensions: quarter(1).into(),
                    workgroup: array::from_fn(|axis| quarter(2 + axis).into()),
                    grid: [x, y, z],
                    private_bytes,
                    group_bytes,
                    kernel: words[4],
                    arguments: words[5],
                };
                (Body::Dispatch(dispatch), u64::from(quarter(5)))
            }
            TYPE_BARRIER_AND => (
                Body::BarrierAnd(words[1..6].iter().copied().filter(|&signal| signal != 0).collect()),
                words[0] >> 16,
            ),
            _ => return Err("is neither a kernel dispatch nor a barrier-AND"),
        };
        if reserved | words[6] != 0 {
            return Err("has reserved fields that are not zero");
        }
        Ok(Self { barrier: header & 1 << 8 != 0, completion: words[7], body })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DISPATCH: Words =
        [0x0002_0100_0001_1502, 0x400_0000_0003, 0x6_0000_0004, 0x28_0000_0010, 7, 8, 0, 9];

    #[test]
    fn a_dispatch_is_decoded() {
        let dispatch = Dispatch {
            fences: [2, 2],
            dimensions: 1,
            workgroup: [256, 2, 3],
            grid: [1024, 4, 6],
            private_bytes: 16,
            group_bytes: 40,
            kernel: 7,
            arguments: 8,
        };
        assert_eq!(
            Packet::decode(&DISPATCH),
            Ok(Packet { barrier: true, completion: 9, body: Body::Dispatch(dispatch) })
        );
    }

    #[test]
    fn a_barrier_skips_null_signals() {
        let expected = Packet { barrier: false, completion: 0, body: Body::BarrierAnd(vec![5, 6]) };
        assert_eq!(Packet::decode(&[0x1403, 5, 0, 0, 0, 6, 0, 0]), Ok(expected));
    }

    #[test]
    fn reserved_fields_must_be_zero() {
        for (word, bit) in [(0, 13), (1, 16), (6, 0)] {
            let mut words = DISPATCH;
            words[word] |= 1 << bit;
            assert!(Packet::decode(&words).is_err());
        }
    }
}
