//! Hands what the probe found in one process's own arguments to the rule that words it.

use std::rc::Rc;

use mpi_model::function::{Resource, Role, Side};
use mpi_model::{Fit, ProcessId, Rank, Violation};

use super::{
    array_length, buffer_alias, buffer_overrun, epoch_misuse, in_place_misuse, invalid_argument,
    invalid_root, negative_count, type_mismatch,
};
use crate::traced::{Found, Peers, Site};
use crate::words;

pub struct WrongArgument<'a> {
    pub site: &'a Rc<Site>,
    pub process: ProcessId,
    /// Of the call's communicator, if that is valid.
    pub peers: Option<Peers<'a>>,
    pub violation: &'a Violation,
}

impl From<WrongArgument<'_>> for Found {
    fn from(
        WrongArgument {
            site,
            process,
            peers,
            violation,
        }: WrongArgument,
    ) -> Self {
        use Violation::*;
        let subject = &words::capital(words::process(process));
        let rank_name = |rank: Rank| {
            peers
                .as_ref()
                .map_or(format!("rank {rank}"), |peers| peers.name(&[rank]))
        };
        let finding = match *violation {
            NullPointer(role) => invalid_argument::null_pointer(subject, role),
            NullHandle(role) => invalid_argument::null_handle(subject, role),
            NullBuffer {
                role,
                writes,
                bytes,
            } => invalid_argument::null_buffer(subject, role, writes, bytes),
            UndefinedOp {
                op,
                ref datatype,
                nonstandard,
            } => {
                let fit = if nonstandard {
                    Fit::Nonstandard
                } else {
                    Fit::Undefined
                };
                invalid_argument::undefined_op(subject, op, datatype, fit)
            }
            OneSidedOp { replace: true } => invalid_argument::one_sided_op(subject, "MPI_REPLACE"),
            OneSidedOp { replace: false } => invalid_argument::one_sided_op(subject, "MPI_NO_OP"),
            DerivedReduction(op) => invalid_argument::derived_reduction(subject, op),
            InvalidPeer { role, peer, peers } => invalid_argument::peer(subject, role, peer, peers),
            InvalidTag {
                role,
                tag,
                greatest,
            } => invalid_argument::tag(subject, role, tag, greatest),
            Unmapped { role, offset } => buffer_overrun::unmapped(subject, role, offset),
            ShortStatus {
                ref variable,
                bytes,
                needed,
            } => buffer_overrun::short_status(subject, site, variable.as_deref(), bytes, needed),
            TooSmall { role, value, least } => {
                invalid_argument::too_small(subject, role, value, least)
            }
            SubarrayOutside {
                dimension,
                start,
                subsize,
                size,
            } => invalid_argument::subarray(subject, dimension, [start, subsize, size]),
            BeforeInit => invalid_argument::before_init(subject),
            AfterFinalize => invalid_argument::after_finalize(subject),
            CollectiveRequest => invalid_argument::collective_request(subject),
            NotStartable => invalid_argument::not_startable(subject),
            Epoch(misuse) => epoch_misuse::finding(subject, misuse, rank_name),
            View(misuse) => invalid_argument::view(subject, misuse),
            FreedComm => invalid_argument::freed_comm(subject),
            Uncommitted(role) => invalid_argument::uncommitted(subject, role),
            InvalidRoot { root, peers, inter } => {
                invalid_root::finding(subject, root, peers, inter)
            }
            NegativeCount { role, count, peer } => {
                // A neighbourhood collective's counts are not numbered by rank.
                let peer = peer.filter(|_| site.pattern().is_some()).map(rank_name);
                negative_count::finding(subject, role, count, peer)
            }
            ShortArray {
                role,
                ref variable,
                entries,
                needed,
            } => array_length::finding(subject, role, variable.as_deref(), entries, needed),
            WideArray {
                role,
                ref variable,
                ref declared,
            } => type_mismatch::wide_array(subject, role, variable, declared.as_deref()),
            Alias { inter } => buffer_alias::finding(subject, inter),
            InPlace(misuse) => in_place_misuse::finding(subject, misuse),
        };
        Self::new(site, [process], finding)
    }
}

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
