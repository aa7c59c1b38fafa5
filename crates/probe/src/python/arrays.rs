//! Chooses the bounds of a buffer that is a Python array: its own, or those of the array that it is a view of.

use std::sync::Arc;

use record::{Memory, Region, Storage, Variable};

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
        let fits = array.start as i128 <= access.span.start
            && access.span.end <= (array.start + array.bytes) as i128;
        // These are views of nothing, whatever room their allocator keeps after them.
        let is_whole = matches!(&*array.class, "bytes" | "bytearray" | "array")
            && !access
                .blocks
                .iter()
                .any(|items| items.datatype.is_addressed());
        let mut element = dtype::element(&array.format, array.item_bytes);
        let (bytes, offset, overrun, used) = match allocation {
            _ if fits || is_whole => (bytes, offset, !fits, Vec::new()),
            Memory::Known { region } if region.overrun => (bytes, offset, true, Vec::new()),
            Memory::Known { region } => {
                let start = region.offset - offset;
                element = element.filter(|element| start % element.bytes == 0);
                (region.bytes, region.offset, false, vec![start + bytes])
            }
            unknown => return unknown,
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
