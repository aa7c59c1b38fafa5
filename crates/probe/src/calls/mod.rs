//! What happens before and after each of the program's MPI calls.
//!
//! Each thread has its own state. Communicators, datatypes and requests belong to the process, as in MPI, and each
//! table has its own lock. Locks are taken in this order: the thread, communicators, windows, requests, buffers in
//! flight, operations, the log.

mod arguments;
mod buffers;
mod callers;
mod capture;
mod collective;
mod comms;
mod constructors;
mod context;
mod datatypes;
mod decoded;
mod dispatch;
mod files;
mod heartbeat;
mod in_flight;
mod init;
mod operations;
mod outputs;
mod paths;
mod point_to_point;
mod prepared;
mod requests;
mod resources;
mod session;
mod spawn;
mod thread;
mod transfer;
mod windows;

use std::ffi::c_int;

use mpi_model::Violation;
use mpi_model::function::{Kind, Role};
use trace_format::Record;

use self::callers::Caller;
use self::context::Context;
use self::dispatch::Begun;
use self::session::{State, log};
use self::thread::Thread;
use crate::abi::{self, Invocation, finalize, status};
use crate::memory::Owner;

pub fn intercept(call: Invocation) -> c_int {
    if let Some(code) = call.forward_to_tool() {
        return code;
    }
    match call.function.kind {
        Kind::Init | Kind::SessionInit => init::intercept(&call),
        _ if !session::is_active() && !check_state(&call) => call.forward(),
        Kind::Query => call.forward(),
        _ => match programs_own(&call) {
            Some(owner) => follow(call, owner),
            None => call.forward(),
        },
    }
}

/// Whose code made the call. `None` if it is none of the program's doing.
fn programs_own(call: &Invocation) -> Option<Owner> {
    // An optimiser turns a callback's last call into a jump, which then seems to come from MPI. MPI's own calls
    // use the `PMPI_` names.
    let is_jump_from_callback = || finalize::is_in_callbacks() && !call.entry.is_pmpi();
    thread::with(|thread| thread.owner(call.return_address)).filter(|owner| match owner {
        Owner::Mpi => is_jump_from_callback(),
        // A profiling library, which the probe called, may end in a jump to MPI.
        Owner::Probe => abi::has_tool(),
        _ => true,
    })
}

/// Reports a call that is made before MPI_Init or after MPI_Finalize. Returns true if it is to be followed after all.
fn check_state(call: &Invocation) -> bool {
    let violation = match session::state() {
        _ if matches!(call.function.kind, Kind::Abort | Kind::StatusToFortran) => return false,
        State::Unstarted => match init::start_late(call) {
            Some(violation) => violation,
            None => return session::is_active(),
        },
        State::Finalized => Violation::AfterFinalize,
        _ => return false,
    };
    let caller = programs_own(call).and_then(|owner| Caller::of(call, owner));
    let is_harmful = caller.and_then(|caller| {
        thread::with(|thread| {
            let mut context = Context::new(call, thread, caller.at(call), &caller);
            context.report(violation);
            context.harmful
        })
    });
    if is_harmful == Some(true) {
        session::halt();
    }
    false
}

fn follow(mut call: Invocation, owner: Owner) -> c_int {
    let Some(caller) = Caller::of(&call, owner) else {
        return call.forward();
    };
    let before = |call: &Invocation| thread::with(|thread| dispatch::before(thread, call, &caller));
    match call.function.kind {
        Kind::Abort => {
            thread::unless_nested(|| record_abort(&call, &caller));
            call.forward()
        }
        Kind::StatusToFortran => {
            if thread::with(|thread| check_fortran_status(thread, &call, &caller)) == Some(true) {
                session::halt();
            }
            call.forward()
        }
        Kind::Finalize => {
            // Until the program's callbacks have run, the rank may still compute and call MPI.
            let mut begun = None;
            let code = finalize::forward(&call, || begun = before(&call));
            drop(Ending {
                call: &call,
                begun,
                code: Some(code),
            });
            code
        }
        _ => {
            let Some(begun) = before(&call) else {
                return call.forward();
            };
            if begun.harmful {
                session::halt();
            }
            let world = begun
                .comm
                .and_then(|parent| parent.spawned_by_this_rank(&call));
            let _commands = world.map(|world| spawn::carry_probe(&mut call, world));
            let _statuses = begun.needs_status.then(|| status::keep(&mut call));
            let mut ending = Ending {
                call: &call,
                begun: Some(begun),
                code: None,
            };
            *ending.code.insert(call.forward())
        }
    }
}

/// Ends the call when dropped, since a C++ error handler may throw rather than return.
struct Ending<'a> {
    call: &'a Invocation,
    begun: Option<Begun>,
    code: Option<c_int>,
}

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        if let Some(begun) = self.begun.take() {
            thread::with(|thread| dispatch::after(thread, self.call, begun, self.code));
        }
    }
}

/// An abort does not become the call in progress: an error handler may abort inside another, which is to blame.
fn record_abort(call: &Invocation, caller: &Caller) {
    let code = call.int(Role::ErrorCode).unwrap_or_default();
    log().write(&Record::Aborted {
        place: caller.place,
        code,
    });
    log().flush();
}

/// A Fortran binding copies each status out after its call, which is the one to blame. Returns true if that would do harm.
fn check_fortran_status(thread: &mut Thread, call: &Invocation, caller: &Caller) -> bool {
    let Some(at) = thread.latest.filter(|_| caller.owner == Owner::Binding) else {
        return false;
    };
    let mut context = Context::new(call, thread, at, caller);
    dispatch::prepare(&mut context);
    context.harmful
}
