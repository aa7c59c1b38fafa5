//! `checksum-mismatch`, which a run or a replay finds by looking at what arrived.

use super::{Example, RuleDoc};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "Data that did not arrive as sent",
    what: "The values found after a transfer are not the ones that were sent.",
    why: "Another block overwrote them, the two sides disagree on their number or type, or they were damaged on the way.",
    example: Example::C(
        "int counts[] = {4, 2}, displs[] = {0, 3}; /* both blocks hold element 3 */\nMPI_Gatherv(mine, n, MPI_INT, all, counts, displs, MPI_INT, 0, comm);",
    ),
    remedy: "Mend the overlap or mismatch reported beside it. If there is none, distrust the result and run again: the fault is in the MPI library, the network or the machine.",
    standard: "MPI 4.1, §2.8 Error Handling: MPI promises reliable transmission, so a correct call delivers what was sent.",
};
