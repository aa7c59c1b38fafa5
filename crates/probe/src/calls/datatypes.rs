//! The program's datatypes, each decoded when a call first uses it.

use std::sync::{Arc, LazyLock, Mutex};

use mpi_model::function::Role;
use mpi_model::{Contents, DecodedType, Violation};
use rustc_hash::{FxHashMap, FxHashSet};

use super::context::Context;
use super::session::log;
use crate::abi::datatype::{self, Construction};
use crate::abi::{Handle, abi};
use crate::lock;
use crate::memory::ProgramType;

#[derive(Default)]
struct Datatypes {
    decoded: FxHashMap<Handle, ProgramType>,
    committed: FxHashSet<Handle>,
}

static DATATYPES: LazyLock<Mutex<Datatypes>> = LazyLock::new(Mutex::default);

/// Notes a commit or a free. After either, the handle may stand for something new.
pub fn set_committed(handle: Handle, committed: bool) {
    let mut known = lock(&DATATYPES);
    known.decoded.remove(&handle);
    match committed {
        true => known.committed.insert(handle),
        false => known.committed.remove(&handle),
    };
}

/// The datatype that the call passes for `role`. A null one is rejected.
pub fn lookup(context: &mut Context, role: Role, handle: Handle) -> Option<ProgramType> {
    if let Some(known) = lock(&DATATYPES).decoded.get(&handle) {
        return Some(known.clone());
    }
    let decoded = decode(context.not_null(role, handle, abi().MPI_DATATYPE_NULL)?)?;
    if !datatype::is_predefined(handle) && !lock(&DATATYPES).committed.contains(&handle) {
        context.report(Violation::Uncommitted(context.call.function.own_role(role)));
    }
    lock(&DATATYPES).decoded.insert(handle, decoded.clone());
    Some(decoded)
}

fn decode(handle: Handle) -> Option<ProgramType> {
    if let Some(known) = lock(&DATATYPES).decoded.get(&handle) {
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
        lock(&DATATYPES).decoded.insert(handle, own.clone());
    }
    Some(own)
}
