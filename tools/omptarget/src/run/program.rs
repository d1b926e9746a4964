//! What can be told about a program before it runs.

use std::env;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use goblin::elf::Elf;
use rustix::fs::{self, Access, Mode, StatVfsMountFlags};
use rustix::process::{getgid, getuid};

use crate::file;

pub struct Program {
    path: PathBuf,
    /// `None` for a script, and for a file that cannot be read.
    linking: Option<Linking>,
}

struct Linking {
    is_static: bool,
    is_64_bit: bool,
    needed: Vec<String>,
}

/// Whether a name is looked for on `PATH`.
pub fn is_bare(name: &Path) -> bool {
    !name.as_os_str().as_bytes().contains(&b'/')
}

impl Program {
    /// The file that `execvp` will choose.
    pub fn find(name: &Path) -> Option<Self> {
        let search = env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
        let folders = if is_bare(name) { env::split_paths(&search).collect() } else { vec![PathBuf::new()] };
        let mut paths = folders.iter().map(|folder| folder.join(name));
        let path = paths.find(|path| path.is_file() && fs::access(path, Access::EXEC_OK).is_ok())?;
        Some(Self { linking: Linking::read(&path), path })
    }

    /// The sonames of the libraries that it was linked with.
    pub fn needed(&self) -> &[String] {
        self.linking.as_ref().map_or(&[], |linking| &linking.needed)
    }

    /// Why preloading will not reach it. It may be a launcher, so that is no reason to refuse it.
    pub fn obstacle(&self) -> Option<String> {
        let linking = self.linking.as_ref()?;
        let why = match self.privilege() {
            Some(privilege) => format!("it {privilege}, so the loader ignores LD_PRELOAD"),
            None if linking.is_static => "it is statically linked".into(),
            None if !linking.is_64_bit => "it is a 32-bit program".into(),
            None => return None,
        };
        Some(format!("the runtime cannot be preloaded into {}: {why}", self.path.display()))
    }

    /// What puts the loader in its secure mode. See ld.so(8).
    fn privilege(&self) -> Option<&'static str> {
        let file = self.path.metadata().ok()?;
        let mode = Mode::from_raw_mode(file.mode());
        let has_capabilities = || fs::getxattr(&self.path, "security.capability", &mut [0u8; 64]).is_ok();
        if fs::statvfs(&self.path).ok()?.f_flag.contains(StatVfsMountFlags::NOSUID) {
            None
        } else if mode.contains(Mode::SUID) && file.uid() != getuid().as_raw() {
            Some("is setuid")
        } else if mode.contains(Mode::SGID | Mode::XGRP) && file.gid() != getgid().as_raw() {
            Some("is setgid")
        } else {
            (!getuid().is_root() && has_capabilities()).then_some("has file capabilities")
        }
    }
}

impl Linking {
    fn read(path: &Path) -> Option<Self> {
        let bytes = file::map(path).ok()?;
        let elf = Elf::parse(&bytes).ok()?;
        Some(Self {
            // The loader itself has no interpreter either, but it has a soname and obeys LD_PRELOAD.
            is_static: elf.interpreter.is_none() && elf.soname.is_none(),
            is_64_bit: elf.is_64,
            needed: elf.libraries.iter().map(|&name| name.into()).collect(),
        })
    }
}
