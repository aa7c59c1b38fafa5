//! Nonblocking operations, from their start to their completion.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{LazyLock, Mutex};

use mpi_model::Bytes;
use mpi_model::function::{Kind, Role};

use rustc_hash::FxHashMap;
use trace_format::{CommSlot, Fault, Operation, SiteId};

use super::context::Context;
use super::messages::{self, Receive};
use super::session::{self, log};
use super::thread;
use crate::abi::{Handle, Invocation, abi};
use crate::lock;
use crate::memory::{self, Access, Accesses, Checksum, heap};

/// With more requests pending, a point-to-point call is not checked against them, as it would slow the program.
const MAX_COMPARED: usize = 256;

/// What a call starts or waits for.
#[derive(Default)]
pub struct Transfer {
    pub operations: Vec<Operation>,
    pub bytes: Bytes,
    pub receive: Option<Receive>,
    /// The call's statuses say what a wildcard matched.
    pub needs_status: bool,
    /// Its buffers, for as long as they are watched.
    watched: Accesses,
    /// Of its send buffer.
    checksum: Option<Checksum>,
}

impl Transfer {
    pub fn of(operation: Operation) -> Self {
        Self {
            operations: vec![operation],
            ..Self::default()
        }
    }

    /// Adds the call's buffers. Those of a nonblocking call are watched from now on.
    pub fn with_buffers(mut self, context: &Context, accesses: Accesses) -> Self {
        self.bytes = accesses.iter().flatten().map(|access| access.bytes).sum();
        if !context.call.function.is_nonblocking() {
            self.needs_status = self.receive.is_some();
            return self;
        }
        self.watched = accesses.map(|side| side.filter(|access| !access.is_empty()));
        if let [Some(sent), _] = &self.watched {
            // Beyond its bounds lie other variables, which the program may change.
            let in_bounds = !sent.buffer.overruns();
            let memory =
                in_bounds.then(|| memory::readable(&context.stack, sent.span.start as usize));
            self.checksum = memory
                .flatten()
                .and_then(|memory| Checksum::new(sent, memory));
            if self.checksum.is_none() {
                log().fault(context.site, Fault::BufferUnwatched);
            }
        }
        // A datatype of addresses spans whatever lies between its variables, and that may be freed at will.
        let leaves_its_block = |access: &Access| {
            heap::watch(access.span.start as usize)
                .is_some_and(|block| access.span.end > block.memory.span().end)
        };
        if self.watched().any(leaves_its_block) {
            self.stop_watching();
        }
        self
    }

    fn watched(&self) -> impl Iterator<Item = &Access> {
        self.watched.iter().flat_map(Option::as_deref)
    }

    fn stop_watching(&mut self) {
        self.watched = Accesses::default();
        self.checksum = None;
    }
}

struct Request {
    site: SiteId,
    transfer: Transfer,
}

/// Any thread may complete a request. An MPI may give one shared handle to all that it completes at once,
/// and may give a handle out again before the thread that completed it has taken it from here.
static PENDING: LazyLock<Mutex<FxHashMap<Handle, VecDeque<Request>>>> =
    LazyLock::new(Mutex::default);

fn for_each(visit: impl FnMut(&mut Request)) {
    lock(&PENDING).values_mut().flatten().for_each(visit);
}

pub fn add(handle: Handle, site: SiteId, mut transfer: Transfer) {
    let mut pending = lock(&PENDING);
    let sharing = pending.entry(handle).or_default();
    // There is no telling which of them a later Wait is for.
    if let Some(before) = sharing.back_mut() {
        before.transfer.stop_watching();
        transfer.stop_watching();
    }
    sharing.push_back(Request { site, transfer });
}

pub fn pending_operations() -> Vec<Operation> {
    let mut operations = Vec::new();
    for_each(|request| operations.extend(&request.transfer.operations));
    operations
}

/// Records `fault` at the site of every pending request.
pub fn report_pending(fault: &Fault) {
    for_each(|request| log().fault(request.site, fault.clone()));
}

/// Operations outlive their communicator, whose slot may then be given to another.
pub fn forget_comm(slot: CommSlot) {
    use Operation::*;
    for_each(|request| {
        if let Some(receive) = &mut request.transfer.receive {
            receive.comm.take_if(|comm| *comm == slot);
        }
        for operation in &mut request.transfer.operations {
            if matches!(*operation, Collective { comm, .. } | Send { comm, .. } | Receive { comm, .. } if comm == slot)
            {
                *operation = Unknown;
            }
        }
    });
}

/// The requests passed to a Wait or Test form, as they are now.
pub fn handles(call: &Invocation) -> impl Iterator<Item = Handle> {
    let length = call.int(Role::Length).unwrap_or(1).max(0) as usize;
    let listed = (0..length).map_while(|index| call.handle_at(Role::Requests, index));
    call.handle(Role::Request).into_iter().chain(listed)
}

/// All that these requests stand for.
pub fn awaited(handles: &[Handle]) -> Transfer {
    let (pending, mut all) = (lock(&PENDING), Transfer::default());
    for handle in handles
        .iter()
        .filter(|&&handle| handle != abi().MPI_REQUEST_NULL)
    {
        let sharing = pending.get(handle);
        let ends = sharing
            .into_iter()
            .flat_map(|sharing| sharing.front().into_iter().chain(sharing.back()));
        all.needs_status |= ends
            .filter_map(|request| request.transfer.receive)
            .any(|receive| receive.is_wildcard());
        match sharing {
            Some(sharing) if sharing.len() == 1 => {
                let request = &sharing[0];
                all.operations.extend(&request.transfer.operations);
                all.bytes += request.transfer.bytes;
            }
            // A shared handle is complete already.
            Some(_) => {}
            None => all.operations.push(Operation::Unknown),
        }
    }
    all
}

/// Retires the requests that a Wait or Test form completed, and tells whether there were any.
/// `before` has its handles from before the call, and `has_statuses` tells if it filled in statuses that may be read.
pub fn complete(call: &Invocation, before: &[Handle], has_statuses: bool) -> bool {
    let mut pending = lock(&PENDING);
    if call.function.kind == Kind::RequestStatus {
        let done = call.flag() == Some(true);
        let sharing = before
            .first()
            .filter(|_| done)
            .and_then(|handle| pending.get_mut(handle));
        sharing
            .into_iter()
            .flatten()
            .for_each(|request| request.transfer.stop_watching());
        return done;
    }
    let mut completed = false;
    let changed = before
        .iter()
        .zip(handles(call))
        .enumerate()
        .filter(|(_, (before, now))| *before != now);
    for (index, (handle, _)) in changed {
        completed = true;
        let Some(sharing) = pending.get_mut(handle) else {
            continue;
        };
        let Some(Request { site, transfer }) = sharing.pop_front() else {
            continue;
        };
        // The lock is held meanwhile, so no other thread can free the buffer that is read here.
        if let (Some(sent), Some(checksum)) = (&transfer.watched[0], &transfer.checksum)
            && !checksum.still_matches(sent)
        {
            log().fault(site, Fault::BufferChanged);
        }
        match transfer.receive {
            Some(receive)
                if call.function.kind == Kind::RequestFree
                    || (receive.is_wildcard() && !has_statuses) =>
            {
                receive.abandon()
            }
            Some(receive) => receive.complete(call, index),
            None => {}
        }
        if sharing.is_empty() {
            pending.remove(handle);
        }
    }
    completed
}

/// A cancelled operation may or may not have been matched.
pub fn cancel(handle: Handle) {
    for request in lock(&PENDING).get_mut(&handle).into_iter().flatten() {
        request.transfer.receive = None;
        for operation in &request.transfer.operations {
            if let Operation::Send { comm, .. } | Operation::Receive { comm, .. } = *operation {
                messages::give_up(comm);
            }
        }
    }
}

/// Reports the pending requests whose buffers the call is about to use.
pub fn check_reuse(context: &Context, accesses: &Accesses) {
    let pending = lock(&PENDING);
    if pending.len() > MAX_COMPARED && context.call.function.kind == Kind::PointToPoint {
        return log().fault(context.site, Fault::TooManyPending);
    }
    let clashes = |held: &Access| {
        accesses
            .iter()
            .flatten()
            .any(|new| (held.writes || new.writes) && held.overlaps(new))
    };
    // Requests that share a handle are not watched.
    for request in pending.values().filter_map(VecDeque::front) {
        if request.transfer.watched().any(clashes) {
            log().fault(request.site, Fault::BufferPassed(context.site));
        }
    }
}

/// The allocator calls this before it frees a block that was once a request's buffer.
pub fn before_free(block: Range<usize>, caller: usize) {
    let block = block.start as i128..block.end as i128;
    let was_in_use = thread::unless_nested(|| {
        let mut sites = Vec::new();
        // A block that only lies within a span may be between the variables of a datatype of addresses.
        for_each(|Request { site, transfer }| {
            if transfer
                .watched()
                .any(|access| block.contains(&access.span.start))
            {
                sites.push(*site);
                transfer.stop_watching();
            }
        });
        for &site in &sites {
            let place = thread::code_place(&memory::callers_from(caller));
            log().fault(site, Fault::BufferFreed(place));
        }
        !sites.is_empty()
    });
    if was_in_use == Some(true) {
        session::halt();
    }
}
