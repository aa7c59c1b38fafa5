//! A program's output: its rows do not depend on the pieces in which it arrives.
#![no_main]

use table::Format;
use table::records::{self, Fault, Splitter};

/// The number of records, or the faulty row.
fn scan(format: Format, output: &[u8], piece: usize, most: u64) -> Result<u64, (u64, Fault)> {
    let mut splitter = Splitter::new(format);
    let (mut start, mut end, mut rows) = (0, 0, 0);
    loop {
        end = output.len().min(end + piece);
        let eof = end == output.len();
        let taken = splitter.scan(&output[start..end], most, eof);
        let taken = taken.map_err(|error| (error.row, error.fault))?;
        start += taken.bytes;
        rows += taken.rows;
        if eof && taken.rows < most {
            assert_eq!(start, output.len());
            return Ok(rows);
        }
    }
}

libfuzzer_sys::fuzz_target!(|output: &[u8]| {
    for format in [Format::Csv, Format::Lines] {
        let whole = scan(format, output, output.len(), u64::MAX);
        for (piece, most) in [(1, u64::MAX), (7, 1), (67, 3)] {
            assert_eq!(scan(format, output, piece, most), whole);
        }
        assert!(records::iter(format, output).flatten().eq(output));
    }
    records::column_names(output);
    records::iter(Format::Csv, output)
        .flat_map(records::cells)
        .for_each(drop);
});
