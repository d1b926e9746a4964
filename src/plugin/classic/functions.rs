//! The `__tgt_rtl_*` functions and their types, from LLVM's tree of 2019 up to release 16.
//!
//! Later releases appended parameters to some, and an earlier plugin does not notice them.

use std::ffi::c_char;

use libloading::os::unix::Library;

use crate::plugin::OpenError;

/// 0 for success.
pub type Status = i32;

/// The narrow offload entry, which is the only one that these plugins know.
#[repr(C)]
pub struct Entry {
    pub address: usize,
    pub name: *const c_char,
    pub size: usize,
    pub flags: u32,
    pub reserved: u32,
}

/// `__tgt_target_table`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Entries {
    pub begin: *const Entry,
    pub end: *const Entry,
}

#[repr(C)]
pub struct DeviceImage {
    pub begin: *const u8,
    pub end: *const u8,
    pub entries: Entries,
}

#[repr(C)]
pub struct Descriptor {
    pub image_count: i32,
    pub images: *const DeviceImage,
    pub entries: Entries,
}

/// `__tgt_async_info`. The plugin fills it in when it first queues something.
#[repr(C)]
#[derive(Default)]
pub struct Queue(pub usize);

/// Version 2 of `KernelArgsTy`, without the maps, which no plugin reads.
#[repr(C)]
#[derive(Default)]
pub struct KernelArgs {
    pub version: u32,
    pub count: u32,
    pub maps: [usize; 6],
    pub trip_count: u64,
    pub flags: u64,
    pub teams: [u32; 3],
    pub threads: [u32; 3],
    pub group_memory: u32,
}

#[repr(i32)]
#[derive(Clone, Copy)]
pub enum AllocationKind {
    Host = 1,
    Shared = 2,
    Default = 3,
}

macro_rules! functions {
    (
        required { $($required:ident($($r:ty),*) -> $r_result:ty;)* }
        optional { $($optional:ident($($o:ty),*) -> $o_result:ty;)* }
    ) => {
        pub struct Functions {
            $(pub $required: unsafe extern "C" fn($($r),*) -> $r_result,)*
            $(pub $optional: Option<unsafe extern "C" fn($($o),*) -> $o_result>,)*
        }

        impl Functions {
            /// # Safety
            /// As for `find`.
            unsafe fn look_up(library: &Library) -> Result<Self, OpenError> {
                let required = [$(concat!("__tgt_rtl_", stringify!($required))),*];
                if !required.iter().any(|name| exports(library, name)) {
                    return Err(OpenError::NoEntryPoint);
                }
                Ok(Self {
                    $($required: {
                        let name = concat!("__tgt_rtl_", stringify!($required));
                        // SAFETY: the caller's promise.
                        unsafe { symbol(library, name) }.ok_or(OpenError::MissingClassic(name))?
                    },)*
                    // SAFETY: the caller's promise.
                    $($optional: unsafe { symbol(library, concat!("__tgt_rtl_", stringify!($optional))) },)*
                })
            }
        }
    };
}

functions! {
    required {
        number_of_devices() -> i32;
        is_valid_binary(*const DeviceImage) -> i32;
        init_device(i32) -> Status;
        load_binary(i32, *const DeviceImage) -> *const Entries;
        data_alloc(i32, usize, usize, AllocationKind) -> usize;
        data_submit(i32, usize, usize, usize) -> Status;
        data_retrieve(i32, usize, usize, usize) -> Status;
        data_delete(i32, usize, AllocationKind) -> Status;
    }
    optional {
        // Either the first of these three or both others.
        launch_kernel(i32, usize, *const usize, *const isize, *mut KernelArgs, *mut Queue) -> Status;
        run_target_region(i32, usize, *const usize, *const isize, i32) -> Status;
        run_target_team_region(i32, usize, *const usize, *const isize, i32, u32, u32, u64) -> Status;

        init_plugin() -> Status;
        deinit_plugin() -> Status;
        deinit_device(i32) -> Status;
        init_requires(u64) -> u64;
        register_lib(*const Descriptor) -> Status;
        unregister_lib(*const Descriptor) -> Status;
        is_data_exchangable(i32, i32) -> i32;
        data_exchange(i32, usize, i32, usize, usize) -> Status;
        data_lock(i32, usize, usize, *mut usize) -> Status;
        data_unlock(i32, usize) -> Status;
        data_submit_async(i32, usize, usize, usize, *mut Queue) -> Status;
        data_retrieve_async(i32, usize, usize, usize, *mut Queue) -> Status;
        run_target_team_region_async(
            i32, usize, *const usize, *const isize, i32, u32, u32, u64, *mut Queue
        ) -> Status;
        synchronize(i32, *mut Queue) -> Status;
    }
}

/// Functions that came with changes to the types above.
const OF_LATER_RELEASES: [&str; 2] = ["__tgt_rtl_data_notify_mapped", "__tgt_rtl_get_function"];

/// # Safety
/// The symbol, if there is one, has this type.
unsafe fn symbol<T: Copy>(library: &Library, name: &str) -> Option<T> {
    // SAFETY: the caller's promise.
    unsafe { library.get::<T>(name.as_bytes()) }.ok().map(|symbol| *symbol)
}

fn exports(library: &Library, name: &str) -> bool {
    // SAFETY: the symbol is only taken as an address.
    unsafe { symbol::<usize>(library, name) }.is_some()
}

impl Functions {
    /// # Safety
    /// The library's symbols are what their names say, and it is never unloaded.
    pub unsafe fn find(library: &Library) -> Result<Self, OpenError> {
        if let Some(name) = OF_LATER_RELEASES.into_iter().find(|name| exports(library, name)) {
            return Err(OpenError::TooNew(name));
        }
        // SAFETY: the caller's promise.
        let mut found = unsafe { Self::look_up(library) }?;
        let missing = match (found.launch_kernel, found.run_target_region, found.run_target_team_region) {
            (None, None, None) => Some("__tgt_rtl_launch_kernel or the two __tgt_rtl_run_target functions"),
            (None, None, _) => Some("__tgt_rtl_run_target_region"),
            (None, _, None) => Some("__tgt_rtl_run_target_team_region"),
            _ => None,
        };
        if let Some(name) = missing {
            return Err(OpenError::MissingClassic(name));
        }
        if found.synchronize.is_none() {
            // Nothing could wait for them.
            (found.data_submit_async, found.data_retrieve_async) = (None, None);
            found.run_target_team_region_async = None;
        }
        Ok(found)
    }
}
