//! Known layouts, with the findings, causes and fixes that they must get.

use gatherboard_rules::{
    Buffer, Cause, ElementSpan, Outcome, Report, Rule, Severity, Span, Verdict, check,
};
use mpi_model::{Elements, Rank};
use serde_json::{Value, json};

use crate::{errors, layout, report, rules};

fn assert_fix_is_clean(name: &str, report: &Report) {
    let fixed = report
        .fixed
        .as_ref()
        .unwrap_or_else(|| panic!("{name} has no fix"));
    let again = check(fixed).unwrap();
    assert_eq!(errors(&again), [""; 0], "{name}");
    assert_eq!(again.fixed, None, "{name}");
}

#[test]
fn reported_mistakes_come_out_right() {
    let cases = include_str!("../data/layouts.jsonl").lines();
    assert_eq!(cases.clone().count(), 23);
    for case in cases.map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let (name, report) = (
            case["name"].as_str().unwrap(),
            report(case["layout"].clone()),
        );
        assert_eq!(json!(errors(&report)), case["errors"], "{name}");
        for warning in case["warnings"].as_array().unwrap() {
            assert!(
                rules(&report, Severity::Warning).contains(&warning.as_str().unwrap()),
                "{name}"
            );
        }
        for finding in report
            .findings
            .iter()
            .filter(|finding| finding.severity == Severity::Error)
        {
            assert_eq!(
                json!(finding.cause),
                case["cause"],
                "{name}: {}",
                finding.message
            );
        }
        if report.verdict == Verdict::Errors {
            assert_fix_is_clean(name, &report);
        }
    }
}

#[test]
fn the_short_buffer_is_told_in_full() {
    let short = json!({"collective": "gatherv", "datatype": "MPI_INT", "counts": [1, 2, 4, 6], "displs": [0, 1, 3, 7], "buffer_len": 10});
    let report = report(short.clone());
    let [finding] = &report.findings[..] else {
        panic!("{report:?}")
    };
    assert_eq!(
        finding.message,
        "Rank 3 writes elements 7 to 12, but the root's buffer holds 10. Allocate 13."
    );
    assert_eq!(finding.ranks, [Rank(3)]);
    assert_eq!(
        finding.elements,
        Some(ElementSpan {
            start: Elements(10),
            end: Elements(13)
        })
    );
    assert_eq!(finding.bytes, Some(Span { start: 40, end: 52 }));
    let mut longer = short;
    longer["buffer_len"] = 13.into();
    assert_eq!(json!(report.fixed), longer);
}

/// A layout, its errors, the cause of the first, and fields of its fix.
#[test]
fn each_operation_and_option() {
    let column = json!({"vector": {"count": 4, "blocklength": 1, "stride": 3, "of": "double"}});
    let tile =
        json!({"subarray": {"sizes": [4, 6], "subsizes": [2, 3], "starts": [0, 0], "of": "int"}});
    let cases = json!([
        [{"collective": "bcast", "count": 5, "ranks": 3, "buffer_len": 5, "rank_buffer_lens": [5, 4, 5]}, ["buffer-overrun"], "buffer-too-small", {"rank_buffer_lens": [5, 5, 5]}],
        [{"collective": "reduce", "count": 5, "ranks": 3, "buffer_len": 5, "rank_counts": [5, 5, 4]}, ["count-mismatch"], null, {"rank_counts": [5, 5, 5]}],
        [{"collective": "allreduce", "count": 40, "ranks": 3, "buffer_len": 10}, ["buffer-overrun"], "counts-in-bytes", {"count": 10}],
        [{"collective": "gather", "count": 3, "ranks": 4, "buffer_len": 11}, ["buffer-overrun"], "buffer-too-small", {"buffer_len": 12}],
        [{"collective": "gather", "count": 4, "ranks": 4, "buffer_len": 4, "rank_buffer_lens": [4, 4, 4, 4]}, ["buffer-overrun"], "buffer-too-small", {"buffer_len": 16}],
        [{"collective": "scatter", "count": 15, "ranks": 3, "buffer_len": 15}, ["buffer-overrun"], "count-is-total", {"count": 5}],
        [{"collective": "scatter", "count": 5, "ranks": 3, "rank_counts": [15, 15, 15]}, ["count-mismatch"], "count-is-total", {"rank_counts": [5, 5, 5]}],
        [{"collective": "alltoall", "count": 2, "ranks": 3, "buffer_len": 6, "rank_buffer_lens": [6, 6, 2]}, ["buffer-overrun"], "buffer-too-small", {"rank_buffer_lens": [6, 6, 6]}],
        [{"collective": "gatherv", "counts": [4, 8], "displs": [0, 4], "buffer_len": 10}, ["buffer-overrun"], "buffer-too-small", {"buffer_len": 12}],
        [{"collective": "gatherv", "counts": [4, 8], "displs": [0, 4], "buffer_len": 3}, ["buffer-overrun"], "counts-in-bytes", {"counts": [1, 2], "displs": [0, 1]}],
        [{"collective": "gatherv", "counts": [1, 1, 1], "displs": [0, 4, 8], "buffer_len": 8}, ["buffer-overrun"], "buffer-too-small", {"buffer_len": 9}],
        [{"collective": "gatherv", "counts": [1, 2, 3], "displs": [1, 3, 6], "buffer_len": 6}, ["buffer-overrun"], "inclusive-scan", {"displs": [0, 1, 3]}],
        [{"collective": "gatherv", "counts": [2, 2, 2, 2], "displs": [0, 0, 2, 0], "buffer_len": 8}, ["write-overlap"], "wide-array", {"displs": [0, 2, 4, 6]}],
        [{"collective": "gatherv", "counts": [2, 2], "displs": [0, 0], "buffer_len": 4}, ["write-overlap"], null, {"displs": [0, 2]}],
        [{"collective": "gatherv", "counts": [2, 2], "displs": [-2, 0], "buffer_len": 4, "buffer_offset_bytes": 8}, []],
        [{"collective": "gatherv", "counts": [2, 2], "displs": [0, 2], "buffer_len": 4, "buffer_offset_bytes": 4}, ["buffer-overrun"], "buffer-too-small", {"buffer_len": 5}],
        [{"collective": "gatherv", "counts": [2, 2], "displs": [-1, 1], "buffer_len": 4}, ["buffer-overrun"], null, {"displs": [0, 2]}],
        [{"collective": "gatherv", "counts": [2, 3], "displs": [0, 2], "rank_counts": [2, 0], "root": 1, "in_place": true}, []],
        [{"collective": "gatherv", "counts": [2, 3], "displs": [0, 2], "rank_counts": [2, 0], "in_place": true}, ["count-mismatch"], null, {"counts": [2, 0]}],
        [{"collective": "gatherv", "counts": [2, 3], "displs": [0, 2], "root": 7, "inter": true}, []],
        [{"collective": "gatherv", "counts": [2, 3], "displs": [0, 2], "root": 2}, ["invalid-root"], null, {}],
        [{"collective": "gatherv", "counts": [3000000000u32, 1], "displs": [0, 3000000000u32], "large_count": true}, []],
        [{"collective": "bcast", "count": 2147483648u32, "ranks": 2}, ["int-overflow"], null, {"large_count": true}],
        [{"collective": "bcast", "count": 2147483647, "ranks": 2}, []],
        [{"collective": "bcast", "count": -1294967296, "ranks": 2}, ["negative-count"], "wrapped-32-bit", {"count": 3000000000u32}],
        [{"collective": "gather", "count": 2, "ranks": 2, "rank_datatypes": ["int32", "float"]}, ["type-mismatch"], null, {}],
        [{"collective": "gather", "count": 2, "ranks": 2, "rank_datatype": "MPI_2INT", "rank_counts": [1, 1]}, []],
        [{"collective": "gather", "count": 2, "ranks": 2, "rank_datatype": "MPI_PACKED", "rank_counts": [8, 8]}, []],
        [{"collective": "gather", "count": 2, "ranks": 2, "rank_datatype": "MPI_BYTE", "rank_counts": [8, 8]}, ["type-mismatch"], null, {"datatype": "MPI_BYTE", "count": 8}],
        [{"collective": "alltoallv", "counts": [[1, 2], [3, 4]], "displs": [[0, 1], [0, 3]], "rank_counts": [[1, 3], [2, 4]], "rank_displs": [[0, 0], [0, 2]]}, []],
        [{"collective": "alltoallv", "counts": [[1, 2], [3, 4]], "displs": [[0, 1], [0, 3]], "rank_counts": [[1, 2], [3, 4]]}, ["count-mismatch"], null, {"counts": [[1, 3], [2, 4]]}],
        [{"collective": "alltoallv", "counts": [[1, 2], [3, 4]], "displs": [[0, 1], [0, 3]], "in_place": true}, ["count-mismatch"], null, {"counts": [[1, 3], [3, 4]]}],
        [{"collective": "alltoallv", "counts": [[1, 2], [3, 4]], "displs": [[0, 1], [0, 3]], "buffer_lens": [3, 6]}, ["buffer-overrun"], "buffer-too-small", {"buffer_lens": [3, 7]}],
        [{"collective": "alltoallv", "counts": [[1, 2, 3]], "displs": [[0, 1, 3]], "rank_counts": [[1], [2], [3]], "inter": true}, []],
        [{"collective": "scatter", "count": 12, "ranks": 1, "datatype": "double", "rank_datatype": column, "rank_counts": [3], "rank_buffer_lens": [12]}, ["buffer-overrun"], "not-resized", {}],
        [{"collective": "gatherv", "datatype": tile, "counts": [1, 1, 1, 1], "displs": [0, 1, 4, 5], "buffer_len": 24}, ["buffer-overrun"], "not-resized", {"datatype": {"resized": {"lb": 0, "extent": 12, "of": {"subarray": {"sizes": [4, 6], "subsizes": [2, 3], "starts": [0, 0], "order": "c", "of": "MPI_INT"}}}}}],
    ]);
    for case in cases.as_array().unwrap() {
        let mut given = case[0].clone();
        given
            .as_object_mut()
            .unwrap()
            .entry("datatype")
            .or_insert("int".into());
        let (name, report) = (given.to_string(), report(given));
        assert_eq!(json!(errors(&report)), case[1], "{name}");
        if report.verdict == Verdict::Errors {
            assert_eq!(json!(report.findings[0].cause), case[2], "{name}");
            assert_fix_is_clean(&name, &report);
            for (field, value) in case[3].as_object().unwrap() {
                assert_eq!(&json!(report.fixed)[field], value, "{name}");
            }
        }
    }
}

#[test]
fn a_shared_edge_warns_and_explains_the_halo() {
    let report = report(
        json!({"collective": "scatterv", "datatype": "double", "counts": [5, 6, 5], "displs": [0, 3, 7], "buffer_len": 12}),
    );
    let finding = &report.findings[0];
    assert_eq!(
        (report.verdict, finding.rule),
        (Verdict::Warnings, Rule::ReadOverlap)
    );
    assert_eq!(
        (finding.elements, finding.buffer),
        (
            Some(ElementSpan {
                start: Elements(3),
                end: Elements(5)
            }),
            Some(Buffer::Root(Rank(0)))
        )
    );
    assert_eq!(finding.ranks, [0, 1, 2].map(Rank));
    assert!(finding.message.contains("MPI_Sendrecv"));
    assert_eq!(
        check(&report.fixed.unwrap()).unwrap().verdict,
        Verdict::Passed
    );
}

#[test]
fn an_unknown_size_is_not_called_passed() {
    let report = report(
        json!({"collective": "gatherv", "datatype": "int", "counts": [2, 3], "displs": [0, 8]}),
    );
    let size = report
        .checks
        .iter()
        .find(|check| check.rule == Rule::BufferOverrun)
        .unwrap();
    assert_eq!(size.outcome, Outcome::Unchecked);
    assert_eq!(
        (report.findings[0].rule, report.findings[0].cause),
        (Rule::Gap, Some(Cause::DisplsInBytes))
    );
}

#[test]
fn a_struct_mismatch_names_the_first_value_that_differs() {
    let record = |last: &str| json!({"struct": {"fields": [{"offset": 0, "count": 3000000000u32, "of": "int"}, {"offset": 12000000000u64, "of": last}]}});
    let given = json!({"collective": "gather", "datatype": record("float"), "count": 2, "ranks": 2, "rank_datatype": record("unsigned"), "large_count": true});
    let message = &check(&layout(given)).unwrap().findings[0].message;
    assert!(
        message.contains("Value 3000000000 is sent as MPI_UNSIGNED and received as MPI_FLOAT"),
        "{message}"
    );
}

#[test]
fn a_wrapped_running_sum_needs_no_buffer_size() {
    const HUGE: i64 = 2_000_000_000;
    let gather = |last: i64, offset: u64| {
        report(
            json!({"collective": "gatherv", "datatype": "MPI_CHAR", "counts": [HUGE, HUGE, 5],
            "displs": [0, HUGE, last], "buffer_offset_bytes": offset}),
        )
    };
    let wrapped = 2 * HUGE - (1 << 32);
    let sent = report(json!({"collective": "alltoallv", "datatype": "MPI_CHAR",
        "counts": [[HUGE, 0, 0], [HUGE, 0, 0], [5, 0, 0]], "displs": [[0, 0, 0], [0, 0, 0], [0, 0, 0]],
        "rank_counts": [[HUGE, HUGE, 5], [0, 0, 0], [0, 0, 0]],
        "rank_displs": [[0, HUGE, wrapped], [0, 0, 0], [0, 0, 0]]}));
    for found in [gather(wrapped, 0), sent] {
        assert_eq!(errors(&found), ["buffer-overrun"]);
        assert_eq!(found.findings[0].cause, Some(Cause::Wrapped32Bit));
        let check = found
            .checks
            .iter()
            .find(|check| check.rule == Rule::BufferOverrun);
        assert_eq!(check.unwrap().outcome, Outcome::Failed);
        assert_fix_is_clean("wrapped", &found);
    }
    // Any other negative displacement may be meant, and so may this one if the pointer is that far in.
    assert_eq!(errors(&gather(wrapped + 1, 0)), [""; 0]);
    assert_eq!(errors(&gather(wrapped, 1 << 30)), [""; 0]);
}
