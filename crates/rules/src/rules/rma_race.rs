//! `rma-race`

use mpi_model::{ByteRange, ProcessId};

use super::{Example, Rule, RuleDoc};
use crate::model::span;
use crate::traced::{Found, TracedCall};
use crate::{Finding, words};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "One-sided calls that conflict",
    what: "Two one-sided calls in one epoch touch the same bytes of a window, and one of them writes. Accumulates may do so among themselves.",
    why: "Calls in an epoch have no order, even those of one rank, so the bytes may end up as either value or as a mixture.",
    example: Example::C(
        "MPI_Win_fence(0, win);\nMPI_Put(&x, 1, MPI_INT, 0, 0, 1, MPI_INT, win); /* on every rank */\nMPI_Win_fence(0, win);",
    ),
    remedy: "Give each call bytes of its own, part them with a fence or a flush, or use MPI_Accumulate.",
    standard: "MPI 4.1, §12.7 Semantics and Correctness.",
};

pub struct RmaRace<'a> {
    pub calls: [&'a TracedCall; 2],
    pub target: ProcessId,
    /// In the target's window.
    pub bytes: ByteRange,
}

impl From<RmaRace<'_>> for Found {
    fn from(
        RmaRace {
            mut calls,
            target,
            bytes,
        }: RmaRace,
    ) -> Self {
        // The same pair is one finding, whichever of them the collector meets first.
        calls.sort_by_key(|call| {
            (
                call.site.place.location.as_ref().map(|at| at.line),
                call.site.id,
                call.process,
            )
        });
        let [first, second] = calls;
        let [one, other] = calls.map(|call| {
            format!(
                "the {} of {}",
                call.site.function,
                words::process(call.process)
            )
        });
        let other = if one == other {
            "another".into()
        } else {
            other
        };
        let message = format!(
            "In one epoch, {one} and {other} both touch {} of the window on {}.",
            words::range("byte", bytes.start, bytes.end),
            words::process(target)
        );
        let fix = "Give each call bytes of its own, part them with a fence or a flush, or use MPI_Accumulate for both.";
        let finding = Finding {
            bytes: Some(span((bytes.start, bytes.end))),
            ..Rule::RmaRace.finding(message, fix)
        };
        let mut found = Self::new(&second.site, [first.process, second.process], finding);
        found.relate_call("accessed", first);
        found
    }
}
