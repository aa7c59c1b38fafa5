//! `sequence-mismatch`

use mpi_model::ProcessId;

use super::{Example, Rule, RuleDoc};
use crate::traced::{Found, MatchedCollective};
use crate::words;

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "Collectives in different orders",
    what: "The ranks of a communicator do not make the same collective calls in the same order, nonblocking ones included.",
    why: "Collectives have no tags; only their order pairs them. Calls that do not belong together hang, or exchange the wrong data.",
    example: Example::C(
        "if (rank == 0) MPI_Bcast(&n, 1, MPI_INT, 0, comm); /* the others skip it */\nMPI_Barrier(comm);",
    ),
    remedy: "Move the call out of any branch that depends on the rank, or give the ranks that take part a communicator of their own.",
    standard: "MPI 4.1, §6.14 Correctness, and §6.12 Nonblocking Collective Operations.",
};

pub(super) fn check_matched(matched: &MatchedCollective) -> Option<Found> {
    let functions = matched.disagreement(|one| Some(one.call.site.function))?;
    let [these, those] = functions.names();
    let [ours, theirs] = functions.examples.map(|one| &one.call.site);
    let message = format!(
        "As collective number {} on {}, {these} called {ours}, but {those} called {theirs}.",
        matched.number, matched.comm
    );
    let fix = "Make the same calls in the same order on every rank.";
    Some(functions.found(Rule::SequenceMismatch.finding(message, fix)))
}

/// A collective that some members of its communicator will never make.
pub struct SkippedCollective<'a> {
    pub matched: &'a MatchedCollective<'a>,
    pub absent: Vec<ProcessId>,
    /// They freed the communicator, rather than reached MPI_Finalize.
    pub freed: bool,
}

impl From<SkippedCollective<'_>> for Found {
    fn from(
        SkippedCollective {
            matched,
            absent,
            freed,
        }: SkippedCollective,
    ) -> Self {
        let present = &matched.participants;
        let message = format!(
            "{} called {} on {}, but {} {} without calling it.",
            words::capital(words::processes(present.iter().map(|one| one.call.process))),
            present[0].call.site.function,
            matched.comm,
            words::processes(absent.iter().copied()),
            if freed {
                "freed the communicator"
            } else {
                "reached MPI_Finalize"
            }
        );
        let fix = "Every rank of a communicator must make each of its collective calls.";
        let mut found = Self::between(
            present[0],
            present,
            Rule::SequenceMismatch.finding(message, fix),
        );
        found.blamed.extend(absent);
        found
    }
}
