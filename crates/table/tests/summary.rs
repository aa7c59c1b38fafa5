//! What plots and maps are drawn from: gaps, ranks, and positions.

mod common;

use gatherboard_table::{
    schema::Schema,
    summary::{Digest, Placement, Stretch, Totals},
};
use proptest::prelude::*;

fn lines(values: impl Iterator<Item = Option<i32>>) -> Vec<u8> {
    let line = |value: Option<i32>| value.map_or("nan\n".into(), |value| format!("{value}\n"));
    values.map(line).collect::<String>().into_bytes()
}

/// The digest that 0.1.0 stored for the doubles 0 to 16,999.
fn released() -> Vec<u8> {
    let dump = include_str!("../../../tests/upgrade/0.1.0/dump.sql");
    let start = "4\t0\t0\t0\t17000\t";
    let chunk = dump.lines().find(|line| line.starts_with(start)).unwrap();
    let hex = &chunk.split('\t').nth(7).unwrap()[3..];
    let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
    (0..hex.len()).step_by(2).map(byte).collect()
}

#[test]
fn a_released_digest_is_used_unless_it_may_hide_a_gap() {
    let mut bytes = released();
    let today = Digest::new(&Schema::Lines, 0, &lines((0..17_000).map(Some)), &[], 32);
    assert_eq!(Digest::from_bytes(&bytes), Some(today));
    // The low byte of the column's count of numbers, after the version, rows, step and columns.
    bytes[7] -= 1;
    assert_eq!(Digest::from_bytes(&bytes), None);
}

#[test]
fn a_digest_too_coarse_for_its_gap_is_not_enough() {
    let values = |gap: i32| lines((0..6400).map(move |at| (at / 50 != gap).then_some(at)));
    let digest = |gap| Digest::new(&Schema::Lines, 0, &values(gap), &[], 32);
    assert!(!Totals::new(6400, 1).shows_gaps(&digest(1)));
    assert!(Totals::new(6400, 1).shows_gaps(&digest(-1)));
    assert!(Totals::new(6400 * 16, 1).shows_gaps(&digest(1)));
}

#[test]
fn later_columns_are_found_past_quoted_commas() {
    let schema = Schema::Csv(["a", "b", "c"].map(String::from).into());
    let mut totals = Totals::new(2, 1);
    let digest = Digest::new(&schema, 2, b"\"1,2\",,7\r\n3,\"x\ny\",\n", &[], 2);
    totals.add(&digest, Some(0), 0);
    let columns = totals.finish(&schema.names(), 2).columns;
    let [c] = &columns[..] else { panic!() };
    assert_eq!((&*c.name, c.max, c.missing), ("c", Some(7.0), 1));
}

proptest! {
    #![proptest_config(common::seeded(100))]

    #[test]
    fn points_tell_the_truth_of_every_row(
        runs in prop::collection::vec((0u32..11, 1u32..40, prop::option::weighted(0.7, -99i32..99)), 1..120),
        ranks in 1u32..12,
        steps in 1usize..900,
    ) {
        let owners: Vec<_> = runs.iter().map(|run| (run.0 % ranks, run.1)).collect();
        let rows: Vec<(u32, Option<i32>)> = runs.iter()
            .flat_map(|&(rank, count, value)| (0..count as i32).map(move |at| (rank % ranks, value.map(|value| value + at))))
            .collect();
        let digest = Digest::new(&Schema::Lines, 0, &lines(rows.iter().map(|row| row.1)), &owners, steps);
        let mut totals = Totals::new(rows.len() as u64, ranks);
        totals.add(&Digest::from_bytes(&digest.to_bytes()).unwrap(), None, 0);
        let column = totals.finish(&["line"], 0).columns.remove(0);
        let mut numbers = 0;
        for point in &column.points {
            let own = &rows[point.index as usize..point.end() as usize];
            prop_assert!(own[0].1.is_some() && own[own.len() - 1].1.is_some());
            prop_assert_eq!(point.rank, Some(own[0].0));
            prop_assert_eq!(point.skipped, own.iter().filter(|row| row.1.is_none()).count() as u64);
            let mut counted = 0;
            for range in point.ranges() {
                let values = own.iter().filter(|row| range.rank.is_none_or(|rank| rank == row.0));
                let values: Vec<f64> = values.filter_map(|row| row.1.map(f64::from)).collect();
                prop_assert_eq!(values.iter().copied().reduce(f64::min), Some(range.min));
                prop_assert_eq!(values.iter().copied().reduce(f64::max), Some(range.max));
                prop_assert!(range.rank.is_some() || ranks > 8);
                counted += values.len() as u64;
            }
            prop_assert_eq!(counted, point.rows - point.skipped);
            numbers += counted;
        }
        prop_assert_eq!(numbers, rows.iter().filter(|row| row.1.is_some()).count() as u64);
        for series in column.histogram.iter().flat_map(|histogram| &histogram.series) {
            let own = rows.iter().filter(|row| Some([row.0; 2]) == series.ranks && row.1.is_some());
            prop_assert_eq!(series.counts.iter().sum::<u64>(), own.count() as u64);
        }
    }

    #[test]
    fn stretches_tell_the_truth_of_every_position(
        steps in prop::collection::vec((prop::sample::select(vec![0u64, 1, 1, 1, 1, 2, 50, 1 << 40]), 0u32..3), 1..400),
        most in 1usize..60,
    ) {
        let rows: Vec<(u64, u32)> = steps.iter().scan(0, |at, &(step, rank)| { *at += step; Some((*at, rank / 2)) }).collect();
        let mut placement = Placement::new(most);
        for (&(at, rank), row) in rows.iter().zip(0..) {
            placement.add(Stretch::block(at, 1, rank, row));
        }
        let (stretches, mut next) = (placement.finish(), 0);
        prop_assert!(stretches.len() <= most);
        for one in &stretches {
            prop_assert_eq!(one.rows[0], next);
            next = one.rows[1];
            let own = &rows[one.rows[0] as usize..next as usize];
            prop_assert_eq!((one.start, one.end), (own[0].0, own[own.len() - 1].0 + 1));
            prop_assert_eq!(one.written, own.chunk_by(|a, b| a.0 == b.0).count() as u64);
            let ranks = || own.iter().map(|row| row.1);
            prop_assert_eq!(one.ranks.map(Some), [ranks().min(), ranks().max()]);
            // No gap is lost that is wide beside the whole.
            let widest = own.windows(2).map(|pair| pair[1].0 - pair[0].0).max().unwrap_or(0);
            prop_assert!(widest <= 2.max(4 * (rows[rows.len() - 1].0 + 1) / most as u64 + 4));
        }
        prop_assert_eq!(next, rows.len() as u64);
    }
}
