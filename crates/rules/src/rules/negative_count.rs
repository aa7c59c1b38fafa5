//! `negative-count`

use mpi_model::function::{Role, Side};
use mpi_model::{Elements, Rank};

use super::parameter::name;
use super::{Example, Judgement, Rule, RuleDoc, THE_CALL};
use crate::model::Model;
use crate::{Check, Finding};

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
    let mut negative = (model.transfers())
        .filter(|transfer| transfer.root_count.min(transfer.rank_count) < 0)
        .peekable();
    if let Some(&first) = negative.peek() {
        let (rank, role) = (format!("rank {}", first.rank), Role::Count(Side::Both));
        let (roots, own) = (Elements(first.root_count), Elements(first.rank_count));
        let ranks = negative.map(|transfer| Rank::at(transfer.rank));
        out.add(match model.layout.count {
            _ if roots >= Elements(0) => {
                finding(&crate::words::capital(rank), role, own, None).blaming(ranks, 1)
            }
            Some(_) => finding(THE_CALL, role, roots, None).naming(ranks),
            None => finding(THE_CALL, role, roots, Some(rank)).blaming(ranks, 1),
        });
    }
    out.close(Check::passed(Rule::NegativeCount));
}

/// `peer` names the rank that the count is for, if it is one entry of an array.
pub(super) fn finding(subject: &str, role: Role, count: Elements, peer: Option<String>) -> Finding {
    let role = match role {
        Role::Counts(side) => Role::Count(side),
        other => other,
    };
    let peer = peer.map_or(String::new(), |peer| format!(" for {peer}"));
    Rule::NegativeCount.finding(
        format!("{subject} passes {count} as the {}{peer}.", name(role)),
        "Use 0 where there is nothing to move, and look for an overflow or an unset variable.",
    )
}
