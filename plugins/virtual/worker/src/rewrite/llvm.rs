//! The part of LLVM's C interface that rewriting needs, from the user's libLLVM. It is the same from 19 on.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_uint};
use std::sync::OnceLock;
use std::{iter, mem, slice};

use anyhow::{Context, Result};
use libloading::Library;

/// Any of LLVM's objects, or null.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Handle(usize);

impl Handle {
    pub const NULL: Self = Self(0);

    pub fn or_none(self) -> Option<Self> {
        (self != Self::NULL).then_some(self)
    }
}

type Text = *const c_char;

macro_rules! functions {
    ($($name:ident($($parameter:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        #[expect(non_snake_case)]
        struct Functions {
            $($name: unsafe extern "C" fn($($type),*) $(-> $result)?,)*
        }

        static FUNCTIONS: OnceLock<Functions> = OnceLock::new();

        pub fn load(file: &OsStr) -> Result<()> {
            // SAFETY: the file is the libLLVM of the user's clang, and it is never closed.
            unsafe {
                let library = Library::new(file)?;
                let functions = Functions {
                    $($name: *library.get(concat!("LLVM", stringify!($name)).as_bytes()).context("its LLVM is too old")?,)*
                };
                FUNCTIONS.get_or_init(|| functions);
                mem::forget(library);
            }
            Ok(())
        }

        $(
            /// # Safety
            /// As LLVM documents it, after `load`.
            #[expect(non_snake_case)]
            pub unsafe fn $name($($parameter: $type),*) $(-> $result)? {
                // SAFETY: the caller's promise.
                unsafe { (FUNCTIONS.get().expect("LLVM is loaded first").$name)($($parameter),*) }
            }
        )*
    };
}

functions! {
    ParseCommandLineOptions(count: c_int, options: *const Text, overview: Text);
    GetGlobalContext() -> Handle;
    CreateMemoryBufferWithContentsOfFile(path: Text, buffer: &mut Handle, error: &mut Text) -> c_int;
    ParseIRInContext(context: Handle, buffer: Handle, module: &mut Handle, error: &mut Text) -> c_int;
    WriteBitcodeToFile(module: Handle, path: Text) -> c_int;
    CreatePassBuilderOptions() -> Handle;
    RunPasses(module: Handle, passes: Text, machine: Handle, options: Handle) -> Handle;
    GetErrorMessage(error: Handle) -> Text;
    SetTarget(module: Handle, triple: Text);
    SetDataLayout(module: Handle, layout: Text);

    GetModuleDataLayout(module: Handle) -> Handle;
    StoreSizeOfType(layout: Handle, of: Handle) -> u64;

    TypeOf(value: Handle) -> Handle;
    GetTypeKind(of: Handle) -> c_int;
    GetIntTypeWidth(of: Handle) -> c_uint;
    GetPointerAddressSpace(of: Handle) -> c_uint;
    CountStructElementTypes(of: Handle) -> c_uint;
    StructGetTypeAtIndex(of: Handle, index: c_uint) -> Handle;
    GlobalGetValueType(global: Handle) -> Handle;
    VoidTypeInContext(context: Handle) -> Handle;
    IntTypeInContext(context: Handle, bits: c_uint) -> Handle;
    PointerTypeInContext(context: Handle, address_space: c_uint) -> Handle;
    ArrayType2(element: Handle, count: u64) -> Handle;
    FunctionType(result: Handle, parameters: *const Handle, count: c_uint, is_variadic: c_int) -> Handle;

    GetValueName2(value: Handle, length: &mut usize) -> Text;
    GetFirstUse(value: Handle) -> Handle;
    GetOperand(value: Handle, index: c_uint) -> Handle;
    GetNumOperands(value: Handle) -> c_int;
    ReplaceAllUsesWith(old: Handle, new: Handle);
    ConstInt(of: Handle, value: u64, is_signed: c_int) -> Handle;
    ConstIntGetZExtValue(constant: Handle) -> u64;
    ConstNull(of: Handle) -> Handle;
    ConstStringInContext(context: Handle, text: *const u8, length: c_uint, lacks_null: c_int) -> Handle;
    ConstArray2(element: Handle, values: *const Handle, count: u64) -> Handle;
    GetPoison(of: Handle) -> Handle;

    GetFirstGlobal(module: Handle) -> Handle;
    GetNextGlobal(global: Handle) -> Handle;
    GetNamedGlobal(module: Handle, name: Text) -> Handle;
    AddGlobalInAddressSpace(module: Handle, of: Handle, name: Text, address_space: c_uint) -> Handle;
    DeleteGlobal(global: Handle);
    GetInitializer(global: Handle) -> Handle;
    SetInitializer(global: Handle, value: Handle);
    SetGlobalConstant(global: Handle, is_constant: c_int);
    SetThreadLocal(global: Handle, is_thread_local: c_int);
    SetAlignment(value: Handle, bytes: c_uint);
    SetLinkage(global: Handle, linkage: c_int);
    IsDeclaration(global: Handle) -> c_int;

    GetFirstFunction(module: Handle) -> Handle;
    GetNextFunction(function: Handle) -> Handle;
    AddFunction(module: Handle, name: Text, of: Handle) -> Handle;
    DeleteFunction(function: Handle);
    CountParams(function: Handle) -> c_uint;
    GetParam(function: Handle, index: c_uint) -> Handle;
    GetFunctionCallConv(function: Handle) -> c_uint;
    SetFunctionCallConv(function: Handle, convention: c_uint);
    GetStringAttributeAtIndex(function: Handle, index: c_uint, key: *const u8, length: c_uint) -> Handle;
    GetEnumAttributeKindForName(name: *const u8, length: usize) -> c_uint;
    CreateEnumAttribute(context: Handle, kind: c_uint, value: u64) -> Handle;
    AddAttributeAtIndex(function: Handle, index: c_uint, attribute: Handle);
    RemoveEnumAttributeAtIndex(function: Handle, index: c_uint, kind: c_uint);
    RemoveStringAttributeAtIndex(function: Handle, index: c_uint, key: *const u8, length: c_uint);
    AddTargetDependentFunctionAttr(function: Handle, key: Text, value: Text);

    GetFirstBasicBlock(function: Handle) -> Handle;
    GetNextBasicBlock(block: Handle) -> Handle;
    AppendBasicBlockInContext(context: Handle, function: Handle, name: Text) -> Handle;
    GetFirstInstruction(block: Handle) -> Handle;
    GetNextInstruction(instruction: Handle) -> Handle;
    GetInstructionOpcode(instruction: Handle) -> c_int;
    InstructionEraseFromParent(instruction: Handle);
    GetDebugLocFilename(instruction: Handle, length: &mut c_uint) -> Text;
    GetDebugLocLine(instruction: Handle) -> c_uint;
    GetOrdering(access: Handle) -> c_int;
    GetVolatile(access: Handle) -> c_int;
    SetAtomicSingleThread(access: Handle, is_single: c_int);
    GetCalledValue(call: Handle) -> Handle;
    GetNumArgOperands(call: Handle) -> c_uint;
    IsAConstantExpr(value: Handle) -> Handle;
    GetConstOpcode(expression: Handle) -> c_int;
    IsAGlobalVariable(value: Handle) -> Handle;
    IsGlobalConstant(global: Handle) -> c_int;
    IsAFunction(value: Handle) -> Handle;
    IsAInlineAsm(value: Handle) -> Handle;
    GetInlineAsmAsmString(assembly: Handle, length: &mut usize) -> Text;

    CreateBuilderInContext(context: Handle) -> Handle;
    PositionBuilderBefore(builder: Handle, instruction: Handle);
    PositionBuilderAtEnd(builder: Handle, block: Handle);
    SetCurrentDebugLocation2(builder: Handle, location: Handle);
    BuildAlloca(builder: Handle, of: Handle, name: Text) -> Handle;
    BuildGEP2(builder: Handle, of: Handle, base: Handle, indices: *const Handle, count: c_uint, name: Text) -> Handle;
    BuildLoad2(builder: Handle, of: Handle, address: Handle, name: Text) -> Handle;
    BuildStore(builder: Handle, value: Handle, address: Handle) -> Handle;
    BuildInsertValue(builder: Handle, whole: Handle, part: Handle, index: c_uint, name: Text) -> Handle;
    BuildCall2(builder: Handle, of: Handle, callee: Handle, arguments: *const Handle, count: c_uint, name: Text) -> Handle;
    BuildRetVoid(builder: Handle) -> Handle;
}

/// A list of LLVM's, as it is now. Its members can then be deleted.
///
/// # Safety
/// `next` takes the members of the list that starts with `first`.
pub unsafe fn list(first: Handle, next: unsafe fn(Handle) -> Handle) -> Vec<Handle> {
    // SAFETY: the caller's promise.
    iter::successors(first.or_none(), |&member| unsafe { next(member) }.or_none()).collect()
}

/// Text that LLVM gives with a length.
///
/// # Safety
/// `get` gives text of the length that it writes, or null.
pub unsafe fn text_from<L: Default + TryInto<usize>>(get: impl FnOnce(&mut L) -> Text) -> String {
    let mut length = L::default();
    let start = get(&mut length);
    let length = length.try_into().ok().filter(|_| !start.is_null()).unwrap_or(0);
    if length == 0 {
        String::new()
    } else {
        // SAFETY: the caller's promise.
        String::from_utf8_lossy(unsafe { slice::from_raw_parts(start.cast(), length) }).into()
    }
}

/// # Safety
/// `message` is a C string.
pub unsafe fn error(message: Text) -> anyhow::Error {
    // SAFETY: the caller's promise.
    anyhow::Error::msg(unsafe { CStr::from_ptr(message) }.to_string_lossy().into_owned())
}

pub fn c_string(text: impl Into<Vec<u8>>) -> CString {
    CString::new(text).expect("names and paths have no null byte")
}
