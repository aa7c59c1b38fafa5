//! Checks one-sided communication as far as one rank can: a window's memory, its epochs, and each origin buffer.
//! The collector judges what a call does at its target.

use std::sync::{Arc, LazyLock, Mutex};

use mpi_model::function::{Resource, Role, Side, Synchronization};
use mpi_model::{Buffer, Bytes, Elements, EpochCall, Epochs, Rank, Violation};
use rustc_hash::FxHashMap;
use trace_format::{CommSlot, Fault, Operation, Record};

use super::comms;
use super::context::Context;
use super::in_flight::{Clash, WatchId, in_flight};
use super::prepared::Known;
use super::prepared::Prepared;
use super::session::log;
use super::transfer::Transfer;
use super::{buffers, datatypes, point_to_point, resources};
use crate::abi::query::Group;
use crate::abi::{Invocation, abi};
use crate::lock;
use crate::memory::stack_in_use;

/// Origin buffers watched for one target in one epoch.
const MAX_WATCHED: usize = 1 << 16;

#[derive(Default)]
struct Window {
    epochs: Epochs,
    /// The buffers of the calls that have not completed, by target.
    origins: FxHashMap<Rank, Vec<WatchId>>,
    memory: Option<WatchId>,
}

static WINDOWS: LazyLock<Mutex<FxHashMap<CommSlot, Window>>> = LazyLock::new(Mutex::default);

fn disp_unit(call: &Invocation) -> i64 {
    call.count(Role::DispUnit).map_or(1, |unit| unit.0)
}

/// For a call that makes a window, or attaches memory to one.
pub fn prepare_memory(context: &mut Context, prepared: &mut Prepared) -> Option<()> {
    let call = context.call;
    prepared.comm = Some(comms::lookup(context)?);
    let size = call.word(Role::Size).unwrap_or(0) as i64;
    for (role, value, least) in [(Role::Size, size, 0), (Role::DispUnit, disp_unit(call), 1)] {
        if value < least {
            return context.reject(Violation::TooSmall { role, value, least });
        }
    }
    // A window may start at MPI_BOTTOM, for displacements that are addresses.
    if call
        .word(Role::Base)
        .is_some_and(|base| base != 0 || size < 1 << 32)
    {
        let bytes = Buffer::single(Elements(size), datatypes::byte(context)?);
        let access = buffers::locate(context, Role::Base, bytes)?;
        prepared.set_side(context, access);
    }
    Some(())
}

/// After the call that made the window.
pub fn add(call: &Invocation, prepared: &Arc<Prepared>, window: CommSlot) -> Option<()> {
    let memory = in_flight().watch(prepared, Clash::default());
    lock(&WINDOWS).insert(
        window,
        Window {
            memory,
            ..Window::default()
        },
    );
    log().write(&Record::Window {
        window,
        call: prepared.id?,
        bytes: call.word(Role::Size).map(|size| Bytes(size as i64)),
        disp_unit: Bytes(disp_unit(call)),
    });
    Some(())
}

fn is_for_nobody(call: &Invocation) -> bool {
    call.int(Role::Peer(Side::Target)) == Some(abi().MPI_PROC_NULL)
}

pub fn prepare_access(context: &mut Context, prepared: &mut Prepared) -> Option<()> {
    let (call, known) = (context.call, *prepared.comm.insert(comms::lookup(context)?));
    if is_for_nobody(call) {
        return Some(());
    }
    point_to_point::peer(context, Side::Target, &known)?;
    let op = call.handle(Role::Op);
    if let Some(op) = op {
        resources::check(context, Role::Op, Resource::Op, op)?;
    }
    for side in [Side::Send, Side::Receive] {
        if call.function.has(Role::Buffer(side))
            && !(side == Side::Send && op == Some(abi().MPI_NO_OP))
        {
            prepared.read_side(context, side)?;
        }
    }
    let counts = buffers::counts(context, Side::Target, 1, &mut prepared.arrays)?;
    let remote = buffers::layout(context, Side::Target, 1, counts, &mut prepared.arrays)?;
    prepared.arguments.remote = remote.map_datatypes(|datatype| Some(datatype.id));
    Some(())
}

pub fn begin_access(context: &mut Context, prepared: &Arc<Prepared>, transfer: &mut Transfer) {
    let call = context.call;
    let (Some(known), Some(id), Some(_)) = (prepared.comm, prepared.id, &prepared.arguments.remote)
    else {
        return;
    };
    let target = Rank(call.int(Role::Peer(Side::Target)).unwrap_or(0) as u32);
    let mut windows = lock(&WINDOWS);
    let window = windows.entry(known.slot).or_default();
    let fenced = window.epochs.is_fenced(target);
    if let Err(misuse) = window.epochs.apply(&EpochCall::Access(target)) {
        context.report(Violation::Epoch(misuse));
    }
    let disp = call.word(Role::TargetDisp).unwrap_or(0) as i64;
    log().write(&Record::OneSided {
        call: id,
        window: known.slot,
        target,
        disp,
        fenced,
    });

    let watched = window.origins.entry(target).or_default();
    if watched.len() == MAX_WATCHED && call.function.is_nonblocking() {
        watched.retain(|&id| in_flight().contains(id));
    }
    let has_room = watched.len() < MAX_WATCHED;
    if !has_room {
        log().fault(prepared.at, Fault::TooManyPending);
    }
    transfer.add_buffers(prepared, has_room);
    transfer.operations[0] = Some(Operation::Unknown);
    watched.extend(transfer.watch);
}

/// The ranks in the window of the call's group.
fn group(context: &mut Context, known: &Known) -> Option<Vec<Rank>> {
    let handle = context.call.handle(Role::Group)?;
    let group = Group::borrowed(context.not_null(Role::Group, handle, abi().MPI_GROUP_NULL)?);
    let ranks = match group.size() {
        0 => Vec::new(),
        size => group.ranks_in(&Group::of_window(known.handle), size)?,
    };
    Some(ranks.into_iter().map(|rank| Rank(rank as u32)).collect())
}

fn epoch_call(
    context: &mut Context,
    known: &Known,
    synchronization: Synchronization,
) -> Option<EpochCall> {
    let call = context.call;
    let target = match call.function.has(Role::Peer(Side::Target)) {
        _ if is_for_nobody(call) || call.function.is_poll() => return None,
        true => Some(point_to_point::peer(context, Side::Target, known)?),
        false => None,
    };
    let asserts = |mode: i32| {
        call.int(Role::Assert)
            .is_some_and(|modes| modes & mode != 0)
    };
    Some(match synchronization {
        Synchronization::Fence => EpochCall::Fence {
            no_precede: asserts(abi().MPI_MODE_NOPRECEDE),
            no_succeed: asserts(abi().MPI_MODE_NOSUCCEED),
        },
        Synchronization::Lock => EpochCall::Lock(target),
        Synchronization::Unlock => EpochCall::Unlock(target),
        Synchronization::Flush => EpochCall::Flush {
            target,
            local: false,
        },
        Synchronization::FlushLocal => EpochCall::Flush {
            target,
            local: true,
        },
        Synchronization::Start => EpochCall::Start(group(context, known)?),
        Synchronization::Complete => EpochCall::Complete,
        Synchronization::Post => EpochCall::Post(group(context, known)?),
        Synchronization::Wait => EpochCall::Wait,
    })
}

fn apply(context: &mut Context, window: CommSlot, call: EpochCall) {
    if let Err(misuse) = lock(&WINDOWS)
        .entry(window)
        .or_default()
        .epochs
        .apply(&call)
    {
        context.report(Violation::Epoch(misuse));
    }
    log().write(&Record::Epoch { window, call });
}

/// Visits the lists of origin buffers that the call completes.
fn completed(
    call: &Invocation,
    window: CommSlot,
    synchronization: Synchronization,
    visit: impl FnMut(&mut Vec<WatchId>),
) {
    use Synchronization::*;
    if matches!(
        synchronization,
        Fence | Unlock | Flush | FlushLocal | Complete
    ) && let Some(window) = lock(&WINDOWS).get_mut(&window)
    {
        match call.int(Role::Peer(Side::Target)) {
            Some(target) => window
                .origins
                .get_mut(&Rank(target as u32))
                .into_iter()
                .for_each(visit),
            None => window.origins.values_mut().for_each(visit),
        }
    }
}

pub fn begin_sync(context: &mut Context, prepared: &Prepared, synchronization: Synchronization) {
    if let Some(known) = prepared.comm
        && let Some(call) = epoch_call(context, &known, synchronization)
    {
        apply(context, known.slot, call);
        completed(context.call, known.slot, synchronization, |ids| {
            ids.iter().for_each(|&id| _ = in_flight().look(id))
        });
    }
}

/// After a call that has succeeded, and that has closed its epoch if it is MPI_Win_test.
pub fn end_sync(call: &Invocation, prepared: &Prepared, synchronization: Synchronization) {
    let Some(Known { slot, .. }) = prepared.comm else {
        return;
    };
    if call.function.is_poll() {
        // MPI would have refused the call if no epoch had been open.
        let _ = lock(&WINDOWS)
            .entry(slot)
            .or_default()
            .epochs
            .apply(&EpochCall::Wait);
    }
    let stack = stack_in_use(call);
    completed(call, slot, synchronization, |ids| {
        ids.drain(..)
            .for_each(|id| in_flight().end(id, &stack, None))
    });
}

pub fn begin_free(context: &mut Context, prepared: &Prepared) {
    prepared
        .comm
        .inspect(|known| apply(context, known.slot, EpochCall::Free));
}

/// After the call that freed whatever was in this slot.
pub fn forget(call: &Invocation, slot: CommSlot) {
    if let Some(window) = lock(&WINDOWS).remove(&slot) {
        window
            .origins
            .into_values()
            .flatten()
            .for_each(|id| in_flight().release(id));
        window
            .memory
            .inspect(|&id| in_flight().end(id, &stack_in_use(call), None));
    }
}
