//! The bytes that a call reads or writes in one buffer.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use record::Datatype;

/// Beyond this many separate pieces, two buffers are not compared.
const MAX_PIECES: usize = 1 << 16;

/// Addresses, wide enough for any wrong count.
pub type Span = Range<i128>;

/// Some items of one datatype.
pub struct Items {
    pub address: i128,
    pub count: i64,
    pub datatype: Arc<Datatype>,
}

impl Items {
    pub fn span(&self) -> Span {
        let first = self.address + i128::from(self.datatype.true_lb);
        let last = i128::from(self.count - 1) * i128::from(self.datatype.extent);
        first + last.min(0)..first + last.max(0) + i128::from(self.datatype.true_extent)
    }
}

pub struct Access {
    pub pointer: usize,
    /// None of them empty.
    pub blocks: Vec<Items>,
    /// From the first byte touched to the last.
    pub span: Span,
    pub bytes: u64,
    pub writes: bool,
}

pub fn meet(a: &Span, b: &Span) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

impl Access {
    pub fn new(pointer: usize, writes: bool, blocks: impl IntoIterator<Item = Items>) -> Self {
        let blocks: Vec<Items> = blocks
            .into_iter()
            .filter(|items| items.count > 0 && items.datatype.size > 0)
            .collect();
        let span = blocks
            .iter()
            .map(Items::span)
            .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        let sizes = blocks
            .iter()
            .map(|items| items.count.saturating_mul(items.datatype.size) as u64);
        let bytes = sizes.fold(0, u64::saturating_add);
        Self {
            pointer,
            blocks,
            span: span.unwrap_or(0..0),
            bytes,
            writes,
        }
    }

    fn each_piece(&self, visit: &mut dyn FnMut(Span) -> ControlFlow<()>) -> ControlFlow<()> {
        self.blocks.iter().try_for_each(|items| {
            let datatype = &items.datatype;
            if datatype.size == datatype.true_extent
                && (items.count == 1 || datatype.size == datatype.extent)
            {
                return visit(items.span());
            }
            datatype.walk(items.address as i64, items.count, &mut |run, _| {
                visit(run.offset.into()..run.end().into())
            })
        })
    }

    fn sorted_pieces(&self) -> Option<Vec<Span>> {
        let mut pieces = Vec::new();
        let walked = self.each_piece(&mut |piece| {
            pieces.push(piece);
            if pieces.len() < MAX_PIECES {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        });
        pieces.sort_unstable_by_key(|piece| piece.start);
        walked.is_continue().then_some(pieces)
    }

    /// Whether both certainly touch some byte. Interleaved datatypes share a span, but no byte.
    pub fn overlaps(&self, other: &Self) -> bool {
        if !meet(&self.span, &other.span) {
            return false;
        }
        let (Some(ours), Some(theirs)) = (self.sorted_pieces(), other.sorted_pieces()) else {
            return false;
        };
        let (mut a, mut b) = (0, 0);
        while a < ours.len() && b < theirs.len() {
            if meet(&ours[a], &theirs[b]) {
                return true;
            }
            if ours[a].end <= theirs[b].end {
                a += 1
            } else {
                b += 1
            }
        }
        false
    }

    /// `None` for a datatype that cannot be walked.
    ///
    /// # Safety
    /// All of `span` must be readable.
    pub unsafe fn checksum(&self) -> Option<u64> {
        let step = |sum: u64, word: u64| {
            (sum ^ word)
                .wrapping_mul(0x9e37_79b9_7f4a_7c15)
                .rotate_left(29)
        };
        let mut lanes = [0u64; 4];
        let walked = self.each_piece(&mut |piece| {
            if piece.start < self.span.start || piece.end > self.span.end {
                return ControlFlow::Break(());
            }
            // SAFETY: the piece lies within the span, which the caller vouches for.
            let bytes = unsafe {
                std::slice::from_raw_parts(
                    piece.start as *const u8,
                    (piece.end - piece.start) as usize,
                )
            };
            let (words, tail) = bytes.as_chunks::<8>();
            let (rows, odd) = words.as_chunks::<4>();
            for row in rows {
                lanes =
                    std::array::from_fn(|lane| step(lanes[lane], u64::from_ne_bytes(row[lane])));
            }
            lanes[0] = odd
                .iter()
                .fold(lanes[0], |sum, word| step(sum, u64::from_ne_bytes(*word)));
            lanes[1] = tail
                .iter()
                .fold(lanes[1], |sum, &byte| step(sum, byte.into()));
            ControlFlow::Continue(())
        });
        walked
            .is_continue()
            .then(|| lanes.into_iter().fold(0, step))
    }
}
