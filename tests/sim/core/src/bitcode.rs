//! Runs a module's kernels from their real bitcode, in the virtual GPU's worker, in place of twins.
//!
//! The driver hands out the addresses of its own copies of the image's variables. Each launch first gives the worker
//! what has changed in those, and then takes back what the kernel has changed. So launches take turns.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;

use goblin::elf::Elf;
use omptarget_virtual_protocol::{self as protocol, ENTRY, Reply, Request, Settings, Start};
use omptarget_wire::Channel;

use crate::arena::ADDRESSES;
use crate::environment::Globals;
use crate::memory::MEMORY;
use crate::module::Launch;
use crate::report::give_up;
use crate::settings::{SETTINGS, Sabotage};
use crate::twin::Fault;

pub struct Bitcode {
    worker: Channel<UnixStream>,
    base: usize,
    symbols: BTreeMap<String, usize>,
    variables: Vec<Variable>,
}

struct Variable {
    in_driver: u64,
    in_worker: usize,
    /// What both held after the last launch.
    value: Vec<u8>,
}

impl Bitcode {
    /// `image` has been compiled for the virtual GPU, whose program is `worker`.
    pub fn load(worker: &Path, image: &Path, globals: &Globals) -> Result<Self, Fault> {
        let fail = |error: &dyn std::error::Error| -> ! { give_up(format!("{}: {error}", image.display())) };
        let bytes = fs::read(image).unwrap_or_else(|error| fail(&error));
        let elf = Elf::parse(&bytes).unwrap_or_else(|error| fail(&error));
        let named = |symbol: goblin::elf::Sym| {
            Some((elf.strtab.get_at(symbol.st_name)?.into(), symbol.st_value as usize))
        };
        let symbols = elf.syms.iter().filter_map(named).collect();
        let worker = start(worker).unwrap_or_else(|error| give_up(format!("{}: {error}", worker.display())));

        let mut loaded = Self { worker, base: 0, symbols, variables: Vec::new() };
        let base = loaded.call(Request::Load(bytes))?;
        loaded.base = usize::from_ne_bytes(base.try_into().expect("it answers with an address"));
        for (name, global) in globals {
            let Some(offset) = loaded.symbols.get(name) else { continue };
            let in_worker = loaded.base + offset;
            let value = loaded.call(Request::Read(in_worker..in_worker + global.size as usize))?;
            MEMORY.write(global.address, &value);
            loaded.variables.push(Variable { in_driver: global.address, in_worker, value });
        }
        Ok(loaded)
    }

    pub fn run(&mut self, kernel: &str, launch: &Launch) -> Result<(), Fault> {
        let Some(entry) = self.symbols.get(&format!("{kernel}{ENTRY}")).map(|offset| self.base + offset)
        else {
            give_up(format!("SIM_BITCODE has no {kernel}; it must come from the same program"))
        };
        let (teams, threads) = match SETTINGS.sabotage {
            Sabotage::Geometry => (launch.block, launch.grid),
            _ => (launch.grid, launch.block),
        };
        let mut variables = std::mem::take(&mut self.variables);
        for Variable { in_driver, in_worker, value } in &mut variables {
            let current = MEMORY.read(*in_driver, value.len() as u64);
            if current != *value {
                value.clone_from(&current);
                self.call(Request::Write(*in_worker, current))?;
            }
        }
        let arguments = launch.parameters.iter().map(|&word| word as usize).collect();
        let (image, dynamic_group_memory) = (self.base, launch.dynamic_shared_bytes);
        let launch = protocol::Launch { image, entry, teams, threads, dynamic_group_memory, arguments };
        let _ = io::stdout().write_all(&self.call(Request::Launch(launch))?);
        for Variable { in_driver, in_worker, value } in &mut variables {
            let current = self.call(Request::Read(*in_worker..*in_worker + value.len()))?;
            if current != *value {
                MEMORY.write(*in_driver, &current);
                *value = current;
            }
        }
        self.variables = variables;
        Ok(())
    }

    fn call(&mut self, request: Request) -> Result<Vec<u8>, Fault> {
        match self.worker.send(&(0u64, request)).and_then(|()| self.worker.receive()) {
            Ok(Reply::Answer(_, answer)) => Ok(answer.unwrap_or_else(|why| give_up(why))),
            Ok(Reply::Failed { why, .. }) => {
                eprintln!("sim: the kernel has failed: {why}");
                Err(Fault::Trap)
            }
            Err(_) => Err(Fault::Trap),
        }
    }
}

fn start(program: &Path) -> io::Result<Channel<UnixStream>> {
    let (ours, theirs) = UnixStream::pair()?;
    let memory = File::options().read(true).write(true).open(MEMORY.path())?;
    Command::new(program).arg("serve").stdin(OwnedFd::from(theirs)).stdout(memory).status()?;
    let settings = Settings {
        seed: SETTINGS.seed as u32,
        cores: 2,
        patience: 3,
        stack_size: 512 << 10,
        heap_size: 8 << 20,
    };
    let arena = ADDRESSES.start as usize..ADDRESSES.end as usize;
    let mut worker = Channel::new(ours);
    worker.send(&Start { settings, memory_start: arena.start, reachable: vec![arena] })?;
    Ok(worker)
}
