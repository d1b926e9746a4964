//! The structure that describes a launch, in each of its versions.

use std::ffi::{c_char, c_void};

use omptarget_plugin::batch::{Convention, Geometry, GroupFallback};

use super::decode::MapArrays;
use super::image::Compiler;

/// The fields of `KernelArgsTy` that every version has.
#[repr(C)]
pub struct KernelArgs {
    version: u32,
    count: u32,
    bases: *mut *mut c_void,
    begins: *const *mut c_void,
    sizes: *const i64,
    types: *const i64,
    names: *const *const c_char,
    mappers: *const *const c_void,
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
    fn ending(&self) -> Ending {
        if self.flags & 1 == 0 { Ending::Awaited } else { Ending::MayComeLater }
    }

    #[inline]
    fn group_fallback(&self) -> GroupFallback {
        match self.flags >> 2 & 3 {
            1 => GroupFallback::Null,
            2 => GroupFallback::DeviceMemory,
            _ => GroupFallback::Abort,
        }
    }
}

/// Whether a region must have ended when its call returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Awaited,
    /// `nowait`: the call is made in a task of its own, which libomp can keep open.
    MayComeLater,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the launch uses kernel argument version {0}, which this runtime does not know; it knows 1, 2, 3 and 5"
)]
pub struct UnknownVersion(u32);

/// How a kernel takes its arguments, as far as the call shows.
#[derive(Clone, Copy, Debug)]
pub enum CallForm {
    Known(Convention),
    Version2,
}

impl CallForm {
    #[inline]
    pub fn convention(self, compiler: Compiler) -> Convention {
        match self {
            Self::Known(convention) => convention,
            Self::Version2 if compiler.takes_environment_in_version_2 => Convention::EnvironmentFirst,
            Self::Version2 => Convention::Plain,
        }
    }
}

/// A launch, whichever entry point it came through.
pub struct KernelCall {
    /// The address by which the library's entries name the kernel.
    pub key: usize,
    pub form: CallForm,
    pub arrays: MapArrays,
    pub geometry: Geometry,
    pub ending: Ending,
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

impl KernelCall {
    /// A launch by clang 15 or older.
    #[inline]
    pub fn plain(key: usize, arrays: MapArrays, teams: i32, threads: i32, trip_count: u64) -> Self {
        let geometry = Geometry {
            teams: [team_count(teams), 0, 0],
            threads: [thread_count(threads), 0, 0],
            trip_count,
            ..Geometry::default()
        };
        Self { key, form: CallForm::Known(Convention::Plain), arrays, geometry, ending: Ending::Awaited }
    }

    /// # Safety
    /// `args` is valid for the version that it states.
    #[inline]
    pub unsafe fn read(
        key: usize,
        teams: i32,
        threads: i32,
        args: *const KernelArgs,
    ) -> Result<Self, UnknownVersion> {
        // SAFETY: the caller's promise.
        let &KernelArgs { version, count: length, bases, begins, sizes, types, names, mappers, trip_count } =
            unsafe { &*args };
        let arrays = MapArrays { count: length as i32, bases, begins, sizes, types, names, mappers };
        let form = match version {
            3 => CallForm::Known(Convention::EnvironmentFirst),
            2 => CallForm::Version2,
            5 => CallForm::Known(Convention::EnvironmentLast),
            1 => return Ok(Self::plain(key, arrays, teams, threads, trip_count)),
            // Development snapshots used 4 for two different forms.
            _ => return Err(UnknownVersion(version)),
        };
        // SAFETY: these versions have the full structure.
        let full = unsafe { &*args.cast::<FullKernelArgs>() };
        let geometry = Geometry {
            teams: full.teams.map(team_count),
            threads: full.threads.map(thread_count),
            group_memory: full.group_memory,
            group_fallback: full.group_fallback(),
            trip_count,
        };
        Ok(Self { key, form, arrays, geometry, ending: full.ending() })
    }
}
