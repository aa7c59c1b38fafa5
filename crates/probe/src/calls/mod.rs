//! What happens before and after each of the program's MPI calls.
//!
//! Each thread has its own state. Communicators, datatypes and requests belong to the process, as in MPI, and
//! each table has its own lock. Locks are taken in this order: the thread, communicators, requests, messages, the log.

mod arguments;
mod buffers;
mod collective;
mod comms;
mod context;
mod datatypes;
mod heartbeat;
mod init;
mod messages;
mod point_to_point;
mod requests;
mod session;
mod spawn;
mod thread;

use std::ffi::c_int;

use mpi_model::function::{Completes, Kind, Role};
use mpi_model::{Bytes, Violation};
use trace_format::{Failure, Fault, Operation, Record};

use self::context::Context;
use self::requests::Transfer;
use self::session::log;
use self::thread::{Caller, InProgress, Thread};
use crate::abi::python::{self, Position};
use crate::abi::{self, Handle, Invocation, finalize, query, status};
use crate::memory::{Owner, Stack, objects};

/// What is carried from before a call to after it.
#[derive(Default)]
struct Begun {
    transfer: Transfer,
    /// The communicator that the call makes a new one from.
    parent: Option<comms::Known>,
    /// The communicator that the call frees.
    freed: Option<comms::Known>,
    /// The requests that the call may complete, as they were before it.
    handles: Vec<Handle>,
    harmful: bool,
}

#[inline(always)]
pub fn intercept(call: Invocation) -> c_int {
    if let Some(code) = call.forward_to_tool() {
        return code;
    }
    let set_committed = |committed| {
        thread::unless_nested(|| {
            let handle = call.handle_at(Role::DatatypePointer, 0);
            handle.map(|handle| datatypes::set_committed(handle, committed))
        })
    };
    match call.function.kind {
        Kind::Init => init::intercept(&call),
        Kind::Cancel => {
            thread::unless_nested(|| requests::handles(&call).for_each(requests::cancel));
            call.forward()
        }
        Kind::TryMatchedProbe => {
            let code = call.forward();
            let comm = || {
                comms::find(
                    call.handle(Role::Comm)
                        .filter(|_| code == 0 && call.flag() == Some(true))?,
                )
            };
            thread::unless_nested(|| comm().map(|known| messages::give_up(known.slot)));
            code
        }
        Kind::TypeFree => {
            set_committed(false);
            call.forward()
        }
        Kind::TypeCommit => {
            let code = call.forward();
            set_committed(true);
            code
        }
        _ => match thread::with(|thread| thread.owner(call.return_address)) {
            Some(Owner::Mpi) if !is_jump_from_callback(&call) => call.forward(),
            Some(Owner::Probe) if !abi::has_tool() => call.forward(),
            Some(owner) => follow(call, owner),
            None => call.forward(),
        },
    }
}

/// An optimiser turns a callback's last call into a jump, which then seems to come from MPI. MPI's own calls
/// use the `PMPI_` names.
fn is_jump_from_callback(call: &Invocation) -> bool {
    finalize::is_in_callbacks() && !call.entry.is_pmpi()
}

#[inline(always)]
fn follow(mut call: Invocation, owner: Owner) -> c_int {
    // This takes Python's lock, so it must come before any of the probe's: other threads take them in that order.
    let script = (owner == Owner::Python).then(python::position).flatten();
    let stack = Stack::of(&call, is_wrapped(owner));
    if call.function.kind == Kind::Abort {
        thread::unless_nested(|| record_abort(&call, &caller(&call, owner, &stack, script)));
        return call.forward();
    }
    if call.function.kind == Kind::Finalize {
        // Until the program's callbacks have run, the rank may still compute and call MPI.
        let mut begun = None;
        let code = finalize::forward(&call, || {
            begun = thread::with(|thread| before(thread, &call, owner, stack, script))
        });
        drop(begun.map(|begun| Ending {
            call: &call,
            begun,
            code: Some(code),
        }));
        return code;
    }
    let Some(begun) = thread::with(|thread| before(thread, &call, owner, stack, script)) else {
        return call.forward();
    };
    if begun.harmful {
        session::halt();
    }
    let world = begun
        .parent
        .and_then(|parent| parent.spawned_by_this_rank(&call));
    let _commands = world.map(|world| spawn::carry_probe(&mut call, world));
    let _statuses = begun.transfer.needs_status.then(|| status::keep(&mut call));
    let mut ending = Ending {
        call: &call,
        begun,
        code: None,
    };
    *ending.code.insert(call.forward())
}

/// Ends the call when dropped, since a C++ error handler may throw rather than return.
struct Ending<'a> {
    call: &'a Invocation,
    begun: Begun,
    code: Option<c_int>,
}

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        thread::with(|thread| {
            after(
                thread,
                self.call,
                std::mem::take(&mut self.begun),
                self.code,
            )
        });
    }
}

/// A call comes from the probe itself if a profiling library, which the probe called, ends in a jump to MPI.
fn is_wrapped(owner: Owner) -> bool {
    matches!(owner, Owner::Binding | Owner::Probe)
}

/// The program's own line or return address, past any language binding.
fn caller(call: &Invocation, owner: Owner, stack: &Stack, script: Option<Position>) -> Caller {
    if let Some(Position { file, line, .. }) = script {
        return Caller::Script { file, line };
    }
    let frames = is_wrapped(owner).then(|| stack.frames());
    let frame = frames.and_then(|frames| objects().program_frame(frames));
    Caller::ReturnAddress(frame.map_or(call.return_address, |frame| frame.return_address))
}

/// An abort does not become the call in progress: an error handler may abort inside another, which is to blame.
fn record_abort(call: &Invocation, caller: &Caller) {
    let place = caller.place();
    let code = call.int(Role::ErrorCode).unwrap_or_default();
    log().write(&Record::Aborted { place, code });
    log().flush();
}

fn before(
    thread: &mut Thread,
    call: &Invocation,
    owner: Owner,
    stack: Stack,
    script: Option<Position>,
) -> Begun {
    let kind = call.function.kind;
    let python_threads = script.as_ref().map(|position| position.threads);
    let site = thread.site(call, caller(call, owner, &stack, script));
    let is_poll = matches!(kind, Kind::Test(_) | Kind::RequestStatus);
    // From here on, a crash on a wild argument is put down to this call.
    let since = log().status.enter(site, is_poll);
    let arrays = (owner == Owner::Python)
        .then(python::buffers::take)
        .unwrap_or_default();
    let mut context = Context {
        call,
        thread,
        site,
        stack,
        arrays,
        comm: None,
        harmful: false,
    };
    if call.word(Role::NewRequest) == Some(0) {
        context.report(Violation::NullPointer(Role::NewRequest));
    }
    let mut begun = Begun::default();
    begun.transfer =
        begin(&mut context, &mut begun).unwrap_or_else(|| Transfer::of(Operation::Unknown));
    begun.harmful = context.harmful;
    let bytes = begun.transfer.bytes;
    // Bytes count at the call that starts to move them, and not again at the one that waits.
    if bytes > Bytes(0) && !kind.takes_requests() {
        log().status.count_bytes(site, bytes);
    }
    let awaited = begun.transfer.operations.clone();
    let any = matches!(
        kind,
        Kind::Wait(Completes::Any) | Kind::Test(Completes::Any)
    );
    thread.in_progress.push(InProgress {
        site,
        since,
        awaited,
        any,
        bytes,
        is_poll,
        python_threads,
    });
    begun
}

/// `None` if there is no telling what the call waits for.
fn begin(context: &mut Context, begun: &mut Begun) -> Option<Transfer> {
    let call = context.call;
    Some(match call.function.kind {
        Kind::Collective(pattern) if !call.function.is_persistent() => {
            let comm = comms::lookup(context)?;
            collective::begin(context, &comm, pattern)
        }
        Kind::Collective(_) | Kind::NeighborCollective => {
            let comm = comms::lookup(context)?;
            collective::begin_unchecked(context, &comm)
        }
        Kind::PointToPoint => point_to_point::begin(context)?,
        Kind::Wait(_) | Kind::Test(_) | Kind::RequestFree | Kind::RequestStatus => {
            begun.handles.extend(requests::handles(call));
            requests::awaited(&begun.handles)
        }
        Kind::CommDup
        | Kind::CommDerive
        | Kind::IntercommCreate
        | Kind::CommConnect
        | Kind::Spawn => {
            let parent = begun.parent.insert(comms::lookup(context)?);
            collective::begin_unchecked(context, parent)
        }
        Kind::CommCreateGroup => {
            begun.parent = Some(comms::lookup(context)?);
            Transfer::default()
        }
        Kind::CommFree => {
            begun.freed = call.handle_at(Role::CommPointer, 0).and_then(comms::find);
            Transfer::default()
        }
        Kind::Finalize => {
            requests::report_pending(&Fault::PendingAtFinalize);
            Transfer::of(Operation::Finalize)
        }
        Kind::Init
        | Kind::Abort
        | Kind::Cancel
        | Kind::TryMatchedProbe
        | Kind::TypeCommit
        | Kind::TypeFree => Transfer::default(),
    })
}

/// `code` is `None` if the call threw an exception.
fn after(thread: &mut Thread, call: &Invocation, begun: Begun, code: Option<c_int>) {
    let Some(ended) = thread.in_progress.pop() else {
        return;
    };
    let (kind, site) = (call.function.kind, ended.site);
    let completed = kind.takes_requests()
        && requests::complete(
            call,
            &begun.handles,
            code == Some(0) && begun.transfer.needs_status,
        );
    let is_empty_poll = ended.is_poll && !completed;
    let epoch = log().status.exit(site, ended.since, is_empty_poll);
    thread.empty_poll = is_empty_poll.then_some((epoch, ended));
    if code != Some(0) {
        if kind == Kind::PointToPoint {
            point_to_point::fail(
                call,
                &begun.transfer,
                &code.map_or(Failure::Exception, query::failure),
            );
        }
        // A program may handle a failed receive, but a failed collective leaves the ranks out of step.
        if matches!(kind, Kind::Collective(_)) {
            log().fault(
                site,
                Fault::Failed(code.map_or(Failure::Exception, query::failure)),
            );
        }
        return;
    }
    if let Some(parent) = begun.parent {
        parent.add_child(call);
    }
    if let Some(request) = call.handle_at(Role::NewRequest, 0) {
        requests::add(request, site, begun.transfer);
    } else if let Some(receive) = begun.transfer.receive {
        receive.complete(call, 0);
    }
    match kind {
        Kind::CommFree => begun.freed.iter().for_each(comms::Known::remove),
        Kind::Finalize => {
            requests::report_pending(&Fault::Leaked);
            session::end();
        }
        _ => {}
    }
}
