//! What a parameter of an MPI function is for.

use serde::{Deserialize, Serialize};

/// The side of a transfer that a parameter describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Side {
    Send,
    Receive,
    /// One parameter serves for both, as a broadcast's buffer or a reduction's count does.
    Both,
    /// The far end of a one-sided call.
    Target,
}

/// An object that the program makes, and must free.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Resource {
    Comm,
    Datatype,
    Group,
    Op,
    Window,
    File,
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
    /// The destination, the source or the target.
    Peer(Side),
    Tag(Side),
    Op,
    Root,
    Comm,
    Group,
    Window,
    File,
    /// Where the call puts the object that it makes.
    New(Resource),
    /// Points to the object that the call frees.
    Freed(Resource),

    /// Where a nonblocking call puts its request.
    NewRequest,
    NewPersistentRequest,
    /// A request passed by value.
    Request,
    /// Points to one request, or to `Length` of them.
    Requests,
    /// How many entries the call's arrays have.
    Length,
    /// Where the call says whether it found or completed anything.
    Flag,
    Status,
    /// An array with a status for each request, or for each of `CompletedIndices`.
    Statuses,
    /// Where a status is copied to, as Fortran has it.
    FortranStatus,
    CompletedIndex,
    CompletedCount,
    CompletedIndices,
    Message,

    /// How many blocks a new datatype has, and so how many entries its constructor's arrays have.
    Blocks,
    BlockLength,
    BlockLengths,
    /// Of the blocks, in extents of the old datatype.
    BlockDispls,
    /// Of the blocks, in bytes.
    BlockOffsets,
    /// An array with an entry for each of `Length` dimensions, as are `Subsizes` and `Starts`.
    Sizes,
    Subsizes,
    Starts,
    OldType,
    OldTypes,
    /// Points to the datatype that the call commits.
    CommittedType,
    /// Where the call puts the datatypes that another was made from.
    InnerTypes,
    Etype,
    Filetype,
    /// Where the call puts a file's etype; likewise `FiletypeOut`.
    EtypeOut,
    FiletypeOut,

    /// The start of a window's memory.
    Base,
    /// Of that memory, in bytes.
    Size,
    DispUnit,
    TargetDisp,
    Assert,

    Info,
    ErrorCode,
    Command,
    Arguments,
    /// An array of `Length` entries, as are `ArgumentLists` and `Infos`.
    Commands,
    ArgumentLists,
    Infos,
    /// Points to the session that the call starts or ends.
    Session,
    StringTag,
    /// A trace does not read it.
    Other,
}

impl Role {
    pub(super) const OFTEN_ASKED: usize = 11;

    /// Numbers the roles that the probe asks after in every call.
    #[inline]
    pub(super) const fn often_asked(self) -> Option<usize> {
        Some(match self {
            Self::NewRequest => 0,
            Self::NewPersistentRequest => 1,
            Self::Request => 2,
            Self::Requests => 3,
            Self::Length => 4,
            Self::Flag => 5,
            Self::Status => 6,
            Self::Statuses => 7,
            Self::CompletedIndex => 8,
            Self::CompletedCount => 9,
            Self::TargetDisp => 10,
            _ => return None,
        })
    }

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
