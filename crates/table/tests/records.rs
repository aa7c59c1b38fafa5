//! Record boundaries, against tables whose records are known by construction.

mod common;

use gatherboard_table::{
    Format,
    records::{self, Fault, Scanned, Splitter},
    split,
};
use proptest::prelude::*;

fn scan_all(format: Format, text: &str) -> Result<Scanned, records::Malformed> {
    Splitter::new(format).scan(text.as_bytes(), u64::MAX, true)
}

#[test]
fn blank_lines_are_rows_only_where_they_can_be() {
    for (format, text, rows) in [
        (Format::Csv, "a,b\n1,2\n\n3,4\r\n\r\n", 3),
        (Format::Csv, "\na\n1\n\n2", 4),
        (Format::Csv, "\n\n", 0),
        (Format::Csv, "\u{feff}\"a,b\",c\n5\" disk,\"x\"y\"\n", 2),
        (Format::Lines, "\n\"\n\nlast", 4),
    ] {
        assert_eq!(
            scan_all(format, text),
            Ok(Scanned {
                bytes: text.len(),
                rows
            }),
            "{text:?}"
        );
    }
}

#[test]
fn a_malformed_row_is_named_and_the_rows_before_it_are_kept() {
    let ragged = scan_all(Format::Csv, "a,b\n1,2\ndone!\n3,4\n").unwrap_err();
    assert_eq!(
        ragged.to_string(),
        "row 2 has 1 field, but the header has 2: `done!`"
    );
    assert_eq!(ragged.good, Scanned { bytes: 8, rows: 2 });
    let open = scan_all(Format::Csv, "a,b\n1,\"2\n3,4\n").unwrap_err();
    assert_eq!(
        (open.row, open.fault, open.good.bytes),
        (1, Fault::UnclosedQuote, 4)
    );
}

/// Rescanning from the record's start would read 32 GiB here.
#[test]
fn a_long_record_fed_in_small_pieces_is_read_once() {
    for format in [Format::Csv, Format::Lines] {
        let mut text = vec![b'x'; 1 << 21];
        text.push(b'\n');
        let mut splitter = Splitter::new(format);
        for end in (0..text.len()).step_by(64) {
            assert_eq!(
                splitter.scan(&text[..end], 1, false),
                Ok(Scanned::default())
            );
        }
        assert_eq!(
            splitter.scan(&text, 1, false),
            Ok(Scanned {
                bytes: text.len(),
                rows: 1
            })
        );
    }
}

#[test]
fn uneven_tiles_have_their_halos_clipped_at_the_edges() {
    let tiles = split::tiles(&[61, 81], &[2, 2], 2).unwrap();
    let second = split::Tile {
        start: vec![0, 41],
        size: vec![31, 40],
        before: vec![0, 2],
        after: vec![2, 0],
    };
    assert_eq!(tiles[1], second);
    assert_eq!(
        (second.start_with_halo(), second.size_with_halo()),
        (vec![0, 39], vec![33, 42])
    );
    assert_eq!(
        tiles.iter().map(split::Tile::elements).sum::<u64>(),
        61 * 81
    );
    let counts: Vec<_> = split::block(10, 4, 0).map(|span| span.count).collect();
    assert_eq!(counts, [3, 3, 2, 2]);
}

proptest! {
    #![proptest_config(common::seeded(300))]

    #[test]
    fn any_feeding_cuts_at_the_true_record_ends(
        table in prop::collection::vec((prop::array::uniform3("[a,\"\n\r é]{0,40}"), any::<bool>()), 1..12),
        piece in 1usize..200,
        max_rows in 1u64..5,
    ) {
        let spell = |cell: &String| match cell.contains([',', '"', '\n', '\r']) {
            true => format!("\"{}\"", cell.replace('"', "\"\"")),
            false => cell.clone(),
        };
        let lines: Vec<String> = table
            .iter()
            .map(|(cells, crlf)| cells.each_ref().map(spell).join(",") + if *crlf { "\r\n" } else { "\n" })
            .collect();
        let text = lines.concat().into_bytes();
        for format in [Format::Csv, Format::Lines] {
            let expected: Vec<&[u8]> = match format {
                Format::Csv => lines.iter().map(String::as_bytes).collect(),
                _ => text.split_inclusive(|&byte| byte == b'\n').collect(),
            };
            prop_assert_eq!(&records::iter(format, &text).collect::<Vec<_>>(), &expected);
            let (mut splitter, mut taken, mut fed, mut rows) = (Splitter::new(format), 0, 0, 0);
            while taken < text.len() {
                fed = (fed + piece).min(text.len());
                let scanned = splitter.scan(&text[taken..fed], max_rows, fed == text.len()).unwrap();
                prop_assert!(scanned.rows <= max_rows);
                (taken, rows) = (taken + scanned.bytes, rows + scanned.rows as usize);
                prop_assert_eq!(taken, expected[..rows].concat().len());
            }
        }
        for (line, (cells, _)) in lines.iter().zip(&table) {
            let read: Vec<_> = records::cells(line.as_bytes()).map(|cell| cell.into_owned()).collect();
            prop_assert_eq!(read, cells.each_ref().map(|cell| cell.as_bytes().to_vec()));
        }
    }

    #[test]
    fn spans_cover_every_row_once(rows in 0u64..100, parts in 1u64..20, halo in 0u64..30) {
        for spans in [split::block(rows, parts, halo).collect::<Vec<_>>(), split::fixed(rows, parts, halo).collect()] {
            let covered = spans.iter().flat_map(|span| span.start..span.start + span.count);
            prop_assert!(covered.eq(0..rows));
            for span in spans.iter().filter(|span| span.count > 0) {
                let end = (span.start + span.count + halo).min(rows);
                prop_assert_eq!(span.with_halo(), span.start.saturating_sub(halo)..end);
            }
        }
    }
}
