//! The three steps of a call that is followed: its arguments are checked, it begins, and it ends.
//! Each step hands the call to the module for its kind.

use std::ffi::c_int;
use std::sync::Arc;

use mpi_model::Bytes;
use mpi_model::function::{Completes, Kind, Resource, Role, Synchronization};
use trace_format::{Failure, Fault, Operation};

use super::arguments;
use super::callers::Caller;
use super::comms;
use super::context::Context;
use super::prepared::Known;
use super::prepared::Prepared;
use super::session::{self, log};
use super::thread::{InProgress, Thread};
use super::transfer::Transfer;
use super::{
    collective, constructors, files, operations, outputs, point_to_point, requests, resources,
    windows,
};
use crate::abi::{Invocation, query, status};

/// What is carried from before a call to after it.
pub struct Begun {
    prepared: Arc<Prepared>,
    transfer: Transfer,
    /// The call's communicator, as it stood when the call began.
    pub comm: Option<Known>,
    /// The probe will read the call's statuses.
    pub needs_status: bool,
    /// So will the program.
    has_status: bool,
    pub harmful: bool,
}

/// Checks the call's arguments, unless an equal call has been checked and nothing has changed since.
pub fn prepare(context: &mut Context) -> Arc<Prepared> {
    arguments::reuse_or_check(context, |context, prepared| {
        outputs::check(context)?;
        let function = context.call.function;
        match function.kind {
            Kind::Collective(pattern) => collective::prepare(context, prepared, pattern),
            Kind::NeighborCollective(pattern) => {
                collective::prepare_neighborhood(context, prepared, pattern)
            }
            Kind::PointToPoint(_) => point_to_point::prepare(context, prepared),
            Kind::OneSided(_) => windows::prepare_access(context, prepared),
            Kind::WindowCreate | Kind::WindowAttach => windows::prepare_memory(context, prepared),
            Kind::FileCollective | Kind::FileIndependent => files::prepare(context, prepared),
            Kind::Local => prepared.read_buffers(context),
            Kind::Create | Kind::TypeDup | Kind::TypeCommit => constructors::check(context),
            Kind::Free => {
                resources::check_free(context)?;
                if matches!(
                    function.frees()?,
                    Resource::Comm | Resource::Window | Resource::File
                ) {
                    prepared.comm = Some(comms::lookup(context)?);
                }
                Some(())
            }
            kind if function.is_collective()
                || matches!(kind, Kind::CommCreateGroup | Kind::WindowSync(_)) =>
            {
                prepared.comm = Some(comms::lookup(context)?);
                Some(())
            }
            _ => Some(()),
        }
    })
}

pub fn before(thread: &mut Thread, call: &Invocation, caller: &Caller) -> Begun {
    let (at, kind, is_poll) = (caller.at(call), call.function.kind, call.function.is_poll());
    // From here on, a crash on a wild argument is put down to this call.
    let since = log().status.enter(at.site, is_poll);
    let mut context = Context::new(call, thread, at, caller);
    let prepared = prepare(&mut context);
    let handles = match kind.takes_requests() && !context.harmful {
        true => requests::handles(call),
        false => Vec::new(),
    };
    let (mut comm, mut transfer) = (prepared.comm, Transfer::default());
    if call.function.is_collective() {
        comm = comm.map(|known| collective::begin(&context, &prepared, known, &mut transfer));
    }
    let mut needs_status = false;
    match kind {
        // Making a persistent request moves no data.
        _ if call.function.is_persistent() => {}
        Kind::PointToPoint(mode) => {
            point_to_point::begin(&mut context, &prepared, mode, &mut transfer)
        }
        Kind::OneSided(_) => windows::begin_access(&mut context, &prepared, &mut transfer),
        Kind::WindowSync(synchronization) => {
            windows::begin_sync(&mut context, &prepared, synchronization)
        }
        Kind::Start => requests::start(&mut context, &handles),
        _ if kind.takes_requests() => needs_status = requests::begin(&mut context, &handles),
        Kind::Free => {
            if call.function.frees() == Some(Resource::Window) {
                windows::begin_free(&mut context, &prepared);
            }
            resources::free(&context);
        }
        Kind::Finalize => {
            if session::is_last_user() {
                requests::report_pending(&Fault::PendingAtFinalize);
            }
            transfer.operations[0] = Some(Operation::Finalize);
        }
        Kind::SessionFinalize => call
            .handle_at(Role::Session, 0)
            .into_iter()
            .for_each(comms::forget_session),
        _ if call.function.has_buffer() => {
            transfer.add_buffers(&prepared, call.function.is_nonblocking())
        }
        _ => {}
    }
    if transfer.bytes > Bytes(0) {
        log().status.count_bytes(at.site, transfer.bytes);
    }
    let harmful = context.harmful;
    thread.latest = Some(at);
    thread.in_progress.push(InProgress {
        at,
        since,
        operations: transfer.operations,
        handles,
        any: matches!(
            kind,
            Kind::Wait(Completes::Any) | Kind::Test(Completes::Any)
        ),
        bytes: transfer.bytes,
        is_poll,
        python_threads: caller.python_threads,
    });
    Begun {
        needs_status: needs_status || (transfer.needs_status() && !call.function.is_nonblocking()),
        has_status: status::wanted(call).is_some(),
        prepared,
        transfer,
        comm,
        harmful,
    }
}

/// `code` is `None` if the call threw an exception.
pub fn after(thread: &mut Thread, call: &Invocation, mut begun: Begun, code: Option<c_int>) {
    let Some(ended) = thread.in_progress.pop() else {
        return;
    };
    let (function, at) = (call.function, begun.prepared.at);
    let failure = (code != Some(0)).then(|| code.map_or(Failure::Exception, query::failure));
    let has_completed = match function.kind {
        Kind::Wait(_) | Kind::Test(_) | Kind::RequestFree | Kind::RequestStatus => {
            requests::complete(call, &ended.handles, failure.as_ref(), begun.has_status)
        }
        _ => failure.is_some() || call.flag() != Some(false),
    };
    let is_empty_poll = ended.is_poll && !has_completed;
    let epoch = log().status.exit(at.site, ended.since, is_empty_poll);
    thread.empty_poll = is_empty_poll.then_some((epoch, ended));
    if let Kind::PointToPoint(mode) = function.kind
        && !is_empty_poll
    {
        match failure {
            // A truncated receive has taken its message.
            None
            | Some(Failure::Error {
                truncated: true, ..
            }) => point_to_point::end(
                thread,
                call,
                &begun.prepared,
                mode,
                &mut begun.transfer,
                begun.has_status,
            ),
            Some(_) => begun
                .comm
                .iter()
                .for_each(|known| operations::give_up(known.slot)),
        }
    }
    operations::leave(thread);
    if let Some(failure) = failure {
        begun.transfer.stop_watching();
        // A program may handle a failed receive or read, but a failed collective leaves the ranks out of step.
        if matches!(
            function.kind,
            Kind::Collective(_) | Kind::NeighborCollective(_)
        ) {
            log().fault(at, Fault::Failed(failure));
        }
        return;
    }
    match function.kind {
        Kind::Collective(_)
            if begun.transfer.collecting.is_some() && !function.is_nonblocking() =>
        {
            begun.transfer.capture()
        }
        Kind::Collective(_) | Kind::PointToPoint(_) => {}
        Kind::OneSided(_) => begun.transfer.look(),
        Kind::WindowSync(Synchronization::Wait) if is_empty_poll => {}
        Kind::WindowSync(synchronization) => {
            windows::end_sync(call, &begun.prepared, synchronization)
        }
        Kind::TypeCommit | Kind::TypeQuery => resources::note_datatypes(call),
        Kind::Free => {
            if let Some(known) = begun.comm {
                windows::forget(call, known.slot);
                files::forget(known.slot);
                known.remove();
            }
        }
        Kind::Finalize | Kind::SessionFinalize if session::is_last_user() => {
            requests::report_pending(&Fault::Leaked);
            resources::report_leaks();
            session::leave();
        }
        Kind::Finalize | Kind::SessionFinalize => session::leave(),
        _ => {
            resources::add(call, at);
            if let Some(child) = comms::add_child(begun.comm, call)
                && function.kind == Kind::WindowCreate
            {
                windows::add(call, &begun.prepared, child.slot);
            }
        }
    }
    if let Some(handle) = call.handle_at(Role::NewRequest, 0) {
        requests::add(handle, at, begun.transfer);
    } else if let Some(handle) = call.handle_at(Role::NewPersistentRequest, 0) {
        requests::add_persistent(handle, begun.prepared);
    }
}
