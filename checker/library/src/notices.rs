//! Receives the runtime's notices about directives and mappings.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use omptarget_notice::{Hear, List, Notice};
use omptarget_reports::output::Claimant;
use omptarget_trap::{Span, module_at, modules};

use crate::analysis::{self, Directive};
use crate::hooks;
use crate::model::host;
use crate::report::SourceLine;

/// With these libraries, other processes, devices or the OS may access the program's memory at any time.
const EXTERNAL_ACCESS_LIBRARIES: [&str; 7] =
    ["libmpi", "libibverbs", "libucp", "libfabric", "libgasnet", "liburing", "libaio"];
const NO_HOST_WATCH: &str = "MPI and the like cannot use protected pages, so the host's reads are not checked, \
    nor is its use of device pointers. Changes that the device makes and drops get advice instead";
const SAME_ADDRESSES: &str = "this system does not randomise addresses, so a host address may be valid on the device too, \
    and a kernel's use of it go unseen";
const OTHER_ALLOCATOR: &str =
    "the program has a malloc of its own, or a sanitizer's, so the host's reads of its heap are not checked";
const UNIFIED: &str = "the program requires unified_shared_memory, where kernels may use any host memory, \
    so all checks are off: of unmapped, out-of-section, late, uninitialized and stale accesses, and the advice";

const _: Hear = omptarget_check_hear;

#[unsafe(no_mangle)]
extern "C" fn omptarget_check_hear(notice: &Notice) {
    if let Notice::Start { json, is_idle } = *notice {
        let claimant = if is_idle { Claimant::Idle } else { Claimant::Original };
        return start(OsStr::from_bytes(json.get()).as_ref(), claimant);
    }
    let text = |bytes: List<u8>| {
        Some(String::from_utf8_lossy(bytes.get()).into_owned()).filter(|text| !text.is_empty())
    };
    analysis::with(|checker| match *notice {
        Notice::Start { .. } => {}
        Notice::Source { origin, file, line, variable } => {
            let line = (line > 0).then(|| SourceLine { file: text(file), line });
            checker.sources.insert(origin, line, text(variable));
        }
        Notice::Unified => {
            checker.is_unified = true;
            checker.report.note(UNIFIED);
        }
        Notice::Begin { site, is_deferred, items } => {
            // Compilers before clang 17 do not pass `nowait`, but such a region runs on a helper thread.
            // SAFETY: the calls have no preconditions.
            let is_deferred = is_deferred || unsafe { libc::gettid() != libc::getpid() };
            checker.begin(Directive { site, is_deferred, items: items.get().into(), is_launching: false });
        }
        Notice::Launch => checker.begin_launch(),
        Notice::Copied { cause, origin, host, address, size } => {
            checker.copied(cause, origin, Span::sized(host, size), address)
        }
        Notice::End => checker.end(),
    });
}

fn start(json: &Path, claimant: Claimant) {
    if let Err(error) = analysis::start() {
        eprintln!(
            "omptarget: error: the checker needs 17 TiB of addresses and a sparse file of 1 TiB; see `ulimit -v` and `-f`: {error}\n\
             omptarget fatal error 1: the program cannot go on, and is aborted"
        );
        std::process::abort();
    }
    hooks::activate();
    let modules = modules();
    let names = || modules.iter().filter_map(|module| Path::new(&module.file).file_name());
    let has_external_access = names().any(|name| {
        EXTERNAL_ACCESS_LIBRARIES.iter().any(|start| name.as_bytes().starts_with(start.as_bytes()))
    });
    // SAFETY: the name is a C string.
    let malloc = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"malloc".as_ptr()) } as usize;
    let has_heap = module_at(start as *const () as usize).is_some_and(|own| own.extent.contains(malloc));
    analysis::with(|checker| {
        if json != Path::new("") {
            checker.report.write_to(json, claimant);
        }
        if fs::read("/proc/sys/kernel/randomize_va_space").is_ok_and(|setting| setting.starts_with(b"0")) {
            checker.report.note(SAME_ADDRESSES);
        }
        if !has_heap {
            checker.report.note(OTHER_ALLOCATOR);
        }
        checker.has_external_access = has_external_access;
        if has_external_access {
            checker.report.note(NO_HOST_WATCH);
        } else {
            host::allow_protection(modules[0].data);
        }
    });
}
