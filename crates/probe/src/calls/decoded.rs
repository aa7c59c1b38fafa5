//! The program's datatypes, each decoded when a call first uses it.

use super::session::log;
use crate::abi::Handle;
use crate::abi::datatype::{self, Construction};
use crate::lock;
use crate::memory::ProgramType;
use mpi_model::{Contents, DecodedType};
use rustc_hash::FxHashMap;
use std::sync::{Arc, LazyLock, Mutex};

static DECODED: LazyLock<Mutex<FxHashMap<Handle, ProgramType>>> = LazyLock::new(Mutex::default);

/// Called when the handle is freed, and may come to stand for something new.
pub fn forget(handle: Handle) {
    lock(&DECODED).remove(&handle);
}

pub fn known(handle: Handle) -> Option<ProgramType> {
    lock(&DECODED).get(&handle).cloned()
}

pub fn remember(handle: Handle, decoded: &ProgramType) {
    lock(&DECODED).insert(handle, decoded.clone());
}

pub fn decode(handle: Handle) -> Option<ProgramType> {
    if let Some(known) = known(handle) {
        return Some(known);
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
        remember(handle, &own);
    }
    Some(own)
}
