//! `imbalance`

use super::{Example, Judgement, Rule, RuleDoc};
use crate::model::Model;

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
    let side = model.root_side(0);
    if !model.layout.collective.is_v() || model.roots > 1 {
        return;
    }
    let Some(largest) = side
        .filled()
        .max_by_key(|block| (block.count, std::cmp::Reverse(block.index)))
    else {
        return;
    };
    let (total, ranks) = (
        side.filled().map(|block| block.count).sum::<i128>(),
        model.ranks as i128,
    );
    if largest.count * ranks > (2 * total).max(total + ranks) {
        let times = (largest.count * ranks) as f64 / total as f64;
        let message = format!(
            "Rank {} has {} of the {total} items, {times:.1} times an even share.",
            largest.index, largest.count
        );
        let finding = out.find(
            Rule::Imbalance,
            vec![largest.index],
            1,
            message,
            "If work follows the data, the others wait for it.",
        );
        side.mark(finding, side.reach(largest));
    }
}
