//! The writers, and summaries against a direct count.

mod common;

use gatherboard_table::{
    element::Element,
    schema::Schema,
    summary::{Digest, Image, Totals},
    write::{Options, Run, csv, jsonl},
};
use mpi_model::Primitive;
use proptest::prelude::*;

const PROVENANCE: Options = Options {
    provenance: true,
    exact: false,
};
const EXACT: Options = Options {
    provenance: false,
    exact: true,
};

fn json_rows(schema: &Schema, options: Options, run: Run, out: &mut Vec<u8>) {
    jsonl::Writer::new(schema, options).rows(schema, run, out);
}

fn doubles() -> Schema {
    Schema::Binary(Element::new(&Primitive::Double.into()).unwrap())
}

fn written(
    write: fn(&Schema, Options, Run, &mut Vec<u8>),
    schema: &Schema,
    options: Options,
    bytes: &[u8],
) -> String {
    let mut out = Vec::new();
    write(
        schema,
        options,
        Run {
            bytes,
            rank: Some(3),
            index: 98,
        },
        &mut out,
    );
    String::from_utf8(out).unwrap()
}

#[test]
fn formulas_are_neutralised_and_numbers_are_not() {
    let lines = b"=1+1\n-1.5e3\n+7\n-\n\t@SUM(A1,B1)\n-2+3\n\nsay \"\xff\"\r\n";
    assert_eq!(
        written(csv::rows, &Schema::Lines, Options::default(), lines),
        "'=1+1\n-1.5e3\n+7\n-\n\"'\t@SUM(A1,B1)\"\n'-2+3\n\"\"\n\"say \"\"\u{fffd}\"\"\"\n"
    );
    assert_eq!(written(csv::rows, &Schema::Lines, EXACT, b"=1+1"), "=1+1\n");
}

#[test]
fn the_index_counts_up_from_zero_with_or_without_a_rank() {
    let doubles = (doubles(), 0.5f64.to_le_bytes().repeat(1001));
    for (schema, bytes) in &[doubles, (Schema::Lines, b"0.5\n".repeat(1001))] {
        for (rank, shown) in [(None, ""), (Some(99), "99")] {
            let (mut out, index) = (Vec::new(), 0);
            csv::rows(schema, PROVENANCE, Run { bytes, rank, index }, &mut out);
            let expected = (0..1001).map(|index| format!("{shown},{index},0.5\n"));
            assert_eq!(String::from_utf8(out).unwrap(), String::from_iter(expected));
        }
    }
}

#[test]
fn json_has_numbers_only_where_nothing_is_lost() {
    let schema = Schema::Csv(["rank", "b", "c"].map(String::from).into());
    let rows = b"007,-1.5e3,\n\n\"12\",5.,inf\n";
    assert_eq!(
        written(json_rows, &schema, PROVENANCE, rows),
        concat!(
            r#"{"rank":3,"index":98,"rank.1":"007","b":-1.5e3,"c":null}"#,
            "\n",
            r#"{"rank":3,"index":99,"rank.1":"12","b":"5.","c":"inf"}"#,
            "\n"
        )
    );
    assert_eq!(
        written(json_rows, &doubles(), EXACT, &f64::NAN.to_le_bytes()),
        "{\"value\":\"NaN\"}\n"
    );
}

#[test]
fn a_text_column_counts_its_numbers_gaps_and_words() {
    let schema = Schema::Csv(vec!["a".into(), "b".into()]);
    let mut totals = Totals::new(4, 1);
    totals.add(
        &Digest::new(&schema, 0, b"1,x\n\n\"3\",\n,inf\n5,007", &[], 16),
        Some(0),
        0,
    );
    let overview = totals.finish(&schema.names(), 0);
    let [a, b] = &overview.columns[..] else {
        panic!()
    };
    assert_eq!(
        (overview.rows, a.numbers, a.missing, a.mean, a.deviation),
        (4, 3, 1, Some(3.0), Some(2.0))
    );
    assert_eq!(
        a.histogram.as_ref().unwrap().series[0].counts,
        [1, 0, 1, 0, 1]
    );
    assert_eq!((b.text, b.missing, b.infinite, b.min), (2, 1, 1, None));
}

#[test]
fn a_plot_stays_small_and_keeps_its_spike_when_ranks_take_turns() {
    let mut totals = Totals::new(20_000, 100);
    for row in 0..20_000u32 {
        let value = if row == 12_345 {
            1e9
        } else {
            f64::from(row % 7)
        };
        totals.add(
            &Digest::new(&doubles(), 0, &value.to_le_bytes(), &[], 16),
            Some(row % 100),
            row.into(),
        );
    }
    let column = totals.finish(&["value"], 0).columns.remove(0);
    assert!(column.points.len() <= 770 && column.histogram.unwrap().series.len() == 25);
    let spike = column.points.iter().find(|point| point.max == 1e9).unwrap();
    assert!((spike.index..spike.index + spike.rows).contains(&12_345));
}

#[test]
fn a_digest_survives_storage_and_another_version_is_not_misread() {
    let digest = Digest::new(&Schema::Lines, 0, b"1\nx\n2.5\n", &[], 16);
    let mut bytes = digest.to_bytes();
    assert_eq!(Digest::from_bytes(&bytes), Some(digest));
    bytes[0] += 1;
    assert_eq!(Digest::from_bytes(&bytes), None);
}

#[test]
fn an_image_painted_chunk_by_chunk_shows_the_right_elements() {
    let element = Element::new(&Primitive::Uint32.into()).unwrap();
    for (shape, size, second_row_second_pixel) in [
        (&[61, 81][..], (61, 81), 82),
        (&[600, 257], (200, 129), 3 * 257 + 2),
        (&[300, 40, 3], (150, 40), (2 * 40 + 1) * 3 + 1),
        (&[4, 30, 20], (30, 20), 2 * 600 + 21),
    ] {
        let bytes: Vec<u8> = (0..shape.iter().product::<u64>() as u32)
            .flat_map(u32::to_le_bytes)
            .collect();
        let mut image = Image::blank(shape).unwrap();
        for (chunk, index) in bytes.chunks(4 * 997).zip((0..).step_by(997)) {
            image.paint(index, &image.sample(&element, 0, index, chunk));
        }
        assert_eq!((image.height, image.width), size);
        assert_eq!(
            image.values[size.1 as usize + 1],
            Some(second_row_second_pixel.into())
        );
        assert!(image.values[0].is_some() && image.values.is_sorted_by(|a, b| a < b));
    }
}

proptest! {
    #![proptest_config(common::seeded(300))]

    #[test]
    fn floats_read_back_to_the_same_bits(bits in prop::collection::vec(any::<u64>(), 1..1000)) {
        let bytes: Vec<u8> = bits.iter().flat_map(|bits| bits.to_le_bytes()).collect();
        let text = written(csv::rows, &doubles(), PROVENANCE, &bytes);
        prop_assert_eq!(text.lines().count(), bits.len());
        for ((line, bits), index) in text.lines().zip(bits).zip(98..) {
            let read: f64 = line.strip_prefix(&format!("3,{index},")).unwrap().parse().unwrap();
            prop_assert!(read.to_bits() == bits || (read.is_nan() && f64::from_bits(bits).is_nan()));
        }
    }

    #[test]
    fn chunks_add_up_to_the_figures_of_the_whole(
        values in prop::collection::vec(-1000i32..1000, 2..300),
        scale in prop::sample::select(vec![1.0, 0.001, 1e-30, 1e100]),
        chunk in 1usize..50,
    ) {
        let values: Vec<f64> = values.into_iter().map(|value| f64::from(value) * scale).collect();
        let mut totals = Totals::new(values.len() as u64, 3);
        for (at, part) in values.chunks(chunk).enumerate() {
            let bytes: Vec<u8> = part.iter().flat_map(|value| value.to_le_bytes()).collect();
            totals.add(&Digest::new(&doubles(), 0, &bytes, &[], 4), Some(at as u32 % 3), (at * chunk) as u64);
        }
        let column = totals.finish(&["value"], 0).columns.remove(0);
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let deviation = (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt();
        prop_assert_eq!(column.max, values.iter().copied().reduce(f64::max));
        prop_assert!((column.mean.unwrap() - mean).abs() < 1e-9 * scale);
        prop_assert!((column.deviation.unwrap() - deviation).abs() < 1e-9 * scale);
        let histogram = column.histogram.unwrap();
        for series in &histogram.series {
            let mut counts = vec![0; series.counts.len()];
            for value in values.chunks(chunk).skip(series.ranks.unwrap()[0] as usize).step_by(3).flatten() {
                counts[((value / histogram.width).floor() - histogram.start / histogram.width) as usize] += 1;
            }
            prop_assert_eq!(&series.counts, &counts);
        }
    }

    #[test]
    fn any_bits_can_be_summarised(bits in prop::collection::vec(any::<u64>(), 1..20)) {
        let mut totals = Totals::new(0, 1);
        for part in bits.chunks(3).chain([&[f64::MAX, f64::MIN, 0.0, 5e-324].map(f64::to_bits)[..], &[0]]) {
            let bytes: Vec<u8> = part.iter().flat_map(|bits| bits.to_le_bytes()).collect();
            totals.add(&Digest::new(&doubles(), 0, &bytes, &[], 4), None, 0);
        }
        let column = totals.finish(&["value"], 0).columns.remove(0);
        let histogram = column.histogram.unwrap();
        prop_assert!(histogram.start.is_finite() && histogram.width.is_finite());
        prop_assert_eq!(histogram.series[0].counts.iter().sum::<u64>(), column.numbers);
    }
}
