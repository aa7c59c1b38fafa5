//! Memory of the program's that the probe may read, though no argument leads MPI to read it.

use std::ops::Range;

use mpi_model::ByteRange;

#[derive(Clone, Default)]
pub struct Readable(Range<usize>);

impl Readable {
    /// # Safety
    /// The addresses must stay mapped for as long as they are read through this value.
    pub unsafe fn new(addresses: Range<usize>) -> Self {
        Self(addresses)
    }

    pub fn contains(&self, address: usize) -> bool {
        self.0.contains(&address)
    }

    pub fn span(&self) -> ByteRange {
        self.0.start as i128..self.0.end as i128
    }

    /// `None` unless all of `span` lies within it.
    pub fn bytes(&self, span: &ByteRange) -> Option<&[u8]> {
        let own = self.span();
        let is_within = own.start <= span.start && span.start < span.end && span.end <= own.end;
        // SAFETY: the bytes are mapped, as whoever made this value vouched.
        is_within.then(|| unsafe {
            std::slice::from_raw_parts(span.start as *const u8, (span.end - span.start) as usize)
        })
    }

    pub fn word(&self, address: usize) -> Option<usize> {
        let is_within =
            self.0.start <= address && address.checked_add(size_of::<usize>())? <= self.0.end;
        // SAFETY: as for `bytes`.
        is_within.then(|| unsafe { (address as *const usize).read_unaligned() })
    }

    /// An integer of at most 8 bytes, if it lies in one of `readable`.
    pub fn load(readable: &[Self], address: usize, bytes: usize) -> Option<usize> {
        let span = address as i128..address as i128 + bytes as i128;
        let found = readable.iter().find_map(|part| part.bytes(&span))?;
        let mut word = [0; 8];
        word.get_mut(..bytes)?.copy_from_slice(found);
        Some(usize::from_le_bytes(word))
    }
}
