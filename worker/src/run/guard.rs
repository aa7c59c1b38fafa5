//! A receive buffer between two guard zones.

use std::ops::Range;

use rules::Span;

const MIN_GUARD_BYTES: usize = 4096;

#[derive(Default)]
pub struct Guarded {
    memory: Vec<u8>,
    guard: usize,
    len: usize,
}

/// Above ASCII and different from one byte to the next, so that neither text nor zeros match it.
fn pattern(index: usize) -> u8 {
    0x80 | (index.wrapping_mul(37) % 127) as u8
}

impl Guarded {
    /// Makes room for `len` bytes, with at least four elements of guard on each side.
    pub fn reset(&mut self, len: usize, extent: usize) {
        (self.guard, self.len) = (MIN_GUARD_BYTES.max(4 * extent), len);
        self.memory
            .resize(self.memory.len().max(len + 2 * self.guard), 0);
        for index in self.zones().into_iter().flatten() {
            self.memory[index] = pattern(index);
        }
    }

    fn zones(&self) -> [Range<usize>; 2] {
        [
            0..self.guard,
            self.guard + self.len..self.len + 2 * self.guard,
        ]
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        &mut self.memory[self.guard..self.guard + self.len]
    }

    /// The buffer and its trailing guard zone: the most that a wrong call may overwrite.
    pub fn with_trailing_guard(&mut self) -> &mut [u8] {
        &mut self.memory[self.guard..self.len + 2 * self.guard]
    }

    /// The damaged guard bytes, from first to last, counted from the buffer's start.
    pub fn damage(&self) -> Option<Span> {
        let mut hit = self
            .zones()
            .into_iter()
            .flatten()
            .filter(|&index| self.memory[index] != pattern(index));
        let first = hit.next()?;
        let offset = |index: usize| index as i64 - self.guard as i64;
        Some(Span {
            start: offset(first),
            end: offset(hit.next_back().unwrap_or(first)) + 1,
        })
    }
}
