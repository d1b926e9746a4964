//! What `omptarget run --check` asks for, through the environment.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs, process};

use omptarget_notice::JOB;

pub const JSON: &str = "LIBOMPTARGET_CHECK_JSON";
pub const SARIF: &str = "LIBOMPTARGET_CHECK_SARIF";

pub struct Request {
    pub json: Option<PathBuf>,
    pub sarif: Option<PathBuf>,
    pub suppressions: Option<PathBuf>,
    pub new_suppressions: Option<PathBuf>,
    /// The folder in which the program has started.
    pub folder: PathBuf,
    /// The id of the command's first process, and the file by which the others tell it that they have checked something.
    job: Option<(u32, PathBuf)>,
}

/// Read it when the library is loaded, because the program may change its environment.
pub static REQUEST: LazyLock<Request> = LazyLock::new(|| {
    let file = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let job = env::var_os(JOB).and_then(|job| {
        let mut parts = job.as_bytes().splitn(2, |&byte| byte == b':');
        Some((str::from_utf8(parts.next()?).ok()?.parse().ok()?, OsStr::from_bytes(parts.next()?).into()))
    });
    Request {
        json: file(JSON),
        sarif: file(SARIF),
        suppressions: file("LIBOMPTARGET_CHECK_SUPPRESSIONS"),
        new_suppressions: file("LIBOMPTARGET_CHECK_WRITE_SUPPRESSIONS"),
        folder: env::current_dir().unwrap_or_default(),
        job,
    }
});

impl Request {
    pub fn is_first_process(&self) -> bool {
        self.job.as_ref().is_some_and(|&(first, _)| first == process::id())
    }

    pub fn note_checked(&self) {
        if let Some((_, file)) = self.job.as_ref().filter(|_| !self.is_first_process()) {
            // Another process may have created it.
            let _ = fs::File::create_new(file);
        }
    }

    /// For the first process, at its end.
    pub fn have_others_checked(&self) -> bool {
        self.is_first_process() && self.job.as_ref().is_some_and(|(_, file)| fs::remove_file(file).is_ok())
    }
}
