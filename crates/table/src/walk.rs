//! Finds where CSV records end and counts their fields, 64 bytes at a time.
//!
//! Quotes are read as Python and spreadsheets read them: one opens a cell only at the cell's
//! start, so `5" disk` is plain text.

use std::ops::{ControlFlow, Range};

pub(crate) const BOM: &[u8] = b"\xEF\xBB\xBF";

/// Remembers how far an unfinished record was read, so that no byte is read twice.
#[derive(Clone, Debug)]
pub(crate) struct Walker {
    delimiter: u8,
    /// Where the unfinished record starts.
    start: usize,
    /// The first byte not yet read.
    at: usize,
    delimiters: usize,
    quoted: bool,
    /// Just past the last closing quote, where another quote is an escaped one.
    closed_at: Option<usize>,
}

impl Walker {
    pub(crate) fn new(delimiter: u8) -> Self {
        Self::starting_at(delimiter, 0)
    }

    fn starting_at(delimiter: u8, at: usize) -> Self {
        Self {
            delimiter,
            start: at,
            at,
            delimiters: 0,
            quoted: false,
            closed_at: None,
        }
    }

    /// Calls `each` with the range and field count of every record that ends in a newline.
    /// Later calls pass the same buffer, which may have grown.
    #[inline]
    pub(crate) fn walk<B>(
        &mut self,
        buf: &[u8],
        mut each: impl FnMut(Range<usize>, usize) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        while self.at < buf.len() {
            let base = self.at;
            let rest = &buf[base..];
            let [mut delimiters, quotes, newlines] = match rest.first_chunk() {
                Some(block) => masks(block, self.delimiter),
                None => {
                    let mut block = [0; 64];
                    block[..rest.len()].copy_from_slice(rest);
                    masks(&block, self.delimiter)
                }
            };
            let mut stops = quotes | newlines;
            while stops != 0 {
                let bit = stops & stops.wrapping_neg();
                let at = base + stops.trailing_zeros() as usize;
                stops ^= bit;
                let passed = delimiters & (bit - 1);
                delimiters ^= passed;
                if self.quoted {
                    if quotes & bit != 0 {
                        self.quoted = false;
                        self.closed_at = Some(at + 1);
                    }
                    continue;
                }
                self.delimiters += passed.count_ones() as usize;
                if quotes & bit != 0 {
                    self.quoted = at == self.start
                        || buf[at - 1] == self.delimiter
                        || self.closed_at == Some(at)
                        || &buf[self.start..at] == BOM;
                    continue;
                }
                let (record, fields) = (self.start..at + 1, self.delimiters + 1);
                *self = Self::starting_at(self.delimiter, at + 1);
                each(record, fields)?;
            }
            if !self.quoted {
                self.delimiters += delimiters.count_ones() as usize;
            }
            self.at = base + rest.len().min(64);
        }
        ControlFlow::Continue(())
    }

    /// Where the unfinished record starts.
    pub(crate) fn start(&self) -> usize {
        self.start
    }

    /// How many bytes have been read.
    pub(crate) fn read(&self) -> usize {
        self.at
    }

    /// The fields of the unfinished record, or `None` if it stops inside quotes.
    pub(crate) fn unfinished_fields(&self) -> Option<usize> {
        (!self.quoted).then_some(self.delimiters + 1)
    }

    /// Says that the buffer has lost its first `bytes`, all of them finished records.
    pub(crate) fn advance(&mut self, bytes: usize) {
        self.start -= bytes;
        self.at -= bytes;
        self.closed_at = self.closed_at.map(|at| at - bytes);
    }
}

/// A bit for each delimiter, each quote and each newline.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn masks(block: &[u8; 64], delimiter: u8) -> [u64; 3] {
    use std::arch::x86_64::{_mm_cmpeq_epi8, _mm_loadu_si128, _mm_movemask_epi8, _mm_set1_epi8};

    // SAFETY: every x86-64 processor has SSE2, and the four unaligned loads lie inside `block`.
    unsafe {
        let load = |at: usize| _mm_loadu_si128(block.as_ptr().add(at).cast());
        let lanes = [load(0), load(16), load(32), load(48)];
        let find = |byte: u8| {
            let wanted = _mm_set1_epi8(byte as i8);
            let bits = |lane: usize| _mm_movemask_epi8(_mm_cmpeq_epi8(lanes[lane], wanted)) as u64;
            bits(0) | bits(1) << 16 | bits(2) << 32 | bits(3) << 48
        };
        [find(delimiter), find(b'"'), find(b'\n')]
    }
}

#[cfg(not(target_arch = "x86_64"))]
use word_masks as masks;

/// The same, with eight bytes to a machine word.
#[cfg(any(test, not(target_arch = "x86_64")))]
#[inline]
fn word_masks(block: &[u8; 64], delimiter: u8) -> [u64; 3] {
    const LOW: u64 = 0x7f7f_7f7f_7f7f_7f7f;
    [delimiter, b'"', b'\n'].map(|byte| {
        block.as_chunks::<8>().0.iter().rev().fold(0, |mask, word| {
            let differs = u64::from_le_bytes(*word) ^ u64::from_le_bytes([byte; 8]);
            let equal = !(((differs & LOW) + LOW) | differs | LOW);
            mask << 8 | (equal >> 7).wrapping_mul(0x0102_0408_1020_4080) >> 56
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_of_masking_mark_every_byte_value_at_every_place() {
        for byte in 0..=255 {
            for at in 0..64 {
                let mut block = [b'x'; 64];
                block[at] = byte;
                let expected = [b';', b'"', b'\n'].map(|wanted| u64::from(byte == wanted) << at);
                assert_eq!(masks(&block, b';'), expected);
                assert_eq!(word_masks(&block, b';'), expected);
            }
        }
    }
}
