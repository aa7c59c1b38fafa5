//! One buffer in a call, and the blocks that are read from it or written to it.

use super::Block;
use super::Shape;
use crate::geometry::{Range, div_ceil};
use crate::{Buffer, ElementSpan, Finding, Span, words};
use mpi_model::{Elements, Rank};

#[derive(Clone, Copy)]
pub enum Blocks<'a> {
    /// One after another from the pointer.
    Even { blocks: usize, count: i128 },
    Listed {
        counts: &'a [i64],
        displs: &'a [i64],
    },
}

#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub buffer: Buffer,
    pub shape: &'a Shape<'a>,
    pub blocks: Blocks<'a>,
    /// The rank that answers for every block; none if each block is a different rank's.
    pub owner: Option<Rank>,
    /// The allocation, counted from the pointer.
    pub allocation: Option<Range>,
    pub written: bool,
}

/// What a message counts in.
#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Byte,
    /// Of this many bytes.
    Element(i128),
}

impl Unit {
    pub fn size(self) -> i128 {
        match self {
            Self::Byte => 1,
            Self::Element(size) => size,
        }
    }

    pub fn noun(self) -> &'static str {
        if self == Self::Byte {
            "byte"
        } else {
            "element"
        }
    }
}

impl Side<'_> {
    #[expect(clippy::len_without_is_empty, reason = "a side has at least one block")]
    pub fn len(&self) -> usize {
        match self.blocks {
            Blocks::Even { blocks, .. } => blocks,
            Blocks::Listed { counts, .. } => counts.len(),
        }
    }

    pub fn block(&self, index: usize) -> Block {
        let (displ, count) = match self.blocks {
            Blocks::Even { count, .. } => (count * index as i128, count),
            Blocks::Listed { counts, displs } => (displs[index].into(), counts[index].into()),
        };
        Block {
            index: index as u32,
            displ,
            count,
        }
    }

    /// The blocks that touch memory.
    pub fn filled(&self) -> impl Iterator<Item = Block> {
        let blocks = if self.shape.size() > 0 { self.len() } else { 0 };
        (0..blocks)
            .map(|index| self.block(index))
            .filter(|block| block.count > 0)
    }

    pub fn sorted_blocks(&self) -> Vec<Block> {
        let mut blocks = Vec::with_capacity(self.len());
        blocks.extend(self.filled());
        blocks.sort_unstable_by_key(|block| (block.displ, block.index));
        blocks
    }

    pub fn reach(&self, block: Block) -> Range {
        self.shape
            .measure
            .reach(block.displ, block.count)
            .unwrap_or_default()
    }

    /// From the first byte that any block touches to the last.
    pub fn hull(&self) -> Option<Range> {
        if let Blocks::Even { blocks, count } = self.blocks {
            return self.shape.measure.reach(0, count * blocks as i128);
        }
        self.filled()
            .map(|block| self.reach(block))
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    }

    pub fn bytes(&self) -> i128 {
        self.filled().map(|block| block.count).sum::<i128>() * self.shape.size()
    }

    pub fn rank_of(&self, block: u32) -> Rank {
        self.owner.unwrap_or(Rank(block))
    }

    pub fn is_root(&self) -> bool {
        matches!(self.buffer, Buffer::Root(_))
    }

    /// The unit to speak of these byte positions in: elements if all fall between two, else bytes.
    pub fn unit_for(&self, positions: &[i128]) -> Unit {
        let unit = self.shape.unit();
        // A predefined pair's data may stop short of its extent.
        let padded = self
            .shape
            .element
            .as_ref()
            .is_some_and(|e| e.datatype.as_primitive().is_none());
        if self.shape.element.is_some() && (padded || positions.iter().all(|at| at % unit == 0)) {
            Unit::Element(unit)
        } else {
            Unit::Byte
        }
    }

    /// Such as `elements 7 to 12`.
    pub fn place(&self, bytes: Range) -> String {
        place(bytes, self.unit_for(&[bytes.0, bytes.1]))
    }

    /// The base elements that these bytes lie in. `None` for a struct of mixed types.
    pub fn elements(&self, bytes: Range) -> Option<ElementSpan> {
        let unit = i128::from(self.shape.element.as_ref()?.size);
        let Span { start, end } = span((bytes.0.div_euclid(unit), div_ceil(bytes.1, unit)));
        Some(ElementSpan {
            start: Elements(start),
            end: Elements(end),
        })
    }

    /// Points a finding at some bytes of this buffer.
    pub fn mark(&self, finding: Finding, bytes: Range) -> Finding {
        Finding {
            buffer: Some(self.buffer),
            bytes: Some(span(bytes)),
            elements: self.elements(bytes),
            ..finding
        }
    }
}

pub fn place(bytes: Range, unit: Unit) -> String {
    words::range(
        unit.noun(),
        bytes.0.div_euclid(unit.size()),
        div_ceil(bytes.1, unit.size()),
    )
}

pub fn span((start, end): Range) -> Span {
    let narrow = |at: i128| at.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
    Span {
        start: narrow(start),
        end: narrow(end),
    }
}
