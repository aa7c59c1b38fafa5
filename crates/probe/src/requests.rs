//! Point-to-point calls, and nonblocking operations from their start to their completion.

use std::ops::Range;

use record::functions::{Kind, form};
use record::{Fault, Need, Touch};
use rustc_hash::FxHashMap;

use crate::access::{Access, Items, meet};
use crate::entry::Invocation;
use crate::heap;
use crate::intercept::Context;
use crate::mpi::{self, Handle};
use crate::probe::{self, Caller, Probe};

/// What a call sets in motion.
#[derive(Default)]
pub struct Operation {
    pub needs: Vec<Need>,
    pub bytes: u64,
    /// Kept only while the buffers are watched.
    accesses: Vec<Access>,
    /// Of the first access, which is the one read.
    checksum: Option<u64>,
}

struct Request {
    site: u32,
    operation: Operation,
}

impl Request {
    fn unwatch(&mut self) {
        self.operation.accesses.clear();
        self.operation.checksum = None;
    }

    fn is_collective(&self) -> bool {
        matches!(self.operation.needs[..], [Need::Collective { .. }])
    }
}

/// An MPI may give one shared handle to all operations that it completes at once.
#[derive(Default)]
pub struct Requests(FxHashMap<Handle, Vec<Request>>);

impl Requests {
    fn all(&mut self) -> impl Iterator<Item = &mut Request> {
        self.0.values_mut().flatten()
    }

    pub fn offers(&self) -> Vec<Need> {
        self.0
            .values()
            .flatten()
            .flat_map(|request| request.operation.needs.iter().copied())
            .collect()
    }

    pub fn awaited(&self, handles: &[Handle]) -> Operation {
        let mut all = Operation::default();
        for handle in handles
            .iter()
            .filter(|&&handle| handle != mpi::REQUEST_NULL.get())
        {
            match self.0.get(handle).map(Vec::as_slice) {
                Some([request]) => {
                    all.needs.extend(&request.operation.needs);
                    all.bytes = all.bytes.saturating_add(request.operation.bytes);
                }
                // A shared handle is complete already.
                Some(_) => {}
                None => all.needs.push(Need::Unknown),
            }
        }
        all
    }

    /// Operations outlive their communicator, whose slot may then be given to another.
    pub fn forget_comm(&mut self, slot: u32) {
        for need in self.all().flat_map(|request| &mut request.operation.needs) {
            if let Need::Collective { comm, .. }
            | Need::Send { comm, .. }
            | Need::Receive { comm, .. } = *need
                && comm == slot
            {
                *need = Need::Unknown;
            }
        }
    }
}

/// The requests passed to a Wait or Test form, as they are now.
pub fn handles(call: &Invocation) -> Vec<Handle> {
    match call.word(b'q') {
        Some(request) if call.function.kind == Kind::RequestStatus => vec![mpi::handle(request)],
        Some(0) | None => Vec::new(),
        // SAFETY: MPI reads as many requests there.
        Some(array) => (0..call.int(b'#').unwrap_or(1))
            .map(|at| unsafe { mpi::handle_at(array, at as usize) })
            .collect(),
    }
}

/// Told by the allocator that a block which was once a request's buffer is about to be released.
pub fn before_free(block: Range<usize>, caller: usize) {
    let block = block.start as i128..block.end as i128;
    probe::with(|probe| {
        let mut sites = Vec::new();
        for request in probe.requests.all() {
            if request
                .operation
                .accesses
                .iter()
                .any(|access| meet(&access.span, &block))
            {
                sites.push(request.site);
                request.unwatch();
            }
        }
        for site in sites {
            let callers = crate::stack::callers_from(caller)
                .into_iter()
                .take_while(|&at| at != 0);
            let by = Some(probe.place(callers.map(Caller::Code).collect()));
            probe.fault(
                site,
                Fault::InFlight {
                    how: Touch::Freed,
                    by,
                },
            );
            probe.harmful = true;
        }
    });
}

impl Probe {
    /// Follows the call far enough to know whom it waits for. Its arguments are left for MPI to judge.
    pub fn point_to_point(&mut self, context: &Context) -> Option<Operation> {
        let call = context.call;
        let comm = self.comm(context)?.slot;
        let (mut operation, mut accesses) = (Operation::default(), Vec::new());
        for (&[buffer, count, datatype, peer, tag], writes) in [(b"sctpg", false), (b"rnuPG", true)]
        {
            let Some(peer) = call.int(peer).filter(|&peer| peer != mpi::PROC_NULL) else {
                continue;
            };
            let (peer, tag) = (peer.into(), call.int(tag)?.into());
            operation.needs.push(if writes {
                Need::Receive { comm, peer, tag }
            } else {
                Need::Send { comm, peer, tag }
            });
            if let (Some(pointer), Some(count @ 1..)) = (call.word(buffer), call.count(count)) {
                let datatype = self
                    .datatype(context.site, call.handle(datatype)?, "")?
                    .datatype;
                let access = Access::new(
                    pointer,
                    writes,
                    [Items {
                        address: pointer as i128,
                        count,
                        datatype,
                    }],
                );
                operation.bytes = operation.bytes.saturating_add(access.bytes);
                accesses.push(access);
            }
        }
        if call.is(form::NONBLOCKING) {
            let readable = accesses
                .first()
                .is_some_and(|sent| !sent.writes && self.is_readable(context, sent));
            // A receive may name more room than its message needs, so only its first byte is surely its own.
            for received in accesses
                .iter_mut()
                .filter(|access| access.writes && access.bytes > 0)
            {
                received.span.end = received.span.start + 1;
            }
            self.watch(context.site, &mut operation, accesses, readable);
        }
        Some(operation)
    }

    fn is_readable(&mut self, context: &Context, access: &Access) -> bool {
        let (Ok(start), Ok(end)) = (
            usize::try_from(access.span.start),
            usize::try_from(access.span.end),
        ) else {
            return false;
        };
        (context.stack.in_use.contains(&start) && end <= context.stack.in_use.end)
            || heap::find(start, false).is_some_and(|block| end <= block.start + block.bytes)
            || self.objects.is_mapped(start..end)
    }

    /// Starts to watch a nonblocking call's buffers. What it sends is read only if `readable`: memory of unknown
    /// origin may be a GPU's.
    pub fn watch(
        &mut self,
        site: u32,
        operation: &mut Operation,
        accesses: Vec<Access>,
        readable: bool,
    ) {
        if let Some(sent) = accesses
            .first()
            .filter(|access| !access.writes && access.bytes > 0)
        {
            // SAFETY: the span lies in a known allocation.
            operation.checksum = readable.then(|| unsafe { sent.checksum() }).flatten();
            if operation.checksum.is_none() {
                self.fault(site, Fault::Unwatched);
            }
        }
        // A datatype of addresses spans whatever lies between its variables, and that may be freed at will.
        let scattered = |access: &Access| {
            let block = heap::find(access.span.start as usize, true);
            block.is_some_and(|block| access.span.end > (block.start + block.bytes) as i128)
        };
        if !accesses
            .iter()
            .filter(|access| access.bytes > 0)
            .any(scattered)
        {
            operation.accesses = accesses;
        }
    }

    pub fn issue(&mut self, handle: Handle, site: u32, operation: Operation) {
        let sharing = self.requests.0.entry(handle).or_default();
        sharing.push(Request { site, operation });
        // There is no telling which of them a later Wait is for.
        if sharing.len() > 1 {
            sharing.iter_mut().rev().take(2).for_each(Request::unwatch);
        }
    }

    /// Reports pending operations whose buffers a collective is about to use against them.
    pub fn check_against_requests(&mut self, site: u32, accesses: &[Access]) {
        let clashes = |request: &Request| {
            // A point-to-point receive may never fill all the room that it names.
            let mut held = request
                .operation
                .accesses
                .iter()
                .filter(|held| !held.writes || request.is_collective());
            held.any(|held| {
                accesses
                    .iter()
                    .any(|new| (held.writes || new.writes) && held.overlaps(new))
            })
        };
        let sites: Vec<u32> = self
            .requests
            .all()
            .filter(|request| clashes(request))
            .map(|request| request.site)
            .collect();
        for pending in sites {
            self.fault(
                pending,
                Fault::InFlight {
                    how: Touch::Passed,
                    by: Some(site),
                },
            );
        }
    }

    /// Retires the requests that a Wait or Test form completed, and tells whether there were any.
    pub fn complete(&mut self, call: &Invocation, before: &[Handle]) -> bool {
        if call.function.kind == Kind::RequestStatus {
            // SAFETY: MPI has just written the flag.
            let done = call
                .word(b'f')
                .is_some_and(|flag| flag != 0 && unsafe { *(flag as *const i32) } != 0);
            if done
                && let Some(requests) = before
                    .first()
                    .and_then(|handle| self.requests.0.get_mut(handle))
            {
                requests.iter_mut().for_each(Request::unwatch);
            }
            return done;
        }
        let mut completed = false;
        for (before, _) in before
            .iter()
            .zip(handles(call))
            .filter(|(before, after)| *before != after)
        {
            completed = true;
            let Some(sharing) = self.requests.0.get_mut(before) else {
                continue;
            };
            let request = sharing.pop();
            if sharing.is_empty() {
                self.requests.0.remove(before);
            }
            if let Some(Request { site, operation }) = request
                && let (Some(sent), Some(checksum)) = (operation.accesses.first(), operation.checksum)
                // SAFETY: it was readable at the start, and had it been freed since, it would be unwatched.
                && unsafe { sent.checksum() } != Some(checksum)
            {
                self.fault(
                    site,
                    Fault::InFlight {
                        how: Touch::Changed,
                        by: None,
                    },
                );
            }
        }
        completed
    }

    /// Lays `fault` at the start of every pending request.
    pub fn report_pending(&mut self, fault: Fault) {
        let sites: Vec<u32> = self.requests.all().map(|request| request.site).collect();
        for site in sites {
            self.fault(site, fault.clone());
        }
    }
}
