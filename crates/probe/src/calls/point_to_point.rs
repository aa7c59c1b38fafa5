//! Follows a point-to-point call far enough to know whom it waits for. Its arguments are left for MPI to judge.

use mpi_model::function::{Role, Side};
use mpi_model::{Buffer, Elements, Rank};
use trace_format::Operation;

use super::context::Context;
use super::requests::Transfer;
use super::{comms, datatypes};
use crate::abi::abi;
use crate::memory::Access;

pub fn begin(context: &mut Context) -> Option<Transfer> {
    let (call, comm) = (context.call, comms::lookup(context)?.slot);
    let (mut transfer, mut accesses) = (Transfer::default(), [None, None]);
    for (side, access) in [Side::Send, Side::Receive].into_iter().zip(&mut accesses) {
        let Some(peer) = call
            .int(Role::Peer(side))
            .filter(|&peer| peer != abi().MPI_PROC_NULL)
        else {
            continue;
        };
        // The wildcards are below zero in every MPI.
        let (peer, tag) = (
            peer.try_into().ok().map(Rank),
            call.int(Role::Tag(side))?.try_into().ok(),
        );
        transfer.operations.push(match side {
            Side::Send => Operation::Send { comm, peer, tag },
            _ => Operation::Receive { comm, peer, tag },
        });
        // A buffer that is sent and then replaced counts as received into.
        let is_replaced = side == Side::Send && call.function.has(Role::Buffer(Side::Both));
        if let Some(pointer) = call.word(Role::Buffer(side)).filter(|_| !is_replaced)
            && let Some(count @ Elements(1..)) = call.count(Role::Count(side))
        {
            let role = Role::Datatype(side);
            let buffer =
                Buffer::single(count, datatypes::lookup(context, role, call.handle(role)?)?);
            *access = Some(Access::new(pointer, side == Side::Receive, buffer));
        }
    }
    // A receive may name more room than its message needs, so only its first byte is surely its own.
    if let [_, Some(received)] = &mut accesses {
        received.span.end = received.span.start + 1;
    }
    Some(transfer.with_buffers(context, accesses))
}
