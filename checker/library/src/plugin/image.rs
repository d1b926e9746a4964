//! An image in the worker.

use std::ffi::{CStr, CString};
use std::sync::{Mutex, MutexGuard, PoisonError};

use omptarget_plugin::Fault;
use omptarget_plugin::abi::SymbolKind;
use omptarget_trap::Span;
use omptarget_wire::{Outcome, Request};

use crate::analysis;
use crate::worker::{self, unexpected};

pub struct WorkerImage {
    device: u32,
    bytes: Vec<u8>,
    /// Those that were bound before it was loaded.
    imports: Mutex<Vec<(CString, usize)>>,
    loaded: Mutex<Option<Loaded>>,
}

#[derive(Clone, Copy)]
struct Loaded {
    handle: usize,
    /// The pages of its variables, once they are device memory.
    variables: Option<Span>,
}

fn address(request: Request) -> Result<usize, Box<Fault>> {
    match worker::call(request)? {
        Outcome::Address(address) => Ok(address),
        other => Err(unexpected(other)),
    }
}

impl WorkerImage {
    pub fn new(device: u32, bytes: &[u8]) -> Self {
        Self { device, bytes: bytes.into(), imports: Mutex::default(), loaded: Mutex::new(None) }
    }

    pub fn bind_import(&self, name: &CStr, address: usize) -> Result<(), Box<Fault>> {
        match *self.loaded() {
            Some(Loaded { handle, .. }) => {
                worker::call(Request::BindImport { image: handle, name: name.into(), address })?;
            }
            None => self.imports().push((name.into(), address)),
        }
        Ok(())
    }

    fn imports(&self) -> MutexGuard<'_, Vec<(CString, usize)>> {
        self.imports.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Loads the image on first use.
    pub fn handle(&self) -> Result<usize, Box<Fault>> {
        let known = self.loaded().map(|loaded| loaded.handle);
        let trimmed = || worker::without_unused_libraries(&self.bytes, &self.imports());
        known.map_or_else(|| self.load(trimmed()), Ok)
    }

    /// Holding the mutex while loading is safe, because the loading happens in another process.
    fn load(&self, image: Vec<u8>) -> Result<usize, Box<Fault>> {
        let slot = &mut *self.loaded();
        let load = || address(Request::Load { device: self.device, image, imports: self.imports().clone() });
        let loaded = slot.map_or_else(|| load().map(|handle| Loaded { handle, variables: None }), Ok)?;
        Ok(slot.insert(loaded).handle)
    }

    fn loaded(&self) -> MutexGuard<'_, Option<Loaded>> {
        self.loaded.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn find(&self, kind: SymbolKind, name: &CStr, occurrence: u32) -> Result<usize, Box<Fault>> {
        let found = address(Request::Find { image: self.handle()?, kind, name: name.into(), occurrence })?;
        let mut loaded = self.loaded();
        if let Some(Loaded { variables: pages @ None, .. }) =
            loaded.as_mut().filter(|_| kind == SymbolKind::Variable)
        {
            *pages = Some(share_variables(self.device, found)?);
        }
        Ok(found)
    }
}

impl Drop for WorkerImage {
    fn drop(&mut self) {
        if let Ok(Some(loaded)) = self.loaded.get_mut() {
            let retire = |pages: Span| analysis::with(|checker| checker.retire(pages.start));
            // Its destructors still need the storage.
            let window = loaded.variables.and_then(retire);
            let _ = worker::call(Request::Unload(loaded.handle));
            if let Some(window) = window {
                analysis::with(|checker| checker.arena.release(window));
            }
        }
    }
}

/// Turns the pages of an image's variables into an ordinary block.
fn share_variables(device: u32, address: usize) -> Result<Span, Box<Fault>> {
    let pages = match worker::call(Request::Locate(address))? {
        Outcome::Pages(pages) if pages.is_empty() => return Ok(pages),
        Outcome::Pages(pages) => pages,
        other => return Err(unexpected(other)),
    };
    let offset =
        analysis::with(|checker| checker.arena.adopt(device, pages).map(|block| block.window.offset));
    let offset = offset.ok_or_else(|| Fault::other("the checker has no room for its variables"))?;
    worker::call(Request::Share { pages, offset }).map(|_| pages)
}
