//! `count-mismatch`

use super::{Example, Judgement, Rule, RuleDoc, ends, exchange};
use crate::Check;
use crate::model::{Model, Transfer};
use mpi_model::Collective;

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "More or less sent than expected",
    what: "The two sides of a transfer agree on the base types, but not on how many values there are.",
    why: "A point-to-point receive may be longer than its message; a collective's may not. Too much is truncated or aborts the job, and too little leaves stale data or hangs.",
    example: Example::Layout(
        r#"{"collective": "gather", "datatype": "MPI_INT", "count": 12, "ranks": 4,
 "buffer_len": 12, "rank_counts": [3, 3, 3, 3]}"#,
    ),
    remedy: "Pass the amount per rank, in items, on both sides. If amounts differ between ranks, gather them first and use the operation's v form.",
    standard: "MPI 4.1, §6.1 Introduction and Overview: the amount sent must exactly match the amount that the receiver specifies.",
};

/// `unequal` are the transfers whose signatures differ in length alone.
pub(super) fn report(model: &Model, unequal: &[Transfer], otherwise: Check, out: &mut Judgement) {
    if let Some(&first) = unequal.first() {
        let (own, roots) = (model.sent_shape(first.rank), model.root_shape());
        let sizes = [
            own.size() * i128::from(first.rank_count),
            roots.size() * i128::from(first.root_count),
        ];
        let [sent, expected] = if model.layout.collective.root_sends() {
            [sizes[1], sizes[0]]
        } else {
            sizes
        };
        let message = format!(
            "{}: {sent} bytes against {expected}.",
            exchange(model, first)
        );
        let varies = unequal
            .iter()
            .any(|transfer| transfer.rank_count != first.rank_count)
            || unequal.len() < model.ranks;
        let remedy = match model.layout.collective {
            Collective::Gather
            | Collective::Scatter
            | Collective::Allgather
            | Collective::Alltoall
                if varies =>
            {
                format!(
                    "Use one amount on every rank, or call {}v.",
                    model.layout.collective.mpi_name()
                )
            }
            _ => "Make the two sides' counts agree.".into(),
        };
        let ranks = unequal
            .iter()
            .flat_map(|&transfer| ends(model, transfer))
            .collect();
        let named = if first.rank == first.root {
            1
        } else {
            ends(model, first).count()
        };
        mark_block(
            model,
            first,
            out.find(Rule::CountMismatch, ranks, named, message, remedy),
        );
    }
    out.close(otherwise);
}

/// Points a finding at a transfer's block of the root's buffer, or failing that of the rank's own.
pub(super) fn mark_block(model: &Model, transfer: Transfer, finding: &mut crate::Finding) {
    for (side, index) in [
        (model.root_side(transfer.root), transfer.rank),
        (model.rank_side(transfer.rank), transfer.root),
    ] {
        let bytes = side.reach(side.block(index.min(side.len() - 1)));
        if bytes.0 < bytes.1 {
            return side.mark(finding, bytes);
        }
    }
}
