//! `in-place-misuse`

use mpi_model::function::{Pattern, Role, Side};
use mpi_model::{Collective, InPlaceMisuse, Rank};

use super::parameter::name;
use super::{Example, Judgement, Rule, RuleDoc, THE_CALL};
use crate::model::Model;
use crate::traced::{Found, MatchedCollective};
use crate::{Check, Finding};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "MPI_IN_PLACE where it is not allowed",
    what: "MPI_IN_PLACE is passed for the wrong buffer, by a rank that may not use it, by only some of the ranks that must, or on an intercommunicator.",
    why: "It is a marker and not an address. Where the library does not expect it, it aborts or follows it as a pointer.",
    example: Example::Layout(
        r#"{"collective": "gather", "datatype": "MPI_INT", "count": 1, "ranks": 4,
 "inter": true, "in_place": true}"#,
    ),
    remedy: "In a gather or reduce, only the root passes it, as the send buffer; in a scatter, as the receive buffer. Where there is no root, every rank passes it as the send buffer.",
    standard: "MPI 4.1, §6.2.1 Specifics for Intra-Communicator Collective Operations and §6.2.3, on inter-communicators.",
};

pub(super) fn check(model: &Model, out: &mut Judgement) {
    let layout = model.layout;
    let misuse = match layout.collective {
        _ if !layout.in_place => return,
        Collective::Bcast => Some(InPlaceMisuse::Broadcast),
        _ => layout.inter.then_some(InPlaceMisuse::Intercomm),
    };
    if let Some(misuse) = misuse {
        let root = layout.collective.has_root().then_some(Rank(layout.root));
        out.add(finding(THE_CALL, misuse).naming(root));
    }
    out.close(Check::passed(Rule::InPlaceMisuse));
}

pub(super) fn finding(subject: &str, misuse: InPlaceMisuse) -> Finding {
    let buffer = |side| name(Role::Buffer(side));
    let (objection, fix) = match misuse {
        InPlaceMisuse::Broadcast => (
            " to a broadcast, which has only one buffer",
            "Pass that buffer.".into(),
        ),
        InPlaceMisuse::Intercomm => (
            " on an intercommunicator, where it is not allowed",
            "Pass a buffer.".into(),
        ),
        InPlaceMisuse::WrongSide { allowed } => (
            " for the wrong buffer",
            format!("It can stand only for the {}.", buffer(allowed)),
        ),
        InPlaceMisuse::NotRoot { side } => (
            ", which only the root may",
            format!("On the other ranks, pass the {} itself.", buffer(side)),
        ),
    };
    Rule::InPlaceMisuse.finding(format!("{subject} passes MPI_IN_PLACE{objection}."), fix)
}

/// In some collectives every rank passes it, or none.
pub(super) fn check_matched(matched: &MatchedCollective, pattern: Pattern) -> Option<Found> {
    let is_uniform = match pattern {
        Pattern::Allgather | Pattern::Alltoall | Pattern::Allreduce => true,
        // Where the shares differ, a rank with none need not.
        Pattern::ReduceScatter => !matched.participants[0]
            .call
            .site
            .function
            .has(Role::Counts(Side::Receive)),
        _ => false,
    };
    is_uniform.then_some(())?;
    let in_place = matched.disagreement(|one| {
        let arguments = &one.call.arguments;
        arguments.complete.then_some(arguments.in_place)
    })?;
    let [mut with, mut without] = in_place.names();
    if !in_place.values[0] {
        std::mem::swap(&mut with, &mut without);
    }
    Some(in_place.found(Rule::InPlaceMisuse.finding(
        format!("MPI_IN_PLACE is passed on {with}, but not on {without}."),
        "In this call, pass it on every rank or on none.",
    )))
}
