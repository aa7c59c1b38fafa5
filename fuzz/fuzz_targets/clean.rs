//! Saved tables: a cleaned one is cut into the same rows by its index and by the workers' splitter.
#![no_main]

use std::io::Cursor;

use table::dialect::Overrides;
use table::records::{self, Splitter};
use table::{Format, clean::clean};

fn check(file: &[u8], format: Format, overrides: &Overrides) {
    let cleaned = match clean(&mut Cursor::new(file), format, overrides, || Ok(Vec::new())) {
        Ok(cleaned) => cleaned,
        Err(error) => return assert!(!error.to_string().is_empty()),
    };
    let (bytes, index) = (cleaned.copy.as_deref().unwrap_or(file), &cleaned.index);
    assert_eq!(index.bytes, bytes.len() as u64);
    let is_csv = format == Format::Csv;
    assert!(!is_csv || str::from_utf8(bytes).is_ok());
    let scanned = Splitter::new(format).scan(bytes, u64::MAX, true).unwrap();
    assert_eq!(scanned.rows, index.rows + u64::from(is_csv));
    let rows: Vec<u64> = (0..=index.rows).collect();
    let offsets = index.offsets(&mut Cursor::new(bytes), &rows).unwrap();
    let indexed = offsets
        .windows(2)
        .map(|row| &bytes[row[0] as usize..row[1] as usize]);
    assert!(indexed.eq(records::iter(format, bytes).skip(is_csv.into())));
}

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    check(file, Format::Csv, &Overrides::default());
    check(file, Format::Lines, &Overrides::default());
    // The length chooses, so that any file can be a seed.
    let mut told = Overrides::default();
    match file.len() % 5 {
        0 => told.encoding = Some("shift_jis".into()),
        1 => told.encoding = Some("utf-16be".into()),
        2 => told.delimiter = Some(' '),
        3 => told.decimal = Some(','),
        _ => told.skip_lines = Some(1),
    }
    check(file, Format::Csv, &told);
});
