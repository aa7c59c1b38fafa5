//! `guard-damaged`, which a run or a replay finds by looking at its own buffers.

use super::{Example, RuleDoc};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "Bytes changed outside a buffer",
    what: "The guard zone around a receive buffer changed during the call.",
    why: "Something wrote outside the allocation. In a real program those bytes belong to another variable, or to the allocator.",
    example: Example::C(
        "int all[10]; /* counts 1, 2, 4 and 6 need 13 */\nMPI_Gatherv(mine, n, MPI_INT, all, counts, displs, MPI_INT, 0, comm);",
    ),
    remedy: "Mend the buffer-overrun reported beside it. If there is none, the fault is in the MPI library or the machine.",
    standard: "MPI 4.1, §5.1.12 Correct Use of Addresses.",
};
