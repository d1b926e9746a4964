//! The strings that name a directive's place and a map's variable.

#![no_main]

use omptarget_fuzz::abi::{SourceLocation, Variable};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    assert!(SourceLocation::parse(&text).is_none_or(|place| text.contains(&place.file)));
    if let Some(variable) = Variable::parse(&text) {
        // ifx writes names in capitals, which are undone.
        assert!(text.to_ascii_lowercase().contains(&variable.0.to_ascii_lowercase()));
        assert!(variable.subscripts().len() <= text.matches('[').count());
    }
});
