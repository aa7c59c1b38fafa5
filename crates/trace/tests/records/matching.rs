//! Which calls are matched with which, and how a trace is summed up.

use gatherboard_trace::analysis::Ending;
use mpi_model::ReduceOp::{Max, Sum};
use rules::Verdict;

use crate::program::Step::*;
use crate::program::{Case, assert_findings, outcome};

const CASES: &[Case] = &[
    (
        "the same calls, on different lines",
        &[
            &[Barrier, Bcast(2, 0), Finalized],
            &[Compute, Barrier, Bcast(2, 0), Finalized],
        ],
        &[],
    ),
    (
        "only the first call out of order is reported",
        &[
            &[Barrier, Bcast(1, 0), Barrier],
            &[Barrier, Barrier, Bcast(9, 0)],
        ],
        &[
            "sequence-mismatch at 2, 2 [0, 1]: As collective number 2 on MPI_COMM_WORLD, rank 0 called MPI_Bcast at a.c:2, but rank 1 called MPI_Barrier",
        ],
    ),
    (
        "a rank finishes without a call",
        &[&[Finalized], &[Barrier], &[Compute, Barrier]],
        &[
            "sequence-mismatch at 1, 2 [0, 1, 2]: Ranks 1 and 2 called MPI_Barrier on MPI_COMM_WORLD, but rank 0 reached MPI_Finalize",
        ],
    ),
    (
        "a rank may yet make the call",
        &[&[Barrier], &[Compute]],
        &[],
    ),
    (
        "a rank frees the communicator instead",
        &[&[Split(&[0, 1]), Barrier], &[Split(&[0, 1]), Free]],
        &[
            "sequence-mismatch at 2 [0, 1]: Rank 0 called MPI_Barrier on the communicator from MPI_Comm_split, but rank 1 freed",
        ],
    ),
    (
        "both lines of a broadcast are named",
        &[
            &[Bcast(4, 0)],
            &[Compute, Bcast(3, 0)],
            &[Compute, Bcast(3, 0)],
        ],
        &[
            "count-mismatch at 1, 2 [1, 2]: The root sends 4 × MPI_INT, but rank 1 expects 3 × MPI_INT: 16 bytes against 12.",
        ],
    ),
    (
        "ranks disagree before the last has come",
        &[&[Allreduce(Sum)], &[Allreduce(Max)], &[Compute]],
        &["op-mismatch at 1 [0, 1]: The operation is MPI_SUM on rank 0, but MPI_MAX on rank 1."],
    ),
    (
        "counts are not compared under different roots",
        &[&[Bcast(1, 0)], &[Bcast(2, 1)]],
        &["root-mismatch at 1 [0, 1]: The root is 0 on rank 0, but 1 on rank 1."],
    ),
    (
        "each communicator has its own order",
        &[
            &[Split(&[0, 2]), Barrier],
            &[Split(&[1]), Bcast(1, 0)],
            &[Split(&[0, 2]), Barrier],
        ],
        &[],
    ),
    (
        "a split communicator's ranks have their numbers in the world",
        &[
            &[],
            &[Split(&[2, 1]), Bcast(3, 0)],
            &[Split(&[2, 1]), Bcast(4, 0)],
        ],
        &["count-mismatch at 2 [1]: The root sends 4 × MPI_INT, but rank 1 expects 3"],
    ),
    (
        "and so have its roots",
        &[
            &[],
            &[Split(&[1, 2]), Bcast(1, 0)],
            &[Split(&[1, 2]), Bcast(1, 1)],
        ],
        &[
            "root-mismatch at 2 [1, 2]: The root is 0 (which means rank 1) on rank 1, but 1 (which means rank 2) on rank 2.",
        ],
    ),
];

#[test]
fn collectives_are_matched_by_their_order_on_each_communicator() {
    assert_findings(CASES, &Ending::Exited(Some(0)));
}

#[test]
fn a_finding_marks_every_site_that_it_involves() {
    let outcome = outcome(
        &[&[Bcast(4, 0), Barrier], &[Compute, Bcast(3, 0), Barrier]],
        Ending::Exited(Some(0)),
    );
    let marked = outcome
        .profile
        .sites
        .iter()
        .filter(|site| site.findings == outcome.report.findings);
    assert_eq!(
        Vec::from_iter(marked.map(|site| &site.place)),
        ["a.c:1", "a.c:2"]
    );
    assert_eq!(
        outcome.report.findings[0].related[0].message,
        "received here, by rank 1"
    );
}

#[test]
fn only_a_run_that_ended_well_passes() {
    for (last, code, verdict) in [
        (Finalized, 0, Verdict::Passed),
        (Finalized, 3, Verdict::Unchecked),
        (Compute, 0, Verdict::Unchecked),
    ] {
        let outcome = outcome(
            &[&[Barrier, Finalized], &[Barrier, last]],
            Ending::Exited(Some(code)),
        );
        assert_eq!(outcome.report.verdict, verdict, "{last:?}, {code}");
    }
}

#[test]
fn a_rank_that_exits_without_finalize_leads_the_summary_however_the_launcher_ends() {
    for code in [None, Some(0), Some(1), Some(137), Some(143)] {
        let ranks: &[&[_]] = &[
            &[Barrier, Finalizing],
            &[Barrier, Exit],
            &[Barrier, Compute],
        ];
        assert_eq!(
            outcome(ranks, Ending::Exited(code)).summary,
            "Rank 1 exited without calling MPI_Finalize; no errors in 3 collective calls at 1 site."
        );
    }
}
