//! An offload wrapper, bitcode or an ELF file, and all that is later read from one that passes.

#![no_main]

use omptarget_fuzz::abi::Image;
use omptarget_plugin::elf::Elf;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(image @ Image { is_bitcode: false, .. }) = Image::parse(bytes) {
        let elf = Elf::parse(image.bytes).expect("it has passed once");
        // The host plugin writes to each of these records.
        assert!(elf.dynamic_symbols().all(|symbol| symbol.offset + 24 <= image.bytes.len()));
    }
});
