//! The environment variables that the runtime reads.

mod names;

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, PathBuf};

use omptarget_plugin::variables::{Choice, Format, Level, Size, Switch, read};
use once_cell::race::OnceBox;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;

use crate::observe::info::Topics;
use crate::observe::{Reports, report};

/// `OMP_TARGET_OFFLOAD`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Offload {
    Default,
    Mandatory,
    Disabled,
}

pub struct Settings {
    pub offload: Offload,
    pub plugin_path: Vec<PathBuf>,
    /// The most freed memory that a device keeps for reuse. `None` leaves it to the pool.
    pub cache_limit: Option<usize>,
    /// The largest block that it keeps.
    pub cache_threshold: Option<usize>,
    /// A pointer is attached even if it and its pointee were both mapped before the construct.
    pub attaches_always: bool,
    pub info: Topics,
    pub reports: Reports,
    /// Virtual GPUs take the place of all other devices.
    pub virtual_gpu: bool,
    pub check: bool,
}

fn variable<F: Format>(name: &str, format: F) -> Option<F::Value> {
    read(name, &format, report::warn)
}

/// Absolute, since the program may change its directory.
fn file(name: &str) -> Option<PathBuf> {
    let text = env::var_os(name)?;
    path::absolute(OsStr::from_bytes(text.as_bytes().trim_ascii())).ok()
}

/// Read at first use, so that an interpreter can still set them after loading a library.
#[inline]
pub fn settings() -> &'static Settings {
    static SETTINGS: OnceBox<Settings> = OnceBox::new();
    SETTINGS.get_or_init(|| Box::new(Settings::read()))
}

impl Settings {
    #[cold]
    fn read() -> Self {
        let policies = Choice(&[
            ("default", Offload::Default),
            ("mandatory", Offload::Mandatory),
            ("disabled", Offload::Disabled),
        ]);
        let plugin_path = env::var_os("LIBOMPTARGET_PLUGIN_PATH").unwrap_or_default();
        let check = variable("LIBOMPTARGET_CHECK", Switch).unwrap_or(false);
        let virtual_gpu = variable("LIBOMPTARGET_VIRTUAL_GPU", Switch).unwrap_or(false);
        // The checker has to see each allocation, and the virtual GPU to poison it.
        let cache_limit =
            if check || virtual_gpu { Some(0) } else { variable("LIBOMPTARGET_CACHE_LIMIT", Size) };
        names::warn_of_unread();
        Self {
            offload: match variable("OMP_TARGET_OFFLOAD", policies).unwrap_or(Offload::Default) {
                // Running on the host would look like a test that has passed.
                Offload::Default if virtual_gpu => Offload::Mandatory,
                policy => policy,
            },
            virtual_gpu,
            plugin_path: env::split_paths(&plugin_path)
                .filter(|folder| !folder.as_os_str().is_empty())
                .collect(),
            cache_limit,
            cache_threshold: variable("LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD", Size),
            attaches_always: variable("LIBOMPTARGET_TREAT_ATTACH_AUTO_AS_ALWAYS", Switch).unwrap_or(false),
            info: Topics::from_bits_truncate(variable("LIBOMPTARGET_INFO", Level).unwrap_or(0)),
            reports: Reports {
                profile: file("LIBOMPTARGET_PROFILE"),
                summary: variable("LIBOMPTARGET_SUMMARY", Switch).unwrap_or(false),
                summary_json: file("LIBOMPTARGET_SUMMARY_JSON"),
                // The checker gives its own advice, and protects the memory that this would read.
                advice: !check && variable("LIBOMPTARGET_ADVISE", Switch).unwrap_or(false),
                advice_json: file("LIBOMPTARGET_ADVISE_JSON").filter(|_| !check),
            },
            check,
        }
    }
}

/// Read apart from the others, because registration already logs.
pub fn debug_topics() -> Option<Targets> {
    variable("LIBOMPTARGET_DEBUG", DebugTopics)
}

/// Read apart from the others, because registration acts on it. A default device that the user names wins.
pub fn wants_device_per_rank() -> bool {
    variable("LIBOMPTARGET_DEVICE_PER_RANK", Switch).unwrap_or(false)
        && env::var_os("OMP_DEFAULT_DEVICE").is_none_or(|number| number.is_empty())
}

/// Each is a module of the runtime, and so the start of its events' targets.
const TOPICS: [&str; 5] = ["construct", "device", "mapping", "plugin", "registry"];

/// A level for all topics, or a list such as `mapping=2,plugin`. A topic without a level shows everything.
struct DebugTopics;

impl Format for DebugTopics {
    type Value = Targets;

    fn parse(&self, text: &str) -> Option<Targets> {
        let filter = |level: &str| {
            Level.parse(level).map(|level| {
                [LevelFilter::OFF, LevelFilter::DEBUG, LevelFilter::TRACE][level.min(2) as usize]
            })
        };
        text.split(',').map(str::trim).filter(|part| !part.is_empty()).try_fold(
            Targets::new(),
            |targets, part| {
                let (topic, level) =
                    part.split_once('=').map_or((part, "2"), |(topic, level)| (topic.trim(), level.trim()));
                if !TOPICS.contains(&topic) {
                    return Some(targets.with_default(filter(part)?));
                }
                Some(targets.with_target(format!("omptarget::{topic}"), filter(level)?))
            },
        )
    }

    fn expectation(&self) -> String {
        format!("a number, on, off, or a list such as mapping=2,plugin of the topics {}", TOPICS.join(", "))
    }
}
