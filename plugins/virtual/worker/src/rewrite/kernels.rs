//! Gives each kernel an entry that the worker can call, and makes kernels of the constructors and destructors.

use std::ffi::CStr;

use omptarget_virtual_protocol::{ARITY, ENTRY, FINI, INIT};

use super::OF_FUNCTION;
use super::builder::Builder;
use super::llvm::{self, Handle, c_string};

const C_CONVENTION: u32 = 0;
const KERNEL_CONVENTION: u32 = 71;

pub fn add_entries(builder: &Builder) {
    let mut kernels: Vec<_> =
        builder.functions().into_iter().filter(|&function| is_kernel(builder, function)).collect();
    kernels.extend(kernel_for_list(builder, c"llvm.global_ctors", INIT));
    kernels.extend(kernel_for_list(builder, c"llvm.global_dtors", FINI));
    kernels.into_iter().for_each(|kernel| add_entry(builder, kernel));
}

/// Each release marks them in one of these ways.
fn is_kernel(builder: &Builder, function: Handle) -> bool {
    const ATTRIBUTE: &str = "kernel";
    // SAFETY: it is a function of the builder's module.
    unsafe {
        let attribute = llvm::GetStringAttributeAtIndex(
            function,
            OF_FUNCTION,
            ATTRIBUTE.as_ptr(),
            ATTRIBUTE.len() as u32,
        );
        let is_marked = llvm::GetFunctionCallConv(function) == KERNEL_CONVENTION
            || attribute != Handle::NULL
            || builder.name_of(function).starts_with("__omp_offloading_")
                && llvm::GetFirstUse(function) == Handle::NULL;
        is_marked && llvm::IsDeclaration(function) == 0
    }
}

/// The loader would run the list outside any kernel.
fn kernel_for_list(builder: &Builder, list: &CStr, name: &CStr) -> Option<Handle> {
    // SAFETY: such a list is an array of structures, which start with a priority and a function.
    unsafe {
        let global = llvm::GetNamedGlobal(builder.module, list.as_ptr()).or_none()?;
        let array = llvm::GetInitializer(global);
        let mut entries: Vec<_> =
            (0..llvm::GetNumOperands(array) as u32).map(|index| llvm::GetOperand(array, index)).collect();
        entries.sort_by_key(|&entry| llvm::ConstIntGetZExtValue(llvm::GetOperand(entry, 0)));
        if name == FINI {
            entries.reverse();
        }
        let call = |&entry| builder.call(builder.procedure_type(0), llvm::GetOperand(entry, 1), &[]);
        let kernel = builder.add_procedure(name, 0, |_| entries.iter().for_each(call));
        llvm::DeleteGlobal(global);
        Some(kernel)
    }
}

fn add_entry(builder: &Builder, kernel: Handle) {
    let name = builder.name_of(kernel);
    // SAFETY: it is a function of the builder's module.
    unsafe {
        llvm::SetFunctionCallConv(kernel, C_CONVENTION);
        // Inlined in its entry, it would lose its source lines.
        let kind = |name: &str| llvm::GetEnumAttributeKindForName(name.as_ptr(), name.len());
        llvm::RemoveEnumAttributeAtIndex(kernel, OF_FUNCTION, kind("alwaysinline"));
        llvm::AddAttributeAtIndex(
            kernel,
            OF_FUNCTION,
            llvm::CreateEnumAttribute(builder.context, kind("noinline"), 0),
        );
        let arity = llvm::CountParams(kernel);
        builder.add_procedure(&c_string(name.clone() + ENTRY), 1, |entry| {
            let argument = |index| {
                builder.load(
                    llvm::TypeOf(llvm::GetParam(kernel, index)),
                    llvm::GetParam(entry, 0),
                    index as usize,
                )
            };
            builder.call(
                llvm::GlobalGetValueType(kernel),
                kernel,
                &(0..arity).map(argument).collect::<Vec<_>>(),
            );
        });
        let arity = llvm::ConstInt(builder.integer_type(32), arity.into(), 0);
        llvm::SetGlobalConstant(builder.add_global(&c_string(name + ARITY), arity, 0), 1);
    }
}
