//! Checks a point-to-point call's arguments, and records its messages in the order in which MPI matches them.

use mpi_model::function::{Role, Side};
use mpi_model::{Comm, Rank, Violation};
use trace_format::{CallId, CommSlot, Failure, Operation, Record};

use super::arguments::Arguments;
use super::context::Context;
use super::messages;
use super::requests::Transfer;
use super::session::log;
use super::{buffers, comms};
use crate::abi::{Invocation, abi};

pub fn begin(context: &mut Context) -> Option<Transfer> {
    let function = context.call.function;
    // MPI_Mrecv has no communicator: its message was matched by an earlier probe.
    let known = match function.has(Role::Comm) {
        true => Some(comms::lookup(context)?),
        false => None,
    };
    let (mut transfer, mut arguments) = (Transfer::default(), Arguments::default());
    arguments.call.complete = true;
    for (side, access) in [Side::Send, Side::Receive]
        .into_iter()
        .zip(&mut arguments.accesses)
    {
        let peer = context.call.int(Role::Peer(side));
        if let Some(known) = known {
            let Some(peer) = peer.filter(|&peer| peer != abi().MPI_PROC_NULL) else {
                continue;
            };
            transfer
                .operations
                .push(operation(context, side, peer, known.slot, &known.comm));
        }
        // The message of MPI_Mrecv may be from MPI_PROC_NULL, which needs no buffer.
        let is_given = context
            .call
            .word(Role::Buffer(side))
            .is_some_and(|at| at != 0 || known.is_some());
        if is_given {
            *access = buffers::counts(context, side, 1)
                .and_then(|count| buffers::read(context, side, 1, count));
            arguments.call.complete &= access.is_some();
        }
    }
    // A receive does harm only if its message is too long for the buffer, which this rank cannot know.
    context.harmful |= arguments.accesses[0]
        .as_ref()
        .is_some_and(|sent| sent.buffer.overruns());
    let call = (function.has_buffer() && (known.is_none() || !transfer.operations.is_empty()))
        .then(|| arguments.define(context));
    match known {
        Some(known) if function.is_persistent() || function.has(Role::Message) => {
            messages::give_up(known.slot)
        }
        Some(known) if let Some(call) = call => record(context, call, known.slot, &mut transfer),
        Some(_) => {}
        None => transfer.operations.push(Operation::Unknown),
    }
    // Making a persistent request moves no data, and waits for nobody.
    if function.is_persistent() {
        return Some(Transfer::default());
    }
    if function.has(Role::Buffer(Side::Both)) && arguments.accesses[1].is_some() {
        arguments.accesses[0] = None;
    }
    // A receive may name more room than its message needs, so only its first byte is surely its own.
    if let [_, Some(received)] = &mut arguments.accesses
        && !received.is_empty()
    {
        received.span.end = received.span.start + 1;
    }
    // MPI_IN_PLACE is no remedy here, just as on an intercommunicator.
    arguments.check_overlaps(context, true);
    Some(transfer.with_buffers(context, arguments.accesses))
}

/// One side's peer and tag. If either is invalid it is reported, and MPI is left to refuse the call.
fn operation(
    context: &mut Context,
    side: Side,
    peer: i32,
    slot: CommSlot,
    comm: &Comm,
) -> Operation {
    let (tag, peers) = (context.call.int(Role::Tag(side)).unwrap_or(0), comm.peers());
    let is_wildcard = |given, wildcard| side == Side::Receive && given == wildcard;
    let rank = u32::try_from(peer)
        .ok()
        .filter(|&rank| rank < peers)
        .map(Rank);
    if rank.is_none() && !is_wildcard(peer, abi().MPI_ANY_SOURCE) {
        context.report(Violation::InvalidPeer {
            role: Role::Peer(side),
            peer,
            peers,
        });
    } else if tag < 0 && !is_wildcard(tag, abi().MPI_ANY_TAG) {
        context.report(Violation::InvalidTag {
            role: Role::Tag(side),
            tag,
        });
    } else if side == Side::Send {
        return Operation::Send {
            comm: slot,
            peer: rank,
            tag: tag.try_into().ok(),
        };
    } else {
        return Operation::Receive {
            comm: slot,
            peer: rank,
            tag: tag.try_into().ok(),
        };
    }
    Operation::Unknown
}

fn record(context: &mut Context, call: CallId, comm: CommSlot, transfer: &mut Transfer) {
    if !messages::is_followed(comm, context.thread) {
        return;
    }
    for operation in &transfer.operations {
        match *operation {
            Operation::Send {
                peer: Some(to),
                tag: Some(tag),
                ..
            } => log().write(&Record::Send {
                call,
                comm,
                to,
                tag,
            }),
            Operation::Receive { peer, tag, .. } => {
                let receive = messages::post_receive(call, comm, peer, tag);
                let is_uncertain = receive.is_wildcard() || context.call.function.is_nonblocking();
                transfer.receive = is_uncertain.then_some(receive);
            }
            _ => messages::give_up(comm),
        }
    }
}

/// A truncated receive has taken its message. After any other failure there is no telling what was sent or received.
pub fn fail(call: &Invocation, transfer: &Transfer, failure: &Failure) {
    if let Failure::Error {
        truncated: true, ..
    } = failure
    {
        return transfer
            .receive
            .into_iter()
            .for_each(|receive| receive.complete(call, 0));
    }
    for operation in &transfer.operations {
        if let Operation::Send { comm, .. } | Operation::Receive { comm, .. } = *operation {
            messages::give_up(comm);
        }
    }
}
