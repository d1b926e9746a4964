//! Compiled images, kept in a folder that only the user can write to.
//!
//! An entry is an image followed by its checksum, and appears by a rename. So a reader sees all of it or none, and
//! notices damage. Trouble with the cache costs only time.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;
use std::time::SystemTime;

use omptarget_plugin::log;
use sha2::{Digest, Sha256};
use tempfile::Builder;

use super::settings::settings;

/// Ends the name of every file that may be deleted, in case the folder holds others.
const ENDING: &str = ".omptarget-image";

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key([u8; 32]);

impl Key {
    pub fn of(parts: &[&[u8]]) -> Self {
        let hash =
            |hash: Sha256, part: &&[u8]| hash.chain_update(part.len().to_le_bytes()).chain_update(part);
        Self(parts.iter().fold(Sha256::new(), hash).finalize().into())
    }

    pub fn with(&self, more: &str) -> Self {
        Self::of(&[&self.0, more.as_bytes()])
    }

    fn file_name(&self) -> String {
        self.0.iter().map(|byte| format!("{byte:02x}")).chain([ENDING.into()]).collect()
    }
}

pub struct Cache {
    folder: &'static Path,
}

impl Cache {
    /// `None` if it is off, or cannot be used.
    pub fn open() -> Option<Self> {
        let cache = Self { folder: settings().cache.as_deref().filter(|_| settings().cache_size > 0)? };
        let make = || {
            DirBuilder::new().recursive(true).mode(0o700).create(cache.folder)?;
            let folder = fs::metadata(cache.folder)?;
            // SAFETY: the call has no preconditions.
            let is_private = folder.uid() == unsafe { libc::geteuid() } && folder.mode() & 0o022 == 0;
            if is_private { Ok(()) } else { Err(io::Error::other("other users can write to it")) }
        };
        make().inspect_err(|error| cache.warn(error)).ok().map(|()| cache)
    }

    fn warn(&self, error: &io::Error) {
        let folder = self.folder.display();
        log::warning(&format!(
            "compiled images cannot be kept in {folder} (LIBOMPTARGET_JIT_CACHE): {error}"
        ));
    }

    pub fn read(&self, key: &Key) -> Option<Vec<u8>> {
        let file = self.folder.join(key.file_name());
        let mut image = fs::read(&file).ok()?;
        let checksum = image.split_off(image.len().checked_sub(size_of::<Key>())?);
        // The time says which entries were used last.
        let _ = File::open(&file).and_then(|file| file.set_modified(SystemTime::now()));
        (checksum == Key::of(&[&key.0, &image]).0).then_some(image)
    }

    /// The turn ends when the file is closed, also if the process is killed. Some file systems have no locks.
    pub fn wait_for_turn(&self, key: &Key) -> Option<File> {
        let file = File::create(self.folder.join(format!("lock-{:x}", key.0[0] % 16))).ok()?;
        file.lock().ok().map(|()| file)
    }

    pub fn write(&self, key: &Key, image: &[u8]) {
        let write = || {
            let mut file = Builder::new().suffix(ENDING).tempfile_in(self.folder)?;
            file.write_all(image)?;
            file.write_all(&Key::of(&[&key.0, image]).0)?;
            file.persist(self.folder.join(key.file_name()))?;
            self.trim()
        };
        write().unwrap_or_else(|error| self.warn(&error));
    }

    /// Keeps the entries that were used last, and in time drops what a killed process has left.
    fn trim(&self) -> io::Result<()> {
        let files = fs::read_dir(self.folder)?
            .flatten()
            .filter(|file| file.file_name().to_string_lossy().ends_with(ENDING));
        let mut entries: Vec<_> =
            files.filter_map(|file| Some((file.metadata().ok()?, file.path()))).collect();
        entries.sort_by_key(|(file, _)| file.modified().ok());
        let mut size = 0;
        for (file, path) in entries.iter().rev() {
            size += file.len();
            if size > settings().cache_size as u64 {
                // Another process may have removed it.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}
