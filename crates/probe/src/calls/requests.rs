//! Requests, from their start to their completion.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock, Mutex};

use mpi_model::function::{Completes, Kind, Role};
use mpi_model::{Bytes, Violation};
use rustc_hash::FxHashMap;
use trace_format::{CommSlot, Completion, Failure, Fault, Operation};

use super::context::Context;
use super::in_flight::in_flight;
use super::operations;
use super::prepared::Prepared;
use super::session::log;
use super::transfer::Transfer;
use super::transfer::post;
use crate::abi::status::{self, Status};
use crate::abi::{Handle, Invocation, abi};
use crate::lock;
use crate::log::At;
use crate::memory::stack_in_use;

struct Request {
    at: At,
    transfer: Transfer,
    is_cancelled: bool,
    /// It shares its handle, and may be the one that an earlier call completed.
    is_ambiguous: bool,
}

struct Persistent {
    prepared: Arc<Prepared>,
    /// Its communicator has been freed, so its messages are not recorded.
    is_orphan: bool,
}

#[derive(Default)]
struct Requests {
    /// Any thread may complete a request. An MPI may give one shared handle to all that it completes at once,
    /// and may give a handle out again before the thread that completed it has taken it from here.
    pending: FxHashMap<Handle, VecDeque<Request>>,
    persistent: FxHashMap<Handle, Persistent>,
    /// Emptied lists, kept for the next handles.
    spare: Vec<VecDeque<Request>>,
}

static REQUESTS: LazyLock<Mutex<Requests>> = LazyLock::new(Mutex::default);

impl Requests {
    fn add(&mut self, handle: Handle, at: At, transfer: Transfer) {
        transfer.look();
        let sharing = self.pending.entry(handle).or_insert_with(|| {
            self.spare
                .pop()
                .unwrap_or_else(|| VecDeque::with_capacity(1))
        });
        sharing.push_back(Request {
            at,
            transfer,
            is_cancelled: false,
            is_ambiguous: false,
        });
    }

    fn take(&mut self, handle: Handle) -> Option<Request> {
        let sharing = self.pending.get_mut(&handle)?;
        let request = sharing.pop_front();
        if sharing.is_empty() {
            let emptied = self.pending.remove(&handle);
            self.spare.extend(emptied.filter(|_| self.spare.len() < 64));
        }
        request
    }
}

pub fn add(handle: Handle, at: At, transfer: Transfer) {
    if handle != abi().MPI_REQUEST_NULL {
        lock(&REQUESTS).add(handle, at, transfer);
    }
}

pub fn add_persistent(handle: Handle, prepared: Arc<Prepared>) {
    lock(&REQUESTS).persistent.insert(
        handle,
        Persistent {
            prepared,
            is_orphan: false,
        },
    );
}

/// The requests passed to the call, as they are now.
pub fn handles(call: &Invocation) -> Vec<Handle> {
    let length = call.int(Role::Length).unwrap_or(1).max(0) as usize;
    let listed = (0..length).filter_map(|index| call.handle_at(Role::Requests, index));
    let mut handles = Vec::with_capacity(length);
    handles.extend(call.handle(Role::Request).into_iter().chain(listed));
    handles
}

pub fn start(context: &mut Context, handles: &[Handle]) {
    let mut requests = lock(&REQUESTS);
    for &handle in handles {
        if requests.pending.contains_key(&handle) || handle == abi().MPI_REQUEST_NULL {
            context.report(Violation::NotStartable);
        } else if let Some(Persistent {
            prepared,
            is_orphan,
        }) = requests.persistent.get(&handle)
        {
            let mut transfer = Transfer::default();
            match prepared.kind {
                Kind::PointToPoint(_) if !is_orphan => {
                    post(context.thread, prepared, &mut transfer)
                }
                // Ranks may start persistent collectives in any order, so there is no telling whom one waits for.
                _ => transfer.operations[0] = Some(Operation::Unknown),
            }
            transfer.add_buffers(prepared, true);
            let at = prepared.at;
            log().status.count_bytes(at.site, transfer.bytes);
            requests.add(handle, at, transfer);
        }
    }
}

/// Before a call that may complete, free or cancel these requests. Returns true if its statuses will be needed.
pub fn begin(context: &mut Context, handles: &[Handle]) -> bool {
    let (mut requests, kind, mut needs_status) =
        (lock(&REQUESTS), context.call.function.kind, false);
    for handle in handles {
        let Some(sharing) = requests.pending.get_mut(handle) else {
            continue;
        };
        let last = sharing.len() - 1;
        // Only sends share a handle for long, and they need no look.
        for index in (0..=last).step_by(last.max(1)) {
            let Request {
                at,
                transfer,
                is_cancelled,
                ..
            } = &mut sharing[index];
            *is_cancelled |= kind == Kind::Cancel && last == 0;
            needs_status |= *is_cancelled
                || transfer.is_wildcard
                || transfer.watch.is_some_and(|id| in_flight().look(id));
            match (kind, transfer.operations) {
                (Kind::RequestFree | Kind::Cancel, [Some(Operation::Collective { .. }), _])
                    if last == 0 =>
                {
                    context.report(Violation::CollectiveRequest)
                }
                (Kind::RequestFree, [_, Some(_)])
                    if !*is_cancelled
                        && transfer.watch.is_some_and(|id| in_flight().contains(id)) =>
                {
                    log().fault(*at, Fault::ReceiveFreed(context.at.site))
                }
                _ => {}
            }
        }
    }
    needs_status
}

/// Retires the requests that the call completed or freed, and tells whether there were any.
/// `before` has its handles from before the call, and `has_status` tells if the program asked for their statuses.
pub fn complete(
    call: &Invocation,
    before: &[Handle],
    failure: Option<&Failure>,
    has_status: bool,
) -> bool {
    let kind = call.function.kind;
    // Each with its index, and its status if that can be read.
    let mut completed: Vec<(usize, Option<Status>)> = match failure {
        None => (status::completed(call, before.len()).enumerate())
            .map(|(nth, index)| (index, Status::of(call, nth)))
            .collect(),
        Some(failure) => {
            let is_truncated = matches!(
                failure,
                Failure::Error {
                    truncated: true,
                    ..
                }
            );
            let status = Status::of(call, 0).filter(|_| is_truncated && before.len() == 1);
            let changed = before
                .iter()
                .zip(handles(call))
                .enumerate()
                .filter(|(_, (before, now))| *before != now);
            changed.map(|(index, _)| (index, status)).collect()
        }
    };
    completed.retain(|&(index, _)| {
        before
            .get(index)
            .is_some_and(|&handle| handle != abi().MPI_REQUEST_NULL)
    });
    if completed.is_empty() {
        return false;
    }
    let (mut requests, stack, mut has_completed) = (lock(&REQUESTS), stack_in_use(call), false);
    for &(index, status) in &completed {
        let handle = before[index];
        if let Some(sharing) = requests.pending.get_mut(&handle) {
            // All that share the handle were pending until now. After this, any of them may be complete.
            let is_shared = sharing.len() > 1;
            for request in sharing
                .iter_mut()
                .rev()
                .take_while(|request| !request.is_ambiguous)
            {
                request
                    .transfer
                    .watch
                    .take()
                    .into_iter()
                    .for_each(|id| in_flight().end(id, &stack, status));
                if failure.is_none() && kind != Kind::RequestFree {
                    request.transfer.capture();
                }
                request.is_ambiguous = is_shared;
            }
        }
        // A persistent request that was never started is not complete.
        let is_inactive =
            !requests.pending.contains_key(&handle) && requests.persistent.contains_key(&handle);
        has_completed |= !is_inactive;
        if kind == Kind::RequestFree {
            requests.persistent.remove(&handle);
        }
        if kind != Kind::RequestStatus
            && let Some(request) = requests.take(handle)
        {
            let how = match (kind, status) {
                (_, None) if request.is_cancelled => Completion::Unknown,
                (_, Some(status)) if request.is_cancelled && status.is_cancelled() => {
                    Completion::Cancelled
                }
                _ if !request.transfer.record_received(status, has_status) => Completion::Unknown,
                (Kind::RequestFree, _) => Completion::Freed,
                (Kind::Wait(Completes::All), _)
                    if !request.is_ambiguous && !request.is_cancelled =>
                {
                    Completion::Waited
                }
                _ => Completion::Tested,
            };
            request.transfer.record_completion(how);
        }
    }
    has_completed
}

/// What these requests wait for, and the bytes that they move.
pub fn awaited(handles: &[Handle]) -> (Vec<Operation>, Bytes) {
    let (requests, mut operations, mut bytes) = (lock(&REQUESTS), Vec::new(), Bytes(0));
    for handle in handles
        .iter()
        .filter(|&&handle| handle != abi().MPI_REQUEST_NULL)
    {
        match requests.pending.get(handle) {
            Some(sharing) if sharing.len() == 1 => {
                operations.extend(sharing[0].transfer.operations.iter().flatten());
                bytes += sharing[0].transfer.bytes;
            }
            None if !requests.persistent.contains_key(handle) => {
                operations.push(Operation::Unknown)
            }
            // A shared handle is complete already, and so is a persistent request that is not active.
            _ => {}
        }
    }
    (operations, bytes)
}

pub fn pending_operations() -> Vec<Operation> {
    let requests = lock(&REQUESTS);
    let pending = requests.pending.values().flatten();
    pending
        .flat_map(|request| request.transfer.operations)
        .flatten()
        .collect()
}

/// Records `fault` at the site of every pending request.
pub fn report_pending(fault: &Fault) {
    for request in lock(&REQUESTS).pending.values().flatten() {
        log().fault(request.at, fault.clone());
    }
}

/// Operations outlive their communicator, whose slot may then be given to another.
pub fn forget_comm(slot: CommSlot) {
    use Operation::*;
    let mut requests = lock(&REQUESTS);
    let pending = requests.pending.values_mut().flatten();
    for operation in pending
        .flat_map(|request| &mut request.transfer.operations)
        .flatten()
    {
        if matches!(*operation, Collective { comm, .. } | Send { comm, .. } | Receive { comm, .. } if comm == slot)
        {
            *operation = Unknown;
        }
    }
    for Persistent {
        prepared,
        is_orphan,
    } in requests.persistent.values_mut()
    {
        if prepared.comm.is_some_and(|known| known.slot == slot)
            && !std::mem::replace(is_orphan, true)
        {
            operations::give_up(slot);
        }
    }
}
