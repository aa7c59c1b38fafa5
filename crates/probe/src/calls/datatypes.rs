//! The program's datatypes, each decoded when a call first uses it.

use std::sync::{Arc, LazyLock, Mutex};

use mpi_model::function::{Resource, Role};
use mpi_model::{Contents, DecodedType, Violation};
use rustc_hash::FxHashMap;

use super::context::Context;
use super::resources;
use super::session::log;
use crate::abi::datatype::{self, Construction};
use crate::abi::{Handle, abi};
use crate::lock;
use crate::memory::ProgramType;

static DECODED: LazyLock<Mutex<FxHashMap<Handle, ProgramType>>> = LazyLock::new(Mutex::default);

/// Called when the handle is freed, and may come to stand for something new.
pub fn forget(handle: Handle) {
    lock(&DECODED).remove(&handle);
}

/// Rejects a datatype that is null or freed.
pub fn check_handle(context: &mut Context, role: Role, handle: Handle) -> Option<()> {
    resources::check(context, role, Resource::Datatype, handle)
}

/// The datatype that the call passes for `role`, to move data with.
pub fn lookup(context: &mut Context, role: Role, handle: Handle) -> Option<ProgramType> {
    if let Some(known) = lock(&DECODED).get(&handle) {
        return Some(known.clone());
    }
    check_handle(context, role, handle)?;
    let decoded = decode(handle)?;
    if resources::is_uncommitted(handle) {
        context.report(Violation::Uncommitted(context.call.function.own_role(role)));
    } else {
        lock(&DECODED).insert(handle, decoded.clone());
    }
    Some(decoded)
}

pub fn byte(context: &mut Context) -> Option<ProgramType> {
    lookup(context, Role::Other, abi().MPI_BYTE)
}

fn decode(handle: Handle) -> Option<ProgramType> {
    if let Some(known) = lock(&DECODED).get(&handle) {
        return Some(known.clone());
    }
    let contents = match datatype::construction(handle, decode)? {
        Construction::CopyOf(original) => return Some(original),
        Construction::Own(contents) => contents,
    };
    let inner = Vec::from_iter(contents.of.iter().map(ProgramType::as_ref));
    let decoded = Arc::new(DecodedType::new(&contents, &inner));
    let Contents {
        measure,
        combiner,
        numbers,
        of,
    } = contents;
    let of = of.iter().map(|inner| inner.id).collect();
    let own = ProgramType {
        id: log().datatype(Contents {
            measure,
            combiner,
            numbers,
            of,
        }),
        decoded,
    };
    // The handle of a derived inner type is about to be freed, but a predefined one lasts.
    if own.decoded.is_predefined() {
        lock(&DECODED).insert(handle, own.clone());
    }
    Some(own)
}
