//! What happens before and after each of the program's MPI calls.

use std::ffi::c_int;

use record::functions::{Kind, form};
use record::{Fault, Need, Record, Rule};

use crate::comms::Birth;
use crate::debug::Role;
use crate::entry::Invocation;
use crate::mpi::{self, Handle};
use crate::probe::{self, Caller, Probe};
use crate::requests::Operation;
use crate::stack::Stack;
use crate::{python, spawn};

/// One call in progress.
pub struct Context<'a> {
    pub call: &'a Invocation,
    pub site: u32,
    pub stack: Stack,
    /// Those that mpi4py has borrowed for it.
    pub arrays: Vec<python::lent::Array>,
}

/// What is carried from before a call to after it.
#[derive(Default)]
struct Begun {
    site: u32,
    operation: Operation,
    birth: Option<Birth>,
    /// The handles that the call may release, as they were before it.
    handles: Vec<Handle>,
    /// The world that this rank, as the root of a spawn, is starting.
    spawns: Option<u64>,
}

pub fn intercept(mut call: Invocation) -> c_int {
    let kind = call.function.kind;
    if kind == Kind::Init {
        return probe::start(&call);
    }
    if kind == Kind::TypeFree {
        probe::with(|probe| probe.datatypes.note(call.pointed_handle(), false));
        return call.forward();
    }
    if kind == Kind::TypeCommit {
        let code = call.forward();
        probe::with(|probe| probe.datatypes.note(call.pointed_handle(), true));
        return code;
    }
    let role = probe::with(|probe| probe.objects.meet(call.caller));
    let Some(role) = role.filter(|&role| role != Role::Mpi) else {
        return call.forward();
    };
    // Python's lock is taken outside the probe's, as its other threads take them in that order.
    let script = if role == Role::Python {
        python::position()
    } else {
        None
    };
    if kind == Kind::Abort {
        probe::with(|probe| probe.abort(&call, role, script));
        return call.forward();
    }
    let Some(begun) = probe::with(|probe| probe.before(&call, role, script)) else {
        return call.forward();
    };
    let _commands = begun
        .spawns
        .map(|world| spawn::carry_probe(&mut call, world));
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
        probe::with(|probe| probe.after(self.call, std::mem::take(&mut self.begun), self.code));
    }
}

impl Probe {
    fn caller(
        &mut self,
        call: &Invocation,
        stack: &Stack,
        script: Option<python::Position>,
    ) -> Caller {
        script.map(|position| position.caller).unwrap_or_else(|| {
            let frame = stack
                .through_binding
                .then(|| self.objects.program_frame(stack))
                .flatten();
            Caller::Code(frame.map_or(call.caller, |frame| frame.return_address))
        })
    }

    /// The call is not entered: an error handler may abort inside another, which is then the one to blame.
    fn abort(&mut self, call: &Invocation, role: Role, script: Option<python::Position>) {
        let caller = self.caller(call, &Stack::of(call, role == Role::Binding), script);
        let place = self.place(vec![caller]);
        let code = call.int(b'x').unwrap_or_default().into();
        self.log.write(&Record::Aborted { place, code });
        self.log.flush();
    }

    fn before(&mut self, call: &Invocation, role: Role, script: Option<python::Position>) -> Begun {
        let stack = Stack::of(call, role == Role::Binding);
        let python_threads = script.as_ref().map(|position| position.threads);
        let caller = self.caller(call, &stack, script);
        let site = self.site(call, caller);
        // From here on, a crash on a wild argument is laid at this call.
        self.enter(
            site,
            matches!(call.function.kind, Kind::Test { .. } | Kind::RequestStatus),
            python_threads,
        );
        let mut begun = Begun {
            site,
            ..Begun::default()
        };
        if call.request_pointer() == Some(0) {
            let message =
                "passes a null pointer for the request. Pass the address of an MPI_Request.";
            self.reject::<()>(site, Rule::InvalidArgument, message);
        }
        let arrays = match role {
            Role::Python => python::lent::take(),
            _ => Vec::new(),
        };
        let context = Context {
            call,
            site,
            stack,
            arrays,
        };
        if self.begin(&context, &mut begun).is_none() {
            begun.operation.needs.push(Need::Unknown);
        }
        let any = matches!(
            call.function.kind,
            Kind::Wait { any: true } | Kind::Test { any: true }
        );
        self.await_operation(&begun.operation, any, begun.handles.is_empty());
        begun
    }

    fn begin(&mut self, context: &Context, begun: &mut Begun) -> Option<()> {
        let call = context.call;
        match call.function.kind {
            Kind::Collective(pattern) if !call.is(form::PERSISTENT) => {
                begun.operation = self.collective(context, pattern)?;
            }
            Kind::Collective(_) | Kind::Neighbor => begun.operation = self.in_order(context)?,
            Kind::PointToPoint => begun.operation = self.point_to_point(context)?,
            Kind::Wait { .. } | Kind::Test { .. } | Kind::RequestFree | Kind::RequestStatus => {
                begun.handles = crate::requests::handles(call);
                begun.operation = self.requests.awaited(&begun.handles);
            }
            Kind::CreateGroup => begun.birth = Some(self.birth(context)?),
            Kind::Derive
            | Kind::Duplicate
            | Kind::IntercommCreate
            | Kind::Connect
            | Kind::Spawn
            | Kind::SpawnMultiple => {
                let birth = self.birth(context)?;
                begun.operation = self.in_order(context)?;
                begun.spawns = birth.spawned_by_this_rank(call);
                begun.birth = Some(birth);
            }
            Kind::CommFree => begun.handles.extend(call.pointed_handle()),
            Kind::Finalize => {
                self.report_pending(Fault::Unfinished);
                begun.operation.needs.push(Need::Finalize);
            }
            Kind::Init | Kind::Abort | Kind::TypeCommit | Kind::TypeFree => {}
        }
        Some(())
    }

    fn after(&mut self, call: &Invocation, begun: Begun, code: Option<c_int>) {
        let Begun {
            site,
            operation,
            birth,
            handles,
            ..
        } = begun;
        let kind = call.function.kind;
        let completed = match kind {
            Kind::Wait { .. } | Kind::Test { .. } | Kind::RequestFree | Kind::RequestStatus => {
                self.complete(call, &handles)
            }
            _ => false,
        };
        self.exit(completed);
        if code != Some(0) {
            // A program may handle a failed receive; a failed collective leaves the ranks out of step.
            if matches!(kind, Kind::Collective(_)) {
                let message = code.map_or_else(|| "an exception".to_owned(), mpi::error_text);
                self.fault(site, Fault::Failed { message });
            }
            return;
        }
        if let Some(birth) = birth {
            self.born(call, birth);
        }
        if let Some(pointer) = call.request_pointer() {
            // SAFETY: MPI has just written a request there.
            self.issue(unsafe { mpi::handle_at(pointer, 0) }, site, operation);
        }
        match kind {
            Kind::CommFree => handles
                .into_iter()
                .for_each(|handle| self.free_comm(handle)),
            Kind::Finalize => {
                self.report_pending(Fault::Leaked);
                self.finish();
            }
            _ => {}
        }
    }
}
