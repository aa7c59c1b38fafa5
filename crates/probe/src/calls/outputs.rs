//! Checks the arguments through which MPI hands back requests, flags, statuses and new objects.

use mpi_model::function::Role;
use mpi_model::{Bytes, Violation};

use super::buffers::check_array;
use super::context::Context;
use crate::abi::{abi, status};
use crate::memory::{self, Owner};

pub fn check(context: &mut Context) -> Option<()> {
    use Role::*;
    let call = context.call;
    let length = call.int(Length).map(|length| length.max(0) as u32);
    for (parameter, &word) in call.function.parameters.iter().zip(call.words()) {
        match (parameter.role, length) {
            (Requests, Some(length)) => check_array(context, Requests, length)?,
            (
                role @ (NewRequest | NewPersistentRequest | Requests | Flag | CompletedIndex
                | CompletedCount | Message | New(_) | Freed(_) | CommittedType),
                _,
            ) if word == 0 => return context.reject(Violation::NullPointer(role)),
            (FortranStatus, _) => check_statuses(context, word, 1)?,
            _ => {}
        }
    }
    match status::wanted(call) {
        Some((0, 1..)) => context.reject(Violation::NullPointer(Status)),
        // MPI_Waitsome writes only as many as complete.
        Some((at, count)) if !call.function.has(CompletedCount) => {
            check_statuses(context, at, count)
        }
        _ => Some(()),
    }
}

fn check_statuses(context: &mut Context, address: usize, count: usize) -> Option<()> {
    if count == 0 || context.caller.owner == Owner::Python {
        return Some(());
    }
    let (start, needed) = (address as i128, count * abi().status_bytes);
    let span = start..start + needed as i128;
    let find = |span| memory::allocation_at(context.stack(), address, span).ok();
    // In a common block, the bound of a status is that of its own variable.
    let first_byte = start..start + 1;
    let allocation = find(&span).and_then(|whole| {
        if whole.is_static() {
            find(&first_byte)
        } else {
            Some(whole)
        }
    });
    match allocation.filter(|allocation| !allocation.holds(&span)) {
        Some(allocation) => context.reject(Violation::ShortStatus {
            variable: allocation.variable().map(|variable| variable.name.clone()),
            bytes: Bytes((allocation.span.end - start) as i64),
            needed: Bytes(needed as i64),
        }),
        None => Some(()),
    }
}
