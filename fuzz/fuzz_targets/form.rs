//! A layout as people type and paste it: one field, then `|`, then the next.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut fields = text.split('|');
    let mut next = || fields.next().unwrap_or_default().to_owned();
    let form = rules::LayoutForm {
        counts: next(),
        displs: next(),
        buffer_len: next(),
        datatype: next(),
        collective: next(),
        rank_counts: next(),
        rank_displs: next(),
        rank_datatypes: next(),
        ..Default::default()
    };
    match form.parse() {
        Ok(layout) => drop(rules::check(&layout)),
        Err(errors) => assert!(!errors.is_empty()),
    }
});
