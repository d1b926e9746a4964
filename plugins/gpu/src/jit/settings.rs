//! The variables that steer compiling. All but those of the compiler and the cache are LLVM's.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use omptarget_plugin::variables::{Count, Size, Switch};
use once_cell::race::OnceBox;

use crate::settings::variable;

pub struct Settings {
    pub compiler: Option<PathBuf>,
    pub cache: Option<PathBuf>,
    pub cache_size: usize,
    level: u32,
    skips_optimization: bool,
    pub replacement_module: Option<PathBuf>,
    pub replacement_object: Option<PathBuf>,
    pub ir_before: Option<PathBuf>,
    pub ir_after: Option<PathBuf>,
    pub saved_image: Option<PathBuf>,
}

fn path(name: &str) -> Option<PathBuf> {
    let text = env::var_os(name)?;
    Some(text.as_bytes().trim_ascii())
        .filter(|text| !text.is_empty())
        .map(|text| OsStr::from_bytes(text).into())
}

pub fn settings() -> &'static Settings {
    static SETTINGS: OnceBox<Settings> = OnceBox::new();
    SETTINGS.get_or_init(|| {
        let caches = || path("XDG_CACHE_HOME").or_else(|| Some(path("HOME")?.join(".cache")));
        Box::new(Settings {
            compiler: path("LIBOMPTARGET_JIT_COMPILER"),
            cache: path("LIBOMPTARGET_JIT_CACHE").or_else(|| Some(caches()?.join("omptarget"))),
            cache_size: variable("LIBOMPTARGET_JIT_CACHE_SIZE", Size).unwrap_or(1 << 30),
            level: variable("LIBOMPTARGET_JIT_OPT_LEVEL", Count(0..=3)).unwrap_or(3),
            skips_optimization: variable("LIBOMPTARGET_JIT_SKIP_OPT", Switch).unwrap_or(false),
            replacement_module: path("LIBOMPTARGET_JIT_REPLACEMENT_MODULE"),
            replacement_object: path("LIBOMPTARGET_JIT_REPLACEMENT_OBJECT"),
            ir_before: path("LIBOMPTARGET_JIT_PRE_OPT_IR_MODULE"),
            ir_after: path("LIBOMPTARGET_JIT_POST_OPT_IR_MODULE"),
            saved_image: path("LIBOMPTARGET_JIT_SAVE_IMAGE_FILENAME"),
        })
    })
}

impl Settings {
    /// Whether the compiler has to run, because a step of it is replaced or shown.
    pub fn is_debugging(&self) -> bool {
        [&self.replacement_module, &self.ir_before, &self.ir_after, &self.saved_image]
            .iter()
            .any(|file| file.is_some())
    }

    /// clang's flags.
    pub fn optimization(&self) -> Vec<String> {
        let skip = ["-Xclang", "-disable-llvm-passes"].into_iter().filter(|_| self.skips_optimization);
        skip.map(Into::into).chain([format!("-O{}", self.level)]).collect()
    }
}
