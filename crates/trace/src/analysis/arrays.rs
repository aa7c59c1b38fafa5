//! Notes what could not be checked of a Python program's arrays.

use rules::Rule;

use super::declared::has_typed_values;
use super::findings::Findings;
use super::model::{Buffer, Made};

/// NumPy keeps freed blocks of fewer bytes for its next arrays, so the allocator never sees them go.
const CACHED_BYTES: i64 = 1024;

pub fn note_limits(made: &Made, buffer: &Buffer, findings: &mut Findings) {
    let (Some(region), Some(_)) = (buffer.side.region(), buffer.array_order()) else {
        return note_bare_address(made, buffer, findings);
    };
    if buffer.element.is_none() && has_typed_values(buffer) {
        let reason = "An array of {} has a dtype that matches no datatype, such as dates, half floats, nested records or \
                      the other byte order, so its datatype was compared only across ranks.";
        findings.skip(&[Rule::TypeMismatch], &made.site, reason);
    }
    if buffer.used.is_some_and(|used| used < region.bytes.0) {
        let reason = "The datatype of {} reaches outside the view that was passed, so only the whole array's ends were checked.";
        findings.skip(&[Rule::BufferOverrun], &made.site, reason);
    }
    if made.site.function.is_nonblocking() && region.bytes.0 < CACHED_BYTES {
        let reason = "An array of {} is too small to be seen if it is dropped early. Keep a reference to it until the request completes.";
        findings.skip(&[Rule::InFlightReuse], &made.site, reason);
    }
}

/// Of an array that has no buffer protocol, such as a DLPack tensor, only the address is seen.
fn note_bare_address(made: &Made, buffer: &Buffer, findings: &mut Findings) {
    // Pickled objects travel as bytes, and their lengths in mpi4py's own variables.
    let Some(region) = buffer.side.region() else {
        return;
    };
    if buffer.datatype(0).name.as_deref() == Some("MPI_BYTE") {
        return;
    }
    let reason = "The datatypes of {} were not compared with the arrays' dtypes. Name no datatype, and mpi4py picks the right one.";
    findings.skip(&[Rule::TypeMismatch], &made.site, reason);
    let reaches = buffer.filled().map(|block| buffer.reach(block));
    if let Some((start, end)) = reaches.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
        && end - start < i128::from(region.bytes.0)
    {
        let reason = "A buffer of {} is part of a larger array. If it is a view, only the whole array's ends were checked.";
        findings.skip(&[Rule::BufferOverrun], &made.site, reason);
    }
}
