//! What a kernel's symbol says of its region, even without `-g`.

pub struct KernelSymbol<'s> {
    /// The mangled name of the function around the region.
    pub function: &'s str,
    pub line: u32,
}

impl<'s> KernelSymbol<'s> {
    /// The symbol is `__omp_offloading_<device>_<file>_<function>_l<line>`, and then perhaps a count.
    pub fn parse(symbol: &'s str) -> Option<Self> {
        let (function, rest) =
            symbol.strip_prefix("__omp_offloading_")?.splitn(3, '_').nth(2)?.rsplit_once("_l")?;
        Some(Self { function, line: rest.split('_').next()?.parse().ok()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_symbol_gives_its_function_and_line() {
        let place = |symbol| KernelSymbol::parse(symbol).map(|found| (found.function, found.line));
        assert_eq!(place("__omp_offloading_fe00_98c7_a_list_l12_1"), Some(("a_list", 12)));
        assert_eq!(place("__omp_offloading_1_2__QQmain_l7"), Some(("_QQmain", 7)));
        assert_eq!(place("my_loop"), None);
    }
}
