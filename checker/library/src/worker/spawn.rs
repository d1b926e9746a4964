//! Starts the worker invisibly to the program: it is not a child process, and sends no SIGCHLD.

use std::ffi::{CString, OsStr, OsString, c_char};
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs, io, mem, ptr};

use omptarget_notice::WORKER;
use omptarget_reports::output::copy_to_high_fd;
use omptarget_trap::{module_at, modules};
use omptarget_wire::descriptors;
use rustix::fs::{OFlags, fcntl_setfl};

use super::DeviceKind;
use super::libraries::is_runtime;
use crate::model::memory_file;

/// With these variables, the worker would check itself or repeat the program's output.
const DROPPED: [&str; 5] =
    ["LD_PRELOAD=", "LD_LIBRARY_PATH=", "OMP_DISPLAY_ENV=", "KMP_SETTINGS=", "OMP_TOOL="];

struct Start {
    library: PathBuf,
    /// The CPU affinity at startup, before libomp binds this thread to one CPU.
    processors: libc::cpu_set_t,
}

static START: OnceLock<Start> = OnceLock::new();

/// Called when the library is loaded.
pub fn remember_start() {
    START.get_or_init(|| {
        let own = module_at(remember_start as *const () as usize);
        // SAFETY: the set is plain data, of that size.
        let processors = unsafe {
            let mut processors = mem::zeroed();
            libc::sched_getaffinity(0, size_of::<libc::cpu_set_t>(), &mut processors);
            processors
        };
        // Not `canonicalize`: it could pass a block from another library's `malloc` to this library's `free`.
        Start {
            library: own.and_then(|own| std::path::absolute(own.file).ok()).unwrap_or_default(),
            processors,
        }
    });
}

fn start() -> &'static Start {
    remember_start();
    START.wait()
}

pub fn plugin_file(kind: DeviceKind) -> PathBuf {
    start().library.parent().unwrap_or(Path::new("")).with_file_name(kind.plugin())
}

fn c_strings(texts: impl Iterator<Item = OsString>) -> (Vec<CString>, Vec<*const c_char>) {
    let texts: Vec<_> = texts.filter_map(|text| CString::new(text.into_vec()).ok()).collect();
    let pointers = texts.iter().map(|text| text.as_ptr()).chain([ptr::null()]).collect();
    (texts, pointers)
}

/// Sets the search path so that the worker loads the same library files as the program.
fn environment(libraries: &[PathBuf]) -> impl Iterator<Item = OsString> {
    let mut path = OsString::from("LD_LIBRARY_PATH=");
    let own = env::var_os("LD_LIBRARY_PATH").filter(|own| !own.is_empty());
    let mut folders: Vec<&OsStr> =
        libraries.iter().filter_map(|file| Some(file.parent()?.as_os_str())).collect();
    folders.dedup();
    path.push(own.as_deref().into_iter().chain(folders).collect::<Vec<_>>().join(":".as_ref()));
    let inherited = env::vars_os().map(|(name, value)| [name, value].join("=".as_ref()));
    // A CPU's image may load the runtime, but the virtual GPU's plugin needs these settings.
    let dropped = DROPPED.iter().chain((DeviceKind::chosen() == DeviceKind::Cpu).then_some(&"LIBOMPTARGET_"));
    let kept = inherited
        .filter(move |text| !dropped.clone().any(|start| text.as_bytes().starts_with(start.as_bytes())));
    kept.chain([path, "OMP_TOOL=disabled".into()])
}

/// The stream to a worker, and the files that get its output.
pub struct Endpoints {
    pub ours: UnixStream,
    theirs: OwnedFd,
    pub outputs: [File; 2],
}

impl Endpoints {
    pub fn new() -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let outputs = [memory_file(c"omptarget-stdout")?, memory_file(c"omptarget-stderr")?];
        for file in &outputs {
            // In append mode, the worker writes from offset 0 again after `drain` has emptied the file.
            fcntl_setfl(file, OFlags::APPEND)?;
        }
        Ok(Self { ours: copy_to_high_fd(ours)?.into(), theirs: copy_to_high_fd(theirs)?, outputs })
    }

    /// In the order of `descriptors::ALL`.
    pub fn for_worker<'a>(&'a self, storage: BorrowedFd<'a>) -> [BorrowedFd<'a>; 4] {
        [self.outputs[0].as_fd(), self.outputs[1].as_fd(), self.theirs.as_fd(), storage]
    }
}

pub fn spawn(storage: OwnedFd) -> io::Result<Endpoints> {
    let program = start().library.with_file_name(WORKER);
    fs::metadata(&program).map_err(|error| io::Error::other(format!("{}: {error}", program.display())))?;
    let libraries: Vec<_> = modules()
        .into_iter()
        .skip(1)
        .map(|module| PathBuf::from(module.file))
        .filter(|file| file.is_file())
        .collect();
    let files = [program, plugin_file(DeviceKind::chosen())]
        .into_iter()
        .chain(libraries.iter().filter(|file| is_runtime(file)).cloned());
    let (_arguments, arguments) = c_strings(files.map(OsString::from));
    let (_environment, environment) = c_strings(environment(&libraries));

    let (endpoints, storage) = (Endpoints::new()?, copy_to_high_fd(storage)?);
    let own = endpoints.for_worker(storage.as_fd()).map(|descriptor| descriptor.as_raw_fd());
    let processors = &start().processors;
    // SAFETY: the new processes make only system calls, with data prepared above. A `clone` without flags
    // runs no fork handlers, and sends no signal on exit.
    unsafe {
        let (mut all, mut mask) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut mask);
        let clone = || libc::syscall(libc::SYS_clone, 0, 0, 0, 0, 0);
        let middle = clone();
        if middle == 0 {
            if clone() == 0 {
                own.into_iter().zip(descriptors::ALL).for_each(|(from, to)| _ = libc::dup2(from, to));
                libc::sched_setaffinity(0, size_of_val(processors), processors);
                // Turn address randomisation on, so that host addresses are invalid in the worker.
                libc::personality(0);
                libc::execve(arguments[0], arguments.as_ptr(), environment.as_ptr());
            }
            libc::syscall(libc::SYS_exit_group, 0);
        }
        let started = if middle < 0 {
            Err(io::Error::last_os_error())
        } else {
            Ok(libc::waitpid(middle as _, ptr::null_mut(), libc::__WALL))
        };
        libc::pthread_sigmask(libc::SIG_SETMASK, &mask, ptr::null_mut());
        started.map(|_| endpoints)
    }
}
