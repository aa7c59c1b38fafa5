//! How a message names a function's parameter.

use mpi_model::function::{Resource, Role, Side};

/// What a message calls an argument, such as `receive counts`.
pub(super) fn name(role: Role) -> String {
    let (side, noun) = match role {
        Role::Buffer(side) => (side, "buffer"),
        Role::Count(side) => (side, "count"),
        Role::Counts(side) => (side, "counts"),
        Role::Displs(side) | Role::AddressDispls(side) => (side, "displacements"),
        Role::Datatype(side) => (side, "datatype"),
        Role::Datatypes(side) => (side, "datatypes"),
        Role::Peer(Side::Send) => (Side::Both, "destination"),
        Role::Peer(Side::Target) => (Side::Both, "target"),
        Role::Peer(_) => (Side::Both, "source"),
        Role::Tag(side) => (side, "tag"),
        Role::New(resource) => return format!("place for the new {}", self::noun(resource)),
        other => (Side::Both, plain_name(other)),
    };
    match side {
        Side::Send => format!("send {noun}"),
        Side::Receive => format!("receive {noun}"),
        Side::Target => format!("target {noun}"),
        Side::Both => noun.into(),
    }
}

fn plain_name(role: Role) -> &'static str {
    use Role::*;
    match role {
        NewRequest | NewPersistentRequest | Requests => "request",
        Flag => "flag",
        Status => "status",
        CompletedIndex => "index",
        Message => "message",
        Blocks | CompletedCount => "count",
        BlockLength => "block length",
        BlockLengths => "block lengths",
        BlockDispls | BlockOffsets => "displacements",
        Sizes => "sizes",
        Subsizes => "subsizes",
        Starts => "starts",
        OldType => "old datatype",
        OldTypes => "datatypes",
        Etype => "etype",
        Filetype => "filetype",
        Base => "window's memory",
        Size => "window's size",
        DispUnit => "displacement unit",
        _ => resource(role).map_or("argument", noun),
    }
}

/// The kind of object that is passed for a role.
pub(super) fn resource(role: Role) -> Option<Resource> {
    use Role::*;
    Some(match role {
        Freed(resource) => resource,
        Comm => Resource::Comm,
        Op => Resource::Op,
        Group => Resource::Group,
        Window => Resource::Window,
        File => Resource::File,
        Datatype(_) | OldType | CommittedType | Etype | Filetype => Resource::Datatype,
        _ => return None,
    })
}

pub(super) fn noun(resource: Resource) -> &'static str {
    match resource {
        Resource::Comm => "communicator",
        Resource::Datatype => "datatype",
        Resource::Group => "group",
        Resource::Op => "operation",
        Resource::Window => "window",
        Resource::File => "file",
    }
}
