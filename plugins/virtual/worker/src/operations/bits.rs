//! libdevice's operations on integers, and on the halves of a double.

use super::pure;
use crate::site::Operation;

pub fn find(name: &[&str]) -> Option<Operation> {
    match *name {
        ["d2i", "lo"] => pure(|words| words[0]),
        ["d2i", "hi"] => pure(|words| words[0] >> 32),
        ["lohi", "i2d"] => pure(|words| words[0] | words[1] << 32),
        ["mulhi", "i"] => {
            pure(|words| ((i64::from(words[0] as i32) * i64::from(words[1] as i32)) >> 32) as u64)
        }
        ["mulhi", "ui"] => pure(|words| (words[0] * words[1]) >> 32),
        ["mulhi", "ll"] => {
            pure(|words| ((i128::from(words[0] as i64) * i128::from(words[1] as i64)) >> 64) as u64)
        }
        ["mulhi", "ull"] => pure(|words| ((u128::from(words[0]) * u128::from(words[1])) >> 64) as u64),
        ["mul24", "i"] => {
            pure(|words| (((words[0] as i64) << 40 >> 40) * ((words[1] as i64) << 40 >> 40)) as u64)
        }
        ["mul24", "ui"] => pure(|words| (words[0] & 0xff_ffff) * (words[1] & 0xff_ffff)),
        ["sad", "i"] => pure(|words| u64::from((words[0] as i32).abs_diff(words[1] as i32)) + words[2]),
        ["sad", "ui"] => pure(|words| words[0].abs_diff(words[1]) + words[2]),
        ["bfind", "shiftamt", "u32"] => {
            pure(|words| if words[0] == 0 { u64::MAX } else { (words[0] as u32).leading_zeros().into() })
        }
        ["prmt"] => pure(|words| permute((words[0] | words[1] << 32).to_le_bytes(), words[2])),
        _ => None,
    }
}

/// Each four bits of `selector` choose a byte. The highest of them asks for its sign instead.
fn permute(bytes: [u8; 8], selector: u64) -> u64 {
    let chosen = [0, 4, 8, 12].map(|shift| {
        let (byte, wants_sign) = (bytes[(selector >> shift & 7) as usize], selector >> shift & 8 != 0);
        if wants_sign { (byte as i8 >> 7) as u8 } else { byte }
    });
    u32::from_le_bytes(chosen).into()
}
