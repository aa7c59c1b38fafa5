//! Reads and checks one side of a call: its counts, displacements, datatypes and buffer.

use mpi_model::function::{Role, Side};
use mpi_model::memory::{Class, Memory};
use mpi_model::{Buffer, Bytes, Displs, Elements, Violation};

use super::context::Context;
use super::datatypes;
use crate::abi::abi;
use crate::memory::{self, Access, ProgramType};

/// No allocation lies in the first page, so a datatype of absolute addresses (MPI_BOTTOM) is not taken for null.
const FIRST_PAGE: i128 = 4096;

/// Checks an array from which MPI reads `needed` entries, each of `width` bytes.
fn check_array(context: &mut Context, role: Role, needed: u32, width: usize) -> Option<()> {
    let array = context.call.word(role)?;
    if array == 0 {
        return context.reject(Violation::NullPointer(role));
    }
    let span = array as i128..array as i128 + i128::from(needed) * width as i128;
    let Ok(allocation) = memory::allocation_at(&context.stack, array, &span) else {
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

fn numbers<T>(
    context: &mut Context,
    role: Role,
    length: u32,
    unit: fn(i64) -> T,
) -> Option<Vec<T>> {
    check_array(context, role, length, context.call.count_bytes())?;
    Some(context.call.numbers(role, length)?.map(unit).collect())
}

/// One count for all blocks, or one each.
pub fn counts(context: &mut Context, side: Side, blocks: u32) -> Option<Vec<Elements>> {
    let (role, counts) = match context.call.count(Role::Count(side)) {
        Some(count) => (Role::Count(side), vec![count]),
        None => (
            Role::Counts(side),
            numbers(context, Role::Counts(side), blocks, Elements)?,
        ),
    };
    let checked = Violation::check_counts(context.call.function.own_role(role), &counts);
    context.accept(checked).map(|()| counts)
}

fn datatypes(context: &mut Context, side: Side, counts: &[Elements]) -> Option<Vec<ProgramType>> {
    let (call, abi) = (context.call, abi());
    if let Some(handle) = call.handle(Role::Datatype(side)) {
        let is_unused = handle == abi.MPI_DATATYPE_NULL && counts.iter().all(|count| count.0 == 0);
        let handle = if is_unused { abi.MPI_BYTE } else { handle };
        return Some(vec![datatypes::lookup(
            context,
            Role::Datatype(side),
            handle,
        )?]);
    }
    check_array(
        context,
        Role::Datatypes(side),
        counts.len() as u32,
        abi.handle_bytes,
    )?;
    let each = counts.iter().enumerate().map(|(block, count)| {
        // MPICH lets the datatype of an empty block be anything.
        let handle = match count.0 {
            0 => abi.MPI_BYTE,
            _ => call.handle_at(Role::Datatypes(side), block)?,
        };
        datatypes::lookup(context, Role::Datatype(side), handle)
    });
    each.collect()
}

/// Reads the rest of a side whose `counts` are known, and finds its bounds.
pub fn read(
    context: &mut Context,
    side: Side,
    blocks: u32,
    counts: Vec<Elements>,
) -> Option<Box<Access>> {
    let (call, role) = (context.call, Role::Displs(side));
    let displs = if !call.function.has(role) {
        Displs::Consecutive
    } else if call.function.has(Role::Datatypes(side)) {
        Displs::InBytes(numbers(context, role, blocks, Bytes)?)
    } else {
        Displs::InExtents(numbers(context, role, blocks, Elements)?)
    };
    let datatypes = datatypes(context, side, &counts)?;
    let buffer = Buffer {
        blocks,
        counts,
        displs,
        datatypes,
        memory: Memory::Untouched,
    };
    let mut access = Access::new(
        call.word(Role::Buffer(side))?,
        side == Side::Receive,
        buffer,
    );
    if access.is_empty() {
        return Some(access);
    }
    let may_hold_addresses =
        access.buffer.has_datatype_per_peer() || !access.buffer.datatype(0).decoded.is_predefined();
    if access.pointer == 0 && (access.span.start < FIRST_PAGE || !may_hold_addresses) {
        let role = call.function.own_role(Role::Buffer(side));
        return context.reject(Violation::NullBuffer {
            role,
            writes: access.writes,
            bytes: access.bytes,
        });
    }
    access.buffer.memory = memory::locate(&context.stack, &access, |callers| {
        context.thread.allocation_place(callers)
    });
    memory::narrow_to_array(&context.arrays, &mut access);

    Some(access)
}
