//! What one rank sends and another expects, in a message's words.

use crate::words;
use std::fmt;

/// A transfer whose ends disagree. It prints as `Rank 2 sends 4 × MPI_INT, but the root expects 3 × MPI_INT`.
pub(super) struct Exchange {
    /// The sender's, then the receiver's.
    pub ends: [Amount; 2],
    /// Both ends are operands of a reduction.
    pub(super) reduces: bool,
}

pub(super) struct Amount {
    /// Such as `rank 2`, or `the root`.
    pub(super) party: String,
    /// Such as `4 × MPI_INT`.
    pub(super) items: String,
    pub bytes: i128,
    pub is_predefined: bool,
}

impl fmt::Display for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [sends, expects] = if self.reduces {
            ["reduces"; 2]
        } else {
            ["sends", "expects"]
        };
        let ([from, to], sender) = (&self.ends, words::capital(&self.ends[0].party));
        write!(
            f,
            "{sender} {sends} {}, but {} {expects} {}",
            from.items, to.party, to.items
        )
    }
}
