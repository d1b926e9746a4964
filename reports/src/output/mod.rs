//! Writes reports from inside a program, which may close descriptors, fill the disk or be killed at any time.

mod claim;
mod descriptor;
mod name;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use serde::Serialize;

pub use self::claim::Claimant;
pub use self::descriptor::copy_to_high_fd;
use self::descriptor::{Descriptor, without_signals, write_to_stream};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Destination {
    /// The report has it to itself.
    File,
    /// It can only be appended to.
    Stream,
}

/// Whether a document will be saved again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Revision {
    Interim,
    Final,
}

/// A report's open file. Each error names it.
pub struct Output {
    path: PathBuf,
    descriptor: Descriptor,
    pub destination: Destination,
}

impl Output {
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.with_file(|file| write_to_stream(file, bytes))
    }

    pub fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.with_file(|file| without_signals(|| file.write_all_at(bytes, offset)))
    }

    pub fn truncate(&mut self, length: u64) -> io::Result<()> {
        self.with_file(|file| file.set_len(length))
    }

    /// Makes `document` all that a file holds. A stream gets only the final one.
    pub fn save(&mut self, document: &impl Serialize, revision: Revision) -> io::Result<()> {
        let mut text = serde_json::to_vec_pretty(document)?;
        text.push(b'\n');
        match (self.destination, revision) {
            (Destination::Stream, Revision::Interim) => Ok(()),
            (Destination::Stream, Revision::Final) => self.append(&text),
            // The user may be allowed to write the file, but not its folder.
            (Destination::File, _) => self.replace(&text).or_else(|_| self.overwrite(&text)),
        }
    }

    /// By renaming, so that the file is whole at every moment.
    fn replace(&mut self, text: &[u8]) -> io::Result<()> {
        let permissions = self.with_file(File::metadata)?.permissions();
        let hidden = [".".as_ref(), self.path.file_name().unwrap_or_default(), ".new".as_ref()];
        let temporary = self.path.with_file_name(hidden.into_iter().collect::<OsString>());
        let descriptor = Descriptor::copy(File::create_new(&temporary)?)?;
        let file = descriptor.file().ok_or(io::ErrorKind::NotFound)?;
        let _ = (file.try_lock(), file.set_permissions(permissions));
        without_signals(|| file.write_all_at(text, 0))
            .and_then(|()| fs::rename(&temporary, &self.path))
            .inspect_err(|_| _ = fs::remove_file(&temporary))?;
        self.descriptor = descriptor;
        Ok(())
    }

    /// The file first grows by spaces, so that a full disk leaves the earlier document whole.
    fn overwrite(&mut self, text: &[u8]) -> io::Result<()> {
        let length = self.with_file(File::metadata)?.len();
        self.write_at(length, &vec![b' '; text.len().saturating_sub(length as usize)])?;
        self.write_at(0, text)?;
        self.truncate(text.len() as u64)
    }

    fn with_file<R>(&mut self, act: impl FnOnce(&File) -> io::Result<R>) -> io::Result<R> {
        if self.descriptor.file().is_none()
            && let Some(descriptor) = self.reopen()
        {
            // Dropping the earlier one would close the new one, if that has the same number.
            std::mem::forget(std::mem::replace(&mut self.descriptor, descriptor));
        }
        let file = self.descriptor.file().ok_or_else(|| io::Error::other("the program has closed it"));
        file.and_then(act).map_err(|error| claim::about(&self.path, error))
    }

    /// Finds the same file again, after the program has closed the descriptor.
    fn reopen(&self) -> Option<Descriptor> {
        let found = match self.destination {
            Destination::Stream => {
                Descriptor::copy(claim::writable(&claim::descriptors_of(self.descriptor.id))?)
            }
            Destination::File => {
                let file = File::options().write(true).open(&self.path).ok()?;
                let _ = file.try_lock();
                Descriptor::copy(file)
            }
        };
        found.ok().filter(|found| found.id == self.descriptor.id)
    }
}

/// Writes to standard error in one piece, without the lock of `std::io::stderr`, which a `fork` could orphan.
pub fn print(text: &str) {
    // SAFETY: the descriptor is only borrowed, since the file is never dropped.
    let stderr = ManuallyDrop::new(unsafe { File::from_raw_fd(libc::STDERR_FILENO) });
    // With standard error gone there is nobody to tell.
    let _ = write_to_stream(&stderr, text.as_bytes());
}
