//! Reads those of a collective's arguments that MPI reads on this rank, checks them, and records the call.

use mpi_model::function::{Pattern, Role, Side};
use mpi_model::memory::Memory;
use mpi_model::{Bytes, Call, Comm, Consequence, Elements, Rank, ReduceOp, Root, Violation};
use trace_format::{DatatypeId, Operation, Record};

use super::buffers;
use super::comms::Known;
use super::context::Context;
use super::requests::{self, Transfer};
use super::session::log;
use crate::abi::abi;
use crate::memory::{self, Access, Accesses};

/// The arguments read so far.
#[derive(Default)]
struct Arguments {
    /// Its buffers are filled in from `accesses` only if the call has to be written out.
    call: Call<DatatypeId>,

    accesses: Accesses,
}

pub fn begin(context: &mut Context, known: &Known, pattern: Pattern) -> Transfer {
    let mut arguments = Arguments::default();
    arguments.call.complete = read(context, pattern, &known.comm, &mut arguments).is_some();
    // A buffer that overruns into its neighbour is one fault, not two.
    if !arguments
        .accesses
        .iter()
        .flatten()
        .any(|access| access.buffer.overruns())
    {
        if let [Some(sent), Some(received)] = &arguments.accesses
            && sent.overlaps(received)
        {
            context.report(Violation::Alias {
                inter: known.comm.is_inter(),
            });
        }
        requests::check_reuse(context.site, &arguments.accesses);
    }
    record(context, known, &mut arguments).with_buffers(context, arguments.accesses)
}

/// Records only the call's place among its communicator's collectives.
pub fn begin_unchecked(context: &mut Context, known: &Known) -> Transfer {
    record(context, known, &mut Arguments::default())
}

fn record(
    context: &mut Context,
    known: &Known,
    Arguments { call, accesses }: &mut Arguments,
) -> Transfer {
    // A loop that fills a long array step by step is one call, so a pointer's offset counts only if it overruns.
    let mut offsets = [Bytes(0); 2];
    swap_offsets(accesses, &mut offsets);
    let buffers = accesses
        .each_ref()
        .map(|side| side.as_ref().map(|access| &access.buffer));
    let (id, is_new) = context.thread.call_id(&(context.site, &*call, buffers));
    swap_offsets(accesses, &mut offsets);
    if is_new {
        let [send, receive] = accesses.each_mut().map(|side| {
            let access = side.as_mut()?;
            memory::name_pointers(&context.stack, access);
            access.buffer.map_datatypes(|datatype| Some(datatype.id))
        });
        let call = Call {
            send,
            receive,
            ..std::mem::take(call)
        };
        log().write(&Record::Call {
            id,
            site: context.site,
            call,
        });
    }
    log().write(&Record::Collective {
        call: id,
        comm: known.slot,
    });
    known.count_collective();
    Transfer::of(Operation::Collective {
        comm: known.slot,
        index: known.collectives,
    })
}

fn swap_offsets(accesses: &mut Accesses, offsets: &mut [Bytes; 2]) {
    for (access, offset) in accesses.iter_mut().flatten().zip(offsets) {
        if let Memory::Known(region) = &mut access.buffer.memory
            && !region.overrun
        {
            std::mem::swap(&mut region.offset, offset);
        }
    }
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
        *access = Some(buffers::read(context, side, blocks, counts)?);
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
