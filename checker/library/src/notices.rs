//! Receives the runtime's notices about directives and mappings.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{fs, mem};

use omptarget_notice::{Hear, List, Notice};
use omptarget_trap::{Span, module_at, modules};

use crate::model::host;
use crate::report::SourceLine;
use crate::{analysis, hooks, worker};

/// With these libraries, other processes, devices or the OS may access the program's memory at any time.
const EXTERNAL_ACCESS_LIBRARIES: [&str; 7] =
    ["libmpi", "libibverbs", "libucp", "libfabric", "libgasnet", "liburing", "libaio"];
const NO_HOST_WATCH: &str = "MPI and the like cannot use protected pages, so the host's reads are checked only in \
    messages and soon after a directive, and its use of device pointers is allowed";
const SAME_ADDRESSES: &str = "this system does not randomise addresses, so a host address may be valid on the device too, \
    and a kernel's use of it go unseen";
const OTHER_ALLOCATOR: &str = "the program has a malloc of its own, or a sanitizer's, so the host's reads of its heap \
    are checked only soon after a directive";

const _: Hear = omptarget_check_hear;

#[unsafe(no_mangle)]
extern "C" fn omptarget_check_hear(notice: &Notice) {
    match *notice {
        Notice::Registered { has_gpu_bitcode } => {
            if has_gpu_bitcode {
                worker::note_gpu_bitcode();
            }
            hooks::note_offload_code();
            return look_at_new_libraries();
        }
        Notice::Start => return start(),
        Notice::Begin { .. } => look_at_new_libraries(),
        _ => {}
    }
    let text = |bytes: List<u8>| {
        Some(String::from_utf8_lossy(bytes.get()).into_owned()).filter(|text| !text.is_empty())
    };
    analysis::with(|checker| match *notice {
        Notice::Registered { .. } | Notice::Start => {}
        Notice::Source { origin, file, line, variable } => {
            let line = (line > 0).then(|| SourceLine { file: text(file), line });
            checker.sources.insert(origin, line, text(variable));
        }
        Notice::Unified => checker.note_unified(),
        Notice::Begin { site, phase, is_deferred, items } => {
            let was_stepped = mem::take(&mut checker.thread.is_stepped);
            checker.pause_stepping(was_stepped);
            checker.begin(site, phase, is_deferred, items.get());
        }
        Notice::Launch => checker.begin_launch(),
        Notice::Copied { cause, origin, host, address, size } => {
            checker.copied(cause, origin, Span::sized(host, size), address)
        }
        Notice::End => checker.thread.is_stepped = checker.end(),
    });
}

fn start() {
    if let Err(error) = analysis::start() {
        eprintln!(
            "omptarget: error: the checker needs 17 TiB of addresses and a sparse file of 1 TiB; see `ulimit -v` and `-f`: {error}\n\
             omptarget fatal error 1: the program cannot go on, and is aborted"
        );
        std::process::abort();
    }
    hooks::activate();
    let variables = modules()[0].data;
    host::memory().variables = Some(variables);
    // SAFETY: the name is a C string.
    let malloc = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"malloc".as_ptr()) } as usize;
    let has_heap = module_at(start as *const () as usize).is_some_and(|own| own.extent.contains(malloc));
    analysis::with(|checker| {
        if fs::read("/proc/sys/kernel/randomize_va_space").is_ok_and(|setting| setting.starts_with(b"0")) {
            checker.report.note(SAME_ADDRESSES);
        }
        if !has_heap {
            checker.report.note(OTHER_ALLOCATOR);
        }
    });
    stop_protecting_if_shared();
}

fn look_at_new_libraries() {
    if hooks::redirect_new_imports() {
        stop_protecting_if_shared();
    }
}

fn stop_protecting_if_shared() {
    let modules = modules();
    let mut names = modules.iter().filter_map(|module| Path::new(&module.file).file_name());
    let has_external_access = names.any(|name| {
        EXTERNAL_ACCESS_LIBRARIES.iter().any(|start| name.as_bytes().starts_with(start.as_bytes()))
    });
    if let Some(mut checker) =
        analysis::lock().filter(|checker| has_external_access && !checker.has_external_access)
    {
        checker.has_external_access = true;
        checker.report.note(NO_HOST_WATCH);
        host::memory().variables = None;
        checker.forget(Span::EVERYTHING);
    }
}
