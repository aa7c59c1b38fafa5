//! `gap`

use super::{ALL_NAMED, Example, Judgement, Rule, RuleDoc};
use crate::Cause;
use crate::geometry::Range;
use crate::model::{Blocks, Model, Side, packed};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "Room that no block covers",
    what: "The displacements leave part of the buffer untouched, before or between the blocks.",
    why: "That is legal, and often meant. In a receive buffer the gap keeps whatever was there, so code that reads straight through it reads stale data.",
    example: Example::Layout(
        r#"{"collective": "gatherv", "datatype": "MPI_CHAR",
 "counts": [4, 8, 3], "displs": [0, 5, 14], "buffer_len": 18}"#,
    ),
    remedy: "Nothing, if it is meant. Otherwise make each displacement the sum of the counts before it.",
    standard: "MPI 4.1, §6.5.1, the examples of MPI_GATHERV, places blocks a stride apart.",
};

/// The ranges that lie between blocks' hulls or before the first, each with the block after it.
pub(crate) fn gaps(side: &Side) -> Vec<(Range, u32)> {
    let (shape, mut found) = (side.shape, Vec::new());
    if shape.extent() <= 0 {
        return found;
    }
    // An item's padding is no gap.
    let slack = (shape.extent() - i128::from(shape.measure.true_extent)).max(0);
    let mut covered = None;
    for block in side.sorted_blocks() {
        let (start, end) = side.reach(block);
        let from = covered.unwrap_or(shape.measure.true_lb.into());
        if start > from {
            found.push(((from, start), block.index));
        }
        covered = covered.max(Some(end + slack));
    }
    found
}

pub(super) fn check(model: &Model, out: &mut Judgement) {
    // Beside a wrong layout, a gap is only an echo of what is wrong.
    if !model.layout.collective.is_v()
        || out
            .findings
            .iter()
            .any(|finding| finding.severity == crate::Severity::Error)
    {
        return;
    }
    let Some((side, found)) = model
        .root_sides()
        .map(|side| (side, gaps(&side)))
        .find(|(_, found)| !found.is_empty())
    else {
        return interleaved(model, out);
    };
    let (bytes, block) = found[0];
    let verb = if side.written { "writes" } else { "reads" };
    let mut message = format!(
        "No rank {verb} {} of {}, before rank {block}'s block.",
        side.place(bytes),
        model.name(side.buffer)
    );
    if found.len() > 1 {
        message += &format!(" There are {} such gaps.", found.len());
    }
    let cause = suspect(&side);
    let remedy = cause.map_or_else(
        || "That is legal.".to_owned(),
        |cause| {
            format!(
                "That is legal, but look at the likely cause. {}",
                cause.meaning()
            )
        },
    );
    let finding = out.find(
        Rule::Gap,
        found.iter().map(|gap| gap.1).collect(),
        ALL_NAMED,
        message,
        remedy,
    );
    side.mark(finding, bytes);
    finding.cause = cause;
}

/// Interleaved blocks have no order, but what they leave out can be counted.
fn interleaved(model: &Model, out: &mut Judgement) {
    let disjoint = out
        .findings
        .iter()
        .all(|finding| finding.rule != Rule::ReadOverlap);
    if !disjoint || !model.root_shape().interleaves() || model.root_shape().element.is_none() {
        return;
    }
    for side in model.root_sides() {
        let hull = side.hull().unwrap_or_default();
        let spare = hull.1 - hull.0 - side.bytes();
        if spare > 0 {
            let message = format!(
                "The blocks leave {spare} bytes untouched within {} of {}.",
                side.place(hull),
                model.name(side.buffer)
            );
            return side.mark(
                out.find(Rule::Gap, Vec::new(), ALL_NAMED, message, "That is legal."),
                hull,
            );
        }
    }
}

/// A mistake that would give exactly these displacements.
fn suspect(side: &Side) -> Option<Cause> {
    let Blocks::Listed { counts, displs } = side.blocks else {
        return None;
    };
    let tight = packed(counts);
    let all = |wrong: &dyn Fn(i128, i128) -> i128| {
        (0..counts.len()).all(|i| i128::from(displs[i]) == wrong(tight[i].into(), counts[i].into()))
    };
    if all(&|displ, _| displ + 1) {
        Some(Cause::OneBased)
    } else if all(&|displ, count| displ + count) {
        Some(Cause::InclusiveScan)
    } else {
        all(&|displ, _| displ * side.shape.extent()).then_some(Cause::DisplsInBytes)
    }
}
