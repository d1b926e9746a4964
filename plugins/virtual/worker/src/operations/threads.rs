//! Coordinates, barriers, and what the lanes of a warp do together.

use std::ffi::CStr;
use std::sync::atomic::{self, AtomicU32, Ordering};

use omptarget_plugin::timing;
use omptarget_virtual_protocol::WARP;

use super::pure;
use crate::execute::races::Order;
use crate::execute::scheduler::Wait;
use crate::execute::team::{coordinates, current};
use crate::site::{Operation, Site, Words};

pub fn find(name: &[&str]) -> Option<Operation> {
    Some(match *name {
        ["read", "ptx", "sreg", ref register @ ..] => return special_register(register),
        ["barrier0"] => barrier(|_| (0, 0)),
        ["barrier" | "bar", "sync"] | ["barrier", "n"] | ["barrier", "cta", "sync", .., "all"] => {
            barrier(|words| (words[0], 0))
        }
        ["barrier"] | ["barrier", "sync", "cnt"] | ["barrier", "cta", "sync", .., "count"] => {
            barrier(|words| (words[0], words[1]))
        }
        ["bar", "warp", "sync"] => Box::new(|site, words| drop(current().exchange(words[0] as u32, 0, site))),
        ["activemask", ..] => Box::new(|site, words| words[0] = current().active_mask(site).into()),
        ["shfl", "sync", mode, "i32" | "f32"] => shuffle(mode)?,
        ["vote", mode, "sync"] => vote(mode)?,
        ["membar" | "fence", ..] => Box::new(fence),
        ["nanosleep", ..] => Box::new(|site, _| current().poll(None, site)),
        ["isspacep", "shared"] => {
            return pure(|words| current().shared_memory.contains(&(words[0] as usize)).into());
        }
        ["atomic", "load", "inc", "32", ..] => {
            wrapping_atomic(|old, most| if old >= most { 0 } else { old + 1 })
        }
        ["atomic", "load", "dec", "32", ..] => {
            wrapping_atomic(|old, most| if old == 0 || old > most { most } else { old - 1 })
        }
        ["reflect"] => return pure(reflect),
        _ => return None,
    })
}

/// The other lanes catch up here, as they would in a GPU's warp. LLVM's RPC client relies on that: each lane fills its
/// part of a packet, and after a fence the first to come sends all of it.
pub fn fence(site: &Site, _: &mut Words) {
    current().wait(Wait::Poll, site);
    atomic::fence(Ordering::SeqCst);
}

/// libdevice and the device runtime ask this way what they are compiled for.
pub fn reflect(words: &Words) -> u64 {
    // SAFETY: its argument is a constant string.
    if unsafe { CStr::from_ptr(words[0] as _) } == c"__CUDA_ARCH" { 900 } else { 0 }
}

pub fn special_register(name: &[&str]) -> Option<Operation> {
    let lanes_below = || (1u32 << current().lane()) - 1;
    match *name {
        [register, axis @ ("x" | "y" | "z")] => {
            let axis = usize::from(axis.as_bytes()[0] - b'x');
            match register {
                "tid" => {
                    pure(move |_| coordinates(current().thread.get().into(), current().launch.threads)[axis])
                }
                "ntid" => pure(move |_| current().launch.threads[axis].into()),
                "ctaid" => pure(move |_| coordinates(current().number.get(), current().launch.teams)[axis]),
                "nctaid" => pure(move |_| current().launch.teams[axis].into()),
                _ => None,
            }
        }
        ["laneid"] => pure(|_| current().lane().into()),
        ["warpid"] => pure(|_| (current().thread.get() / WARP).into()),
        ["warpsize"] => pure(|_| WARP.into()),
        ["lanemask", "lt"] => pure(move |_| lanes_below().into()),
        ["lanemask", "le"] => pure(move |_| (lanes_below() << 1 | 1).into()),
        ["lanemask", "eq"] => pure(move |_| (lanes_below() + 1).into()),
        ["lanemask", "ge"] => pure(move |_| (!lanes_below()).into()),
        ["lanemask", "gt"] => pure(move |_| (!lanes_below() << 1).into()),
        ["clock" | "clock64" | "globaltimer"] => pure(|_| timing::now()),
        _ => None,
    }
}

/// `operands` gives the barrier's number and its count of threads.
fn barrier(operands: impl Fn(&Words) -> (u64, u64) + Send + Sync + 'static) -> Operation {
    Box::new(move |site, words| {
        let (number, threads) = operands(words);
        current().wait(Wait::Barrier { number: number as u32, threads: threads as u32 }, site);
    })
}

/// The operands are the mask, the value, the lane or distance, and the bounds of the lane's segment.
fn shuffle(mode: &str) -> Option<Operation> {
    let source: fn(i32, i32, i32, i32, i32) -> Option<i32> = match mode {
        "up" => |lane, by, _, last, _| Some(lane - by).filter(|&source| source >= last),
        "down" => |lane, by, _, last, _| Some(lane + by).filter(|&source| source <= last),
        "bfly" => |lane, by, _, last, _| Some(lane ^ by).filter(|&source| source <= last),
        "idx" => {
            |_, wanted, first, last, segment| Some(first | wanted & !segment).filter(|&source| source <= last)
        }
        _ => return None,
    };
    Some(Box::new(move |site, words| {
        let (team, [operand, clamp, segment]) =
            (current(), [words[2], words[3], words[3] >> 8].map(|it| it as i32 & 31));
        let (lanes, value_of) = team.exchange(words[0] as u32, words[1], site);
        let lane = team.lane() as i32;
        let source =
            source(lane, operand, lane & segment, lane & segment | clamp & !segment, segment).unwrap_or(lane);
        // What a lane that takes no part gives is undefined.
        words[0] = if lanes >> source & 1 == 1 { value_of(source as u32) } else { u64::MAX };
    }))
}

/// The operands are the mask and the lane's vote.
fn vote(mode: &str) -> Option<Operation> {
    let result: fn(u32, u32) -> u32 = match mode {
        "ballot" => |ayes, _| ayes,
        "any" => |ayes, _| (ayes != 0).into(),
        "all" => |ayes, lanes| (ayes == lanes).into(),
        "uni" => |ayes, lanes| (ayes == 0 || ayes == lanes).into(),
        _ => return None,
    };
    Some(Box::new(move |site, words| {
        let (lanes, value_of) = current().exchange(words[0] as u32, words[1], site);
        let ayes = (0..WARP)
            .filter(|lane| lanes >> lane & 1 == 1)
            .map(|lane| (value_of(lane) as u32 & 1) << lane)
            .sum();
        words[0] = result(ayes, lanes).into();
    }))
}

fn wrapping_atomic(next: fn(u32, u32) -> u32) -> Operation {
    Box::new(move |_, words| {
        // SAFETY: the kernel passes the address of an aligned word. If it is not its own, the fault is reported.
        let counter = unsafe { AtomicU32::from_ptr(words[0] as _) };
        let (Ok(old) | Err(old)) =
            counter.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |old| Some(next(old, words[1] as u32)));
        current().note_order(Order::Atomic(words[0] as usize));
        words[0] = old.into();
    })
}
