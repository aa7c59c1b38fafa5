//! One rank's arguments to a call, and which of them MPI reads on that rank.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::function::{Pattern, Side};
use crate::{Buffer, Comm, DecodedType, Elements, InPlaceMisuse, Rank, ReduceOp, Root};

/// Arguments that MPI ignores on this rank are left out. `T` is as for [`Buffer`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call<T = Arc<DecodedType>> {
    pub root: Option<Root>,
    pub op: Option<ReduceOp>,
    pub in_place: bool,
    pub send: Option<Buffer<T>>,
    pub receive: Option<Buffer<T>>,
    /// What a one-sided call touches at its target, or the etypes that a file access fills.
    pub remote: Option<Buffer<T>>,
    /// In a neighbourhood collective, whom each block of the send buffer is for, and each of the receive buffer
    /// from. `None` is `MPI_PROC_NULL`.
    pub neighbors: [Vec<Option<Neighbor>>; 2],
    /// The counts of a reduce-scatter, on which all ranks must agree.
    pub shares: Vec<Elements>,
    /// All of its arguments were read, and none was invalid.
    pub complete: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Neighbor {
    pub rank: Rank,
    /// Tells apart several edges between two ranks. It is the same at both ends of one.
    pub edge: u32,
}

impl<T> Default for Call<T> {
    fn default() -> Self {
        Self {
            root: None,
            op: None,
            in_place: false,
            send: None,
            receive: None,
            remote: None,
            neighbors: Default::default(),
            shares: Vec::new(),
            complete: false,
        }
    }
}

impl<T> Call<T> {
    /// See [`Buffer::map_datatypes`].
    pub fn map_datatypes<U>(&self, convert: impl Fn(&T) -> Option<U>) -> Option<Call<U>> {
        let side = |buffer: &Option<Buffer<T>>| match buffer {
            Some(buffer) => buffer.map_datatypes(&convert).map(Some),
            None => Some(None),
        };
        Some(Call {
            root: self.root,
            op: self.op,
            in_place: self.in_place,
            send: side(&self.send)?,
            receive: side(&self.receive)?,
            remote: side(&self.remote)?,
            neighbors: self.neighbors.clone(),
            shares: self.shares.clone(),
            complete: self.complete,
        })
    }
}

impl Pattern {
    /// How many blocks one side has on this rank, leaving `MPI_IN_PLACE` aside. `None` if MPI
    /// ignores that side here.
    pub fn blocks(self, side: Side, comm: &Comm, root: Option<Root>) -> Option<u32> {
        use {Pattern::*, Side::Send};
        let is_root = root.is_some_and(|root| comm.is_root(root));
        // On an intracommunicator that includes the root itself.
        let is_peer_of_root = matches!(root, Some(Root::Rank(_)));
        let (takes_part, blocks) = match (self, side == Send) {
            (Barrier, _) => (false, 0),
            (Bcast, true) | (Reduce, false) => (is_root, 1),
            (Bcast, false) => (is_peer_of_root && !is_root, 1),
            (Gather | Reduce, true) | (Scatter, false) => (is_peer_of_root, 1),
            (Gather, false) | (Scatter, true) => (is_root, comm.peers()),
            (Allgather, false) | (Alltoall, _) => (true, comm.peers()),
            (Allgather | Allreduce | Scan | Exscan | ReduceScatter, _) => (true, 1),
        };
        takes_part.then_some(blocks)
    }

    /// The side whose buffer `MPI_IN_PLACE` may stand for, and the other one.
    pub fn in_place_sides(self) -> [Side; 2] {
        match self {
            Self::Scatter => [Side::Receive, Side::Send],
            _ => [Side::Send, Side::Receive],
        }
    }

    /// Whether this rank's call is made in place. `is_marked` tells if a side's buffer is `MPI_IN_PLACE`.
    pub fn check_in_place(
        self,
        comm: &Comm,
        root: Option<Root>,
        is_marked: impl Fn(Side) -> bool,
    ) -> Result<bool, InPlaceMisuse> {
        let is_read = |side| self.blocks(side, comm, root).is_some();
        let is_passed = |side| is_read(side) && is_marked(side);
        let [allowed, other] = self.in_place_sides();
        if !is_passed(allowed) && !is_passed(other) {
            Ok(false)
        } else if self == Self::Bcast {
            Err(InPlaceMisuse::Broadcast)
        } else if comm.is_inter() {
            Err(InPlaceMisuse::Intercomm)
        } else if is_passed(other) {
            Err(InPlaceMisuse::WrongSide { allowed })
        } else if !is_read(other) {
            Err(InPlaceMisuse::NotRoot { side: allowed })
        } else {
            Ok(true)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::CommOrigin;

    #[test]
    fn in_place_is_for_one_side_and_only_where_mpi_reads_both() {
        use {InPlaceMisuse::*, Pattern::*, Side::*};
        let cases = [
            (Gather, 0, 0, Send, Ok(true)),
            (Gather, 1, 0, Send, Err(NotRoot { side: Send })),
            (Gather, 1, 0, Receive, Ok(false)),
            (Gather, 0, 0, Receive, Err(WrongSide { allowed: Send })),
            (Scatter, 0, 0, Receive, Ok(true)),
            (Scatter, 1, 0, Send, Ok(false)),
            (Bcast, 1, 0, Receive, Err(Broadcast)),
            (Allreduce, 1, 0, Send, Ok(true)),
            (Allreduce, 1, 2, Send, Err(Intercomm)),
        ];
        for (pattern, rank, remote_size, marked, expected) in cases {
            let comm = Comm {
                id: None,
                origin: CommOrigin::Unknown,
                second_group: false,
                rank: Rank(rank),
                size: 2,
                remote_size,
            };
            let found =
                pattern.check_in_place(&comm, Some(Root::Rank(Rank(0))), |side| side == marked);
            assert_eq!(found, expected, "{pattern:?} on rank {rank}");
        }
    }
}
