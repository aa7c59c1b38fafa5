//! Checks a send, a receive or a probe, and records its messages.

use std::sync::Arc;

use mpi_model::function::{Mode, Role, Side};
use mpi_model::{Rank, Violation};
use trace_format::{Completion, Operation, Record};

use super::comms;
use super::context::Context;
use super::prepared::Known;
use super::prepared::Prepared;
use super::thread::Probed;
use super::thread::Thread;
use super::transfer::Transfer;
use super::transfer::post;
use super::{operations, session};
use crate::abi::status::Status;
use crate::abi::{Invocation, abi};

pub fn prepare(context: &mut Context, prepared: &mut Prepared) -> Option<()> {
    let call = context.call;
    // MPI_Mrecv has no communicator: its message was matched by an earlier probe.
    if !call.function.has(Role::Comm) {
        context.is_repeatable = false;
        return match call.handle_at(Role::Message, 0)? == abi().MPI_MESSAGE_NO_PROC {
            true => Some(()),
            false => prepared.read_side(context, Side::Receive),
        };
    }
    let known = *prepared.comm.insert(comms::lookup(context)?);
    let mut messages = [None, None];
    for (side, message) in [Side::Send, Side::Receive].into_iter().zip(&mut messages) {
        if call
            .int(Role::Peer(side))
            .is_some_and(|peer| peer != abi().MPI_PROC_NULL)
        {
            *message = Some(operation(context, side, &known)?);
            if call.function.has_buffer() {
                prepared.read_side(context, side)?;
            }
        }
    }
    prepared.messages = messages;
    if !call.function.has(Role::Buffer(Side::Both)) {
        prepared.check_alias(context, true);
    }
    Some(())
}

/// The rank that the call names for this side. If it is invalid that is reported, and MPI is left to refuse the call.
pub fn peer(context: &mut Context, side: Side, known: &Known) -> Option<Rank> {
    let (role, peers) = (Role::Peer(side), known.comm.peers());
    let peer = context.call.int(role)?;
    match u32::try_from(peer) {
        Ok(rank) if rank < peers => Some(Rank(rank)),
        _ => context.reject(Violation::InvalidPeer { role, peer, peers }),
    }
}

fn operation(context: &mut Context, side: Side, known: &Known) -> Option<Operation> {
    let (call, comm, role, greatest) = (
        context.call,
        known.slot,
        Role::Tag(side),
        session::greatest_tag(),
    );
    let is_wildcard = |role, wildcard| side == Side::Receive && call.int(role) == Some(wildcard);
    let peer = match is_wildcard(Role::Peer(side), abi().MPI_ANY_SOURCE) {
        true => None,
        false => Some(peer(context, side, known)?),
    };
    let tag = match call.int(role)? {
        _ if is_wildcard(role, abi().MPI_ANY_TAG) => None,
        tag if (0..=greatest).contains(&tag) => Some(tag as u32),
        tag => {
            return context.reject(Violation::InvalidTag {
                role,
                tag,
                greatest,
            });
        }
    };
    Some(match side {
        Side::Send => Operation::Send { comm, peer, tag },
        _ => Operation::Receive { comm, peer, tag },
    })
}

pub fn begin(context: &mut Context, prepared: &Arc<Prepared>, mode: Mode, transfer: &mut Transfer) {
    let call = context.call;
    match (mode, prepared.messages[1]) {
        (Mode::Probe, _) => transfer.operations = prepared.messages,
        // It is recorded only if it finds a message.
        (Mode::MatchedProbe, Some(operation @ Operation::Receive { peer, tag, .. }))
            if call.function.is_poll() =>
        {
            operations::enter(context.thread, operation);
            (transfer.operations, transfer.is_wildcard) =
                (prepared.messages, peer.is_none() || tag.is_none());
        }
        (Mode::MatchedReceive, _) => {
            if let Some((probe, call)) = call
                .handle_at(Role::Message, 0)
                .and_then(operations::take_probe)
                .zip(prepared.id)
            {
                operations::write(probe, |later| Record::MatchedReceive { later, call });
            }
            transfer.operations[0] = Some(Operation::Unknown);
        }
        _ => post(context.thread, prepared, transfer),
    }
    if call.function.has_buffer() {
        transfer.add_buffers(prepared, call.function.is_nonblocking());
    }
}

/// After a call that has not failed, and that has found a message if it is a probe.
pub fn end(
    thread: &mut Thread,
    call: &Invocation,
    prepared: &Prepared,
    mode: Mode,
    transfer: &mut Transfer,
    has_status: bool,
) {
    if call.function.is_nonblocking() || call.function.is_persistent() {
        return;
    }
    let status = Status::of(call, 0);
    match (mode, prepared.messages[1]) {
        (Mode::Probe, Some(Operation::Receive { comm, peer, tag }))
            if peer.is_none() || call.function.is_poll() =>
        {
            let from = peer.or_else(|| Some(status?.envelope()?.0));
            thread.probed = Some(Probed {
                comm,
                from,
                any_source: peer.is_none(),
                any_tag: tag.is_none(),
            });
        }
        (Mode::MatchedProbe, _) => {
            if call.function.is_poll() {
                post(thread, prepared, transfer);
            }
            if let Some((message, probe)) =
                call.handle_at(Role::Message, 0).zip(transfer.numbers[1])
            {
                operations::add_probe(message, probe);
            }
        }
        _ => {}
    }
    if !transfer.record_received(status, has_status) {
        transfer.record_completion(Completion::Unknown);
    }
}
