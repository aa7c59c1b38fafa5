//! Seeded random layouts, judged by the engine and by the byte-by-byte model.

use std::collections::{BTreeMap, BTreeSet};

use gatherboard_rules::{
    Buffer, Counts, Language, Layout, LayoutForm, MapRequest, Outcome, Rule, Severity, as_code,
    buffer_map, check, parse_array,
};
use mpi_model::{Collective, Datatype, Field, Order, Pair, Primitive, Typemap};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::naive;

fn config(cases: u32) -> Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_global_rejects: cases * 20,
        ..Config::default()
    }
}

fn datatypes(count: BoxedStrategy<i64>, place: BoxedStrategy<i64>) -> BoxedStrategy<Datatype> {
    let leaves = [
        Primitive::Char.into(),
        Primitive::Char.into(),
        Primitive::Short.into(),
        Primitive::Int.into(),
        Datatype::Pair(Pair::ShortInt),
    ];
    let nested = select(leaves.to_vec()).prop_recursive(3, 6, 2, move |inner| {
        let (count, place, of) = (|| count.clone(), || place.clone(), || inner.clone().prop_map(Box::new));
        let blocks = || vec((count(), place()), 0..4).prop_map(|blocks| blocks.into_iter().unzip::<_, _, Vec<_>, Vec<_>>());
        let field = (place(), count(), inner.clone()).prop_map(|(offset, count, of)| Field { name: String::new(), offset, count, of });
        let resized = |(lb, extent, of)| Datatype::Resized { lb, extent, of };
        let vector = || (count(), count(), place(), of()).prop_map(|(count, blocklength, stride, of)| Datatype::Vector { count, blocklength, stride, of });
        prop_oneof![
            1 => (count(), of()).prop_map(|(count, of)| Datatype::Contiguous { count, of }),
            2 => vector(),
            1 => (count(), count(), place(), of()).prop_map(|(count, blocklength, stride_bytes, of)| Datatype::Hvector { count, blocklength, stride_bytes, of }),
            1 => (blocks(), of()).prop_map(|((blocklengths, displs), of)| Datatype::Indexed { blocklengths, displs, of }),
            1 => (blocks(), of()).prop_map(|((blocklengths, offsets), of)| Datatype::Hindexed { blocklengths, offsets, of }),
            1 => vec(field, 0..3).prop_map(|fields| Datatype::Struct { fields }),
            1 => (vec((0..2i64, 1..3i64, 0..3i64), 1..3), select(vec![Order::C, Order::Fortran]), of()).prop_map(|(axes, order, of)| Datatype::Subarray {
                sizes: axes.iter().map(|axis| axis.0 + axis.1 + axis.2).collect(),
                subsizes: axes.iter().map(|axis| axis.1).collect(),
                starts: axes.iter().map(|axis| axis.0).collect(),
                order,
                of,
            }),
            2 => (place(), place(), of()).prop_map(resized),
            2 => (place(), place(), vector().prop_map(Box::new)).prop_map(resized),
        ]
    });
    nested.boxed()
}

fn small_types() -> BoxedStrategy<Datatype> {
    let count = prop_oneof![1 => Just(0i64), 12 => 1..4i64].boxed();
    datatypes(count, prop_oneof![1 => -9..1i64, 4 => 1..24i64].boxed())
        .prop_filter("small", |datatype| datatype.measure().unwrap().size <= 200)
        .boxed()
}

/// Sides that mostly agree, so that the rarer faults are not always hidden behind a mismatch.
fn layouts(
    types: BoxedStrategy<Datatype>,
    count: BoxedStrategy<i64>,
    place: BoxedStrategy<i64>,
) -> impl Strategy<Value = Layout> {
    let table = |values: BoxedStrategy<i64>| vec(vec(values, 4), 4);
    let arrays = (
        table(count.clone()),
        table(place.clone()),
        vec(vec(proptest::option::weighted(0.1, count), 4), 4),
        table(place),
    );
    let sizes = (
        proptest::option::of(0..400u64),
        prop_oneof![Just(0), 0..60u64],
        proptest::option::weighted(0.3, vec(0..300u64, 4)),
    );
    let types = (
        types.clone(),
        vec(proptest::option::weighted(0.1, types), 4),
    );
    (
        select(Collective::ALL),
        1..=4usize,
        0..4u32,
        proptest::bool::weighted(0.2),
        types,
        arrays,
        sizes,
    )
        .prop_map(
            |(
                collective,
                ranks,
                root,
                in_place,
                (datatype, own_types),
                (counts, displs, changed, rank_displs),
                (size, offset, own_sizes),
            )| {
                let matrix = collective == Collective::Alltoallv;
                let cut = |value: &dyn Fn(usize, usize) -> i64| -> Option<Counts> {
                    let row = |i| (0..ranks).map(|j| value(i, j)).collect::<Vec<_>>();
                    Some(if matrix {
                        (0..ranks).map(row).collect::<Vec<_>>().into()
                    } else {
                        row(0).into()
                    })
                };
                let mut layout = Layout::new(collective, datatype.clone());
                if collective.is_v() {
                    (layout.counts, layout.displs) =
                        (cut(&|i, j| counts[i][j]), cut(&|i, j| displs[i][j]));
                } else {
                    (layout.count, layout.ranks) = (Some(counts[0][0]), Some(ranks as u32));
                }
                let agreed = |i: usize, j: usize| {
                    layout
                        .count
                        .unwrap_or(if matrix { counts[j][i] } else { counts[i][j] })
                };
                layout.rank_counts = cut(&|i, j| changed[i][j].unwrap_or(agreed(i, j)));
                layout.rank_displs = cut(&|i, j| rank_displs[i][j]).filter(|_| matrix);
                layout.rank_datatypes = Some(
                    own_types
                        .into_iter()
                        .take(ranks)
                        .map(|own| own.unwrap_or(datatype.clone()))
                        .collect(),
                );
                layout.rank_buffer_bytes = own_sizes.map(|sizes| sizes[..ranks].to_vec());
                layout.root = if collective.has_root() {
                    root % ranks as u32
                } else {
                    0
                };
                layout.in_place = in_place && collective != Collective::Bcast;
                Layout {
                    buffer_bytes: size,
                    buffer_offset_bytes: offset,
                    ..layout
                }
            },
        )
}

fn small_layouts() -> impl Strategy<Value = Layout> {
    layouts(small_types(), (0..4i64).boxed(), (-1..16i64).boxed())
}

fn absurd_layouts() -> impl Strategy<Value = Layout> {
    let edges = vec![
        i64::MIN,
        i64::MIN + 1,
        -(1 << 62),
        -(1 << 31),
        -1,
        1 << 31,
        1 << 32,
        1 << 61,
        1 << 62,
        i64::MAX,
    ];
    let number = prop_oneof![8 => 0..5i64, 1 => select(edges), 1 => (0..62u32, 0..3i64).prop_map(|(bits, more)| (1 << bits) + more)].boxed();
    layouts(
        datatypes(number.clone(), number.clone()),
        number.clone(),
        number,
    )
}

proptest! {
    #![proptest_config(config(1500))]

    #[test]
    fn the_engine_agrees_with_the_byte_model(layout in small_layouts()) {
        let (report, mut model) = (check(&layout).unwrap(), naive::judge(&layout));
        prop_assert!(report.checks.iter().all(|check| check.outcome != Outcome::Unchecked || !check.rule.id().ends_with("overlap")));
        let mut broken: BTreeMap<&str, BTreeSet<u32>> = BTreeMap::new();
        for finding in report.findings.iter().filter(|finding| finding.severity != Severity::Note) {
            broken.entry(finding.rule.id()).or_default().extend(finding.ranks.iter().map(|rank| rank.0));
            if let (Rule::WriteOverlap | Rule::ReadOverlap, Some(Buffer::Root(rank)), Some(bytes)) = (finding.rule, finding.buffer, finding.bytes) {
                let touches = &model.roots[if layout.collective.is_alltoall() { rank.index() } else { 0 }];
                prop_assert!([bytes.start, bytes.end - 1].iter().all(|byte| touches[byte].len() > 1), "{finding:?}");
            }
        }
        if layout.collective == Collective::Allreduce {
            // Every rank holds the result, so the model's single writer stands for all.
            for ranks in [&mut broken, &mut model.broken].into_iter().flat_map(|broken| broken.values_mut()) {
                ranks.clear();
            }
        }
        prop_assert_eq!(broken, model.broken);
    }

    #[test]
    fn a_fix_is_clean_by_the_byte_model(layout in small_layouts()) {
        let report = check(&layout).unwrap();
        let Some(fixed) = report.fixed else {
            // No remedy is known for a mixed struct that overlaps itself, or for a rank's own type that starts before its buffer.
            let mut types = layout.rank_datatypes.iter().flatten().chain([&layout.datatype]);
            let awkward = types.any(|datatype| datatype.element().is_none() || datatype.measure().is_ok_and(|m| m.true_lb < 0 || m.extent < 0));
            prop_assert!(awkward || crate::errors(&report).is_empty());
            return Ok(());
        };
        prop_assert_eq!(crate::errors(&check(&fixed).unwrap()), [""; 0]);
        for &language in Language::ALL {
            prop_assert_ne!(as_code(&layout, &fixed, language), as_code(&layout, &layout, language));
        }
        if fixed.rank_datatypes.is_some() {
            prop_assert_eq!(naive::judge(&fixed).broken, BTreeMap::new());
        }
    }

    #[test]
    fn the_map_shows_every_byte(layout in small_layouts()) {
        let map = buffer_map(&layout, &MapRequest { budget: 100_000, ..MapRequest::default() }).unwrap();
        let drawn: BTreeSet<(i64, u32)> = map.pieces.iter().flat_map(|piece| (piece.bytes.start..piece.bytes.end).map(|byte| (byte, piece.first_rank))).collect();
        let model = naive::judge(&layout);
        let touched: BTreeSet<(i64, u32)> = model.roots[0].iter().flat_map(|(&byte, ranks)| ranks.iter().map(move |&rank| (byte, rank))).collect();
        prop_assert_eq!(drawn, touched);
    }

    #[test]
    fn runs_and_true_bounds_follow_the_type_map(datatype in small_types(), count in 0..3i64) {
        let (measure, typemap) = (datatype.measure().unwrap(), Typemap::new(&datatype).unwrap());
        let runs = typemap.runs(0, count.into(), measure.extent.into());
        let entries: naive::Entries = runs.flat_map(|run| (0..run.values as i64).map(move |i| (run.offset as i64 + i * run.primitive.size() as i64, run.primitive))).collect();
        let ends = entries.iter().map(|&(at, primitive)| (i128::from(at), i128::from(at) + primitive.size() as i128));
        prop_assert_eq!(measure.reach(0, count.into()), ends.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))));
        prop_assert_eq!(entries, naive::items(&datatype, 0, count));
    }

    #[test]
    fn json_and_forms_read_back(layout in small_layouts()) {
        prop_assert_eq!(&Layout::parse(&serde_json::to_vec(&layout).unwrap()).unwrap(), &layout);
        prop_assert_eq!(LayoutForm::from(&layout).parse().unwrap(), layout);
    }

    /// Tests are built with overflow checks, so a wrap is a panic.
    #[test]
    fn absurd_numbers_never_wrap(layout in absurd_layouts()) {
        if let Ok(report) = check(&layout) {
            prop_assert!(report.findings.iter().filter_map(|finding| finding.bytes).all(|bytes| bytes.start <= bytes.end));
            prop_assert!(buffer_map(&layout, &MapRequest::default()).unwrap().pieces.len() <= 1500);
        }
    }

    #[test]
    fn any_text_is_an_array_or_an_error(words in vec(select(vec!["1", "-", "[", "]", "(", ")", "/", "*", "=", ":", "é", " ", "e", ".", "_", "array", "dtype=", "<repeats ", " times>", "'", "{", "}", "+", ",", ";", "int c", "DATA ", "integer :: ", "vector<", ">", "reshape"]), 0..12)) {
        if let Err(error) = parse_array(&words.concat()) {
            prop_assert!(error.message.ends_with('.'));
        }
    }
}
