//! `sequence-mismatch`

use mpi_model::ProcessId;

use super::{Awaited, Example, Rule, RuleDoc, Stall, Wait};
use crate::traced::{Found, MatchedCollective, TracedCall};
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
    /// An earlier call of the others, which the absent seem to have left out: from there on they were a line ahead.
    pub skipped: Option<&'a TracedCall>,
}

impl From<SkippedCollective<'_>> for Found {
    fn from(
        SkippedCollective {
            matched,
            absent,
            freed,
            skipped,
        }: SkippedCollective,
    ) -> Self {
        let present = &matched.participants;
        let mut message = format!(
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
        if let Some(skipped) = skipped {
            message += &format!(
                " It seems that {} skipped {}: from there on, each call was paired with one from another line.",
                words::processes(absent.iter().copied()),
                skipped.site
            );
        }
        let blamed = present.iter().map(|one| one.call.process).chain(absent);
        let site = &skipped.unwrap_or(present[0].call).site;
        let mut found = Self::new(site, blamed, Rule::SequenceMismatch.finding(message, fix));
        present
            .iter()
            .for_each(|one| found.relate_call("called", one.call));
        found
    }
}

impl Stall {
    /// Ranks that wait for one another in collectives of different communicators, windows or files.
    pub fn crossed_collectives(&self) -> Option<Found> {
        let in_collective = || {
            self.waits
                .iter()
                .filter(|wait| matches!(wait.awaited, Awaited::Collective))
        };
        let first = in_collective().min_by_key(|wait| (wait.others.len(), wait.process))?;
        let waits_for = |wait: &Wait, other: &Wait| wait.others.contains(&other.process);
        let second =
            in_collective().find(|other| waits_for(first, other) && waits_for(other, first))?;
        let alike = |one: &Wait| {
            Vec::from_iter(
                in_collective()
                    .filter(|wait| wait.site.id == one.site.id)
                    .map(|wait| wait.process),
            )
        };
        let message = format!(
            "{} called {}, but {} called {} instead.",
            words::capital(words::processes(if first.site.id == second.site.id {
                vec![first.process]
            } else {
                alike(first)
            })),
            first.site,
            words::processes(
                first
                    .others
                    .iter()
                    .copied()
                    .filter(|other| alike(second).contains(other))
            ),
            second.site
        );
        let fix = "Make the same collective calls in the same order on every rank, even on one that has no data.";
        let blamed = alike(first).into_iter().chain(alike(second));
        let mut found = Found::new(
            &first.site,
            blamed,
            Rule::SequenceMismatch.finding(message, fix),
        );
        found.relate_site("called", &second.site, second.process);
        Some(found)
    }
}
