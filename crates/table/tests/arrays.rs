//! `.npy` headers, reordering, and elements as columns.

mod common;

use std::io::Cursor;

use gatherboard_table::{element::Element, npy};
use mpi_model::Datatype;
use proptest::prelude::*;

fn file(dict: &str, data: &[u8]) -> Vec<u8> {
    [
        npy::MAGIC,
        &[1, 0],
        &(dict.len() as u16).to_le_bytes(),
        dict.as_bytes(),
        data,
    ]
    .concat()
}

fn dict(descr: &str, fortran: &str, shape: &str) -> String {
    format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}, }}")
}

#[test]
fn a_dtype_is_written_as_it_was_read() {
    for descr in [
        "'<f8'",
        "'|b1'",
        "'<c16'",
        "'<U7'",
        "[('id', '<i4'), ('', '|V4'), ('x', '<f8', (2, 3)), ('tag', '|S3'), ('', '|V5')]",
        "[('a', '|u1'), (\"it's\", [('x', '<f4'), ('y', '<f8')])]",
    ] {
        let text = dict(descr, "False", "(3, 4)");
        let read = npy::read_header(&mut &file(&text, &[])[..]).unwrap();
        let written = npy::header(&read.datatype, &read.shape).unwrap();
        assert_eq!(written[10..].trim_ascii_end(), text.as_bytes());
        assert_eq!(written.len() % 64, 0);
    }
}

#[test]
fn arrays_that_cannot_be_used_say_why() {
    for (bytes, says) in [
        (file(&dict("'|O'", "False", "(1,)"), &[]), "Python objects"),
        (
            file(&dict("'<M8[ns]'", "False", "(1,)"), &[]),
            "`<M8[ns]` has no MPI datatype",
        ),
        (
            file(&dict("'<f8'", "False", "(99999999999, 99999999999)"), &[]),
            "larger than any file",
        ),
        (file(&"(".repeat(60_000), &[]), "not a Python dictionary"),
        (
            file(&dict("'<f8'", "False", "(1,)"), &[])[..20].to_vec(),
            "ends too early",
        ),
        (b"PK\x03\x04....".to_vec(), ".npz"),
    ] {
        let message = npy::read_header(&mut &bytes[..]).unwrap_err().to_string();
        assert!(message.contains(says), "{message}");
    }
}

#[test]
fn fortran_order_and_big_endian_become_c_order_and_little_endian() {
    // The second is several blocks in both directions.
    for [a, b, c] in [[2, 3, 4], [1100, 2, 550]] {
        let places =
            (0..c).flat_map(|k| (0..b).flat_map(move |j| (0..a).map(move |i| (i * b + j) * c + k)));
        let data: Vec<u8> = places.flat_map(u64::to_be_bytes).collect();
        let mut source = Cursor::new(file(
            &dict("'>u8'", "True", &format!("({a}, {b}, {c})")),
            &data,
        ));
        let header = npy::read_header(&mut source).unwrap();
        let mut target = Cursor::new(Vec::new());
        npy::copy_in_c_order(&header, &mut source, &mut target).unwrap();
        assert!(
            target
                .get_ref()
                .as_chunks()
                .0
                .iter()
                .map(|bytes| u64::from_le_bytes(*bytes))
                .eq(0..a * b * c)
        );
    }
}

#[test]
fn every_constructor_gives_named_columns_at_their_offsets() {
    for (json, expected) in [
        (r#""MPI_DOUBLE_INT""#, "value@0 index@8"),
        (r#""MPI_COMPLEX""#, "value.real@0 value.imag@4"),
        (
            r#"{"vector": {"count": 2, "blocklength": 1, "stride": 3, "of": "MPI_INT"}}"#,
            "value[0]@0 value[1]@12",
        ),
        (
            r#"{"subarray": {"sizes": [3, 4], "subsizes": [2, 1], "starts": [1, 2], "order": "c", "of": "MPI_SHORT"}}"#,
            "value[0]@12 value[1]@20",
        ),
        (
            r#"{"struct": {"fields": [{"name": "host", "offset": 0, "count": 8, "of": "MPI_CHAR"},
                {"name": "at", "offset": 8, "count": 2, "of": "MPI_FLOAT"}, {"offset": 16, "of": "MPI_INT"}]}}"#,
            "host@0 at[0]@8 at[1]@12 f2@16",
        ),
    ] {
        let datatype: Datatype = serde_json::from_str(json).unwrap();
        let columns = Element::new(&datatype).unwrap().columns;
        let found: Vec<_> = columns
            .iter()
            .map(|column| format!("{}@{}", column.name, column.offset))
            .collect();
        assert_eq!(found.join(" "), expected);
    }
}

proptest! {
    #![proptest_config(common::seeded(2000))]

    #[test]
    fn a_damaged_header_is_refused_or_describes_whole_items(at in 0usize..110, byte in "[0-9(),'\\[\\]<>SUVfi\\\\]") {
        let mut bytes = file(&dict("[('a', '<i4', (2,)), ('', '|V4'), ('b', [('c', '<U2')])]", "True", "(3, 4)"), &[]);
        bytes[at] = byte.as_bytes()[0];
        if let Ok(header) = npy::read_header(&mut &bytes[..]) {
            prop_assert_eq!(header.data_bytes, header.item_bytes * header.shape.iter().product::<u64>());
        }
    }
}
