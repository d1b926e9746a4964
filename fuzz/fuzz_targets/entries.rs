//! A table of offload entries, in either layout or neither.

#![no_main]

libfuzzer_sys::fuzz_target!(|table: &[u8]| {
    if let Ok(entries) = omptarget_plugin::entries::parse(table) {
        assert!(entries.len() <= table.len() / 32);
    }
});
