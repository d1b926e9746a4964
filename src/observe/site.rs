//! Names a construct for the reports, and makes up for what compilers leave out.

use std::path::PathBuf;

use omptarget_plugin::{KernelSymbol, modules};
use omptarget_reports::dwarf::DebugInfo;
use omptarget_reports::summary::Site;
use omptarget_reports::symbols::demangle;

use super::Origin;
use super::event::{Construct, Kind};
use crate::abi::{Phase, SourceLocation};
use crate::support::stack;

/// The call into the runtime, as an address in a file. It stays valid when the library is unloaded.
pub struct Caller {
    file: PathBuf,
    address: usize,
}

impl Caller {
    /// For a construct that this thread has begun, if only debug information can tell where it is.
    pub fn if_needed(construct: &Construct) -> Option<Self> {
        let is_needed = match construct.site.source().place {
            Some(place) => file_of(&place).is_none(),
            // All data directives that have no place share one row.
            None => construct.kind == Kind::Directive(Phase::Region),
        };
        if is_needed { Self::returning_to(stack::outside_caller()) } else { None }
    }

    pub fn returning_to(address: usize) -> Option<Self> {
        let module = modules::containing(address)?;
        // The call is the instruction before.
        Some(Self { address: address - module.base - 1, file: module.path })
    }
}

/// flang has one made-up name for the files of all data directives.
pub fn file_of(place: &SourceLocation) -> Option<&str> {
    Some(place.file.as_str()).filter(|file| !["FIRModule", ""].contains(file))
}

/// A `declare target` variable goes by its symbol.
pub fn variable_name(origin: Origin) -> Option<String> {
    origin.source().variable.map(|variable| demangle(&variable.0))
}

pub fn describe(construct: &Construct, caller: Option<&Caller>, debug_info: &mut DebugInfo) -> Site {
    let place = construct.site.source().place;
    let kernel = (construct.kind == Kind::Directive(Phase::Region)).then(|| construct.kernel.name());
    let symbol = kernel.as_deref().and_then(KernelSymbol::parse);
    let call = caller.and_then(|caller| debug_info.lines(&caller.file, caller.address).into_iter().next());

    let file = place.as_ref().and_then(file_of).map(String::from).or_else(|| call.as_ref()?.file.clone());
    // The call that launches a region may have the line of its end.
    let line_of_call = call.map(|call| symbol.as_ref().map_or(call.line, |symbol| symbol.line));
    let line = place.as_ref().map(|place| place.line).or(line_of_call);
    let function =
        place.as_ref().map(|place| place.function.as_str()).filter(|name| !["", "unknown"].contains(name));
    let function = function.or(symbol.map(|symbol| symbol.function)).map(demangle);
    Site {
        file,
        line,
        function,
        construct: construct.kind.name().into(),
        kernel: kernel.filter(|_| line.is_none()),
    }
}
