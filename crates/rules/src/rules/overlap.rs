//! `write-overlap` and `read-overlap`

use super::{Example, Judgement, Rule, RuleDoc};
use crate::Check;
use crate::geometry::{Budget, Collision, collisions};
use crate::model::{Model, Side};
use mpi_model::Collective;

pub(super) const WRITE_DOC: RuleDoc = RuleDoc {
    title: "A byte written twice",
    what: "Two ranks' blocks share a byte of a receive buffer, or a receive type covers a byte twice. Blocks that interleave without sharing a byte are legal.",
    why: "Which value stays depends on the order of arrival, so the result can change from run to run with no error.",
    example: Example::Layout(
        r#"{"collective": "gatherv", "datatype": "MPI_INT",
 "counts": [4, 2, 3], "displs": [0, 3, 6], "buffer_len": 9}"#,
    ),
    remedy: "Make each displacement the sum of the counts before it. If ranks hold a halo, send only the part that each one owns.",
    standard: "MPI 4.1, §6.5 Gather: no location on the root may be written more than once. §5.1.11 Use of General Datatypes in Communication: a receive type may not have overlapping entries.",
};

pub(super) const READ_DOC: RuleDoc = RuleDoc {
    title: "A byte scattered twice",
    what: "A scatter reads a location of the root's buffer more than once, usually to give neighbouring ranks a shared edge.",
    why: "It delivers the right values in today's libraries, but the standard rules it out, so none has to keep doing so.",
    example: Example::Layout(
        r#"{"collective": "scatterv", "datatype": "MPI_DOUBLE",
 "counts": [5, 6, 5], "displs": [0, 3, 7], "buffer_len": 12}"#,
    ),
    remedy: HALO,
    standard: "MPI 4.1, §6.6 Scatter: no location on the root should be read more than once.",
};

const HALO: &str = "For a portable halo, scatter only the part that each rank owns and exchange the edges with \
    MPI_Sendrecv or MPI_Neighbor_alltoallv; or copy each rank's part, with its edges, into a staging buffer and scatter that.";

pub(super) fn check(model: &Model, out: &mut Judgement) {
    let collective = model.layout.collective;
    let budget = &mut Budget::for_blocks(model.ranks * model.roots);
    if collective.root_sends() {
        let plain = model.shapes.iter().all(|shape| shape.is_plain());
        let receivers = model.rank_sides().take(if plain { 0 } else { model.ranks });
        inspect(model, Rule::WriteOverlap, receivers, budget, out);
    } else {
        inspect(model, Rule::WriteOverlap, model.root_sides(), budget, out);
    }
    if matches!(collective, Collective::Scatter | Collective::Scatterv) {
        inspect(model, Rule::ReadOverlap, model.root_sides(), budget, out);
    }
}

fn inspect<'a>(
    model: &Model,
    rule: Rule,
    sides: impl Iterator<Item = Side<'a>>,
    budget: &mut Budget,
    out: &mut Judgement,
) {
    let (mut ranks, mut first) = (Vec::new(), None::<(Side, Collision)>);
    let mut check = Check::passed(rule);
    for side in sides {
        let Ok(found) = collisions(&side, budget) else {
            check = Check::unchecked(
                rule,
                "The blocks interleave too irregularly to compare within the limit on work.",
            );
            break;
        };
        ranks.extend(
            found
                .iter()
                .flat_map(|collision| collision.blocks)
                .map(|block| side.rank_of(block)),
        );
        first = first.or(found.first().map(|&collision| (side, collision)));
    }
    if let Some((side, Collision { blocks, bytes })) = first {
        let [a, b] = blocks.map(|block| side.rank_of(block));
        let (place, name) = (side.place(bytes), model.name(side.buffer));
        let verb = if side.written { "write" } else { "read" };
        let (message, named) = if a == b {
            (
                format!("Rank {a} {verb}s {place} of {name} more than once."),
                1,
            )
        } else {
            (
                format!("Ranks {a} and {b} both {verb} {place} of {name}."),
                2,
            )
        };
        let remedy = match (rule, a == b || !model.layout.collective.is_v()) {
            (Rule::ReadOverlap, _) => {
                format!("This works today, but the MPI standard rules it out. {HALO}")
            }
            (_, true) => {
                "Change the datatype's offsets or extent, so that no two entries share a byte."
                    .into()
            }
            (_, false) => "Start each block where the one before it ends.".into(),
        };
        side.mark(out.find(rule, ranks, named, message, remedy), bytes);
    }
    out.close(check);
}
