//! What kernels allocate with `malloc`. As on a GPU, the heap has a fixed size.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use omptarget_virtual_protocol::POISON;

struct Heap {
    /// By address. `u128` gives them malloc's alignment.
    blocks: BTreeMap<usize, Vec<u128>>,
    in_use: usize,
    has_refused: bool,
}

fn heap() -> MutexGuard<'static, Heap> {
    static HEAP: Mutex<Heap> = Mutex::new(Heap { blocks: BTreeMap::new(), in_use: 0, has_refused: false });
    HEAP.lock().expect("a panic aborts")
}

/// 0 if the heap would grow past `limit`.
pub fn allocate(size: usize, limit: usize) -> usize {
    let (mut heap, length) = (heap(), size.div_ceil(size_of::<u128>()).max(1));
    if length > (limit - heap.in_use) / size_of::<u128>() {
        heap.has_refused = true;
        return 0;
    }
    let mut block = vec![u128::from_ne_bytes([POISON; _]); length];
    let address = block.as_mut_ptr() as usize;
    heap.in_use += size_of_val(&block[..]);
    heap.blocks.insert(address, block);
    address
}

/// False if there is no such block.
pub fn free(address: usize) -> bool {
    let mut heap = heap();
    heap.blocks.remove(&address).map(|block| heap.in_use -= size_of_val(&block[..])).is_some()
}

pub fn has_refused() -> bool {
    heap().has_refused
}
