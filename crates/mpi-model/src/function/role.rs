//! What a parameter of an MPI function is for.

use serde::{Deserialize, Serialize};

/// The side of a transfer that a parameter describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Side {
    Send,
    Receive,
    /// One parameter serves for both, as a broadcast's buffer or a reduction's count does.
    Both,
}

/// Recordings store a role as its index, so new ones go at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Role {
    Buffer(Side),
    Count(Side),
    /// An array with an entry for each peer, as are `Displs` and `Datatypes`.
    Counts(Side),
    /// In extents of the datatype; in bytes where each peer has its own datatype.
    Displs(Side),
    /// `MPI_Aint`s, in bytes.
    AddressDispls(Side),
    Datatype(Side),
    Datatypes(Side),
    /// The destination or the source.
    Peer(Side),
    Tag(Side),
    Op,
    Root,
    Comm,
    /// Points to a communicator that the call makes or frees.
    CommPointer,
    /// Points to a datatype that the call makes, commits or frees.
    DatatypePointer,
    /// Where a nonblocking call puts its request.
    NewRequest,
    NewPersistentRequest,
    /// A request passed by value.
    Request,
    /// Points to one request, or to `Length` of them.
    Requests,
    /// How many entries the call's arrays have.
    Length,
    /// Where the call says whether its requests are complete.
    Flag,
    Status,
    Message,
    Info,
    ErrorCode,
    Command,
    Arguments,
    /// An array of `Length` entries, as are `ArgumentLists` and `Infos`.
    Commands,
    ArgumentLists,
    Infos,
    /// A parameter that means nothing to a trace is known by its type, as are those down to `ProgramArguments`.
    Int,
    Ints,
    IntsOut,
    Text,
    Group,
    OtherComm,
    OtherDatatype,
    ProgramArguments,
    /// An array with a status for each request, or for each of `CompletedIndices`.
    Statuses,
    CompletedCount,
    CompletedIndices,
}

impl Role {
    /// The same role, where one parameter serves for both sides.
    #[inline]
    pub(super) fn for_both_sides(self) -> Self {
        use {Role::*, Side::Both};
        match self {
            Buffer(_) => Buffer(Both),
            Count(_) => Count(Both),
            Datatype(_) => Datatype(Both),
            Tag(_) => Tag(Both),
            other => other,
        }
    }
}
