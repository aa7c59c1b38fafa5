//! `invalid-root`

use mpi_model::{Rank, Root};

use super::{Example, Judgement, Rule, RuleDoc, THE_CALL};
use crate::model::Model;
use crate::{Check, Finding};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "A root that is no rank",
    what: "The root is not a rank of the communicator, or MPI_ROOT or MPI_PROC_NULL is passed where it does not belong.",
    why: "The call aborts, or ranks wait for a root that does not exist.",
    example: Example::Layout(
        r#"{"collective": "bcast", "datatype": "MPI_INT", "count": 1, "ranks": 4, "root": 4}"#,
    ),
    remedy: "Pass a rank from 0 to the size less one. On an intercommunicator the root passes MPI_ROOT, the rest of its group MPI_PROC_NULL, and the other group the root's rank.",
    standard: "MPI 4.1, §6.4 Broadcast and §6.2.3 Specifics for Inter-Communicator Collective Operations.",
};

pub(super) fn check(model: &Model, out: &mut Judgement) {
    let (root, peers) = (Root::Rank(Rank(model.layout.root)), model.ranks as u32);
    // A layout does not give the size of the root's own group.
    if model.layout.collective.has_root() && !model.layout.inter {
        if !root.is_valid(peers, false) {
            out.add(finding(THE_CALL, root, peers, false));
        }
        out.close(Check::passed(Rule::InvalidRoot));
    }
}

/// A root argument as the program spells it.
pub(super) fn spelt(root: Root) -> String {
    match root {
        Root::Rank(rank) => rank.to_string(),
        Root::Negative(number) => number.to_string(),
        Root::MpiRoot => "MPI_ROOT".into(),
        Root::ProcNull => "MPI_PROC_NULL".into(),
    }
}

pub(super) fn finding(subject: &str, root: Root, peers: u32, inter: bool) -> Finding {
    let last = peers.saturating_sub(1);
    let objection = match root {
        Root::MpiRoot | Root::ProcNull => "that is a root only on an intercommunicator".into(),
        _ if inter => format!("the other group has ranks 0 to {last}"),
        _ => format!("the communicator has ranks 0 to {last}"),
    };
    let message = format!(
        "{subject} names {} as the root, but {objection}.",
        spelt(root)
    );
    Rule::InvalidRoot.finding(
        message,
        match inter {
            true => {
                "In the root's own group, pass MPI_ROOT on the root and MPI_PROC_NULL elsewhere."
            }
            false => "Pass the root's rank in this communicator.",
        },
    )
}
