//! Replaces what only a GPU has by calls of the worker: see `crate::site`.

use std::collections::HashMap;

use super::builder::{Builder, UNNAMED};
use super::llvm::{self, Handle};
use crate::site::{self, ASSEMBLY, POLL, SITES, Site, Words};

// LLVM's numbers for instructions, kinds of type, and linkage.
pub const LOAD: i32 = 27;
pub const STORE: i32 = 28;
pub const CALL: i32 = 45;
const FENCE: i32 = 55;
const COMPARE_EXCHANGE: i32 = 56;
const READ_MODIFY_WRITE: i32 = 57;
const VOID: i32 = 0;
const HALF: i32 = 1;
const DOUBLE: i32 = 3;
const INTEGER: i32 = 8;
const STRUCT: i32 = 10;
const POINTER: i32 = 12;
const PRIVATE: i32 = 9;

const WORDS: usize = size_of::<Words>() / size_of::<u64>();
const FIELDS: usize = size_of::<Site>() / size_of::<usize>();
/// LLVM's own intrinsics that would not do on a CPU what they do on a GPU.
const OF_LLVM: [&str; 5] = ["trap", "debugtrap", "ubsantrap", "readsteadycounter", "readcyclecounter"];

#[derive(Clone, Copy)]
pub enum Argument {
    /// By its number, because the operand itself may be replaced.
    Operand(u32),
    Constant(u64),
}

pub struct Use {
    pub instruction: Handle,
    pub name: String,
    pub arguments: Vec<Argument>,
    /// The types of the results. `None` if the instruction stays, and the site comes before it.
    pub results: Option<Vec<Handle>>,
}

/// `more` gives the sites for an instruction that needs none to run.
pub fn replace_all(builder: &Builder, more: impl Fn(Handle) -> Vec<Use>) {
    let by_function: Vec<_> =
        builder.functions().into_iter().map(|it| (it, uses_in(builder, it, &more))).collect();
    let table = add_table(builder, by_function.iter().flat_map(|(_, uses)| uses));
    let mut records = (0..).step_by(FIELDS);
    for (function, uses) in by_function.iter().filter(|(_, uses)| !uses.is_empty()) {
        // SAFETY: a function that has instructions has a first one.
        let words = unsafe {
            llvm::PositionBuilderBefore(
                builder.handle,
                llvm::GetFirstInstruction(llvm::GetFirstBasicBlock(*function)),
            );
            llvm::BuildAlloca(
                builder.handle,
                llvm::ArrayType2(builder.integer_type(64), WORDS as u64),
                UNNAMED,
            )
        };
        uses.iter()
            .zip(&mut records)
            .for_each(|(found, record)| replace(builder, found, table, record, words));
    }
}

fn uses_in(builder: &Builder, function: Handle, more: impl Fn(Handle) -> Vec<Use>) -> Vec<Use> {
    // SAFETY: it is a function of the builder's module.
    unsafe {
        let blocks = llvm::list(llvm::GetFirstBasicBlock(function), llvm::GetNextBasicBlock);
        let instructions = blocks
            .into_iter()
            .flat_map(|it| llvm::list(llvm::GetFirstInstruction(it), llvm::GetNextInstruction));
        let as_use =
            |it| if llvm::GetInstructionOpcode(it) == CALL { of_call(builder, it) } else { of_access(it) };
        instructions.flat_map(|it| as_use(it).map_or_else(|| more(it), |found| vec![found])).collect()
    }
}

/// It also widens an atomic access to the whole system, because x86_64 takes a GPU's scopes for one thread.
unsafe fn of_access(instruction: Handle) -> Option<Use> {
    // SAFETY: the caller passes an instruction, and each question suits its kind.
    unsafe {
        let kind = llvm::GetInstructionOpcode(instruction);
        let is_atomic = matches!(kind, FENCE | COMPARE_EXCHANGE | READ_MODIFY_WRITE)
            || matches!(kind, LOAD | STORE) && llvm::GetOrdering(instruction) != 0;
        if is_atomic {
            llvm::SetAtomicSingleThread(instruction, 0);
        }
        if kind == FENCE {
            return Some(Use { instruction, name: site::FENCE.into(), arguments: Vec::new(), results: None });
        }
        let may_wait = match kind {
            LOAD => is_atomic || llvm::GetVolatile(instruction) != 0,
            COMPARE_EXCHANGE | READ_MODIFY_WRITE => llvm::GetFirstUse(instruction) != Handle::NULL,
            _ => false,
        };
        may_wait.then(|| Use {
            instruction,
            name: POLL.into(),
            arguments: vec![Argument::Operand(0)],
            results: None,
        })
    }
}

unsafe fn of_call(builder: &Builder, instruction: Handle) -> Option<Use> {
    // SAFETY: the caller passes a call, and each question suits its callee.
    unsafe {
        let (callee, returned) = (llvm::GetCalledValue(instruction), llvm::TypeOf(instruction));
        let results: Vec<_> = match llvm::GetTypeKind(returned) {
            VOID => Vec::new(),
            STRUCT => (0..llvm::CountStructElementTypes(returned))
                .map(|at| llvm::StructGetTypeAtIndex(returned, at))
                .collect(),
            _ => vec![returned],
        };
        let name = if llvm::IsAInlineAsm(callee) != Handle::NULL {
            let text = llvm::text_from(|length| llvm::GetInlineAsmAsmString(callee, length));
            format!("{ASSEMBLY}{} {text}", results.len())
        } else {
            let name = builder
                .name_of(llvm::IsAFunction(callee).or_none().filter(|&it| llvm::IsDeclaration(it) != 0)?);
            let is_portable = |rest: &str| !rest.starts_with("nvvm.") && !OF_LLVM.contains(&rest);
            Some(name).filter(|name| !name.strip_prefix("llvm.").is_some_and(is_portable))?
        };
        let arguments: Vec<_> =
            (0..llvm::GetNumArgOperands(instruction)).map(|at| llvm::GetOperand(instruction, at)).collect();
        let mut types = arguments.iter().map(|&it| llvm::TypeOf(it)).chain(results.iter().copied());
        Some(if arguments.len().max(results.len()) <= WORDS && types.all(|of| is_word(of)) {
            let arguments = (0..arguments.len() as u32).map(Argument::Operand).collect();
            Use { instruction, name, arguments, results: Some(results) }
        } else {
            // No operation has this name, so it is reported if a thread gets there.
            Use {
                instruction,
                name: format!("this form of {name}"),
                arguments: Vec::new(),
                results: Some(Vec::new()),
            }
        })
    }
}

/// # Safety
/// `of` is a type.
pub unsafe fn is_word(of: Handle) -> bool {
    // SAFETY: the caller's promise, and only an integer is asked for its width.
    unsafe {
        match llvm::GetTypeKind(of) {
            INTEGER => llvm::GetIntTypeWidth(of) <= 64,
            kind => matches!(kind, HALF..=DOUBLE | POINTER),
        }
    }
}

fn add_table<'u>(builder: &Builder, uses: impl Iterator<Item = &'u Use>) -> Handle {
    // SAFETY: all handles are of the builder's module.
    unsafe {
        let (null, mut texts) = (llvm::ConstNull(builder.pointer_type()), HashMap::new());
        let mut constant = |text: String| {
            *texts.entry(text).or_insert_with_key(|text| {
                let bytes = llvm::ConstStringInContext(builder.context, text.as_ptr(), text.len() as u32, 0);
                let global = builder.add_global(c"", bytes, 0);
                llvm::SetLinkage(global, PRIVATE);
                global
            })
        };
        let record = |found: &Use| -> [Handle; FIELDS] {
            let file = llvm::text_from(|length| llvm::GetDebugLocFilename(found.instruction, length));
            let place = Some(llvm::GetDebugLocLine(found.instruction))
                .filter(|&line| line > 0)
                .map(|line| format!("{file}:{line}"));
            [null, null, constant(found.name.clone()), constant(place.unwrap_or_default())]
        };
        let fields: Vec<_> = uses.flat_map(record).chain([null; FIELDS]).collect();
        builder.add_global(
            SITES,
            llvm::ConstArray2(builder.pointer_type(), fields.as_ptr(), fields.len() as u64),
            0,
        )
    }
}

/// `record` is where the site's record starts in `table`.
fn replace(builder: &Builder, found: &Use, table: Handle, record: usize, words: Handle) {
    let &Use { instruction, ref results, .. } = found;
    // SAFETY: all handles are of the builder's module.
    unsafe {
        llvm::PositionBuilderBefore(builder.handle, instruction);
        let number = |value| llvm::ConstInt(builder.integer_type(64), value, 0);
        for (index, &argument) in found.arguments.iter().enumerate() {
            let value = match argument {
                Argument::Operand(operand) => llvm::GetOperand(instruction, operand),
                Argument::Constant(value) => number(value),
            };
            for value in [number(0), value] {
                llvm::BuildStore(builder.handle, value, builder.word(words, index));
            }
        }
        let run = builder.load(builder.pointer_type(), table, record);
        builder.call(builder.procedure_type(2), run, &[builder.word(table, record), words]);
        let Some(results) = results else { return };
        let returned = llvm::TypeOf(instruction);
        if llvm::GetTypeKind(returned) != VOID {
            let insert = |whole, (index, &of): (usize, &Handle)| {
                let part = builder.load(of, words, index);
                if of == returned {
                    part
                } else {
                    llvm::BuildInsertValue(builder.handle, whole, part, index as u32, UNNAMED)
                }
            };
            llvm::ReplaceAllUsesWith(
                instruction,
                results.iter().enumerate().fold(llvm::GetPoison(returned), insert),
            );
        }
        llvm::InstructionEraseFromParent(instruction);
    }
}
