//! Huge layouts are answered in full, and descriptions past a limit are refused by name.

use gatherboard_rules::{Layout, Outcome, Rule, check};
use mpi_model::LayoutError;
use serde_json::{Value, json};

use crate::{errors, report};

fn refusal(json: &str) -> LayoutError {
    Layout::parse(json.as_bytes())
        .and_then(|layout| check(&layout))
        .unwrap_err()
}

fn resized(extent: i64, of: Value) -> Value {
    json!({"resized": {"lb": 0, "extent": extent, "of": of}})
}

/// The ranks whose writes overlap. The check must have been made.
fn overlapping(datatype: &Value, counts: &[i64], displs: &[i64]) -> Vec<u32> {
    let report = report(
        json!({"collective": "gatherv", "datatype": datatype, "counts": counts, "displs": displs, "large_count": true}),
    );
    assert!(
        report
            .checks
            .iter()
            .any(|check| check.rule == Rule::WriteOverlap && check.outcome != Outcome::Unchecked)
    );
    report
        .findings
        .into_iter()
        .find(|finding| finding.rule == Rule::WriteOverlap)
        .map_or(Vec::new(), |finding| {
            finding.ranks.iter().map(|rank| rank.0).collect()
        })
}

#[test]
fn columns_of_a_billion_rows() {
    let column = resized(
        8,
        json!({"vector": {"count": 1_000_000_000, "blocklength": 1, "stride": 1_000_000, "of": "double"}}),
    );
    assert_eq!(
        overlapping(&column, &[400_000, 600_000], &[0, 400_000]),
        [0; 0]
    );
    assert_eq!(
        overlapping(&column, &[400_000, 5, 599_996], &[0, 400_000, 400_005]),
        [0, 2]
    );
}

#[test]
fn strides_that_share_no_factor() {
    let comb = |count: i64| {
        resized(
            1_000_000_007,
            json!({"vector": {"count": count, "blocklength": 1, "stride": 1_000_000_009, "of": "char"}}),
        )
    };
    assert_eq!(
        overlapping(&comb(1_000_000_007), &[2_000_000_000], &[0]),
        [0; 0]
    );
    assert_eq!(
        overlapping(&comb(1_000_000_008), &[2_000_000_000], &[0]),
        [0]
    );
}

#[test]
fn tiles_of_a_cube_on_many_ranks() {
    let (side, tile) = (30, 100);
    let n = side * tile;
    let datatype = resized(
        4,
        json!({"subarray": {"sizes": [n, n, n], "subsizes": [tile, tile, tile], "starts": [0, 0, 0], "of": "float"}}),
    );
    let corner =
        |rank: i64| (rank / side / side * n * n + rank / side % side * n + rank % side) * tile;
    let mut displs: Vec<i64> = (0..side * side * side).map(corner).collect();
    let counts = vec![1; displs.len()];
    assert_eq!(overlapping(&datatype, &counts, &displs), [0; 0]);
    displs[12_345] += n;
    assert_eq!(overlapping(&datatype, &counts, &displs), [12_345, 12_375]);
}

#[test]
fn repeated_findings_are_grouped() {
    let ranks = 50_000;
    let report = report(
        json!({"collective": "gatherv", "datatype": "int", "counts": vec![3; ranks], "displs": vec![0; ranks], "buffer_len": 2}),
    );
    assert_eq!(errors(&report), ["buffer-overrun", "write-overlap"]);
    assert_eq!(report.findings.len(), 2);
    assert!(
        report
            .findings
            .iter()
            .all(|finding| finding.ranks.len() == 1000 && finding.rank_total == Some(50_000))
    );
}

#[test]
fn refusals_name_the_field() {
    let nested = |depth| {
        format!(
            r#""datatype": {}"int"{}"#,
            r#"{"contiguous": {"count": 1, "of": "#.repeat(depth),
            "}}".repeat(depth)
        )
    };
    let places: Vec<i64> = (0..2000).map(|i| i * i + i).collect();
    let irregular =
        |of| json!({"indexed": {"blocklengths": vec![1; 2000], "displs": places, "of": of}});
    let sized =
        |rest: &str| format!(r#"{{"collective": "gather", "count": 1, "ranks": 2, {rest}}}"#);
    let cases = [
        ("[1]".to_owned(), "", false),
        (sized(r#""datatype": "int""#) + "x", "", false),
        (r#"{"datatype": "int"}"#.into(), "collective", false),
        (sized(r#""datatype": "integr""#), "datatype", false),
        (
            sized(r#""datatype": "int", "bufer_len": 1"#),
            "bufer_len",
            false,
        ),
        (
            sized(r#""datatype": "int", "counts": [1]"#),
            "counts",
            false,
        ),
        (
            sized(r#""datatype": "int", "rank_counts": [1, 1e30]"#),
            "rank_counts[1]",
            false,
        ),
        (
            sized(r#""datatype": "int", "buffer_len": -1"#),
            "buffer_len",
            false,
        ),
        (
            sized(r#""datatype": "int", "buffer_len": 18446744073709551615"#),
            "buffer_len",
            false,
        ),
        (
            sized(r#""datatype": "int", "rank_counts": [1, 9223372036854775807]"#),
            "rank_counts",
            false,
        ),
        (
            sized(
                r#""datatype": {"vector": {"count": -1, "blocklength": 1, "stride": 1, "of": "int"}}"#,
            ),
            "datatype.vector.count",
            false,
        ),
        (
            sized(r#""datatype": {"vector": {"count": 1, "stride": 1, "of": "int"}}"#),
            "datatype.vector.blocklength",
            false,
        ),
        (
            sized(
                r#""datatype": {"struct": {"fields": [{"offset": 0, "of": "int"}, {"offset": 8, "of": "double"}]}}, "buffer_len": 4"#,
            ),
            "buffer_len",
            false,
        ),
        (sized(&nested(100_000)), "datatype", false),
        (
            sized(&format!(
                r#""datatype": {}"#,
                irregular(irregular("int".into()))
            )),
            "datatype",
            true,
        ),
        (
            r#"{"collective": "gather", "datatype": "int", "count": 1, "ranks": 1000001}"#.into(),
            "ranks",
            true,
        ),
        (
            r#"{"collective": "gatherv", "datatype": "int", "counts": [], "displs": []}"#.into(),
            "counts",
            false,
        ),
    ];
    for (json, field, too_large) in cases {
        let error = refusal(&json);
        assert_eq!(
            (error.field.as_str(), error.too_large),
            (field, too_large),
            "{error}"
        );
    }
    assert!(refusal(&sized(&nested(25))).message.contains("24 deep"));
    check(&Layout::parse(sized(&nested(24)).as_bytes()).unwrap()).unwrap();
}
