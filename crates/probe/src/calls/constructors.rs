//! Checks the arguments of a function that makes or commits a datatype.

use mpi_model::function::Role;
use mpi_model::{Elements, Violation};

use super::buffers::{check_array, numbers};
use super::context::Context;
use super::datatypes::check_handle;

pub fn check(context: &mut Context) -> Option<()> {
    let call = context.call;
    let blocks = call.count(Role::Blocks);
    for (role, count) in [
        (Role::Blocks, blocks),
        (Role::BlockLength, call.count(Role::BlockLength)),
    ] {
        context.accept(Violation::check_counts(role, count.as_slice()))?;
    }
    let blocks = blocks.map_or(0, |blocks| u32::try_from(blocks.0).unwrap_or(u32::MAX));
    for role in [Role::BlockDispls, Role::BlockOffsets, Role::OldTypes] {
        if call.function.has(role) {
            check_array(context, role, blocks)?;
        }
    }
    if call.function.has(Role::BlockLengths) {
        for (block, length) in numbers(context, Role::BlockLengths, blocks)?
            .into_iter()
            .enumerate()
        {
            context.accept(Violation::check_counts(
                Role::BlockLength,
                &[Elements(length)],
            ))?;
            if let Some(handle) = call.handle_at(Role::OldTypes, block).filter(|_| length > 0) {
                check_handle(context, Role::OldType, handle)?;
            }
        }
    }
    if call.function.has(Role::Sizes) {
        check_subarray(context)?;
    }
    match (
        call.handle(Role::OldType),
        call.handle_at(Role::CommittedType, 0),
    ) {
        (Some(handle), _) => check_handle(context, Role::OldType, handle),
        (_, Some(handle)) => check_handle(context, Role::CommittedType, handle),
        _ => Some(()),
    }
}

fn check_subarray(context: &mut Context) -> Option<()> {
    let dimensions = context.call.int(Role::Length)?.max(0) as u32;
    let [sizes, subsizes, starts] =
        [Role::Sizes, Role::Subsizes, Role::Starts].map(|role| numbers(context, role, dimensions));
    for (dimension, ((size, subsize), start)) in
        (0..).zip(sizes?.into_iter().zip(subsizes?).zip(starts?))
    {
        if start < 0 || subsize < 0 || start.saturating_add(subsize) > size {
            return context.reject(Violation::SubarrayOutside {
                dimension,
                start,
                subsize,
                size,
            });
        }
    }
    Some(())
}
