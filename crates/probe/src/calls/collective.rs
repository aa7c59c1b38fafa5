//! Reads those of a collective's arguments that MPI reads on this rank, checks them, and records the call.

use mpi_model::function::{Pattern, Role, Side};

use mpi_model::{Comm, Consequence, Elements, Rank, ReduceOp, Root, Violation};
use trace_format::{Operation, Record};

use super::arguments::Arguments;
use super::buffers;
use super::comms::Known;
use super::context::Context;
use super::requests::Transfer;
use super::session::log;
use crate::abi::abi;
use crate::memory::Access;

pub fn begin(context: &mut Context, known: &Known, pattern: Pattern) -> Transfer {
    let mut arguments = Arguments::default();
    arguments.call.complete = read(context, pattern, &known.comm, &mut arguments).is_some();
    arguments.check_overlaps(context, known.comm.is_inter());
    record(context, known, &mut arguments).with_buffers(context, arguments.accesses)
}

/// Records only the call's place among its communicator's collectives.
pub fn begin_unchecked(context: &mut Context, known: &Known) -> Transfer {
    record(context, known, &mut Arguments::default())
}

fn record(context: &mut Context, known: &Known, arguments: &mut Arguments) -> Transfer {
    let call = arguments.define(context);
    log().write(&Record::Collective {
        call,
        comm: known.slot,
    });
    known.count_collective();
    Transfer::of(Operation::Collective {
        comm: known.slot,
        index: known.collectives,
    })
}

/// `None` at the first argument that is invalid.
fn read(
    context: &mut Context,
    pattern: Pattern,
    comm: &Comm,
    arguments: &mut Arguments,
) -> Option<()> {
    let (invocation, Arguments { call, accesses }) = (context.call, arguments);
    if let Some(root) = invocation.int(Role::Root) {
        call.root = Some(context.accept(comm.check_root(root_from(root)))?);
    }
    let is_marked = |side| invocation.word(Role::Buffer(side)) == Some(abi().MPI_IN_PLACE);
    let in_place = pattern.check_in_place(comm, call.root, is_marked);
    call.in_place = context.accept(in_place.map_err(Violation::InPlace))?;
    if pattern == Pattern::ReduceScatter {
        call.shares = buffers::counts(context, Side::Receive, comm.size)?;
    }
    for (side, access) in [Side::Send, Side::Receive].into_iter().zip(&mut *accesses) {
        let is_ignored = match call.in_place {
            true => side == pattern.in_place_sides()[0],
            false => (pattern, side, comm.rank) == (Pattern::Exscan, Side::Receive, Rank(0)),
        };
        let Some(blocks) = pattern
            .blocks(side, comm, call.root)
            .filter(|_| !is_ignored)
        else {
            continue;
        };
        let shares = || call.shares.iter().copied().cycle().take(comm.size as usize);
        let counts = match pattern {
            Pattern::ReduceScatter if side == Side::Send || call.in_place => {
                vec![shares().sum::<Elements>()]
            }
            Pattern::ReduceScatter => vec![shares().nth(comm.rank.0 as usize)?],
            _ => buffers::counts(context, side, blocks)?,
        };
        context.harmful |= access
            .insert(buffers::read(context, side, blocks, counts)?)
            .buffer
            .overruns();
    }
    if invocation.function.has(Role::Op) && accesses.iter().any(Option::is_some) {
        let operand = accesses
            .iter()
            .flat_map(Option::as_deref)
            .find(|access| !access.is_empty());
        call.op = Some(read_op(context, operand)?);
    }
    Some(())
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
    let handle = context.not_null(Role::Op, context.call.handle(Role::Op)?, abi.MPI_OP_NULL)?;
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
