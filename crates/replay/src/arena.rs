//! Memory that holds a buffer, guard zones around it, and all that a wrong layout can reach.

use super::Refusal;
use rules::geometry::Range;
use rules::model::Side;

const GUARD_BYTES: i128 = 4096;
const ALIGNMENT: i128 = 64;

pub struct Arena {
    memory: Vec<u8>,
    /// Where `memory` starts, counted from the pointer that MPI is given.
    start: i128,
}

/// The buffer's ends. One of unknown size is taken to be just large enough.
pub(super) fn allocation(side: &Side) -> Range {
    side.allocation
        .unwrap_or_else(|| with_pointer(side.hull().unwrap_or_default()))
}

fn with_pointer((start, end): Range) -> Range {
    (start.min(0), end.max(0))
}

/// All that the arena for a side holds.
pub(super) fn extent(side: &Side) -> Range {
    let (buffer, hull) = (
        allocation(side),
        with_pointer(side.hull().unwrap_or_default()),
    );
    let start = buffer.0.min(hull.0) - GUARD_BYTES;
    (
        start - start.rem_euclid(ALIGNMENT),
        buffer.1.max(hull.1) + GUARD_BYTES,
    )
}

/// The parts of `bytes` that lie before and after a buffer. Either may be empty.
pub(super) fn outside(bytes: Range, buffer: Range) -> [Range; 2] {
    [
        (bytes.0, bytes.1.min(buffer.0)),
        (bytes.0.max(buffer.1), bytes.1),
    ]
}

impl Arena {
    pub(super) fn new(side: &Side, fill: u8) -> Result<Self, Refusal> {
        let (start, end) = extent(side);
        let len = usize::try_from(end - start).unwrap_or(usize::MAX);
        let mut memory = Vec::new();
        memory.try_reserve_exact(len).map_err(|_| Refusal(format!("A rank could not allocate {len} bytes. Raise its memory limit, or use smaller counts.")))?;
        // Doubling copies, because `resize` writes byte by byte in an unoptimised build.
        memory.push(fill);
        while memory.len() < len {
            memory.extend_from_within(..memory.len().min(len - memory.len()).min(1 << 20));
        }
        Ok(Self { memory, start })
    }

    /// The buffer argument, moved on by `offset` bytes. With the counts and displacements of the
    /// plan's call, MPI reaches only this arena through it.
    pub fn pointer(&mut self, offset: i64) -> *mut u8 {
        self.memory
            .as_mut_ptr()
            .wrapping_offset((i128::from(offset) - self.start) as isize)
    }

    pub(super) fn whole(&self) -> Range {
        (self.start, self.start + self.memory.len() as i128)
    }

    pub(super) fn get(&self, (start, end): Range) -> &[u8] {
        &self.memory[(start - self.start) as usize..(end - self.start) as usize]
    }

    pub(super) fn get_mut(&mut self, (start, end): Range) -> &mut [u8] {
        &mut self.memory[(start - self.start) as usize..(end - self.start) as usize]
    }
}
