//! Code objects, executables and symbols.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use sim_core::ffi::{Array, Out, OutBytes, Text};
use sim_core::handles::Handle;
use sim_core::report::strict_violation;
use sim_core::require;

use super::Answer::{self, Bytes, Flag, U32, U64};
use super::{answer, call, valid};
use crate::dispatch::ARGUMENT_ALIGNMENT;
use crate::executable::{Definition, EXECUTABLES, Executable, KERNELS, SOURCES, SYMBOLS, Source, Symbol};
use crate::status::{Result, Status};
use crate::topology::Agent;

const VARIABLE_ADDRESS: u32 = 21;
const KERNEL_OBJECT: u32 = 22;

fn add_source(bytes: &Array<u8>, size: usize, source: Out<Handle>) -> Result {
    valid(size > 0)?;
    Ok(source.put(SOURCES.add(Source(bytes.get(size)?.to_vec())))?)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_code_object_reader_create_from_memory(
    bytes: Array<u8>,
    size: usize,
    reader: Out<Handle>,
) -> Status {
    call("hsa_code_object_reader_create_from_memory", || add_source(&bytes, size, reader))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_code_object_deserialize(
    bytes: Array<u8>,
    size: usize,
    _: Text,
    code: Out<Handle>,
) -> Status {
    call("hsa_code_object_deserialize", || add_source(&bytes, size, code))
}

fn remove_source(source: Handle) -> Result {
    if Arc::strong_count(&SOURCES.remove(source)) > 1 {
        strict_violation("a code object or its reader is destroyed before the executable that loaded it");
    }
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_code_object_reader_destroy(reader: Handle) -> Status {
    call("hsa_code_object_reader_destroy", || remove_source(reader))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_code_object_destroy(code: Handle) -> Status {
    call("hsa_code_object_destroy", || remove_source(code))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_create_alt(
    profile: u32,
    rounding: u32,
    _: Text,
    executable: Out<Handle>,
) -> Status {
    call("hsa_executable_create_alt", || {
        valid(profile <= 1 && rounding <= 2)?;
        Ok(executable.put(EXECUTABLES.add(Executable::default()))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_create(profile: u32, frozen: u32, _: Text, executable: Out<Handle>) -> Status {
    call("hsa_executable_create", || {
        valid(profile <= 1 && frozen <= 1)?;
        Ok(executable
            .put(EXECUTABLES.add(Executable { frozen: (frozen == 1).into(), ..Executable::default() }))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_destroy(executable: Handle) -> Status {
    call("hsa_executable_destroy", || {
        EXECUTABLES.remove(executable).unload();
        Ok(())
    })
}

fn load(executable: Handle, agent: Handle, source: Handle) -> Result {
    let executable = EXECUTABLES.get(executable);
    if executable.frozen.load(Ordering::Relaxed) {
        return Err(Status::FROZEN_EXECUTABLE);
    }
    executable
        .load(Agent::from_handle(agent).gpu().ok_or(Status::INCOMPATIBLE_ARGUMENTS)?, SOURCES.get(source))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_load_agent_code_object(
    executable: Handle,
    agent: Handle,
    reader: Handle,
    _: Text,
    loaded: Out<Handle>,
) -> Status {
    call("hsa_executable_load_agent_code_object", || {
        load(executable, agent, reader).map(|()| loaded.offer(executable + 1))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_load_code_object(
    executable: Handle,
    agent: Handle,
    code: Handle,
    _: Text,
) -> Status {
    call("hsa_executable_load_code_object", || load(executable, agent, code))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_freeze(executable: Handle, _: Text) -> Status {
    call("hsa_executable_freeze", || match EXECUTABLES.get(executable).frozen.swap(true, Ordering::Relaxed) {
        true => Err(Status::FROZEN_EXECUTABLE),
        false => Ok(()),
    })
}

/// Whatever could be loaded is valid.
fn validate(executable: Handle, problems: Out<u32>) -> Result {
    EXECUTABLES.get(executable);
    Ok(problems.put(0)?)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_validate(executable: Handle, problems: Out<u32>) -> Status {
    call("hsa_executable_validate", || validate(executable, problems))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_validate_alt(executable: Handle, _: Text, problems: Out<u32>) -> Status {
    call("hsa_executable_validate_alt", || validate(executable, problems))
}

/// Every symbol of these images belongs to an agent, so none is found without one.
#[unsafe(no_mangle)]
extern "C" fn hsa_executable_get_symbol_by_name(
    executable: Handle,
    name: Text,
    agent: Option<&Handle>,
    symbol: Out<Handle>,
) -> Status {
    call("hsa_executable_get_symbol_by_name", || {
        let (executable, name) = (EXECUTABLES.get(executable), name.get()?);
        let gpu = agent.and_then(|&agent| Agent::from_handle(agent).gpu());
        let loaded = executable.loaded.lock().unwrap();
        let found = loaded
            .iter()
            .filter(|loaded| Some(loaded.gpu()) == gpu)
            .find_map(|loaded| loaded.symbols.get(&name));
        Ok(symbol.put(*found.ok_or(Status::INVALID_SYMBOL_NAME)?)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_iterate_symbols(
    handle: Handle,
    visitor: Option<extern "C" fn(Handle, Handle, usize) -> Status>,
    data: usize,
) -> Status {
    call("hsa_executable_iterate_symbols", || {
        let (executable, visitor) = (EXECUTABLES.get(handle), visitor.ok_or(Status::INVALID_ARGUMENT)?);
        let symbols: Vec<Handle> = executable
            .loaded
            .lock()
            .unwrap()
            .iter()
            .flat_map(|loaded| loaded.symbols.values().copied())
            .collect();
        symbols.into_iter().try_for_each(|symbol| visitor(handle, symbol, data).into_result())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_symbol_get_info(symbol: Handle, attribute: u32, value: OutBytes) -> Status {
    call("hsa_executable_symbol_get_info", || {
        let symbol = SYMBOLS.get(symbol);
        let too_early = [VARIABLE_ADDRESS, KERNEL_OBJECT].contains(&attribute)
            && !symbol.executable.frozen.load(Ordering::Relaxed);
        require!(!too_early, "the address of {} is asked for before its executable is frozen", symbol.name);
        answer(value, symbol_info(&symbol, attribute))
    })
}

fn symbol_info(symbol: &Symbol, attribute: u32) -> Option<Answer> {
    Some(match (attribute, &symbol.definition) {
        (0, definition) => U32(matches!(definition, Definition::Kernel(_)).into()), // TYPE
        (1, _) => U32(symbol.name.len() as u32),                                    // NAME_LENGTH
        (2, _) => Bytes(symbol.name.clone().into_bytes()), // NAME, with no terminator
        (17, _) => Flag(true),                             // IS_DEFINITION
        (20, _) => U64(Agent::Gpu(symbol.gpu).handle()),   // AGENT
        (9, Definition::Variable(global)) => U32(global.size as u32), // VARIABLE_SIZE
        (VARIABLE_ADDRESS, Definition::Variable(global)) => U64(global.address),
        (_, &Definition::Kernel(object)) => {
            let signature = &KERNELS.get(object).signature;
            match attribute {
                11 => U32(signature.argument_bytes),
                12 => U32(ARGUMENT_ALIGNMENT),
                13 => U32(signature.group_bytes),
                14 => U32(signature.private_bytes),
                15 => Flag(signature.dynamic_stack),
                KERNEL_OBJECT => U64(object),
                _ => return None,
            }
        }
        _ => return None,
    })
}
