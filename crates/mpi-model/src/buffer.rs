//! One side of one rank's call: how it divides a buffer into blocks, and the bytes that they touch.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::memory::{Memory, Region};
use crate::{Bytes, DecodedType, Elements, Runs};

/// Two buffers are not compared if one has more separate pieces than this.
const MAX_PIECES: usize = 1 << 16;

/// Addresses or offsets in bytes, wide enough for any wrong count.
pub type ByteRange = Range<i128>;

pub fn intersect(a: &ByteRange, b: &ByteRange) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

/// `T` stands for a datatype. A recording has a number there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Buffer<T = Arc<DecodedType>> {
    /// One for each peer where the call divides the buffer among them, or else 1.
    pub blocks: u32,
    /// One for all blocks, or one each; likewise `datatypes`. Neither is empty.
    pub counts: Vec<Elements>,
    pub displs: Displs,
    pub datatypes: Vec<T>,
    pub memory: Memory,
}

/// Where the blocks start.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Displs {
    /// Each follows the one before.
    Consecutive,
    InExtents(Vec<Elements>),
    /// As in `MPI_Alltoallw`, which has a datatype for each peer.
    InBytes(Vec<Bytes>),
}

/// Consecutive items of one datatype.
#[derive(Clone, Copy)]
pub struct Items<'a> {
    /// Where the first one is, in bytes.
    pub offset: i128,
    pub count: Elements,
    pub datatype: &'a DecodedType,
}

impl<'a> Items<'a> {
    pub fn bytes(&self) -> Bytes {
        self.count * Bytes(self.datatype.measure.size)
    }

    /// From the first byte touched to just after the last.
    pub fn span(&self) -> ByteRange {
        let reach = self.datatype.measure.reach(0, self.count.0.into());
        let (start, end) = reach.unwrap_or_default();
        self.offset.saturating_add(start)..self.offset.saturating_add(end)
    }

    /// `None` for a datatype of which only the measures are known.
    pub fn runs(&self) -> Option<Runs<'a>> {
        self.datatype.runs(self.offset, self.count.0.into())
    }

    /// The stretches of bytes touched, in the order in which MPI sends them.
    pub fn pieces(&self) -> Option<impl Iterator<Item = ByteRange> + use<'a>> {
        let span = self.span();
        let (whole, runs) = match span.end - span.start == self.bytes().0.into() {
            true => (Some(span), None),
            false => (None, Some(self.runs()?)),
        };
        let pieces = (runs.into_iter().flatten())
            .map(|run| run.offset..run.offset + run.values * run.primitive.size() as i128);
        Some(whole.into_iter().chain(pieces))
    }
}

impl<T> Buffer<T> {
    /// The buffer of a point-to-point call.
    pub fn single(count: Elements, datatype: T) -> Self {
        Self {
            blocks: 1,
            counts: vec![count],
            displs: Displs::Consecutive,
            datatypes: vec![datatype],
            memory: Memory::Untouched,
        }
    }

    pub fn count(&self, block: usize) -> Elements {
        self.counts[block.min(self.counts.len() - 1)]
    }

    pub fn datatype(&self, block: usize) -> &T {
        &self.datatypes[block.min(self.datatypes.len() - 1)]
    }

    pub fn has_datatype_per_peer(&self) -> bool {
        matches!(self.displs, Displs::InBytes(_))
    }

    pub fn region(&self) -> Option<&Region> {
        match &self.memory {
            Memory::Known(region) => Some(region),
            _ => None,
        }
    }

    pub fn overruns(&self) -> bool {
        self.region().is_some_and(|region| region.overrun)
    }

    /// The same buffer with its datatypes in another form. `None` if one of them has none, or if
    /// the buffer has no counts or datatypes, as in a damaged recording.
    pub fn map_datatypes<U>(&self, convert: impl FnMut(&T) -> Option<U>) -> Option<Buffer<U>> {
        (!self.counts.is_empty() && !self.datatypes.is_empty()).then_some(())?;
        Some(Buffer {
            blocks: self.blocks,
            counts: self.counts.clone(),
            displs: self.displs.clone(),
            datatypes: self.datatypes.iter().map(convert).collect::<Option<_>>()?,
            memory: self.memory.clone(),
        })
    }
}

impl<T: AsRef<DecodedType>> Buffer<T> {
    /// One block, with its offset counted from the buffer's pointer.
    pub fn block(&self, block: usize) -> Items<'_> {
        let (count, datatype) = (self.count(block), self.datatype(block).as_ref());
        let extent = i128::from(datatype.measure.extent);
        let offset = match &self.displs {
            Displs::Consecutive => (block as i128 * i128::from(count.0)).saturating_mul(extent),
            Displs::InExtents(displs) => {
                displs.get(block).map_or(0, |at| i128::from(at.0) * extent)
            }
            Displs::InBytes(displs) => displs.get(block).map_or(0, |at| at.0.into()),
        };
        Items {
            offset,
            count,
            datatype,
        }
    }

    /// The indices of the blocks that hold data.
    pub fn filled(&self) -> impl Iterator<Item = usize> {
        (0..self.blocks as usize).filter(|&block| self.block(block).bytes() > Bytes(0))
    }

    /// All that the call touches if the buffer is at `pointer`. Consecutive blocks come as one.
    pub fn items_at(&self, pointer: usize) -> impl Iterator<Item = Items<'_>> {
        let (listed, merged) = match self.displs {
            Displs::Consecutive => (1, self.blocks),
            _ => (self.blocks, 1),
        };
        let items = (0..listed as usize).map(move |block| {
            let items = self.block(block);
            Items {
                offset: items.offset + pointer as i128,
                count: Elements(items.count.0.saturating_mul(merged.into())),
                ..items
            }
        });
        items.filter(|items| items.bytes() > Bytes(0))
    }

    /// How much data the call moves through it.
    pub fn bytes(&self) -> Bytes {
        self.items_at(0).map(|items| items.bytes()).sum()
    }

    /// From the first byte touched to just after the last. Empty if there is none.
    pub fn span_at(&self, pointer: usize) -> ByteRange {
        let spans = self.items_at(pointer).map(|items| items.span());
        let all = spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        all.unwrap_or_default()
    }

    pub fn has_contiguous_datatypes(&self) -> bool {
        (self.datatypes.iter()).all(|datatype| datatype.as_ref().is_contiguous())
    }

    fn sorted_pieces(&self, pointer: usize) -> Option<Vec<ByteRange>> {
        let mut pieces = Vec::new();
        for items in self.items_at(pointer) {
            pieces.extend(items.pieces()?.take(MAX_PIECES - pieces.len()));
        }
        pieces.sort_unstable_by_key(|piece| piece.start);
        (pieces.len() < MAX_PIECES).then_some(pieces)
    }

    /// Whether both buffers certainly touch some byte. Interleaved datatypes share a span, but no byte.
    pub fn shares_bytes(&self, pointer: usize, other: &Self, other_pointer: usize) -> bool {
        let Some((ours, theirs)) = self
            .sorted_pieces(pointer)
            .zip(other.sorted_pieces(other_pointer))
        else {
            return false;
        };
        let (mut a, mut b) = (0, 0);
        while a < ours.len() && b < theirs.len() && !intersect(&ours[a], &theirs[b]) {
            *if ours[a].end <= theirs[b].end {
                &mut a
            } else {
                &mut b
            } += 1;
        }
        a < ours.len() && b < theirs.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Datatype, Primitive};

    fn buffer(count: i64, datatype: Datatype) -> Buffer {
        Buffer::single(Elements(count), Arc::new(datatype.try_into().unwrap()))
    }

    #[test]
    fn interleaved_buffers_share_a_span_but_no_byte() {
        let of = Box::new(Primitive::Int.into());
        let column = buffer(
            1,
            Datatype::Vector {
                count: 3,
                blocklength: 1,
                stride: 2,
                of,
            },
        );
        assert_eq!(
            (column.span_at(100), column.span_at(104)),
            (100..120, 104..124)
        );
        assert!(!column.shares_bytes(100, &column, 104));
        assert!(column.shares_bytes(100, &column, 116));
        assert!(column.shares_bytes(100, &buffer(2, Primitive::Byte.into()), 107));
    }

    #[test]
    fn an_empty_block_touches_nothing_wherever_it_is() {
        let gathered = Buffer {
            blocks: 3,
            counts: [2, 0, 1].map(Elements).to_vec(),
            displs: Displs::InExtents([-1, 900, 4].map(Elements).to_vec()),
            ..buffer(0, Primitive::Double.into())
        };
        assert_eq!((gathered.span_at(0), gathered.bytes()), (-8..40, Bytes(24)));
        assert_eq!(Vec::from_iter(gathered.filled()), [0, 2]);
    }
}
