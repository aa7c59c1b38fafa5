//! Hands what the probe found in one process's own arguments to the rule that words it.

use std::rc::Rc;

use mpi_model::function::{Role, Side};
use mpi_model::{Fit, ProcessId, Violation};

use super::{
    array_length, buffer_alias, in_place_misuse, invalid_argument, invalid_root, negative_count,
    type_mismatch,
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
            InvalidTag { role, tag } => invalid_argument::tag(subject, role, tag),
            FreedComm => invalid_argument::freed_comm(subject),
            Uncommitted(role) => invalid_argument::uncommitted(subject, role),
            InvalidRoot { root, peers, inter } => {
                invalid_root::finding(subject, root, peers, inter)
            }
            NegativeCount { role, count, peer } => {
                let peer = peer.zip(peers).map(|(peer, peers)| peers.name(&[peer]));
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
        Role::Peer(_) => (Side::Both, "source"),
        Role::Tag(side) => (side, "tag"),
        Role::Op => (Side::Both, "operation"),
        Role::Comm | Role::CommPointer => (Side::Both, "communicator"),
        Role::NewRequest | Role::NewPersistentRequest | Role::Requests => (Side::Both, "request"),
        _ => (Side::Both, "argument"),
    };
    match side {
        Side::Send => format!("send {noun}"),
        Side::Receive => format!("receive {noun}"),
        Side::Both => noun.into(),
    }
}
