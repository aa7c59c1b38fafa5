//! `gap`

use super::positions::Positions;
use super::{Example, Judgement, Rule, RuleDoc};
use crate::geometry::Range;
use crate::model::{Blocks, Model, Names, Side, packed};
use crate::{Cause, Finding, Severity};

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
    if model.layout.collective.is_v() {
        out.add_any(find(model.root_sides(), model, out.findings.iter()));
    }
}

/// `others` are the call's findings so far.
pub(super) fn find<'a, 'f>(
    mut sides: impl Iterator<Item = Side<'a>> + Clone,
    names: &dyn Names,
    mut others: impl Iterator<Item = &'f Finding> + Clone,
) -> Option<Finding> {
    // Beside an error, a gap is most likely a result of it.
    (others
        .clone()
        .all(|other| other.severity != Severity::Error))
    .then_some(())?;
    let between = sides.clone().find_map(|side| between_blocks(&side, names));
    between.or_else(|| {
        let is_disjoint = others.all(|other| other.rule != Rule::ReadOverlap);
        is_disjoint.then(|| sides.find_map(|side| interleaved(&side, names)))?
    })
}

fn between_blocks(side: &Side, names: &dyn Names) -> Option<Finding> {
    let found = gaps(side);
    let &(bytes, block) = found.first()?;
    let mut message = format!(
        "No rank {} {} of {}, before {}'s block.",
        if side.written { "writes" } else { "reads" },
        side.place(bytes),
        names.buffer(side.buffer),
        names.ranks(&[side.rank_of(block)])
    );
    if found.len() > 1 {
        message += &format!(" There are {} such gaps.", found.len());
    }
    let cause = suspect(side);
    let remedy = match cause {
        Some(cause) => format!(
            "That is legal, but look at the likely cause. {}",
            cause.meaning()
        ),
        None => "That is legal.".into(),
    };
    let finding = Finding {
        cause,
        ..Rule::Gap.finding(message, remedy)
    };
    Some(side.mark(
        finding.naming(found.iter().map(|gap| side.rank_of(gap.1))),
        bytes,
    ))
}

/// Interleaved blocks have no order, but what they leave out can be counted.
fn interleaved(side: &Side, names: &dyn Names) -> Option<Finding> {
    (side.shape.interleaves() && side.shape.element.is_some()).then_some(())?;
    let hull = side.hull()?;
    let spare = Some(hull.1 - hull.0 - side.bytes()).filter(|&spare| spare > 0)?;
    let message = format!(
        "The blocks leave {spare} bytes untouched within {} of {}.",
        side.place(hull),
        names.buffer(side.buffer)
    );
    Some(side.mark(Rule::Gap.finding(message, "That is legal."), hull))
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

impl Positions {
    pub fn never_written(&self) -> Option<Finding> {
        self.finding(Rule::Gap, Vec::new(), |list| {
            format!("No rank writes {list}, so the result has no row there.")
        })
    }
}
