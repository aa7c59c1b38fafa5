//! The objects that the program has made and freed: to find one that is used after it is freed, or never freed.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex};

use mpi_model::function::{Kind, Resource, Role};
use rustc_hash::FxHashMap;
use trace_format::{Fault, SiteId};

use super::context::Context;
use super::session::log;
use super::{decoded, prepared};
use crate::abi::{Handle, Invocation, abi, datatype};
use crate::lock;
use crate::log::At;

/// Freed handles are forgotten after this many, for an MPI that seldom gives one out again.
const MAX_FREED: usize = 1 << 16;

#[derive(Default)]
struct Object {
    /// Where the program got each of its references. `None` if it asked for one that it need not have made.
    references: Vec<Option<At>>,
    is_uncommitted: bool,
}

#[derive(Default)]
struct Resources {
    live: FxHashMap<(Resource, Handle), Object>,
    freed: FxHashMap<(Resource, Handle), SiteId>,
}

static RESOURCES: LazyLock<Mutex<Resources>> = LazyLock::new(Mutex::default);

pub fn null(resource: Resource) -> Handle {
    match resource {
        Resource::Comm => abi().MPI_COMM_NULL,
        Resource::Datatype => abi().MPI_DATATYPE_NULL,
        Resource::Group => abi().MPI_GROUP_NULL,
        Resource::Op => abi().MPI_OP_NULL,
        Resource::Window => abi().MPI_WIN_NULL,
        Resource::File => abi().MPI_FILE_NULL,
    }
}

fn add_reference(key: (Resource, Handle), made: Option<At>, is_uncommitted: bool) {
    let mut all = lock(&RESOURCES);
    if all.freed.remove(&key).is_some() && key.0 == Resource::Datatype {
        decoded::forget(key.1);
    }
    let object = all.live.entry(key).or_default();
    object.references.push(made);
    object.is_uncommitted = is_uncommitted;
}

/// Notes the object that the call has just made, if any.
pub fn add(call: &Invocation, at: At) -> Option<()> {
    let resource = call.function.makes()?;
    let handle = call.handle_at(Role::New(resource), 0)?;
    let is_uncommitted = match call.function.kind {
        Kind::TypeDup => is_uncommitted(call.handle(Role::OldType)?),
        _ => resource == Resource::Datatype,
    };
    let is_predefined =
        handle == null(resource) || (resource, handle) == (Resource::Group, abi().MPI_GROUP_EMPTY);
    (!is_predefined).then(|| add_reference((resource, handle), Some(at), is_uncommitted))
}

/// Notes the datatype that the call has committed, or those that it has given out.
pub fn note_datatypes(call: &Invocation) {
    if let Some(handle) = call.handle_at(Role::CommittedType, 0)
        && let Some(object) = lock(&RESOURCES).live.get_mut(&(Resource::Datatype, handle))
    {
        object.is_uncommitted = false;
    }
    let inner = (0..call.handle(Role::OldType).map_or(0, datatype::inner_count))
        .map(|nth| (Role::InnerTypes, nth));
    for (role, nth) in inner.chain([(Role::EtypeOut, 0), (Role::FiletypeOut, 0)]) {
        if let Some(handle) = call
            .handle_at(role, nth)
            .filter(|&handle| !datatype::is_predefined(handle))
        {
            add_reference((Resource::Datatype, handle), None, false);
        }
    }
}

pub fn is_uncommitted(datatype: Handle) -> bool {
    let all = lock(&RESOURCES);
    all.live
        .get(&(Resource::Datatype, datatype))
        .is_some_and(|object| object.is_uncommitted)
}

/// Rejects a handle that is null, or that the program has freed.
pub fn check(context: &mut Context, role: Role, resource: Resource, handle: Handle) -> Option<()> {
    context.not_null(role, handle, null(resource))?;
    // MPI may hand a callback an object that it still uses. Communicators and groups also come from functions
    // that the probe does not see, which may give out a freed handle again.
    let is_certain = context.thread.in_progress.is_empty()
        && !matches!(resource, Resource::Comm | Resource::Group);
    let Some(freed) = lock(&RESOURCES)
        .freed
        .get(&(resource, handle))
        .copied()
        .filter(|_| is_certain)
    else {
        return Some(());
    };
    let role = context.call.function.own_role(role);
    log().fault(context.at, Fault::HandleFreed { role, freed });
    context.harmful = true;
    None
}

pub fn check_free(context: &mut Context) -> Option<()> {
    let resource = context.call.function.frees()?;
    check(
        context,
        Role::Freed(resource),
        resource,
        context.call.handle_at(Role::Freed(resource), 0)?,
    )
}

/// Called before MPI frees it, as another thread may be given the handle straight after.
pub fn free(context: &Context) -> Option<()> {
    let resource = context.call.function.frees()?;
    let key = (resource, context.call.handle_at(Role::Freed(resource), 0)?);
    if matches!(resource, Resource::Datatype | Resource::Op) {
        decoded::forget(key.1);
        prepared::invalidate();
    }
    let mut all = lock(&RESOURCES);
    let references = &mut all.live.get_mut(&key)?.references;
    references.pop();
    if references.is_empty() {
        all.live.remove(&key);
        if all.freed.len() == MAX_FREED {
            all.freed.clear();
        }
        all.freed.insert(key, context.at.site);
    }
    Some(())
}

pub fn report_leaks() {
    let mut sites = BTreeMap::new();
    for &at in lock(&RESOURCES)
        .live
        .values()
        .flat_map(|object| &object.references)
        .flatten()
    {
        let (stack, count) = sites.entry(at.site).or_insert((at.stack, 0));
        (*stack, *count) = (at.stack.min(*stack), *count + 1);
    }
    for (site, (stack, count)) in sites {
        log().fault(At { site, stack }, Fault::NotFreed(count));
    }
}
