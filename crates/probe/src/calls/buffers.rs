//! Reads and checks one side of a call: its counts, displacements, datatypes and buffer.

use mpi_model::function::{Kind, Role, Side};
use mpi_model::memory::{Class, Memory};
use mpi_model::{Buffer, Bytes, Displs, Elements, Violation};

use super::context::Context;
use super::datatypes;
use super::paths::code_place;
use crate::abi::abi;
use crate::memory::{self, Access, ProgramType};

/// No allocation lies in the first page, so a datatype of absolute addresses (MPI_BOTTOM) is not taken for null.
const FIRST_PAGE: i128 = 4096;

/// Checks an array of which MPI uses `needed` entries.
pub fn check_array(context: &mut Context, role: Role, needed: u32) -> Option<()> {
    let (array, width) = (context.call.word(role)?, context.call.entry_bytes(role));
    match (needed, array) {
        (0, _) => return Some(()),
        (_, 0) => return context.reject(Violation::NullPointer(role)),
        _ => {}
    }
    let span = array as i128..array as i128 + i128::from(needed) * width as i128;
    let Ok(allocation) = memory::allocation_at(context.stack(), array, &span) else {
        return Some(());
    };
    let variable = || allocation.variable().map(|variable| variable.name.clone());
    if let Some(element) = allocation.element()
        && let [only] = element.fields[..]
        && (only.width, width) == (8, 4)
        && !matches!(only.class, Class::Raw | Class::Pointer)
    {
        return context.reject(Violation::WideArray {
            role,
            variable: variable()?,
            declared: element.name.clone(),
        });
    }
    if !allocation.holds(&span) {
        let entries = ((allocation.span.end - span.start) / width as i128) as u32;
        return context.reject(Violation::ShortArray {
            role,
            variable: variable(),
            entries,
            needed,
        });
    }
    Some(())
}

/// Checks an array of numbers, and reads it.
pub fn numbers(context: &mut Context, role: Role, length: u32) -> Option<Vec<i64>> {
    context.is_repeatable = false;
    check_array(context, role, length)?;
    Some(
        context
            .call
            .numbers(role, length)
            .into_iter()
            .flatten()
            .collect(),
    )
}

/// As [`numbers`]. If the call leaves a request, the array is added to `arrays`.
fn per_peer<T>(
    context: &mut Context,
    (role, blocks): (Role, u32),
    unit: fn(i64) -> T,
    arrays: &mut Vec<Access>,
) -> Option<Vec<T>> {
    let (call, numbers) = (context.call, numbers(context, role, blocks)?);
    if call.function.is_nonblocking() && blocks > 0 {
        let bytes = Elements(i64::from(blocks) * call.entry_bytes(role) as i64);
        let mut array = Access::new(
            call.word(role)?,
            false,
            Buffer::single(bytes, datatypes::byte(context)?),
        );
        array.memory = memory::readable(context.stack(), array.pointer);
        arrays.push(array);
    }
    Some(numbers.into_iter().map(unit).collect())
}

/// One count for all blocks, or one each.
pub fn counts(
    context: &mut Context,
    side: Side,
    blocks: u32,
    arrays: &mut Vec<Access>,
) -> Option<Vec<Elements>> {
    let (role, mut counts) = match context.call.count(Role::Count(side)) {
        Some(count) => (Role::Count(side), vec![count]),
        None if context.call.function.has(Role::Counts(side)) => (
            Role::Counts(side),
            per_peer(context, (Role::Counts(side), blocks), Elements, arrays)?,
        ),
        None => (Role::Count(side), vec![Elements(1)]),
    };
    counts.extend(counts.is_empty().then_some(Elements(0)));
    let checked = Violation::check_counts(context.call.function.own_role(role), &counts);
    context.accept(checked).map(|()| counts)
}

pub fn datatypes(
    context: &mut Context,
    side: Side,
    counts: &[Elements],
) -> Option<Vec<ProgramType>> {
    let (call, is_unused) = (context.call, counts.iter().all(|count| count.0 == 0));
    match call.handle(Role::Datatype(side)) {
        Some(handle) if !(is_unused && handle == abi().MPI_DATATYPE_NULL) => {
            return Some(vec![datatypes::lookup(
                context,
                Role::Datatype(side),
                handle,
            )?]);
        }
        _ if is_unused => return Some(vec![datatypes::byte(context)?]),
        _ => check_array(context, Role::Datatypes(side), counts.len() as u32)?,
    }
    let each = counts
        .iter()
        .enumerate()
        .map(|(block, count)| match count.0 {
            // MPICH lets the datatype of an empty block be anything.
            0 => datatypes::byte(context),
            _ => datatypes::lookup(
                context,
                Role::Datatype(side),
                call.handle_at(Role::Datatypes(side), block)?,
            ),
        });
    each.collect()
}

/// Reads how a side whose `counts` are known is divided into blocks.
pub fn layout(
    context: &mut Context,
    side: Side,
    blocks: u32,
    counts: Vec<Elements>,
    arrays: &mut Vec<Access>,
) -> Option<Buffer<ProgramType>> {
    let function = context.call.function;
    let role = [Role::Displs(side), Role::AddressDispls(side)]
        .into_iter()
        .find(|&role| function.has(role));
    let displs = match role {
        None => Displs::Consecutive,
        Some(role) if function.has(Role::Datatypes(side)) => {
            Displs::InBytes(per_peer(context, (role, blocks), Bytes, arrays)?)
        }
        Some(role) => Displs::InExtents(per_peer(context, (role, blocks), Elements, arrays)?),
    };
    Some(Buffer {
        blocks,
        datatypes: datatypes(context, side, &counts)?,
        counts,
        displs,
        memory: Memory::Untouched,
    })
}

/// Reads the rest of a side whose `counts` are known, and finds its bounds.
pub fn read(
    context: &mut Context,
    side: Side,
    blocks: u32,
    counts: Vec<Elements>,
    arrays: &mut Vec<Access>,
) -> Option<Access> {
    let buffer = layout(context, side, blocks, counts, arrays)?;
    locate(context, Role::Buffer(side), buffer)
}

/// Finds the bounds of the buffer that the call passes for `role`.
pub fn locate(context: &mut Context, role: Role, buffer: Buffer<ProgramType>) -> Option<Access> {
    let (function, writes) = (context.call.function, role != Role::Buffer(Side::Send));
    let mut access = Access::new(context.call.word(role)?, writes, buffer);
    access.may_be_short = writes && matches!(function.kind, Kind::PointToPoint(_));
    if access.is_empty() {
        return Some(access);
    }
    let (role, bytes) = (function.own_role(role), access.bytes);
    let may_hold_addresses =
        access.buffer.has_datatype_per_peer() || !access.buffer.datatype(0).decoded.is_predefined();
    if access.pointer == 0 && (access.span.start < FIRST_PAGE || !may_hold_addresses) {
        return context.reject(Violation::NullBuffer {
            role,
            writes,
            bytes,
        });
    }
    let mut places = std::mem::take(&mut context.thread.allocations);
    access.buffer.memory = memory::locate(context.stack(), &access, |callers| {
        *places
            .entry(callers)
            .or_insert_with(|| code_place(&callers))
    });
    context.thread.allocations = places;
    memory::narrow_to_array(&context.arrays, &mut access);
    if let Some(offset) = memory::unmapped_offset(&access) {
        return context.reject(Violation::Unmapped { role, offset });
    }
    access.memory = memory::readable(context.stack(), access.span.start as usize);
    Some(access)
}
