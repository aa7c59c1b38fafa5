//! What the rules mean that only a running program can break.

use super::{Example, RuleDoc};

pub(super) const GUARD_DAMAGED: RuleDoc = RuleDoc {
    title: "Bytes changed outside a buffer",
    what: "The guard zone around a receive buffer changed during the call.",
    why: "Something wrote outside the allocation. In a real program those bytes belong to another variable, or to the allocator.",
    example: Example::C(
        "int all[10]; /* counts 1, 2, 4 and 6 need 13 */\nMPI_Gatherv(mine, n, MPI_INT, all, counts, displs, MPI_INT, 0, comm);",
    ),
    remedy: "Mend the buffer-overrun reported beside it. If there is none, the fault is in the MPI library or the machine.",
    standard: "MPI 4.1, §5.1.12 Correct Use of Addresses.",
};

pub(super) const CHECKSUM_MISMATCH: RuleDoc = RuleDoc {
    title: "Data that did not arrive as sent",
    what: "The values found after a transfer are not the ones that were sent.",
    why: "Another block overwrote them, the two sides disagree on their number or type, or they were damaged on the way.",
    example: Example::C(
        "int counts[] = {4, 2}, displs[] = {0, 3}; /* both blocks hold element 3 */\nMPI_Gatherv(mine, n, MPI_INT, all, counts, displs, MPI_INT, 0, comm);",
    ),
    remedy: "Mend the overlap or mismatch reported beside it. If there is none, distrust the result and run again: the fault is in the MPI library, the network or the machine.",
    standard: "MPI 4.1, §2.8 Error Handling: MPI promises reliable transmission, so a correct call delivers what was sent.",
};

pub(super) const ROOT_MISMATCH: RuleDoc = RuleDoc {
    title: "Ranks that name different roots",
    what: "The ranks in one call do not all pass the same root.",
    why: "Each follows a different pattern of messages. The call hangs, or leaves messages for a later call to take by mistake.",
    example: Example::C("MPI_Bcast(&n, 1, MPI_INT, rank, comm); /* every rank names itself */"),
    remedy: "Pass the same root on every rank. After MPI_Comm_split, it is a rank of the new communicator.",
    standard: "MPI 4.1, §6.4 Broadcast and §6.5 Gather: the root must have the same value on all processes.",
};

pub(super) const OP_MISMATCH: RuleDoc = RuleDoc {
    title: "Ranks that name different operations",
    what: "The ranks in one reduction do not all pass the same operation.",
    why: "Each rank applies its own to the values that pass through it, so the result depends on the library's algorithm.",
    example: Example::C("MPI_Allreduce(&x, &y, 1, MPI_INT, rank == 0 ? MPI_SUM : MPI_MAX, comm);"),
    remedy: "Pass the same operation on every rank.",
    standard: "MPI 4.1, §6.9.1 Reduce: all members of the group pass the same count, datatype, operation and root.",
};

pub(super) const SEQUENCE_MISMATCH: RuleDoc = RuleDoc {
    title: "Collectives in different orders",
    what: "The ranks of a communicator do not make the same collective calls in the same order, nonblocking ones included.",
    why: "Collectives have no tags; only their order pairs them. Calls that do not belong together hang, or exchange the wrong data.",
    example: Example::C(
        "if (rank == 0) MPI_Bcast(&n, 1, MPI_INT, 0, comm); /* the others skip it */\nMPI_Barrier(comm);",
    ),
    remedy: "Move the call out of any branch that depends on the rank, or give the ranks that take part a communicator of their own.",
    standard: "MPI 4.1, §6.14 Correctness, and §6.12 Nonblocking Collective Operations.",
};

pub(super) const BUFFER_ALIAS: RuleDoc = RuleDoc {
    title: "Send and receive buffers that share memory",
    what: "A call's send buffer and receive buffer have a byte in common.",
    why: "The library may overwrite values before it has sent them. Small messages often survive, and large ones do not.",
    example: Example::C("MPI_Allreduce(x, x, n, MPI_DOUBLE, MPI_SUM, comm);"),
    remedy: "Pass MPI_IN_PLACE for one of them, or use two buffers.",
    standard: "MPI 4.1, §2.3 Procedure Specification: an argument that is written may not be aliased with any other.",
};

pub(super) const IN_FLIGHT_REUSE: RuleDoc = RuleDoc {
    title: "A buffer used before its request completes",
    what: "A buffer of a nonblocking call is changed, freed or given to another call before the request completes.",
    why: "The library may read or write it at any time until then, so what is sent or kept depends on timing.",
    example: Example::C(
        "MPI_Ibcast(x, n, MPI_INT, 0, comm, &request);\nx[0] = 1;\nMPI_Wait(&request, MPI_STATUS_IGNORE);",
    ),
    remedy: "Wait for the request first, or give each pending call its own buffer.",
    standard: "MPI 4.1, §6.12 Nonblocking Collective Operations, and §3.7.2 Communication Initiation.",
};

pub(super) const REQUEST_LEAK: RuleDoc = RuleDoc {
    title: "A request that is never completed",
    what: "A nonblocking call is started, and no wait or test completes it before MPI_Finalize.",
    why: "Its data may never move, and other ranks may wait for it for ever.",
    example: Example::C("MPI_Ibcast(x, n, MPI_INT, 0, comm, &request);\nMPI_Finalize();"),
    remedy: "Call MPI_Wait on every request. A collective's request may not be freed or cancelled.",
    standard: "MPI 4.1, §6.12 Nonblocking Collective Operations, and §11.2.2 Finalizing MPI.",
};

pub(super) const STALL: RuleDoc = RuleDoc {
    title: "Ranks that wait for ever",
    what: "Ranks wait in a call for others that will never make it, because they have ended or are waiting elsewhere.",
    why: "MPI has no timeouts, so the job spins until it is killed.",
    example: Example::C(
        "if (rank == 0) MPI_Recv(&n, 1, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE);\nMPI_Barrier(comm);\nif (rank == 1) MPI_Send(&n, 1, MPI_INT, 0, 0, comm);",
    ),
    remedy: "Follow the ranks that never came: look for an early return, or a call made in a different order.",
    standard: "MPI 4.1, §6.14 Correctness: a program must not deadlock, whether or not collectives synchronise.",
};

pub(super) const SPLIT_MISMATCH: RuleDoc = RuleDoc {
    title: "A result that depends on the split",
    what: "With --verify, the job ran again on another split, and some rows differ. It is a warning where the output only suggests so, as with a row that was taken for a header.",
    why: "At least one of the two is not the serial answer. The halo is shorter than the program's window, or the program depends on its whole input.",
    example: Example::C(
        "/* reads two rows either side, but runs with --halo 1 */\nout[i] = (in[i - 2] + in[i - 1] + in[i] + in[i + 1] + in[i + 2]) / 5;",
    ),
    remedy: "Make the halo as wide as the furthest row that the program reads. Compute totals over the whole input in a job of their own.",
    standard: "Not a matter for the MPI standard: every call was correct.",
};
