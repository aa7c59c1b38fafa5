//! `epoch-misuse`

use mpi_model::{EpochMisuse, Opener, Rank};

use super::{Example, Rule, RuleDoc};
use crate::Finding;

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "A one-sided call outside its epoch",
    what: "A put, get or accumulate is made while no fence, lock or MPI_Win_start gives access to its target; or an epoch is closed that is not open, opened inside another, or left open as the window is freed.",
    why: "Only the call that closes an epoch makes sure that the data has moved. Some libraries abort, and others move it too late, or never.",
    example: Example::C(
        "MPI_Win_fence(0, win);\nMPI_Put(x, n, MPI_INT, 1, 0, n, MPI_INT, win);\nMPI_Win_free(&win);",
    ),
    remedy: "Put one-sided calls between two MPI_Win_fence, between MPI_Win_lock and MPI_Win_unlock, or between MPI_Win_start and MPI_Win_complete.",
    standard: "MPI 4.1, §12.5 Synchronization Calls.",
};

/// The functions that open and close an epoch.
fn functions(opener: Opener) -> (&'static str, &'static str) {
    match opener {
        Opener::Fence => ("MPI_Win_fence", "MPI_Win_fence"),
        Opener::Lock => ("MPI_Win_lock", "MPI_Win_unlock"),
        Opener::LockAll => ("MPI_Win_lock_all", "MPI_Win_unlock_all"),
        Opener::Start => ("MPI_Win_start", "MPI_Win_complete"),
        Opener::Post => ("MPI_Win_post", "MPI_Win_wait"),
    }
}

/// `name` names a rank of the window.
pub(super) fn finding(
    subject: &str,
    misuse: EpochMisuse,
    name: impl Fn(Rank) -> String,
) -> Finding {
    let (message, fix) = match misuse {
        EpochMisuse::NoEpoch(target) => (
            format!(
                "{subject} targets {} outside any epoch that allows it.",
                name(target)
            ),
            "Call MPI_Win_fence, MPI_Win_lock or MPI_Win_start first.".into(),
        ),
        EpochMisuse::NotOpen(opener) => (
            format!(
                "{subject} makes this call with no epoch of {} open for it.",
                functions(opener).0
            ),
            "Open one first, for the same target, and close it only once.".into(),
        ),
        EpochMisuse::StillOpen(opener) => (
            format!(
                "{subject} makes this call while an epoch of {} is still open.",
                functions(opener).0
            ),
            format!("Close that with {} first.", functions(opener).1),
        ),
        EpochMisuse::Precedes => (
            format!(
                "{subject} asserts MPI_MODE_NOPRECEDE, but this fence completes one-sided calls."
            ),
            "Leave the assertion out, on every rank.".into(),
        ),
    };
    Rule::EpochMisuse.finding(message, fix)
}
