//! Checks the datatypes that a call passes.

use mpi_model::Violation;
use mpi_model::function::{Resource, Role};

use super::context::Context;
use super::decoded;
use super::resources;
use crate::abi::{Handle, abi};
use crate::memory::ProgramType;

/// Rejects a datatype that is null or freed.
pub fn check_handle(context: &mut Context, role: Role, handle: Handle) -> Option<()> {
    resources::check(context, role, Resource::Datatype, handle)
}

/// The datatype that the call passes for `role`, to move data with.
pub fn lookup(context: &mut Context, role: Role, handle: Handle) -> Option<ProgramType> {
    if let Some(known) = decoded::known(handle) {
        return Some(known);
    }
    check_handle(context, role, handle)?;
    let decoded = decoded::decode(handle)?;
    if resources::is_uncommitted(handle) {
        context.report(Violation::Uncommitted(context.call.function.own_role(role)));
    } else {
        decoded::remember(handle, &decoded);
    }
    Some(decoded)
}

pub fn byte(context: &mut Context) -> Option<ProgramType> {
    lookup(context, Role::Other, abi().MPI_BYTE)
}
