//! A module that is being rewritten, and the instructions that its steps share.

use std::ffi::CStr;

use super::llvm::{self, Handle};

pub const UNNAMED: *const std::ffi::c_char = c"".as_ptr();

/// All handles that its methods take are of this module, which is what makes LLVM's functions safe to call.
pub struct Builder {
    pub context: Handle,
    pub module: Handle,
    pub handle: Handle,
}

impl Builder {
    pub fn functions(&self) -> Vec<Handle> {
        // SAFETY: see the type.
        unsafe { llvm::list(llvm::GetFirstFunction(self.module), llvm::GetNextFunction) }
    }

    pub fn name_of(&self, value: Handle) -> String {
        // SAFETY: see the type.
        unsafe { llvm::text_from(|length| llvm::GetValueName2(value, length)) }
    }

    pub fn integer_type(&self, bits: u32) -> Handle {
        // SAFETY: see the type.
        unsafe { llvm::IntTypeInContext(self.context, bits) }
    }

    pub fn pointer_type(&self) -> Handle {
        // SAFETY: see the type.
        unsafe { llvm::PointerTypeInContext(self.context, 0) }
    }

    /// That of a function which takes this many pointers, and returns nothing.
    pub fn procedure_type(&self, pointers: usize) -> Handle {
        let parameters = vec![self.pointer_type(); pointers];
        // SAFETY: see the type.
        unsafe {
            llvm::FunctionType(llvm::VoidTypeInContext(self.context), parameters.as_ptr(), pointers as u32, 0)
        }
    }

    pub fn add_global(&self, name: &CStr, value: Handle, address_space: u32) -> Handle {
        // SAFETY: see the type.
        unsafe {
            let global =
                llvm::AddGlobalInAddressSpace(self.module, llvm::TypeOf(value), name.as_ptr(), address_space);
            llvm::SetInitializer(global, value);
            global
        }
    }

    /// The address of a word of an array.
    pub fn word(&self, array: Handle, index: usize) -> Handle {
        let word = self.integer_type(64);
        // SAFETY: see the type.
        unsafe {
            llvm::BuildGEP2(self.handle, word, array, &llvm::ConstInt(word, index as u64, 0), 1, UNNAMED)
        }
    }

    /// A value of a word or less, from the start of its word.
    pub fn load(&self, of: Handle, array: Handle, index: usize) -> Handle {
        // SAFETY: see the type.
        unsafe { llvm::BuildLoad2(self.handle, of, self.word(array, index), UNNAMED) }
    }

    pub fn call(&self, of: Handle, callee: Handle, arguments: &[Handle]) {
        // SAFETY: see the type.
        unsafe {
            llvm::BuildCall2(self.handle, of, callee, arguments.as_ptr(), arguments.len() as u32, UNNAMED)
        };
    }

    /// Adds a function that takes this many pointers. `body` adds its instructions.
    pub fn add_procedure(&self, name: &CStr, pointers: usize, body: impl FnOnce(Handle)) -> Handle {
        // SAFETY: see the type.
        unsafe {
            let function = llvm::AddFunction(self.module, name.as_ptr(), self.procedure_type(pointers));
            llvm::PositionBuilderAtEnd(
                self.handle,
                llvm::AppendBasicBlockInContext(self.context, function, UNNAMED),
            );
            llvm::SetCurrentDebugLocation2(self.handle, Handle::NULL);
            body(function);
            llvm::BuildRetVoid(self.handle);
            function
        }
    }
}
