//! Chooses the bounds of a buffer that is a Python array: its own, or those of the array that it is a view of.

use std::sync::Arc;

use record::{Memory, Region, Storage, Unknown, Variable};

use super::{dtype, lent::Array};
use crate::access::Access;
use crate::probe::Probe;

/// The array that mpi4py borrowed for this buffer.
pub fn behind<'a>(arrays: &'a [Array], access: &Access) -> Option<&'a Array> {
    arrays.iter().rev().find(|array| {
        array.writes == access.writes
            && (array.start..array.start + array.bytes.max(1)).contains(&access.pointer)
    })
}

impl Probe {
    /// Narrows `allocation`, which the allocator gave, to the array.
    pub fn within(&mut self, array: &Array, access: &Access, allocation: Memory) -> Memory {
        let (bytes, offset) = (array.bytes as i64, (access.pointer - array.start) as i64);
        let starts_inside = array.start as i128 <= access.span.start;
        let fits = starts_inside && access.span.end <= (array.start + array.bytes) as i128;
        let is_solid = access.blocks.iter().all(|items| items.datatype.is_solid());
        // These are views of nothing, whatever room their allocator keeps after them.
        let is_whole = matches!(&*array.class, "bytes" | "bytearray" | "array")
            && !access
                .blocks
                .iter()
                .any(|items| items.datatype.is_addressed());
        let mut element = dtype::element(&array.format, array.item_bytes);
        let (bytes, offset, overrun, used) = match &allocation {
            _ if fits || is_whole => (bytes, offset, !fits, Vec::new()),
            Memory::Known { region } if region.overrun => (bytes, offset, true, Vec::new()),
            Memory::Unknown {
                why: Unknown::Scattered,
            } => return allocation,
            _ if starts_inside && is_solid => (bytes, offset, false, vec![bytes]),
            // A datatype with gaps may take a view for a place in the whole array.
            Memory::Known { region } => {
                let start = region.offset - offset;
                element = element.filter(|element| start % element.bytes == 0);
                (region.bytes, region.offset, false, vec![start + bytes])
            }
            _ => return allocation,
        };
        let variable = Arc::new(Variable {
            name: array.class.clone(),
            element,
        });
        let region = Region {
            storage: Storage::Array { order: array.order },
            bytes,
            offset,
            overrun,
            variables: vec![self.variable(&variable)],
            used,
            allocated: None,
        };
        Memory::Known { region }
    }
}
