//! The structure that describes a launch, in each of its versions.

use std::ptr;

use omptarget_plugin::batch::{Convention, Geometry, GroupFallback, Launch};

use super::arrays::{Columns, MapArrays};

/// The fields of `KernelArgsTy` that every version has.
#[repr(C)]
pub struct KernelArgs {
    version: u32,
    count: u32,
    columns: Columns,
    trip_count: u64,
}

/// The structure from version 2 on.
#[repr(C)]
struct FullKernelArgs {
    _common: KernelArgs,
    flags: u64,
    teams: [i32; 3],
    threads: [i32; 3],
    group_memory: u32,
}

impl FullKernelArgs {
    #[inline]
    fn wait(&self) -> Wait {
        if self.flags & 1 == 0 { Wait::Blocking } else { Wait::Nowait }
    }

    #[inline]
    fn group_fallback(&self) -> GroupFallback {
        use GroupFallback::{Abort, DeviceMemory, Null};
        static BY_BITS: [GroupFallback; 4] = [Abort, Null, DeviceMemory, Abort];
        BY_BITS[self.flags as usize >> 2 & 3]
    }
}

/// Whether a region must have ended when its call returns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Wait {
    #[default]
    Blocking,
    /// `nowait`: the call is made in a task of its own, which libomp can keep open.
    Nowait,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the launch uses kernel argument version {0}, which this runtime does not know; it knows 1, 2, 3 and 5"
)]
pub struct UnknownVersion(u32);

/// A launch, whichever entry point it came through.
pub struct KernelCall<'c> {
    /// The address by which the library's entries name the kernel.
    pub key: usize,
    /// `None` for version 2, where it depends on the compiler.
    pub convention: Option<Convention>,
    pub arrays: MapArrays<'c>,
    /// So far only its geometry is filled in.
    pub launch: Launch,
    pub wait: Wait,
}

#[inline(always)]
fn launch_of(geometry: Geometry) -> Launch {
    Launch { kernel: 0, arguments: ptr::null(), argument_count: 0, convention: Convention::Plain, geometry }
}

/// A negative count stands for "no teams construct", which is one team.
#[inline]
fn team_count(clause: i32) -> u32 {
    clause.try_into().unwrap_or(1)
}

/// A negative count stands for "no clause".
#[inline]
fn thread_count(clause: i32) -> u32 {
    clause.max(0) as u32
}

impl<'c> KernelCall<'c> {
    /// A launch by clang 15 or older.
    #[inline]
    pub fn plain(key: usize, arrays: MapArrays<'c>, teams: i32, threads: i32, trip_count: u64) -> Self {
        let geometry = Geometry {
            teams: [team_count(teams), 0, 0],
            threads: [thread_count(threads), 0, 0],
            trip_count,
            ..Geometry::default()
        };
        Self {
            key,
            convention: Some(Convention::Plain),
            arrays,
            launch: launch_of(geometry),
            wait: Wait::Blocking,
        }
    }

    /// # Safety
    /// `args` is valid for the version that it states, and its arrays are as `MapArrays::new` needs them.
    #[inline(always)]
    pub unsafe fn read(
        key: usize,
        teams: i32,
        threads: i32,
        args: *const KernelArgs,
    ) -> Result<Self, UnknownVersion> {
        // SAFETY: the caller's promise.
        let &KernelArgs { version, count, ref columns, trip_count } = unsafe { &*args };
        let arrays = MapArrays { count: count as i32, columns };
        let convention = match version {
            3 => Some(Convention::EnvironmentFirst),
            2 => None,
            5 => Some(Convention::EnvironmentLast),
            1 => return Ok(Self::plain(key, arrays, teams, threads, trip_count)),
            // Development snapshots used 4 for two different forms.
            _ => return Err(UnknownVersion(version)),
        };
        // SAFETY: these versions have the full structure.
        let full = unsafe { &*args.cast::<FullKernelArgs>() };
        let geometry = Geometry {
            // Only a bare kernel has more dimensions, and no special values in them.
            teams: [team_count(full.teams[0]), full.teams[1] as u32, full.teams[2] as u32],
            threads: [thread_count(full.threads[0]), full.threads[1] as u32, full.threads[2] as u32],
            group_memory: full.group_memory,
            group_fallback: full.group_fallback(),
            trip_count,
        };
        Ok(Self { key, convention, arrays, launch: launch_of(geometry), wait: full.wait() })
    }
}
