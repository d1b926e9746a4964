//! A whole descriptor. Its pointers are null or valid, as they must be, and all else is arbitrary.

#![no_main]

use std::ffi::CStr;

use omptarget_fuzz::abi::BinaryDescriptor;

const NAMES: [&CStr; 4] = [c"", c"kernel", c"x", c"x_decl_tgt_ref_ptr"];
static VARIABLES: [usize; 4] = [1, 2, 3, 4];

/// Which variable, which name, the size and the flags.
type Entry = (Option<u8>, Option<u8>, usize, u32);

fn record((variable, name, size, flags): Entry, is_wide: bool) -> Vec<usize> {
    let address = variable.map_or(0, |index| &raw const VARIABLES[usize::from(index) % 4] as usize);
    let name = name.map_or(0, |index| NAMES[usize::from(index) % 4].as_ptr() as usize);
    let flags = flags as usize;
    if is_wide {
        vec![0, 0x1_0001 | flags << 32, address, name, size, flags, 0]
    } else {
        vec![address, name, size, flags]
    }
}

fn bounds<T>(items: &[T], is_reversed: bool) -> [usize; 2] {
    let (start, end) = (items.as_ptr_range().start as usize, items.as_ptr_range().end as usize);
    if is_reversed { [end, start] } else { [start, end] }
}

type Input<'i> = (Vec<(&'i [u8], bool)>, Vec<Entry>, bool, bool, Option<i32>);

libfuzzer_sys::fuzz_target!(|input: Input| {
    let (images, entries, is_wide, is_reversed, wrong_count) = input;
    let table: Vec<_> = entries.iter().flat_map(|&entry| record(entry, is_wide)).collect();
    let [begin, end] = bounds(&table, is_reversed);
    let images: Vec<_> =
        images.iter().map(|&(bytes, is_reversed)| [bounds(bytes, is_reversed), [begin, end]]).collect();
    let descriptor = match wrong_count {
        Some(count) => [count as usize, 0, begin, end],
        None => [images.len(), images.as_ptr() as usize, begin, end],
    };
    // SAFETY: those four words are the descriptor's layout, and its pointers are null or valid.
    if let Ok(module) = unsafe { (*descriptor.as_ptr().cast::<BinaryDescriptor>()).read() } {
        assert!(module.items.len() <= entries.len());
        assert!(module.items.iter().all(|item| item.host.start != 0 && item.host.start <= item.host.end));
    }
});
