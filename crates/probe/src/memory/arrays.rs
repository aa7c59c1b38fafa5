//! Chooses the bounds of a buffer that is a Python array: its own, or those of the array that it is a view of.

use mpi_model::Bytes;
use mpi_model::memory::{Memory, PythonArray, PythonClass, Region, Storage, Unknown};

use super::access::Access;
use super::dtype;
use crate::abi::python::buffers::Array;

/// If mpi4py borrowed one of `arrays` for this buffer, narrows the buffer's allocation to that array.
pub fn narrow_to_array(arrays: &[Array], access: &mut Access) {
    let is_its = |array: &&Array| {
        array.writes == access.writes
            && (array.start..array.start + array.bytes.max(1)).contains(&access.pointer)
    };
    if let Some(region) = arrays
        .iter()
        .rfind(is_its)
        .and_then(|array| region_in(array, access))
    {
        access.buffer.memory = Memory::Known(region);
    }
}

/// `None` if the array says no more than the allocator did.
fn region_in(array: &Array, access: &Access) -> Option<Region> {
    let (bytes, offset) = (
        Bytes(array.bytes as i64),
        Bytes((access.pointer - array.start) as i64),
    );
    let starts_inside = array.start as i128 <= access.span.start;
    let fits = starts_inside && access.span.end <= (array.start + array.bytes) as i128;
    let is_contiguous = access.items().all(|items| items.datatype.is_contiguous());
    // These classes are never views, whatever room their allocator keeps after them.
    let is_whole = matches!(&*array.class, "bytes" | "bytearray" | "array")
        && !access.items().any(|items| items.datatype.has_byte_offsets);
    let mut element = dtype::element(&array.format, array.item_bytes);
    let (bytes, offset, overrun, view_end) = match &access.buffer.memory {
        _ if fits || is_whole => (bytes, offset, !fits, None),
        Memory::Known(region) if region.overrun => (bytes, offset, true, None),
        Memory::Unknown(Unknown::Scattered) => return None,
        _ if starts_inside && is_contiguous => (bytes, offset, false, Some(bytes)),
        // A datatype with gaps may take a view for a place in the whole array.
        Memory::Known(region) => {
            let start = region.offset - offset;
            element = element.filter(|element| start.0 % element.bytes.0 == 0);
            (region.bytes, region.offset, false, Some(start + bytes))
        }
        _ => return None,
    };
    let class = match &*array.class {
        "ndarray" => PythonClass::NumPy,
        other => PythonClass::Other(other.into()),
    };
    let storage = Storage::Python(PythonArray {
        class,
        element,
        order: array.order,
        view_end,
    });
    Some(Region {
        storage,
        bytes,
        offset,
        overrun,
    })
}
