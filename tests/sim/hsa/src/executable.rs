//! Executables and their symbols.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use sim_core::handles::{Handle, Handles};
use sim_core::module::{Global, Module};

use crate::code_object::{CodeObject, Signature};
use crate::status::{Result, Status};
use crate::topology::GPUS;

/// Readers, and the code objects of the older interface.
pub static SOURCES: Handles<Source> = Handles::new("code object or reader");
pub static EXECUTABLES: Handles<Executable> = Handles::new("executable");
pub static SYMBOLS: Handles<Symbol> = Handles::new("executable symbol");
/// By the kernel object that a dispatch packet holds.
pub static KERNELS: Handles<Kernel> = Handles::new("kernel object");

pub struct Source(pub Vec<u8>);

pub struct Kernel {
    pub name: String,
    pub module: Arc<Module>,
    pub signature: Signature,
}

pub enum Definition {
    Variable(Global),
    Kernel(Handle),
}

pub struct Symbol {
    pub name: String,
    pub gpu: usize,
    pub definition: Definition,
    pub executable: Arc<Executable>,
}

pub struct Loaded {
    module: Arc<Module>,
    pub symbols: BTreeMap<String, Handle>,
    /// Held so that its early destruction is noticed.
    _source: Arc<Source>,
}

impl Loaded {
    pub fn gpu(&self) -> usize {
        self.module.gpu()
    }
}

#[derive(Default)]
pub struct Executable {
    pub frozen: AtomicBool,
    pub loaded: Mutex<Vec<Loaded>>,
}

impl Executable {
    pub fn load(self: &Arc<Self>, gpu: usize, source: Arc<Source>) -> Result {
        let code = CodeObject::parse(&source.0).ok_or(Status::INVALID_CODE_OBJECT)?;
        if !GPUS[gpu].target.runs(&code.target) {
            return Err(Status::INCOMPATIBLE_ARGUMENTS);
        }
        let module = Arc::new(Module::load(&GPUS[gpu].executor, &code.image).map_err(|_| Status::ERROR)?);
        let variables =
            module.globals().iter().map(|(name, &global)| (name.clone(), Definition::Variable(global)));
        let kernels = code.signatures.into_iter().map(|(name, signature)| {
            (
                format!("{name}.kd"),
                Definition::Kernel(KERNELS.add(Kernel { name, module: module.clone(), signature })),
            )
        });
        let symbol = |(name, definition): (String, _)| {
            (name.clone(), SYMBOLS.add(Symbol { name, gpu, definition, executable: self.clone() }))
        };
        let symbols = variables.chain(kernels).map(symbol).collect();
        self.loaded.lock().unwrap().push(Loaded { module, symbols, _source: source });
        Ok(())
    }

    pub fn unload(&self) {
        for loaded in self.loaded.lock().unwrap().drain(..) {
            for symbol in loaded.symbols.into_values() {
                if let Definition::Kernel(kernel) = SYMBOLS.remove(symbol).definition {
                    KERNELS.remove(kernel);
                }
            }
            loaded.module.unload();
        }
    }
}
