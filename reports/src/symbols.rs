//! Turns symbols into the names that the source has.

use omptarget_plugin::KernelSymbol;

/// Such as `main, line 19`, for which a region needs no `-g`.
pub fn kernel_label(symbol: &str) -> String {
    KernelSymbol::parse(symbol)
        .map_or_else(|| symbol.into(), |found| format!("{}, line {}", demangle(found.function), found.line))
}

/// For Fortran and for plain C++ names. Any other symbol stays as it is.
pub fn demangle(symbol: &str) -> String {
    of_flang(symbol).or_else(|| of_cpp(symbol)).unwrap_or_else(|| symbol.into())
}

/// flang puts a capital letter before each part, as in `_QMsolverPsweep`. The last part is the name.
fn of_flang(symbol: &str) -> Option<String> {
    let (_, name) = symbol.strip_prefix("_Q")?.rsplit_once(|letter: char| letter.is_ascii_uppercase())?;
    Some(name.into()).filter(|name: &String| !name.is_empty())
}

/// Each part follows its length, as in `_ZN6solver5sweepEPd`. Templates and parameters are left out.
fn of_cpp(symbol: &str) -> Option<String> {
    let name = symbol.strip_prefix("_Z")?;
    let (mut rest, mut parts) = (name.trim_start_matches(['N', 'K']), Vec::new());
    while parts.is_empty() || name.starts_with('N') {
        let part = rest.trim_start_matches('L');
        let (length, tail) = part.split_at(part.find(|letter: char| !letter.is_ascii_digit())?);
        let Some((part, after)) = length.parse().ok().and_then(|length| tail.split_at_checked(length)) else {
            break;
        };
        parts.push(part);
        rest = after;
    }
    (!parts.is_empty()).then(|| parts.join("::"))
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn names_are_as_in_the_source() {
        for (symbol, name) in [
            ("_QQmain", "main"),
            ("_QMsolverPsweep", "sweep"),
            ("_QMmeshEgrid", "grid"),
            ("_ZN6solver5sweepEPd", "solver::sweep"),
            ("_ZN6solverL5tableE", "solver::table"),
            ("_Z5sweep4Grid", "sweep"),
            ("_ZL5table", "table"),
            ("_Z99x", "_Z99x"),
            ("sweep_", "sweep_"),
        ] {
            assert_eq!(demangle(symbol), name);
        }
    }
}
