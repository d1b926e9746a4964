//! The sites that report plain loads and stores, so that races can be found.

use super::builder::Builder;
use super::llvm::{self, Handle};
use super::sites::Argument::{Constant, Operand};
use super::sites::{Argument, CALL, LOAD, STORE, Use, is_word};
use crate::site::{READ, WRITE, WRITE_WORD};

// LLVM's numbers for instructions.
const ALLOCATE: i32 = 26;
const ELEMENT_ADDRESS: i32 = 29;
const BIT_CAST: i32 = 41;
const SPACE_CAST: i32 = 60;

/// The names of the device runtime's variables start so. It shares some of them in ways that only suit a GPU.
const OF_RUNTIME: [&str; 3] = ["_ZN4ompx", "__omp_rtl_", "IsSPMDMode"];

pub fn uses_for(builder: &Builder, instruction: Handle) -> Vec<Use> {
    // SAFETY: it is an instruction of the builder's module, and each question suits its kind.
    unsafe {
        let site = |name: &str, address: u32, rest: &[Argument]| {
            let arguments = [&[Operand(address)], rest].concat();
            may_be_shared(builder, llvm::GetOperand(instruction, address)).then(|| Use {
                instruction,
                name: name.into(),
                arguments,
                results: None,
            })
        };
        let size_of = |value| {
            Constant(llvm::StoreSizeOfType(llvm::GetModuleDataLayout(builder.module), llvm::TypeOf(value)))
        };
        let is_plain = || llvm::GetOrdering(instruction) == 0 && llvm::GetVolatile(instruction) == 0;
        let calls = |start: &str| builder.name_of(llvm::GetCalledValue(instruction)).starts_with(start);
        let found = match llvm::GetInstructionOpcode(instruction) {
            LOAD if is_plain() => [site(READ, 0, &[size_of(instruction)]), None],
            STORE if is_plain() => match llvm::GetOperand(instruction, 0) {
                value if is_word(llvm::TypeOf(value)) => {
                    [site(WRITE_WORD, 1, &[size_of(value), Operand(0)]), None]
                }
                value => [site(WRITE, 1, &[size_of(value)]), None],
            },
            CALL if calls("llvm.memset.") => [site(WRITE, 0, &[Operand(2)]), None],
            CALL if calls("llvm.memcpy.") || calls("llvm.memmove.") => {
                [site(READ, 1, &[Operand(2)]), site(WRITE, 0, &[Operand(2)])]
            }
            _ => [None, None],
        };
        found.into_iter().flatten().collect()
    }
}

/// # Safety
/// `pointer` is a value of the builder's module.
unsafe fn may_be_shared(builder: &Builder, pointer: Handle) -> bool {
    // SAFETY: the caller's promise, and each question suits the kind of value.
    unsafe {
        let is_expression = llvm::IsAConstantExpr(pointer) != Handle::NULL;
        match if is_expression { llvm::GetConstOpcode(pointer) } else { llvm::GetInstructionOpcode(pointer) }
        {
            ALLOCATE => false,
            ELEMENT_ADDRESS | BIT_CAST | SPACE_CAST => may_be_shared(builder, llvm::GetOperand(pointer, 0)),
            _ if llvm::IsAGlobalVariable(pointer) == Handle::NULL => true,
            _ => {
                let name = builder.name_of(pointer);
                llvm::IsGlobalConstant(pointer) == 0
                    && !OF_RUNTIME.iter().any(|start| name.starts_with(start))
            }
        }
    }
}
