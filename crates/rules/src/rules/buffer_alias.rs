//! `buffer-alias`

use super::{Example, Rule, RuleDoc};
use crate::Finding;

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "Send and receive buffers that share memory",
    what: "A call's send buffer and receive buffer have a byte in common.",
    why: "The library may overwrite values before it has sent them. Small messages often survive, and large ones do not.",
    example: Example::C("MPI_Allreduce(x, x, n, MPI_DOUBLE, MPI_SUM, comm);"),
    remedy: "Pass MPI_IN_PLACE for one of them, or use two buffers.",
    standard: "MPI 4.1, §2.3 Procedure Specification: an argument that is written may not be aliased with any other.",
};

pub(super) fn finding(subject: &str, inter: bool) -> Finding {
    let message = format!("{subject} sends from and receives into the same bytes.");
    Rule::BufferAlias.finding(
        message,
        match inter {
            true => "Use separate buffers.",
            false => "Use separate buffers, or pass MPI_IN_PLACE.",
        },
    )
}
