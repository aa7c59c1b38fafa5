//! `negative-count`

use super::{Example, Judgement, Rule, RuleDoc};
use crate::Check;
use crate::model::Model;

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "A count below zero",
    what: "A count is negative. Zero is legal, and so is a negative displacement.",
    why: "Some libraries refuse it, and others turn it into a huge unsigned size and crash. It usually comes from a subtraction, or from a 32-bit overflow.",
    example: Example::Layout(
        r#"{"collective": "allgatherv", "datatype": "MPI_INT",
 "counts": [2, -3, 2], "displs": [0, 2, 2], "buffer_len": 4}"#,
    ),
    remedy: "Give a rank with nothing to move a count of 0, and compute sizes in 64 bits.",
    standard: "MPI 4.1, §6.5 Gather and §6.6 Scatter: every count is a non-negative integer.",
};

pub(super) fn check(model: &Model, out: &mut Judgement) {
    let negative: Vec<_> = model
        .transfers()
        .filter(|t| t.root_count.min(t.rank_count) < 0)
        .collect();
    if let Some(first) = negative.first() {
        let (message, named) = match (model.layout.count, first.root_count < 0) {
            (Some(count), true) => (format!("The count is {count}."), super::ALL_NAMED),
            (None, true) => (
                format!("The count for rank {} is {}.", first.rank, first.root_count),
                1,
            ),
            (_, false) => (
                format!(
                    "Rank {} passes a count of {}.",
                    first.rank, first.rank_count
                ),
                1,
            ),
        };
        let ranks = negative
            .iter()
            .map(|transfer| transfer.rank as u32)
            .collect();
        out.find(
            Rule::NegativeCount,
            ranks,
            named,
            message,
            "Use 0 for a rank with nothing to move.",
        );
    }
    out.close(Check::passed(Rule::NegativeCount));
}
