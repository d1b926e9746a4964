//! Turns NVPTX bitcode into bitcode for this CPU. Address spaces stay, since on x86_64 they are all one.

mod accesses;
mod builder;
mod kernels;
mod llvm;
mod sites;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::ptr;

use anyhow::{Result, ensure};
use omptarget_virtual_protocol::GROUP_MEMORY;

use self::builder::Builder;
use self::llvm::{Handle, c_string};
use crate::site::DYNAMIC_SHARED;

const SHARED_SPACE: u32 = 3;
/// The index of a function's own attributes.
const OF_FUNCTION: u32 = u32::MAX;

/// Whether plain loads and stores get sites.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Accesses {
    Unseen,
    Reported,
}

pub fn run(library: &OsStr, input: &OsStr, output: &OsStr, accesses: Accesses) -> Result<()> {
    llvm::load(library)?;
    let builder = read(input)?;
    lower_variadics(&builder)?;
    sites::replace_all(&builder, |instruction| match accesses {
        Accesses::Unseen => Vec::new(),
        Accesses::Reported => accesses::uses_for(&builder, instruction),
    });
    kernels::add_entries(&builder);
    make_shared_memory_thread_local(&builder);
    retarget(&builder);
    // SAFETY: the module is the builder's.
    let status = unsafe { llvm::WriteBitcodeToFile(builder.module, c_string(output.as_bytes()).as_ptr()) };
    ensure!(status == 0, "cannot write {}", output.display());
    Ok(())
}

fn read(file: &OsStr) -> Result<Builder> {
    let (mut buffer, mut module, mut message) = (Handle::NULL, Handle::NULL, ptr::null());
    // SAFETY: LLVM is loaded, and gives a message with each failure.
    unsafe {
        let context = llvm::GetGlobalContext();
        if llvm::CreateMemoryBufferWithContentsOfFile(
            c_string(file.as_bytes()).as_ptr(),
            &mut buffer,
            &mut message,
        ) != 0
            || llvm::ParseIRInContext(context, buffer, &mut module, &mut message) != 0
        {
            return Err(llvm::error(message));
        }
        Ok(Builder { context, module, handle: llvm::CreateBuilderInContext(context) })
    }
}

/// A GPU's `va_list` is a pointer to the arguments, and `printf` relies on that. NVPTX's back end does the same.
fn lower_variadics(builder: &Builder) -> Result<()> {
    let options = [c"rewrite".as_ptr(), c"-expand-variadics-override=lowering".as_ptr()];
    // SAFETY: the module is the builder's, and the pass needs no target machine.
    unsafe {
        llvm::ParseCommandLineOptions(options.len() as i32, options.as_ptr(), c"".as_ptr());
        let failure = llvm::RunPasses(
            builder.module,
            c"expand-variadics".as_ptr(),
            Handle::NULL,
            llvm::CreatePassBuilderOptions(),
        );
        failure.or_none().map_or(Ok(()), |failure| Err(llvm::error(llvm::GetErrorMessage(failure))))
    }
}

/// A shared array that is only declared stands for the dynamic shared memory.
fn make_shared_memory_thread_local(builder: &Builder) {
    // SAFETY: all handles are of the builder's module.
    unsafe {
        let mut shared = llvm::list(llvm::GetFirstGlobal(builder.module), llvm::GetNextGlobal);
        shared.retain(|&global| llvm::GetPointerAddressSpace(llvm::TypeOf(global)) == SHARED_SPACE);
        let (declared, defined): (Vec<_>, Vec<_>) =
            shared.into_iter().partition(|&it| llvm::IsDeclaration(it) != 0);
        let size = if declared.is_empty() { 1 } else { GROUP_MEMORY.into() };
        let bytes = llvm::ConstNull(llvm::ArrayType2(builder.integer_type(8), size));
        let dynamic = builder.add_global(DYNAMIC_SHARED, bytes, SHARED_SPACE);
        llvm::SetAlignment(dynamic, 64);
        for global in declared {
            llvm::ReplaceAllUsesWith(global, dynamic);
            llvm::DeleteGlobal(global);
        }
        defined.into_iter().chain([dynamic]).for_each(|global| llvm::SetThreadLocal(global, 1));
    }
}

/// clang supplies the layout and the processor. What is still undefined becomes null, so that the linker does not
/// find it in the host's libraries.
fn retarget(builder: &Builder) {
    // SAFETY: all handles are of the builder's module.
    unsafe {
        llvm::SetTarget(builder.module, c"x86_64-unknown-linux-gnu".as_ptr());
        llvm::SetDataLayout(builder.module, c"".as_ptr());
        let undefine = |global, delete: unsafe fn(Handle)| {
            let name = builder.name_of(global);
            if llvm::IsDeclaration(global) != 0
                && (!name.starts_with("llvm.") || name.starts_with("llvm.nvvm."))
            {
                llvm::ReplaceAllUsesWith(global, llvm::ConstNull(llvm::TypeOf(global)));
                delete(global);
            }
        };
        for function in builder.functions() {
            for key in ["target-cpu", "target-features"] {
                llvm::RemoveStringAttributeAtIndex(function, OF_FUNCTION, key.as_ptr(), key.len() as u32);
            }
            if llvm::IsDeclaration(function) == 0 {
                // A large frame must not step over the page that guards its stack.
                llvm::AddTargetDependentFunctionAttr(
                    function,
                    c"probe-stack".as_ptr(),
                    c"inline-asm".as_ptr(),
                );
            }
            undefine(function, llvm::DeleteFunction);
        }
        let variables = llvm::list(llvm::GetFirstGlobal(builder.module), llvm::GetNextGlobal);
        variables.into_iter().for_each(|variable| undefine(variable, llvm::DeleteGlobal));
    }
}
