//! Checks the buffers and views of MPI-IO.

use std::sync::{LazyLock, Mutex};

use mpi_model::function::Role;
use mpi_model::{Buffer, Elements, Violation};
use rustc_hash::FxHashMap;
use trace_format::CommSlot;

use super::context::Context;
use super::prepared::{self, Prepared};
use super::{comms, datatypes};
use crate::lock;
use crate::memory::ProgramType;

/// The etype of each file that has been given a view.
static ETYPES: LazyLock<Mutex<FxHashMap<CommSlot, ProgramType>>> = LazyLock::new(Mutex::default);

pub fn prepare(context: &mut Context, prepared: &mut Prepared) -> Option<()> {
    let (call, slot) = (
        context.call,
        prepared.comm.insert(comms::lookup(context)?).slot,
    );
    if call.function.has(Role::Etype) {
        let [etype, filetype] = [Role::Etype, Role::Filetype]
            .map(|role| datatypes::lookup(context, role, call.handle(role)?));
        context.accept(Violation::check_view(
            &etype.as_ref()?.decoded,
            &filetype?.decoded,
        ));
        lock(&ETYPES).insert(slot, etype?);
        prepared::invalidate();
        return Some(());
    }
    prepared.read_buffers(context)?;
    // Bytes fit any view, and a view of bytes takes any data.
    if let Some(etype) = lock(&ETYPES)
        .get(&slot)
        .filter(|etype| !etype.decoded.is_byte())
        && prepared
            .buffers()
            .any(|access| !access.buffer.datatype(0).decoded.is_byte())
    {
        let etypes = (prepared.bytes.0 as u64).div_ceil(etype.decoded.measure.size.max(1) as u64);
        prepared.arguments.remote = Some(Buffer::single(Elements(etypes as i64), etype.id));
    }
    Some(())
}

pub fn forget(slot: CommSlot) {
    lock(&ETYPES).remove(&slot);
}
