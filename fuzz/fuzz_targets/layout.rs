//! A layout's JSON, and then the engine.
#![no_main]

libfuzzer_sys::fuzz_target!(|json: &[u8]| {
    match rules::Layout::parse(json) {
        Ok(layout) => gatherboard_fuzz::judge(&layout),
        Err(error) => assert!(!error.message.is_empty()),
    }
});
