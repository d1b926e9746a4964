//! The memory of all virtual GPUs: one sparse file, which each worker maps.
//!
//! The program maps only the region of pinned and managed memory. It copies to the others through the file, so a
//! device pointer faults on the host, as it would with a GPU.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::FileExt;
use std::sync::Mutex;

use omptarget_gpu::Result;
use omptarget_plugin::{Fault, FaultKind};
use omptarget_virtual_protocol::{MEMORY_SIZE, MEMORY_START, POISON, REGION_SIZE, region};
use once_cell::race::OnceBox;

use crate::{lock, worker};

const PAGE: usize = 4096;

pub struct Memory {
    pub file: File,
    blocks: Mutex<Blocks>,
}

#[derive(Default)]
struct Blocks {
    /// Sizes, by address.
    live: BTreeMap<usize, usize>,
    in_use: usize,
    /// For each region, how much of it has ever been used.
    used: BTreeMap<usize, usize>,
    /// Addresses, by their region and their room.
    freed: BTreeMap<(usize, usize), Vec<usize>>,
}

/// Half of the machine's, for all virtual GPUs together.
pub fn capacity() -> usize {
    // SAFETY: sysconf has no preconditions.
    (unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) }.max(0) as usize * PAGE / 2).min(REGION_SIZE)
}

/// A power of two, so that freed addresses fit again. Only the pages that are used take memory.
fn room_for(size: usize) -> usize {
    size.max(PAGE).next_power_of_two()
}

fn offset(address: usize) -> u64 {
    (address - MEMORY_START) as u64
}

impl Memory {
    pub fn get() -> Result<&'static Self> {
        static MEMORY: OnceBox<Memory> = OnceBox::new();
        // Only one thread can map the addresses.
        static MAKING: Mutex<()> = Mutex::new(());
        let _turn = lock(&MAKING);
        MEMORY.get_or_try_init(|| Self::new().map(Box::new)).map_err(|error| {
            Fault::other(format_args!(
                "it needs 4 TiB of addresses and a sparse file as large; see `ulimit -v` and `-f`: {error}"
            ))
        })
    }

    fn new() -> io::Result<Self> {
        let check = |is_good: bool| if is_good { Ok(()) } else { Err(io::Error::last_os_error()) };
        // SAFETY: the descriptor is new. The first mapping replaces nothing, and the second a part of the first.
        unsafe {
            let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
            libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit);
            if limit.rlim_cur < MEMORY_SIZE as u64 {
                // Trying would raise a signal.
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            let descriptor = libc::memfd_create(c"virtual GPU".as_ptr(), libc::MFD_CLOEXEC);
            check(descriptor >= 0)?;
            let file = File::from_raw_fd(descriptor);
            file.set_len(MEMORY_SIZE as u64)?;
            let map = |size, access, flags| {
                let start =
                    libc::mmap(MEMORY_START as _, size, access, libc::MAP_SHARED | flags, descriptor, 0);
                check(start as usize == MEMORY_START)
            };
            map(MEMORY_SIZE, libc::PROT_NONE, libc::MAP_FIXED_NOREPLACE)?;
            // The checker's worker runs the kernels itself.
            let reachable = if worker::in_checker().is_some() { MEMORY_SIZE } else { REGION_SIZE };
            map(reachable, libc::PROT_READ | libc::PROT_WRITE, libc::MAP_FIXED)?;
            // A core file would otherwise fill every hole.
            libc::madvise(MEMORY_START as _, MEMORY_SIZE, libc::MADV_DONTDUMP);
            Ok(Self { file, blocks: Mutex::default() })
        }
    }

    /// For one GPU, or with `None` for all of them and the host.
    pub fn allocate(&self, gpu: Option<u32>, size: usize) -> Result<usize> {
        let full =
            || Fault::new(FaultKind::OUT_OF_MEMORY, "the virtual GPUs have half of the machine's memory");
        let address = {
            let (Blocks { live, in_use, used, freed }, start) = (&mut *lock(&self.blocks), region(gpu).start);
            let room = (size <= capacity() - *in_use).then(|| room_for(size)).ok_or_else(full)?;
            let used = used.entry(start).or_default();
            let fresh =
                || (*used + room <= REGION_SIZE).then(|| start + std::mem::replace(used, *used + room));
            let address = freed.get_mut(&(start, room)).and_then(Vec::pop).or_else(fresh).ok_or_else(full)?;
            live.insert(address, size);
            *in_use += size;
            address
        };
        self.fill(address, size, POISON).inspect_err(|_| self.free(address)).map(|()| address)
    }

    pub fn free(&self, address: usize) {
        let Blocks { live, in_use, freed, .. } = &mut *lock(&self.blocks);
        let Some(size) = live.remove(&address) else { return };
        let (start, room) = (address - offset(address) as usize % REGION_SIZE, room_for(size));
        let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: it only changes the file. If it fails, the pages are kept until they are used again.
        unsafe { libc::fallocate(self.file.as_raw_fd(), mode, offset(address) as i64, room as i64) };
        *in_use -= size;
        freed.entry((start, room)).or_default().push(address);
    }

    pub fn holds(address: usize) -> bool {
        address.wrapping_sub(MEMORY_START) < MEMORY_SIZE
    }

    /// Where these bytes are in the file. As a driver does, it refuses a range that is not within one block.
    fn locate(&self, address: usize, size: usize) -> Result<u64> {
        let block = lock(&self.blocks).live.range(..=address).next_back().map(|(start, size)| start + size);
        let is_within = block.is_some_and(|end| address <= end && size <= end - address);
        is_within.then(|| offset(address)).ok_or_else(|| {
            Fault::other(format_args!("{size} bytes at {address:#x} are not within an allocation"))
        })
    }

    pub fn read(&self, address: usize, bytes: &mut [u8]) -> Result<()> {
        self.file.read_exact_at(bytes, self.locate(address, bytes.len())?).map_err(Fault::other)
    }

    pub fn write(&self, address: usize, bytes: &[u8]) -> Result<()> {
        self.file.write_all_at(bytes, self.locate(address, bytes.len())?).map_err(Fault::other)
    }

    fn fill(&self, address: usize, size: usize, byte: u8) -> Result<()> {
        let piece = vec![byte; size.clamp(1, 1 << 20)];
        (0..size)
            .step_by(piece.len())
            .try_for_each(|done| self.write(address + done, &piece[..piece.len().min(size - done)]))
    }
}
