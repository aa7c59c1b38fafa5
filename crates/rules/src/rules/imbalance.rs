//! `imbalance`

use super::{Example, Judgement, Rule, RuleDoc};
use crate::Finding;
use crate::model::{Model, Names, Side};
use crate::words::capital;

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "One rank with far more than its share",
    what: "One rank's block is more than twice the mean, and more than one item above it.",
    why: "That is legal. But if work follows the data, the other ranks wait for that one.",
    example: Example::Layout(
        r#"{"collective": "scatterv", "datatype": "MPI_DOUBLE",
 "counts": [10, 10, 10, 970], "displs": [0, 10, 20, 30], "buffer_len": 1000}"#,
    ),
    remedy: "Give each of N ranks n / N items, and one more to the first n mod N of them.",
    standard: "MPI 4.1, §6.6 Scatter, allows any counts.",
};

pub(super) fn check(model: &Model, out: &mut Judgement) {
    if model.layout.collective.is_v() && model.roots == 1 {
        out.add_any(find(&model.root_side(0), model));
    }
}

pub(super) fn find(side: &Side, names: &dyn Names) -> Option<Finding> {
    let largest =
        (side.filled()).max_by_key(|block| (block.count, std::cmp::Reverse(block.index)))?;
    let total: i128 = side.filled().map(|block| block.count).sum();
    let (ranks, rank) = (side.len() as i128, side.rank_of(largest.index));
    (largest.count * ranks > (2 * total).max(total + ranks)).then_some(())?;
    let times = (largest.count * ranks) as f64 / total as f64;
    let message = format!(
        "{} has {} of the {total} items, {times:.1} times an even share.",
        capital(names.ranks(&[rank])),
        largest.count
    );
    let finding =
        Rule::Imbalance.finding(message, "If work follows the data, the others wait for it.");
    Some(side.mark(finding.naming([rank]), side.reach(largest)))
}
