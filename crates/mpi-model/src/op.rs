//! Reduction operations, and the datatypes that each is defined on.

named_enum! {
    pub enum ReduceOp: as_str {
        Sum "MPI_SUM",
        Prod "MPI_PROD",
        Min "MPI_MIN",
        Max "MPI_MAX",
        Land "MPI_LAND",
        Lor "MPI_LOR",
        Lxor "MPI_LXOR",
        Band "MPI_BAND",
        Bor "MPI_BOR",
        Bxor "MPI_BXOR",
        Minloc "MPI_MINLOC",
        Maxloc "MPI_MAXLOC",
        /// One made by `MPI_Op_create`.
        User "user",
    }
}
