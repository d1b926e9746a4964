//! A kernel's name, for people.

/// PyOMP's names are Numba's, which spell out the types of all arguments. Other compilers' are short, and stay.
pub fn readable(symbol: &str) -> String {
    of_pyomp(symbol).unwrap_or_else(|| symbol.into())
}

/// Each part of the function's name follows its length, and the last has `deviceN` before it.
fn of_pyomp(symbol: &str) -> Option<String> {
    let (mut rest, mut parts) = (symbol.strip_prefix("__omp_offload_numba__ZN")?, Vec::new());
    while let Some((length, after)) = leading_number(rest) {
        let (part, after) = after.split_at_checked(length)?;
        parts.push(part);
        rest = after;
    }
    let (region, function) = leading_number(parts.pop()?.strip_prefix("device")?)?;
    parts.retain(|&part| part != "_3clocals_3e");
    parts.push(function);
    Some(format!("{}, region {region}", parts.join(".")))
}

fn leading_number(text: &str) -> Option<(usize, &str)> {
    let (digits, rest) = text.split_at(text.find(|character: char| !character.is_ascii_digit())?);
    Some((digits.parse().ok()?, rest))
}

#[cfg(test)]
mod tests {
    use super::readable;

    #[test]
    fn only_the_names_of_pyomp_change() {
        let nested = "__omp_offload_numba__ZN6solver3run12_3clocals_3e12device17stepB2v3B3c8tE5arrayxd";
        assert_eq!(readable(nested), "solver.run.step, region 17");
        for name in ["__omp_offloading_fe00_51_main_l52", "__omp_offload_numba__ZN99x"] {
            assert_eq!(readable(name), name);
        }
    }
}
