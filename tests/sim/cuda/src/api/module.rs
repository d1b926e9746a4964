//! Modules, their functions and variables, and launches.

use std::slice;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use sim_core::ffi::{Out, Text};
use sim_core::image::{self, HEADER_BYTES, MAGIC};
use sim_core::module::{Launch, Module};
use sim_core::report::{note, violation};
use sim_core::require;

use super::{call, valid};
use crate::cubin::{Cubin, Signature};
use crate::driver::{Function, Handle, Library};
use crate::properties::{MAX_BLOCK, MAX_GRID, SHARED_BYTES, SHARED_BYTES_OPTED_IN};
use crate::status::Status;

const MAX_DYNAMIC_SHARED_SIZE_BYTES: u32 = 8;
const LAUNCH_PARAM_END: usize = 0;
const LAUNCH_PARAM_BUFFER_POINTER: usize = 1;
const LAUNCH_PARAM_BUFFER_SIZE: usize = 2;

/// # Safety
/// `start` points to a whole ELF file, or to some other image of at least a few bytes.
unsafe fn elf_at<'a>(start: *const u8) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise; each read says how much more there is.
    let first = |length| unsafe { slice::from_raw_parts(start, length) };
    if start.is_null() || first(MAGIC.len()) != MAGIC {
        return None;
    }
    Some(first(image::length(first(HEADER_BYTES))?))
}

/// The options concern only the compilation of PTX.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleLoadDataEx(
    handle: Out<Handle>,
    image: *const u8,
    _: u32,
    _: usize,
    _: usize,
) -> Status {
    call("cuModuleLoadDataEx", |driver| {
        let gpu = driver.current()?;
        // SAFETY: the caller's promise.
        let cubin = unsafe { elf_at(image) }.and_then(Cubin::parse).ok_or(Status::INVALID_IMAGE)?;
        if !gpu.architecture.runs(cubin.architecture) {
            return Err(Status::NO_BINARY_FOR_GPU);
        }
        let module = Arc::new(Module::load(&gpu.executor, &cubin.image)?);
        let function = |(name, signature): (String, Signature)| {
            let max_dynamic_shared_bytes =
                AtomicU32::new(SHARED_BYTES.saturating_sub(signature.static_shared_bytes));
            let function =
                Function { name: name.clone(), module: module.clone(), signature, max_dynamic_shared_bytes };
            (name, driver.functions.add(function))
        };
        let functions = cubin.signatures.into_iter().map(function).collect();
        Ok(handle.put(driver.libraries.add(Library { module, functions }))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuModuleUnload(handle: Handle) -> Status {
    call("cuModuleUnload", |driver| {
        let library = driver.libraries.remove(handle);
        driver.owner(library.module.gpu(), "a module")?.drain_for_stock();
        driver.functions.remove_all(|function| Arc::ptr_eq(&function.module, &library.module));
        library.module.unload();
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuModuleGetFunction(function: Out<Handle>, module: Handle, name: Text) -> Status {
    call("cuModuleGetFunction", |driver| {
        let library = driver.libraries.get(module);
        driver.owner(library.module.gpu(), "a module")?;
        Ok(function.put(*library.functions.get(&name.get()?).ok_or(Status::NOT_FOUND)?)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuModuleGetGlobal_v2(address: Out<u64>, size: Out<u64>, module: Handle, name: Text) -> Status {
    call("cuModuleGetGlobal", |driver| {
        let library = driver.libraries.get(module);
        driver.owner(library.module.gpu(), "a module")?;
        let global = library.module.globals().get(&name.get()?).ok_or(Status::NOT_FOUND)?;
        address.offer(global.address);
        size.offer(global.size);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncGetAttribute(value: Out<u32>, attribute: u32, function: Handle) -> Status {
    call("cuFuncGetAttribute", |driver| {
        let function = driver.functions.get(function);
        Ok(value.put(match attribute {
            0 => function.signature.max_threads,
            1 => function.signature.static_shared_bytes,
            4 => 32,                                                    // NUM_REGS
            5 | 6 => driver.gpus[function.module.gpu()].architecture.0, // PTX_ and BINARY_VERSION
            MAX_DYNAMIC_SHARED_SIZE_BYTES => function.max_dynamic_shared_bytes.load(Ordering::Relaxed),
            16.. => return Err(Status::INVALID_VALUE),
            _ => 0,
        })?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncSetAttribute(function: Handle, attribute: u32, value: u32) -> Status {
    call("cuFuncSetAttribute", |driver| {
        let function = driver.functions.get(function);
        let total = value.saturating_add(function.signature.static_shared_bytes);
        valid(attribute == MAX_DYNAMIC_SHARED_SIZE_BYTES && total <= SHARED_BYTES_OPTED_IN)?;
        function.max_dynamic_shared_bytes.store(value, Ordering::Relaxed);
        note(format_args!("allow {} {value} dynamic shared bytes", function.name));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncGetParamInfo(
    function: Handle,
    index: usize,
    offset: Out<usize>,
    size: Out<usize>,
) -> Status {
    call("cuFuncGetParamInfo", |driver| {
        let function = driver.functions.get(function);
        let parameter = function.signature.parameters.get(index).ok_or(Status::INVALID_VALUE)?;
        size.offer(parameter.len());
        Ok(offset.put(parameter.start)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuLaunchKernel(
    function: Handle,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    dynamic_shared_bytes: u32,
    stream: Handle,
    pointers: *const *const u8,
    extra: *const usize,
) -> Status {
    call("cuLaunchKernel", |driver| {
        let (function, stream) = (driver.functions.get(function), driver.stream(stream));
        let Function { name, module, signature, max_dynamic_shared_bytes } = &*function;
        require!(module.gpu() == stream.gpu, "{name} is launched on a stream of another context");
        let gpu = driver.owner(stream.gpu, "a function")?;
        let launch = Launch {
            kernel: name.clone(),
            grid: [grid_x, grid_y, grid_z],
            block: [block_x, block_y, block_z],
            dynamic_shared_bytes,
            // SAFETY: the caller's promise.
            parameters: unsafe { parameters(&function, pointers, extra) },
            details: String::new(),
        };
        if let Err(why) =
            check_geometry(&launch, signature.max_threads, max_dynamic_shared_bytes.load(Ordering::Relaxed))
        {
            violation(format!("{name} is launched with {why}"));
        }
        gpu.submit(&stream, move |jitter| Ok(function.module.run(&launch, jitter)?));
        Ok(())
    })
}

fn check_geometry(launch: &Launch, max_threads: u32, max_shared_bytes: u32) -> Result<(), String> {
    let Launch { grid, block, dynamic_shared_bytes, .. } = *launch;
    let within =
        |sizes: [u32; 3], limits: [u32; 3]| (0..3).all(|axis| (1..=limits[axis]).contains(&sizes[axis]));
    if !within(grid, MAX_GRID) {
        Err(format!("a grid of {grid:?}"))
    } else if !within(block, MAX_BLOCK) || block.iter().product::<u32>() > max_threads {
        Err(format!("a block of {block:?}; it allows {max_threads} threads"))
    } else if dynamic_shared_bytes > max_shared_bytes {
        Err(format!("{dynamic_shared_bytes} dynamic shared bytes; its attribute allows {max_shared_bytes}"))
    } else {
        Ok(())
    }
}

/// # Safety
/// `pointers` and `extra` are null or as `cuLaunchKernel` describes them.
unsafe fn parameters(function: &Function, pointers: *const *const u8, extra: *const usize) -> Vec<u64> {
    let Function { name, signature, .. } = function;
    require!(pointers.is_null() || extra.is_null(), "{name} is given its parameters in both ways");
    // SAFETY: the caller's promise.
    let (buffer, size) = unsafe { buffer_in(extra) };
    if pointers.is_null() {
        let wanted = signature.parameter_bytes;
        require!(size == wanted, "{name} is given {size} bytes of parameters and takes {wanted}");
    }
    let read = |(index, parameter): (usize, &std::ops::Range<usize>)| {
        // SAFETY: the caller's promise: a pointer for each parameter, or a buffer whose size was checked.
        let bytes = unsafe {
            let start = if pointers.is_null() { buffer.add(parameter.start) } else { *pointers.add(index) };
            slice::from_raw_parts(start, parameter.len())
        };
        image::field(bytes, 0, bytes.len().min(8)).unwrap_or_default()
    };
    signature.parameters.iter().enumerate().map(read).collect()
}

/// # Safety
/// `extra` is null or a list of keys and values that ends with `CU_LAUNCH_PARAM_END`.
unsafe fn buffer_in(mut extra: *const usize) -> (*const u8, usize) {
    let (mut buffer, mut size) = (0, 0);
    // SAFETY: the caller's promise.
    unsafe {
        while !extra.is_null() && *extra != LAUNCH_PARAM_END {
            match *extra {
                LAUNCH_PARAM_BUFFER_POINTER => buffer = *extra.add(1),
                LAUNCH_PARAM_BUFFER_SIZE => size = *(*extra.add(1) as *const usize),
                other => violation(format!("a launch has the unknown option {other:#x}")),
            }
            extra = extra.add(2);
        }
    }
    (buffer as *const u8, if buffer == 0 { 0 } else { size })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launch_must_keep_within_the_kernels_limits() {
        let passes = |grid, block, dynamic_shared_bytes| {
            let (kernel, details) = Default::default();
            let launch =
                Launch { kernel, grid, block, dynamic_shared_bytes, parameters: Vec::new(), details };
            check_geometry(&launch, 128, SHARED_BYTES).is_ok()
        };
        assert!(passes([3200, 1, 1], [32, 2, 2], SHARED_BYTES));
        assert!(!passes([0, 1, 1], [32, 1, 1], 0));
        assert!(!passes([1, 65536, 1], [32, 1, 1], 0));
        assert!(!passes([1, 1, 1], [43, 3, 1], 0));
        assert!(!passes([1, 1, 1], [32, 1, 1], SHARED_BYTES + 1));
    }
}
