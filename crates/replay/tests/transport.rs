//! A replay's checks fail when the transport does, shown with a copy loop in place of MPI.

use gatherboard_replay::{Conclusion, Plan, Process};
use rules::Rule;
use serde_json::json;

fn layout(json: serde_json::Value) -> rules::Layout {
    rules::Layout::parse(json.to_string().as_bytes()).unwrap()
}

/// Gathers one rank's four bytes to displacement 2 of 8, then flips the byte at each of `flips`.
fn gathered(copied: usize, flips: &[i64]) -> Conclusion {
    let layout = layout(
        json!({"collective": "gatherv", "datatype": "char", "counts": [4], "displs": [2], "buffer_len": 8}),
    );
    let plan = Plan::new(&layout, 1000).unwrap();
    let mut process = Process::new(&plan, 0).unwrap();
    let (root, own) = (
        process.root.as_mut().unwrap(),
        process.own.as_mut().unwrap(),
    );
    // SAFETY: every offset is within its arena, which reaches 4 KiB past its buffer on both sides.
    unsafe {
        own.pointer(0).copy_to(root.pointer(2), copied);
        flips.iter().for_each(|&at| *root.pointer(at) ^= 1);
    }
    plan.conclude(vec![process.observe()], &[0.0])
}

fn broken(conclusion: &Conclusion) -> Vec<Rule> {
    let errors = conclusion
        .report
        .findings
        .iter()
        .map(|finding| finding.rule);
    errors.filter(|&rule| rule != Rule::Gap).collect()
}

#[test]
fn damage_that_the_layout_does_not_explain_fails_the_replay() {
    let intact = gathered(4, &[]);
    assert!(intact.succeeded && broken(&intact).is_empty());
    let cases = [
        (3, None, Rule::ChecksumMismatch),
        (4, Some(3), Rule::ChecksumMismatch),
        (4, Some(0), Rule::ChecksumMismatch),
        (4, Some(8), Rule::GuardDamaged),
        (4, Some(-4000), Rule::GuardDamaged),
    ];
    for (copied, flip, rule) in cases {
        let damaged = gathered(copied, flip.as_slice());
        assert_eq!(
            (damaged.succeeded, broken(&damaged)),
            (false, vec![rule]),
            "{}",
            damaged.summary
        );
    }
}

#[test]
fn pieces_of_a_huge_gather_fit_an_int_in_bytes() {
    let counts = [3_000_000_000u64, 1, 1];
    let layout = layout(
        json!({"collective": "gatherv", "datatype": "double", "counts": counts, "displs": [1, 0, 9_000_000_000u64], "large_count": true}),
    );
    let plan = Plan::new(&layout, u64::MAX).unwrap();
    let mut moved = [0; 3];
    for call in plan.calls(0) {
        let bytes = |items: &i32| i64::from(*items) * 8;
        assert!(
            call.root
                .counts
                .iter()
                .map(bytes)
                .sum::<i64>()
                .max(call.root.displs.iter().map(bytes).max().unwrap())
                <= i32::MAX.into()
        );
        for (rank, moved) in moved
            .iter_mut()
            .enumerate()
            .filter(|(rank, _)| call.root.counts[*rank] > 0)
        {
            let start = [1, 0, 9_000_000_000][rank] + *moved as i64;
            assert_eq!(call.root.offset + bytes(&call.root.displs[rank]), start * 8);
            *moved += call.root.counts[rank] as u64;
        }
    }
    assert_eq!(moved, counts);
}
