//! Decodes and checks what the runtime writes into an image's variables, which a twin never reads.

use std::collections::BTreeMap;

use crate::image::{field, words};
use crate::memory::MEMORY;
use crate::report::{note, strict_violation, violation};
use crate::require;

/// From clang 16 on, and before.
pub const DEVICE_ENVIRONMENT: [&str; 2] = ["__omp_rtl_device_environment", "omptarget_device_environment"];
const HEAP_POOL: &str = "__omp_rtl_device_memory_pool";

/// A variable in device memory.
#[derive(Clone, Copy, Debug)]
pub struct Global {
    pub address: u64,
    pub size: u64,
    /// Its place in the image's symbol table.
    pub index: usize,
}

impl Global {
    fn read(&self) -> Vec<u8> {
        MEMORY.read(self.address, self.size)
    }

    fn word(&self) -> Option<u64> {
        (self.size == 8).then(|| words(&self.read())[0])
    }
}

pub type Globals = BTreeMap<String, Global>;

/// Checks what the runtime has set up for an image, and describes it in lines for the trace.
pub fn inspect(globals: &Globals, gpu: usize) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(environment) = DEVICE_ENVIRONMENT.iter().find_map(|&name| globals.get(name)) {
        let bytes = environment.read();
        if let (Some(count), Some(number)) = (field(&bytes, 4, 4), field(&bytes, 8, 4))
            && number >= count
        {
            strict_violation(format!("the device environment says device {number} of {count}"));
        }
        lines.push(describe_device_environment(&bytes));
        if let (Some(table), Some(length @ 1..)) = (field(&bytes, 24, 8), field(&bytes, 32, 8)) {
            lines.push(call_table(globals, gpu, table, length));
        }
    }
    if let Some(pool) = globals.get(HEAP_POOL)
        && let [address, size @ (1..)] = words(&pool.read())[..]
    {
        // Stock frees one image's pool when it loads the next.
        if MEMORY.find(address, size).is_none_or(|block| !block.gpus.contains(gpu)) {
            strict_violation(format!("the heap pool of {size} bytes lies in no live allocation of its GPU"));
        }
        // Not for comparison: stock gives a pool to images that never allocate, too.
        note(format_args!("gpu{gpu} heap-pool bytes={size}"));
    }
    lines
}

/// Older device runtimes have a prefix of these fields.
fn describe_device_environment(bytes: &[u8]) -> String {
    const FIELDS: [(&str, usize, usize); 7] = [
        ("debug", 0, 4),
        ("devices", 4, 4),
        ("number", 8, 4),
        ("shared", 12, 4),
        ("clock", 16, 8),
        ("indirect", 32, 8),
        ("parallelism", 40, 8),
    ];
    let describe = |&(name, offset, size)| Some(format!(" {name}={}", field(bytes, offset, size)?));
    format!("device-environment{}", FIELDS.iter().filter_map(describe).collect::<String>())
}

/// Names each function by the variable that holds its device address.
fn call_table(globals: &Globals, gpu: usize, address: u64, length: u64) -> String {
    let size = length.saturating_mul(16);
    MEMORY.require_reachable("the call table", gpu, address, size);
    let table = words(&MEMORY.read(address, size));
    let pairs: &[[u64; 2]] = table.as_chunks().0;
    require!(pairs.is_sorted_by_key(|pair| pair[0]), "the call table is not sorted by host address");
    let holders = globals.iter().filter(|(name, _)| name.starts_with("__omp_offloading_"));
    let holders: BTreeMap<_, _> =
        holders.filter_map(|(name, global)| Some((global.word()?, &name[..]))).collect();
    let name = |&[_, device]: &[u64; 2]| match holders.get(&device) {
        Some(&name) => name,
        None => violation(format!("the call table holds {device:#x}, which is no indirect function")),
    };
    format!("call-table {}", pairs.iter().map(name).collect::<Vec<_>>().join(" "))
}

/// Whether this is one of the variables in which a cubin lists its constructors and destructors.
pub fn is_array_object(name: &str) -> bool {
    name.starts_with("__init_array_object_") || name.starts_with("__fini_array_object_")
}

/// A constructor's or destructor's priority, and then its place among the image's definitions.
type Rank = (u32, usize);

/// Checks the array that NVIDIA's `init` or `fini` kernel walks, and returns its priorities.
pub fn priorities(globals: &Globals, gpu: usize, stage: &str) -> Vec<u32> {
    let prefix = format!("__{stage}_array_object_");
    let rank = |name: &str, global: &Global| Some((name.rsplit('_').next()?.parse().ok()?, global.index));
    let objects = globals.iter().filter(|(name, _)| name.starts_with(&prefix));
    let objects: BTreeMap<u64, Rank> =
        objects.filter_map(|(name, global)| Some((global.word()?, rank(name, global)?))).collect();
    let bound = |end| globals.get(&format!("__{stage}_array_{end}")).and_then(Global::word);
    let (Some(start), Some(end), 1..) = (bound("start"), bound("end"), objects.len()) else {
        return Vec::new();
    };
    let size = 8 * objects.len() as u64;
    let first = end.wrapping_sub(size);
    // The `fini` kernel goes down from the end for as long as it is not below the start.
    let slack = if stage == "fini" { 8 } else { 1 };
    require!(
        first.wrapping_sub(start) < slack,
        "the {stage} array's bounds do not span {} functions",
        objects.len()
    );
    if stage == "fini" && end - 8 == start {
        strict_violation(
            "the fini kernel of clang 18 to 21 skips an array whose last function is at its start",
        );
    }
    MEMORY.require_reachable(&format!("the {stage} array"), gpu, first, size);
    let array = words(&MEMORY.read(first, size));
    let ranks = order(objects, &array).unwrap_or_else(|why| violation(format!("the {stage} array {why}")));
    if !ranks.is_sorted() {
        strict_violation(format!("the {stage} array is not in the order of definition"));
    }
    ranks.into_iter().map(|(priority, _)| priority).collect()
}

/// Both arrays ascend: the `fini` kernel walks its own backwards.
fn order(mut objects: BTreeMap<u64, Rank>, array: &[u64]) -> Result<Vec<Rank>, &'static str> {
    let ranks: Option<Vec<Rank>> = array.iter().map(|function| objects.remove(function)).collect();
    let ranks = ranks.ok_or("does not hold each of the image's functions once")?;
    if ranks.is_sorted_by_key(|(priority, _)| priority) {
        Ok(ranks)
    } else {
        Err("is not sorted by priority")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_device_environment_shows_only_its_own_fields() {
        let bytes = [1u32, 2, 1, 64].map(u32::to_le_bytes).concat();
        assert_eq!(
            describe_device_environment(&bytes),
            "device-environment debug=1 devices=2 number=1 shared=64"
        );
    }

    #[test]
    fn constructors_must_be_complete_and_in_order() {
        let objects = || BTreeMap::from([(0xa, (65535, 1)), (0xb, (101, 2))]);
        assert_eq!(order(objects(), &[0xb, 0xa]), Ok(vec![(101, 2), (65535, 1)]));
        for wrong in [[0xa, 0xb], [0xb, 0xb], [0xb, 0xc]] {
            assert!(order(objects(), &wrong).is_err());
        }
    }
}
