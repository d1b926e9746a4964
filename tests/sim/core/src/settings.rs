//! The `SIM_*` variables that both simulators read.

use std::env;
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::ending::give_up;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rules {
    Strict,
    /// Lets pass what LLVM's runtime does and real drivers tolerate.
    Stock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Downloads {
    Deferred,
    Blocking,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sabotage {
    None,
    NoSync,
    LaunchEnvironment,
    Geometry,
}

/// A call that is to fail.
#[derive(Debug, PartialEq, Eq)]
pub struct Failure {
    /// A function's name without its version, or `*`.
    pub function: String,
    /// Counted from 1.
    pub nth: u64,
    pub code: Option<u32>,
}

#[derive(Debug)]
pub struct Settings {
    pub twins: Vec<PathBuf>,
    /// An image that is compiled for the virtual GPU, and that GPU's program.
    pub bitcode: Option<(PathBuf, PathBuf)>,
    pub seed: u64,
    pub delay_microseconds: u64,
    pub downloads: Downloads,
    pub rules: Rules,
    pub memory: u64,
    pub trace: Option<PathBuf>,
    pub calls: Option<PathBuf>,
    pub failure: Option<Failure>,
    pub shut_down: bool,
    pub sabotage: Sabotage,
}

pub static SETTINGS: LazyLock<Settings> =
    LazyLock::new(|| Settings::read(&|name| env::var(name).ok()).unwrap_or_else(|why| give_up(why)));

type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Settings {
    fn read(variables: Variables) -> Result<Self, String> {
        let variables: Variables = &|name| variables(name).filter(|value| !value.is_empty());
        let count = |name, default| match variables(name) {
            Some(text) => number(&text).ok_or_else(|| format!("{name}={text} is not a number")),
            None => Ok(default),
        };
        let failure =
            |text: String| Failure::parse(&text).ok_or(format!("SIM_FAIL={text} is not NAME:N[:CODE]"));
        let bitcode = |text: String| {
            let (image, worker) =
                text.split_once(':').ok_or(format!("SIM_BITCODE={text} is not IMAGE:WORKER"))?;
            Ok::<_, String>((image.into(), worker.into()))
        };
        Ok(Self {
            twins: variables("SIM_TWINS").map_or_else(Vec::new, |list| env::split_paths(&list).collect()),
            bitcode: variables("SIM_BITCODE").map(bitcode).transpose()?,
            seed: count("SIM_SEED", 1)?,
            delay_microseconds: count("SIM_DELAY", 200)?,
            downloads: choice(
                variables,
                "SIM_DOWNLOADS",
                &[("deferred", Downloads::Deferred), ("blocking", Downloads::Blocking)],
            )?,
            rules: choice(variables, "SIM_RULES", &[("strict", Rules::Strict), ("stock", Rules::Stock)])?,
            memory: count("SIM_MEMORY", 64 << 30)?,
            trace: variables("SIM_TRACE").map(PathBuf::from),
            calls: variables("SIM_CALLS").map(PathBuf::from),
            failure: variables("SIM_FAIL").map(failure).transpose()?,
            shut_down: choice(variables, "SIM_SHUT_DOWN", &[("1", true), ("0", false)])?,
            sabotage: choice(
                variables,
                "SIM_SABOTAGE",
                &[
                    ("none", Sabotage::None),
                    ("no-sync", Sabotage::NoSync),
                    ("launch-environment", Sabotage::LaunchEnvironment),
                    ("geometry", Sabotage::Geometry),
                ],
            )?,
        })
    }
}

impl Failure {
    fn parse(text: &str) -> Option<Self> {
        let (function, nth, code) = match text.split(':').collect::<Vec<_>>()[..] {
            [function, nth] => (function, nth, None),
            [function, nth, code] => (function, nth, Some(number(code)?.try_into().ok()?)),
            _ => return None,
        };
        let nth = number(nth).filter(|&nth| nth > 0)?;
        Some(Self { function: function.trim_end_matches("_v2").into(), nth, code })
    }
}

/// The GPUs that the variable `name` lists, or the one that `default` describes.
pub fn gpus<T>(name: &str, default: &str, parse: fn(&str) -> Option<T>) -> Vec<T> {
    let list = env::var(name).unwrap_or_else(|_| default.into());
    let parse = |gpu| parse(gpu).unwrap_or_else(|| give_up(format!("{name}: no such GPU: {gpu}")));
    let gpus: Vec<T> = list.split(',').filter(|gpu| !gpu.is_empty()).map(parse).collect();
    if gpus.len() > MAX_GPUS {
        give_up(format!("{name} lists more than {MAX_GPUS} GPUs"));
    }
    gpus
}

pub const MAX_GPUS: usize = 16;

fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

/// The first option is the default.
fn choice<T: Copy>(variables: Variables, name: &str, options: &[(&str, T)]) -> Result<T, String> {
    let Some(text) = variables(name) else { return Ok(options[0].1) };
    options.iter().find(|(word, _)| *word == text).map(|&(_, value)| value).ok_or_else(|| {
        let words: Vec<_> = options.iter().map(|&(word, _)| word).collect();
        format!("{name}={text} is none of {}", words.join(", "))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(name: &str, value: &str) -> Result<Settings, String> {
        Settings::read(&|asked| (asked == name).then(|| value.into()))
    }

    #[test]
    fn a_failure_names_a_function_with_or_without_its_version() {
        let failure = with("SIM_FAIL", "cuMemAlloc_v2:3:0x1008").unwrap().failure;
        assert_eq!(failure, Some(Failure { function: "cuMemAlloc".into(), nth: 3, code: Some(0x1008) }));
    }

    #[test]
    fn a_mistyped_setting_is_refused_by_name() {
        for (name, value) in
            [("SIM_FAIL", "*:0"), ("SIM_FAIL", "*"), ("SIM_RULES", "lax"), ("SIM_DELAY", "1ms")]
        {
            assert!(with(name, value).unwrap_err().starts_with(name));
        }
    }

    #[test]
    fn the_defaults_are_the_strictest() {
        let settings = with("SIM_RULES", "").unwrap();
        assert_eq!((settings.rules, settings.downloads), (Rules::Strict, Downloads::Deferred));
    }
}
