//! `buffer-overrun`

mod blocks;
mod layout;
mod traced;
mod window;

use super::{Example, RuleDoc};
pub(super) use layout::check;
pub(super) use traced::{check_traced, fold_shared_count, note_limits, short_status, unmapped};
pub use window::WindowOverrun;

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "A block outside its buffer",
    what: "A rank's block reaches past the end of the allocation, or before its start. In a trace, also a one-sided call that reaches outside its target's window, and a status with too little room.",
    why: "MPI is given a pointer and never the size behind it, so it reads or writes whatever lies there. The call succeeds, and the program fails later and elsewhere, or not at all.",
    example: Example::Layout(
        r#"{"collective": "gatherv", "datatype": "MPI_INT",
 "counts": [1, 2, 4, 6], "displs": [0, 1, 3, 7], "buffer_len": 10}"#,
    ),
    remedy: "Allocate up to the largest displacement plus its count. If that is more than you meant, look at the finding's cause: the displacements, the counts or the type's extent may be what is wrong.",
    standard: "MPI 4.1, §6.5 Gather: a block lands at the pointer plus its displacement times the type's extent. §5.1.12 Correct Use of Addresses: it must stay within the same storage.",
};
