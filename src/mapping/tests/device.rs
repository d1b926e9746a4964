//! A backend whose addresses are indices, and which fails on any access outside a live block.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use omptarget_plugin::batch::{Op, Route};
use omptarget_plugin::{Fault, FaultKind};

use crate::abi::SourceString;
use crate::mapping::{Backend, BlockId, Memory, NotCached, Original, QueuedCopies, Reservations, Table};
use crate::observe::Origin;
use crate::support::Span;

pub const HOST_SIZE: usize = 256;
pub const POISON: u8 = 0xee;

pub struct State {
    pub host: Vec<u8>,
    pub blocks: BTreeMap<usize, Vec<u8>>,
    next_address: usize,
    /// How many blocks the cache has, and how many more the device has.
    pub cached: usize,
    pub uncached: usize,
}

impl State {
    pub fn device(&mut self, address: usize, size: usize) -> &mut [u8] {
        let (start, block) = self.blocks.range_mut(..=address).next_back().expect("a live block");
        &mut block[address - start..][..size]
    }

    fn copy(&mut self, route: Route, destination: usize, source: usize, size: usize) {
        if route == Route::Upload {
            let bytes = self.host[source..][..size].to_vec();
            self.device(destination, size).copy_from_slice(&bytes);
        } else {
            let bytes = self.device(source, size).to_vec();
            self.host[destination..][..size].copy_from_slice(&bytes);
        }
    }
}

#[derive(Clone)]
pub struct FakeDevice {
    state: Arc<Mutex<State>>,
    pub copies_are_memcpy: bool,
    pub packs: bool,
    /// A block's address follows from its host range, and not from what was allocated before.
    pub has_fixed_addresses: bool,
    /// Called before each operation, to let other threads in.
    pub pause: fn(),
}

impl FakeDevice {
    pub fn new(copies_are_memcpy: bool) -> Self {
        let host = (0..HOST_SIZE).map(|index| index as u8).collect();
        let state = State {
            host,
            blocks: BTreeMap::new(),
            next_address: 1 << 32,
            cached: usize::MAX / 2,
            uncached: usize::MAX,
        };
        Self {
            state: Arc::new(Mutex::new(state)),
            copies_are_memcpy,
            packs: false,
            has_fixed_addresses: false,
            pause: || (),
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl Memory for FakeDevice {
    fn allocate(&mut self, Original { span: host, .. }: Original) -> Result<(usize, BlockId), NotCached> {
        let mut state = self.state();
        state.cached = state.cached.checked_sub(1).ok_or(NotCached { size: host.size() })?;
        state.next_address += 1 << 16;
        let address = if self.has_fixed_addresses { (host.start + 1) << 16 } else { state.next_address };
        assert!(state.blocks.insert(address, vec![POISON; host.size()]).is_none());
        Ok((address, BlockId { cache: 0, chunk: 0 }))
    }

    fn block_size(&self, host: Original) -> usize {
        host.span.size()
    }

    fn block_at(&mut self, start: usize, _: BlockId) -> Span {
        Span { start, end: start + self.state().blocks[&start].len() }
    }

    /// The members stay apart, so that an access between them still fails.
    fn allocate_pack(
        &mut self,
        hosts: impl ExactSizeIterator<Item = Original>,
        addresses: &mut Vec<usize>,
    ) -> Result<(Span, BlockId), NotCached> {
        if self.state().cached < hosts.len() {
            addresses.extend(hosts.map(|_| 0));
            return Err(NotCached { size: addresses.len() });
        }
        addresses.extend(hosts.map(|host| self.allocate(host).ok().unwrap().0));
        Ok((Span::at(addresses[0]), BlockId { cache: 0, chunk: 0 }))
    }

    fn free(&mut self, address: usize, _: BlockId) {
        let mut state = self.state();
        state.blocks.remove(&address).expect("a live block");
        state.cached += 1;
    }

    fn free_member(&mut self, address: usize, block_id: BlockId) {
        self.free(address, block_id);
    }
}

impl Backend for FakeDevice {
    type Memory = Self;

    fn shares_host_memory(&self) -> bool {
        false
    }

    fn copies_are_memcpy(&self) -> bool {
        self.copies_are_memcpy
    }

    fn packs(&self) -> bool {
        self.packs
    }

    fn memory(&self) -> Self {
        self.clone()
    }

    fn grow(&mut self, sizes: impl Iterator<Item = usize>) -> Result<(), (usize, Box<Fault>)> {
        crate::support::sync::assert_no_lock_held();
        let mut state = self.state();
        for index in 0..sizes.count() {
            let full = || (index, Fault::new(FaultKind::OUT_OF_MEMORY, "full"));
            (state.uncached, state.cached) =
                (state.uncached.checked_sub(1).ok_or_else(full)?, state.cached + 1);
        }
        Ok(())
    }

    fn origin(&mut self, _: SourceString) -> Origin {
        Origin::UNKNOWN
    }

    fn transfer(&mut self, ops: &[Op]) -> Result<(), Box<Fault>> {
        for op in ops {
            (self.pause)();
            match *op {
                Op::Copy { route, destination, source, size } => {
                    self.state().copy(route, destination, source, size)
                }
                Op::Store { address, value } => {
                    self.state().device(address, size_of::<usize>()).copy_from_slice(&value.to_ne_bytes());
                }
                Op::Fresh { .. } => assert!(self.packs),
                _ => panic!("these tests make no {op:?}"),
            }
        }
        Ok(())
    }
}

/// Queued copies. They are made when somebody first waits for them, which is as late as possible.
pub struct LateCopies {
    table: Arc<Table>,
    device: FakeDevice,
    /// The route, destination, source and size of each.
    copies: Mutex<Vec<(Route, usize, usize, usize)>>,
}

impl LateCopies {
    pub fn new(table: &Arc<Table>, device: &FakeDevice, ops: &[Op]) -> Arc<Self> {
        let copies = ops.iter().filter_map(|op| match *op {
            Op::Copy { route, destination, source, size } => Some((route, destination, source, size)),
            Op::Fresh { .. } => None,
            _ => panic!("these tests queue no {op:?}"),
        });
        Arc::new(Self { table: table.clone(), device: device.clone(), copies: Mutex::new(copies.collect()) })
    }

    pub fn wait(&self) {
        (self.device.pause)();
        for (route, destination, source, size) in self.copies.lock().unwrap().drain(..) {
            self.device.state().copy(route, destination, source, size);
        }
    }
}

impl QueuedCopies for LateCopies {
    fn complete(&self, reservations: &mut Reservations) -> Result<(), Box<Fault>> {
        self.wait();
        self.table.end_reservations(reservations, || self.device.clone());
        Ok(())
    }
}

/// For `Table::end_fused`.
pub fn download(device: &mut FakeDevice, ops: Option<&[Op]>) -> Result<(), Box<Fault>> {
    device.transfer(ops.unwrap_or_default())
}
