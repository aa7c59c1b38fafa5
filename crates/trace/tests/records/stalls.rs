//! When waiting ranks are a stall, and when they are not.

use gatherboard_trace::analysis::Ending;
use mpi_model::ReduceOp::{Max, Sum};

use crate::program::Step::*;
use crate::program::{Case, assert_findings};

const STALLS: &[Case] = &[
    (
        "two sends, while a third rank computes",
        &[
            &[Send(1, 7), Blocked],
            &[Compute, Send(0, 7), Blocked],
            &[Compute],
        ],
        &[
            "stall at 1, 2 [0, 1]: Rank 0 waits in MPI_Ssend at a.c:1 for rank 1 to receive its message with tag 7. Rank 1 waits",
        ],
    ),
    (
        "the tags differ",
        &[
            &[Receive(Some(1), Some(1)), Blocked],
            &[Send(0, 2), Blocked],
        ],
        &[
            "stall at 1, 1 [0, 1]: Rank 0 waits in MPI_Recv at a.c:1 for a message with tag 1 from rank 1.",
        ],
    ),
    (
        "the sender has finished",
        &[&[Receive(None, None), Blocked], &[Finalized]],
        &[
            "stall at 1 [0, 1]: Rank 0 waits in MPI_Recv at a.c:1 for a message from any rank. Rank 1 had already finished.",
        ],
    ),
    (
        "the sender is in MPI_Finalize, and is named last",
        &[&[Finalizing], &[Compute, Receive(Some(0), None), Blocked]],
        &[
            "stall at 2, 1 [0, 1]: Rank 1 waits in MPI_Recv at a.c:2 for a message from rank 0. Rank 0 waits in MPI_Finalize",
        ],
    ),
    (
        "a rank never comes to a barrier",
        &[
            &[Barrier, Blocked],
            &[Barrier, Blocked],
            &[Compute, Receive(Some(0), None), Blocked],
        ],
        &[
            "stall at 1, 2 [0, 1, 2]: Ranks 0 and 1 wait in MPI_Barrier at a.c:1 for rank 2, which never came.",
        ],
    ),
    (
        "all have come, but disagree",
        &[&[Allreduce(Sum), Blocked], &[Allreduce(Max), Blocked]],
        &[
            "op-mismatch",
            "stall at 1 [0, 1]: Ranks 0 and 1 wait in MPI_Allreduce at a.c:1, where the ranks' calls do not match.",
        ],
    ),
    (
        "a rank polls a collective that can never complete",
        &[&[Barrier, Polling], &[Finalized]],
        &["sequence-mismatch", "stall at 1 [0, 1]"],
    ),
    (
        "peers are ranks of the call's communicator",
        &[
            &[Compute],
            &[Split(&[2, 1]), Receive(Some(0), None), Blocked],
            &[Split(&[2, 1]), Finalized],
        ],
        &["stall at 2 [1, 2]: Rank 1 waits in MPI_Recv at a.c:2 for a message from rank 2."],
    ),
];

const LONG_WAITS: &[Case] = &[
    (
        "a rank still computes",
        &[&[Barrier, Blocked], &[Compute]],
        &[],
    ),
    (
        "all have come",
        &[&[Barrier, Blocked], &[Barrier, Blocked]],
        &[],
    ),
    (
        "a message is on its way",
        &[&[Send(1, 7), Blocked], &[Receive(None, None), Blocked]],
        &[],
    ),
    (
        "a chain ends at a rank that computes",
        &[
            &[Receive(Some(1), None), Blocked],
            &[Receive(Some(2), None), Blocked],
            &[Compute],
        ],
        &[],
    ),
    (
        "a wildcard may match a rank that computes",
        &[
            &[Receive(None, None), Blocked],
            &[Receive(Some(0), None), Blocked],
            &[Compute],
        ],
        &[],
    ),
    (
        "a rank that polls may be computing",
        &[
            &[Receive(Some(1), None), Polling],
            &[Receive(Some(0), None), Blocked],
        ],
        &[],
    ),
];

#[test]
fn ranks_that_none_can_release_are_a_stall() {
    assert_findings(STALLS, &Ending::Running);
}

#[test]
fn a_long_wait_is_no_stall() {
    assert_findings(LONG_WAITS, &Ending::Running);
}
