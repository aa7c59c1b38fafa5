//! Hands what the probe found in one process's own arguments to the rule that words it.

use std::rc::Rc;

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
