//! Environment variables, read as people type them.

use std::ops::RangeInclusive;

/// What a variable holds.
pub trait Format {
    type Value;
    /// `text` is trimmed, in lower case and not empty.
    fn parse(&self, text: &str) -> Option<Self::Value>;
    /// Completes "it must be ...".
    fn expectation(&self) -> String;
}

/// The value of a variable: `None` if it is unset or empty, or after telling `warn` that it is nonsense.
pub fn read<F: Format>(name: &str, format: &F, warn: impl FnOnce(&str)) -> Option<F::Value> {
    let raw = std::env::var_os(name)?;
    interpret(&raw.to_string_lossy(), format).unwrap_or_else(|expected| {
        warn(&format!("ignoring {name}={raw:?}: it must be {expected}"));
        None
    })
}

fn interpret<F: Format>(raw: &str, format: &F) -> Result<Option<F::Value>, String> {
    match raw.trim().to_ascii_lowercase().as_str() {
        "" => Ok(None),
        text => format.parse(text).map(Some).ok_or_else(|| format.expectation()),
    }
}

fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

/// A whole number within bounds.
pub struct Count(pub RangeInclusive<u32>);

impl Format for Count {
    type Value = u32;

    fn parse(&self, text: &str) -> Option<u32> {
        number(text)?.try_into().ok().filter(|count| self.0.contains(count))
    }

    fn expectation(&self) -> String {
        format!("a number from {} to {}", self.0.start(), self.0.end())
    }
}

/// A level of detail: a number, a yes or a no, or -1 for everything.
pub struct Level;

impl Format for Level {
    type Value = u32;

    fn parse(&self, text: &str) -> Option<u32> {
        match text {
            "true" | "on" | "yes" => Some(1),
            "false" | "off" | "no" => Some(0),
            "-1" | "all" => Some(u32::MAX),
            _ => number(text)?.try_into().ok(),
        }
    }

    fn expectation(&self) -> String {
        "a number, on or off".into()
    }
}

/// A yes or a no.
pub struct Switch;

impl Format for Switch {
    type Value = bool;

    fn parse(&self, text: &str) -> Option<bool> {
        Level.parse(text).map(|level| level != 0)
    }

    fn expectation(&self) -> String {
        "on or off".into()
    }
}

/// A number of bytes, with an optional binary unit.
pub struct Size;

impl Format for Size {
    type Value = usize;

    fn parse(&self, text: &str) -> Option<usize> {
        let with_unit = || {
            // A hexadecimal number with a plain `b` after it has been taken as a number.
            let (digits, unit) = text.split_at(text.find(['k', 'm', 'g']).or_else(|| text.rfind('b'))?);
            let shift = match unit {
                "b" => 0,
                "k" | "kb" | "kib" => 10,
                "m" | "mb" | "mib" => 20,
                "g" | "gb" | "gib" => 30,
                _ => return None,
            };
            number(digits.trim_end())?.checked_mul(1 << shift)
        };
        number(text).or_else(with_unit)?.try_into().ok()
    }

    fn expectation(&self) -> String {
        "a size such as 4096, 64K or 2G".into()
    }
}

/// One of a few words, given in lower case.
pub struct Choice<T: 'static>(pub &'static [(&'static str, T)]);

impl<T: Copy> Format for Choice<T> {
    type Value = T;

    fn parse(&self, text: &str) -> Option<T> {
        self.0.iter().find(|(word, _)| *word == text).map(|&(_, value)| value)
    }

    fn expectation(&self) -> String {
        format!("one of {}", self.0.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_as_people_type_them() {
        assert_eq!(interpret(" 0X10\t", &Count(0..=64)), Ok(Some(16)));
        assert_eq!(interpret("  ", &Count(0..=64)), Ok(None));
        assert_eq!(interpret("On", &Level), Ok(Some(1)));
        assert_eq!(interpret("-1", &Level), Ok(Some(u32::MAX)));
        assert_eq!(interpret("64 MiB", &Size), Ok(Some(64 << 20)));
        assert_eq!(interpret("0x1b", &Size), Ok(Some(27)));
        assert_eq!(interpret("0x1bK", &Size), Ok(Some(27 << 10)));
        assert_eq!(interpret("12 B", &Size), Ok(Some(12)));
        assert_eq!(interpret("Fast ", &Choice(&[("slow", 1), ("fast", 2)])), Ok(Some(2)));
    }

    #[test]
    fn nonsense_is_refused_with_what_would_do() {
        assert_eq!(interpret("65", &Count(0..=64)), Err("a number from 0 to 64".into()));
        for text in ["banana", "-3", "99999999999999999999999", "17179869184G", "K"] {
            assert!(interpret(text, &Size).is_err(), "{text}");
            assert!(interpret(text, &Level).is_err(), "{text}");
        }
    }
}
