//! Reads those of a collective's arguments that MPI reads on this rank, checks them, and records the call.

use std::sync::Arc;

use mpi_model::function::{Pattern, Resource, Role, Side};
use mpi_model::{Buffer, Consequence, Displs, Elements, Neighbor, Rank, ReduceOp, Root, Violation};
use trace_format::Operation;

use super::comms;
use super::context::Context;
use super::prepared::Known;
use super::prepared::Prepared;
use super::transfer::Transfer;
use super::{buffers, capture, operations, resources};
use crate::abi::{abi, topology};
use crate::memory::{Access, ProgramType};

/// Records the call's place among its communicator's collectives. Gives the communicator as it stood before.
pub fn begin(
    context: &Context,
    prepared: &Arc<Prepared>,
    known: Known,
    transfer: &mut Transfer,
) -> Known {
    let known = known.count_collective();
    let operation = Operation::Collective {
        comm: known.slot,
        index: known.collectives,
    };
    transfer.operations[0] = Some(operation);
    transfer.numbers[0] = prepared
        .id
        .and_then(|id| operations::begin(context.thread, id, operation, None));
    transfer.collecting = capture::begin(context, prepared, &known);
    known
}

pub fn prepare(context: &mut Context, prepared: &mut Prepared, pattern: Pattern) -> Option<()> {
    let (call, comm) = (
        context.call,
        prepared.comm.insert(comms::lookup(context)?).comm,
    );
    if let Some(root) = call.int(Role::Root) {
        prepared.arguments.root = Some(context.accept(comm.check_root(root_from(root)))?);
    }
    let root = prepared.arguments.root;
    let is_marked = |side| call.word(Role::Buffer(side)) == Some(abi().MPI_IN_PLACE);
    let in_place = context.accept(
        pattern
            .check_in_place(&comm, root, is_marked)
            .map_err(Violation::InPlace),
    )?;
    prepared.arguments.in_place = in_place;
    if pattern == Pattern::ReduceScatter {
        prepared.arguments.shares =
            buffers::counts(context, Side::Receive, comm.size, &mut prepared.arrays)?;
    }
    for side in [Side::Send, Side::Receive] {
        let is_ignored = match in_place {
            true => side == pattern.in_place_sides()[0],
            false => (pattern, side, comm.rank) == (Pattern::Exscan, Side::Receive, Rank(0)),
        };
        let Some(blocks) = pattern.blocks(side, &comm, root).filter(|_| !is_ignored) else {
            continue;
        };
        let mut shares = prepared
            .arguments
            .shares
            .iter()
            .copied()
            .cycle()
            .take(comm.size as usize);
        let counts = match pattern {
            Pattern::ReduceScatter if side == Side::Send || in_place => {
                vec![shares.sum::<Elements>()]
            }
            Pattern::ReduceScatter => vec![shares.nth(comm.rank.index())?],
            _ => buffers::counts(context, side, blocks, &mut prepared.arrays)?,
        };
        let access = buffers::read(context, side, blocks, counts, &mut prepared.arrays)?;
        prepared.set_side(context, access);
    }
    if call.function.has(Role::Op) && prepared.buffers().next().is_some() {
        let op = read_op(
            context,
            prepared.buffers().find(|access| !access.is_empty()),
        )?;
        prepared.arguments.op = Some(op);
    }
    prepared.check_alias(context, comm.is_inter());
    Some(())
}

pub fn prepare_neighborhood(
    context: &mut Context,
    prepared: &mut Prepared,
    pattern: Pattern,
) -> Option<()> {
    let known = *prepared.comm.insert(comms::lookup(context)?);
    let all = topology::neighbors(known.handle, known.comm.rank)?;
    for (side, neighbors) in [Side::Send, Side::Receive].into_iter().zip(&all) {
        let is_shared = (pattern, side) == (Pattern::Allgather, Side::Send);
        let blocks = if is_shared {
            neighbors.iter().flatten().count().min(1)
        } else {
            neighbors.len()
        } as u32;
        let counts = buffers::counts(context, side, blocks, &mut prepared.arrays)?;
        let mut buffer = buffers::layout(context, side, blocks, counts, &mut prepared.arrays)?;
        if !is_shared && neighbors.contains(&None) {
            empty_blocks_of_nobody(&mut buffer, neighbors);
        }
        let access = buffers::locate(context, Role::Buffer(side), buffer)?;
        prepared.set_side(context, access);
    }
    prepared.arguments.neighbors = all;
    prepared.check_alias(context, true);
    Some(())
}

/// MPI leaves the block of MPI_PROC_NULL alone, but keeps its place.
fn empty_blocks_of_nobody(buffer: &mut Buffer<ProgramType>, neighbors: &[Option<Neighbor>]) {
    if buffer.displs == Displs::Consecutive {
        let starts = (0..neighbors.len() as i64)
            .map(|block| Elements(block.saturating_mul(buffer.count(0).0)));
        buffer.displs = Displs::InExtents(starts.collect());
    }
    let count = |(block, neighbor): (usize, &Option<Neighbor>)| {
        neighbor.map_or(Elements(0), |_| buffer.count(block))
    };
    buffer.counts = neighbors.iter().enumerate().map(count).collect();
}

fn root_from(argument: i32) -> Root {
    match argument {
        0.. => Root::Rank(Rank(argument as u32)),
        _ if argument == abi().MPI_ROOT => Root::MpiRoot,
        _ if argument == abi().MPI_PROC_NULL => Root::ProcNull,
        _ => Root::Negative(argument),
    }
}

/// `operand` is `None` if the call reduces nothing on this rank, and then any datatype will do.
fn read_op(context: &mut Context, operand: Option<&Access>) -> Option<ReduceOp> {
    let abi = abi();
    let handle = context.call.handle(Role::Op)?;
    resources::check(context, Role::Op, Resource::Op, handle)?;
    if handle == abi.MPI_REPLACE || handle == abi.MPI_NO_OP {
        return context.reject(Violation::OneSidedOp {
            replace: handle == abi.MPI_REPLACE,
        });
    }
    let op = abi.reduce_op(handle);
    match operand.map(|access| Violation::check_op(op, &access.buffer.datatype(0).decoded)) {
        Some(Err(violation)) if violation.consequence() == Consequence::Harmful => {
            return context.reject(violation);
        }
        Some(Err(violation)) => context.report(violation),
        _ => {}
    }
    Some(op)
}
