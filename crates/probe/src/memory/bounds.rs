//! Finds the allocation that a buffer lies in, and whether the call stays inside it.

use mpi_model::memory::{Memory, PlaceId, Region, Storage, Unknown, Values};
use mpi_model::{ByteRange, Bytes, Elements, Items};

use super::access::Access;
use super::allocation::{Allocation, Kind};
use super::heap;
use super::objects::objects;
use super::stack::{Callers, Stack};
use crate::abi::{Readable, process};

/// The allocation at `address`. Where several variables share it, one that holds `span` is preferred.
pub fn allocation_at(
    stack: &Stack,
    address: usize,
    span: &ByteRange,
) -> Result<Allocation, Unknown> {
    if stack.in_use.contains(address) {
        return objects().local_at(stack, address, span);
    }
    match heap::watch(address) {
        Some(block) => Ok(Allocation {
            span: block.memory.span(),
            kind: Kind::Heap(block.callers),
        }),
        None => objects().static_at(address, span),
    }
}

/// The allocation that holds all of `span`.
fn holder_of(stack: &Stack, span: &ByteRange) -> Option<Allocation> {
    let found = allocation_at(stack, span.start.try_into().ok()?, span).ok()?;
    found.holds(span).then_some(found)
}

/// Where a buffer lies. `place_of` numbers the place where a heap block was allocated.
pub fn locate(stack: &Stack, access: &Access, place_of: impl FnOnce(Callers) -> PlaceId) -> Memory {
    let (pointer, span) = (access.pointer, &access.span);
    let mut found = allocation_at(stack, pointer, span);
    // The pointer may be MPI_BOTTOM, or shifted out of its array so that global displacements land inside.
    if !found
        .as_ref()
        .is_ok_and(|own| own.span.contains(&span.start))
        && span.start != pointer as i128
        && let Some(holder) = holder_of(stack, span)
    {
        found = Ok(holder);
    }
    let allocation = match found {
        Ok(allocation) => allocation,
        Err(_) if pointer == 0 => return Memory::Unknown(Unknown::Scattered),
        Err(why) => return Memory::Unknown(why),
    };
    let overrun = !allocation.holds(span);
    let is_placed_on_purpose = |items: Items| {
        allocation.holds(&items.span())
            || (access.buffer.has_datatype_per_peer() && holder_of(stack, &items.span()).is_some())
            || reaches_other_variables(items, pointer, &allocation)
    };
    if overrun && access.items().all(is_placed_on_purpose) {
        return Memory::Unknown(Unknown::Scattered);
    }
    Memory::Known(Region {
        bytes: Bytes(allocation.bytes() as i64),
        offset: Bytes((pointer as i128 - allocation.span.start) as i64),
        overrun,
        storage: match allocation.kind {
            Kind::Heap(callers) => Storage::Heap {
                allocated: place_of(callers),
                pointers: Vec::new(),
            },
            Kind::Stack(variable) => Storage::Stack(variable),
            Kind::Static(variable) => Storage::Static(variable),
        },
    })
}

/// Offsets in bytes may be the distances to other variables, as in a struct type built with MPI_Get_address.
/// Then even one item leaves the allocation, and none of its values runs over the allocation's end.
fn reaches_other_variables(items: Items, pointer: usize, allocation: &Allocation) -> bool {
    let first = Items {
        offset: pointer as i128,
        count: Elements(1),
        ..items
    };
    let straddles = |values: Values| {
        allocation.span.contains(&values.offset.into())
            && i128::from(values.end()) > allocation.span.end
    };
    items.datatype.has_byte_offsets
        && !allocation.holds(&first.span())
        && !first
            .runs()
            .into_iter()
            .flatten()
            .map(Values::from)
            .any(straddles)
}

/// Adds to a heap block the caller's variables that point to it or to the buffer within it, which have a name and a type.
pub fn name_pointers(stack: &Stack, access: &mut Access) {
    if let Memory::Known(region) = &mut access.buffer.memory
        && let Storage::Heap { pointers, .. } = &mut region.storage
    {
        let block = access.pointer.wrapping_sub(region.offset.0 as usize);
        let pointers_to = |address| objects().pointers_to(stack, address).unwrap_or_default();
        *pointers = pointers_to(block);
        if access.pointer != block {
            // A vector starts at its block, so only a plain pointer is believed here.
            let inner = pointers_to(access.pointer).into_iter();
            pointers.extend(inner.filter(|pointer| pointer.used.is_none()));
        }
    }
}

/// The memory around `address`, if it is this thread's stack, a heap block or static. Any other may be a GPU's,
/// or be unmapped without the probe's knowledge.
pub fn readable(stack: &Stack, address: usize) -> Option<Readable> {
    let on_stack = stack.in_use.contains(address).then(|| stack.in_use.clone());
    on_stack
        .or_else(|| Some(heap::watch(address)?.memory))
        .or_else(|| objects().segment_at(address))
}

/// For a buffer of unknown bounds: the first of its pieces that starts where the process has no memory.
pub fn unmapped_offset(access: &Access) -> Option<Bytes> {
    const MAX_PIECES: usize = 16;
    matches!(
        access.buffer.memory,
        Memory::Unknown(Unknown::Elsewhere | Unknown::Scattered)
    )
    .then_some(())?;
    let pieces = access
        .items()
        .flat_map(|items| items.pieces().into_iter().flatten());
    let start = pieces
        .take(MAX_PIECES)
        .map(|piece| piece.start)
        .find(|&start| process::is_unmapped(start))?;
    Some(Bytes((start - access.pointer as i128) as i64))
}
