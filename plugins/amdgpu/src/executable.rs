//! A loaded code object, its kernels, and the arguments that they expect.

use std::ffi::{CStr, CString};
use std::ptr;

use hsa_sys::*;
use omptarget_gpu::Result;
use omptarget_gpu::settings::settings;
use omptarget_gpu::vendor::Shape;
use omptarget_plugin::Fault;

use crate::runtime::{Runtime, call, get};

/// The ELF ABI version of code object v5, from which on the implicit arguments describe the launch.
const DESCRIBES_LAUNCH: u8 = 3;
/// The most bytes of implicit arguments. Old kernels read theirs without counting them in their size.
const IMPLICIT: usize = 256;
const DEFAULT_STACK: usize = 16 << 10;

pub struct Executable {
    handle: hsa_executable_t,
    /// It must outlive the executable.
    reader: hsa_code_object_reader_t,
    abi_version: u8,
}

pub struct Function {
    pub object: u64,
    pub group_size: u32,
    pub private_size: u32,
    argument_size: usize,
    abi_version: u8,
}

impl Executable {
    /// `image` outlives it.
    pub fn load(hsa: &Runtime, agent: hsa_agent_t, image: &[u8], abi_version: u8) -> Result<Self> {
        // SAFETY: each call gets what the ones before it made. What is destroyed has not been seen.
        unsafe {
            let reader = get!(hsa, hsa_code_object_reader_create_from_memory(image.as_ptr().cast(), image.len()) -> hsa_code_object_reader_t)?;
            let rounding = HSA_DEFAULT_FLOAT_ROUNDING_MODE_ZERO;
            let handle = get!(hsa, hsa_executable_create_alt(HSA_PROFILE_FULL, rounding, c"".as_ptr()) -> hsa_executable_t)
                .inspect_err(|_| _ = hsa.hsa_code_object_reader_destroy(reader))?;
            let executable = Self { handle, reader, abi_version };
            call!(
                hsa,
                hsa_executable_load_agent_code_object(handle, agent, reader, c"".as_ptr(), ptr::null_mut())
            )
            .and_then(|()| call!(hsa, hsa_executable_freeze(handle, c"".as_ptr())))
            .and_then(|()| match get!(hsa, hsa_executable_validate(handle) -> u32)? {
                0 => Ok(()),
                result => Err(Fault::other(format_args!("HSA finds the executable invalid ({result})"))),
            })
            .inspect_err(|_| drop(executable.destroy(hsa)))?;
            Ok(executable)
        }
    }

    /// # Safety
    /// Nothing of it is used afterwards.
    pub unsafe fn destroy(&self, hsa: &Runtime) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            call!(hsa, hsa_executable_destroy(self.handle))?;
            call!(hsa, hsa_code_object_reader_destroy(self.reader))
        }
    }

    fn symbol(&self, hsa: &Runtime, agent: hsa_agent_t, name: &CStr) -> Result<hsa_executable_symbol_t> {
        // SAFETY: the executable is frozen, and the name is a C string.
        unsafe {
            get!(hsa, hsa_executable_get_symbol_by_name(self.handle, name.as_ptr(), &agent) -> hsa_executable_symbol_t)
        }
    }

    pub fn variable(&self, hsa: &Runtime, agent: hsa_agent_t, name: &CStr) -> Result<usize> {
        let symbol = self.symbol(hsa, agent, name)?;
        // SAFETY: the attribute has this type.
        unsafe {
            get!(hsa, hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS) -> usize)
        }
    }

    pub fn function(&self, hsa: &Runtime, agent: hsa_agent_t, name: &CStr) -> Result<Function> {
        let descriptor = CString::new([name.to_bytes(), b".kd"].concat()).expect("the parts have no NUL");
        let symbol = self.symbol(hsa, agent, &descriptor)?;
        // SAFETY: the symbol is a kernel's, and each attribute has its type.
        unsafe {
            let size = |which| get!(hsa, hsa_executable_symbol_get_info(symbol, which) -> u32);
            let has_stack = get!(hsa, hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_DYNAMIC_CALLSTACK) -> bool)?;
            let stack = if has_stack { settings().stack.unwrap_or(DEFAULT_STACK) } else { 0 };
            Ok(Function {
                object: get!(hsa, hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT) -> u64)?,
                group_size: size(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE)?,
                private_size: size(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE)?
                    .max(stack.try_into().unwrap_or(u32::MAX)),
                argument_size: size(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE)? as usize,
                abi_version: self.abi_version,
            })
        }
    }
}

/// How many dimensions a launch has.
pub fn dimensions(shape: &Shape) -> u16 {
    (1..3)
        .rev()
        .find(|&axis| shape.teams[axis] > 1 || shape.threads[axis] > 1)
        .map_or(1, |axis| axis as u16 + 1)
}

impl Function {
    /// The size of the buffer for `write_arguments`.
    pub fn buffer_size(&self, arguments: &[usize]) -> usize {
        self.argument_size.max(size_of_val(arguments) + IMPLICIT)
    }

    /// The implicit arguments follow the explicit ones, as far as the kernel has them.
    pub fn write_arguments(&self, buffer: &mut [u8], shape: &Shape, arguments: &[usize]) {
        buffer.fill(0);
        let explicit = size_of_val(arguments);
        for (slot, argument) in buffer.chunks_exact_mut(size_of::<usize>()).zip(arguments) {
            slot.copy_from_slice(&argument.to_le_bytes());
        }
        if self.abi_version < DESCRIBES_LAUNCH {
            return;
        }
        let mut put = |offset: usize, bytes: &[u8]| {
            if let Some(field) =
                buffer[..self.argument_size].get_mut(explicit + offset..explicit + offset + bytes.len())
            {
                field.copy_from_slice(bytes);
            }
        };
        for axis in 0..3 {
            put(4 * axis, &shape.teams[axis].to_le_bytes());
            put(12 + 2 * axis, &(shape.threads[axis] as u16).to_le_bytes());
        }
        put(64, &dimensions(shape).to_le_bytes());
        put(120, &shape.dynamic_group_memory.to_le_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn implicit(abi_version: u8, argument_size: usize) -> Vec<u8> {
        let function = Function { object: 0, group_size: 0, private_size: 0, argument_size, abi_version };
        let mut buffer = vec![0xff; function.buffer_size(&[9])];
        function.write_arguments(
            &mut buffer,
            &Shape { teams: [5, 2, 1], threads: [70, 1, 1], dynamic_group_memory: 48 },
            &[9],
        );
        assert_eq!(buffer[..8], 9usize.to_le_bytes());
        buffer.split_off(8)
    }

    #[test]
    fn implicit_arguments_are_written_only_where_the_kernel_has_them() {
        let v5 = implicit(3, 8 + 256);
        assert_eq!([0, 4, 8, 12, 14, 16, 64, 120].map(|offset| v5[offset]), [5, 2, 1, 70, 1, 1, 2, 48]);
        assert_eq!(implicit(2, 8 + 56), [0; IMPLICIT]);
        assert_eq!(implicit(4, 8), [0; IMPLICIT]);
    }
}
