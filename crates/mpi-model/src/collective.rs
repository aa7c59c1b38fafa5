//! The collective operations that move data.

named_enum! {
    pub enum Collective: as_str {
        Gather "gather",
        Gatherv "gatherv",
        Scatter "scatter",
        Scatterv "scatterv",
        Allgather "allgather",
        Allgatherv "allgatherv",
        Alltoall "alltoall",
        Alltoallv "alltoallv",
        Bcast "bcast",
        Reduce "reduce",
        Allreduce "allreduce",
    }
}

impl Collective {
    /// Takes `counts` and `displs` rather than `count` and `ranks`.
    pub fn is_v(self) -> bool {
        matches!(
            self,
            Self::Gatherv | Self::Scatterv | Self::Allgatherv | Self::Alltoallv
        )
    }

    pub fn has_root(self) -> bool {
        use Collective::*;
        matches!(self, Gather | Gatherv | Scatter | Scatterv | Bcast | Reduce)
    }

    /// The root's side is read and the ranks' sides are written.
    pub fn root_sends(self) -> bool {
        matches!(self, Self::Scatter | Self::Scatterv | Self::Bcast)
    }

    pub fn is_reduction(self) -> bool {
        matches!(self, Self::Reduce | Self::Allreduce)
    }

    pub fn is_alltoall(self) -> bool {
        matches!(self, Self::Alltoall | Self::Alltoallv)
    }

    /// Such as `MPI_Gatherv`.
    pub fn mpi_name(self) -> String {
        let (first, rest) = self.as_str().split_at(1);
        format!("MPI_{}{rest}", first.to_ascii_uppercase())
    }
}
