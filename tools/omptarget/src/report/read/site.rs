//! Gives a region that was built without `-g` the same name, whichever file it is read from.

use omptarget_plugin::KernelSymbol;
use omptarget_reports::summary::Site;
use omptarget_reports::symbols::demangle;

/// Takes the function and the line from the kernel's name. That is a symbol, or in a profile `main, line 19`.
/// A symbol also holds a number for the file, which may change from one build to the next.
pub fn locate(site: Site) -> Site {
    let place = site.kernel.as_deref().filter(|_| site.line.is_none()).and_then(|kernel| {
        match KernelSymbol::parse(kernel) {
            Some(symbol) => Some((demangle(symbol.function), symbol.line)),
            None => {
                let (function, line) = kernel.rsplit_once(", line ")?;
                Some((function.into(), line.parse().ok()?))
            }
        }
    });
    match place {
        Some((function, line)) => Site { function: Some(function), line: Some(line), kernel: None, ..site },
        None => site,
    }
}
