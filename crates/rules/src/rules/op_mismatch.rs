//! `op-mismatch`

use mpi_model::ReduceOp;

use super::{Example, Rule, RuleDoc};
use crate::traced::{Found, MatchedCollective};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "Ranks that name different operations",
    what: "The ranks in one reduction do not all pass the same operation.",
    why: "Each rank applies its own to the values that pass through it, so the result depends on the library's algorithm.",
    example: Example::C("MPI_Allreduce(&x, &y, 1, MPI_INT, rank == 0 ? MPI_SUM : MPI_MAX, comm);"),
    remedy: "Pass the same operation on every rank.",
    standard: "MPI 4.1, §6.9.1 Reduce: all members of the group pass the same count, datatype, operation and root.",
};

pub(super) fn check_matched(matched: &MatchedCollective) -> Option<Found> {
    let ops = matched.disagreement(|one| one.call.arguments.op)?;
    let [these, those] = ops.names();
    let [ours, theirs] = ops.values.map(|op| match op {
        ReduceOp::User => "one from MPI_Op_create",
        predefined => predefined.as_str(),
    });
    Some(ops.found(Rule::OpMismatch.finding(
        format!("The operation is {ours} on {these}, but {theirs} on {those}."),
        "Pass the same one on every rank.",
    )))
}
