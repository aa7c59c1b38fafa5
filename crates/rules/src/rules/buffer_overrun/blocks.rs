//! Finds the blocks that reach outside an allocation.

use crate::geometry::Range;
use crate::rules::Rule;
use crate::{Cause, Finding};
use mpi_model::Rank;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Edge {
    Start,
    End,
}

/// The block that goes furthest past one edge of its allocation. `B` identifies it.
pub(super) struct Overrun<B> {
    pub(super) edge: Edge,
    pub(super) block: B,
    pub(super) reach: Range,
    pub(super) allocation: Range,
    /// Of every block that crosses this edge.
    pub(super) ranks: Vec<Rank>,
}

impl Edge {
    pub(super) fn excess(self, reach: Range, allocation: Range) -> i128 {
        match self {
            Self::Start => allocation.0.saturating_sub(reach.0),
            Self::End => reach.1.saturating_sub(allocation.1),
        }
    }
}

/// The overruns past the end and before the start.
pub(super) struct Overruns<B>([Option<Overrun<B>>; 2]);

impl<B> Overruns<B> {
    pub const NONE: Self = Self([None, None]);

    pub(super) fn check_block(
        &mut self,
        rank: Rank,
        reach: Range,
        allocation: Range,
        block: impl Fn() -> B,
    ) {
        for (edge, worst) in [Edge::End, Edge::Start].into_iter().zip(&mut self.0) {
            let excess = edge.excess(reach, allocation);
            if excess > 0 {
                let worst = worst.get_or_insert_with(|| Overrun {
                    edge,
                    block: block(),
                    reach,
                    allocation,
                    ranks: Vec::new(),
                });
                if excess > edge.excess(worst.reach, worst.allocation) {
                    (worst.block, worst.reach, worst.allocation) = (block(), reach, allocation);
                }
                worst.ranks.push(rank);
            }
        }
    }

    pub(super) fn found(self) -> impl Iterator<Item = Overrun<B>> {
        self.0.into_iter().flatten()
    }
}

impl<B> Overrun<B> {
    /// The bytes outside the allocation.
    pub(super) fn outside(&self) -> Range {
        match self.edge {
            Edge::End => (self.reach.0.max(self.allocation.1), self.reach.1),
            Edge::Start => (self.reach.0, self.reach.1.min(self.allocation.0)),
        }
    }

    /// `allocate` is the fix for a buffer that is too short.
    pub(super) fn finding(&self, message: String, allocate: String) -> Finding {
        match self.edge {
            Edge::End => Finding { cause: Some(Cause::BufferTooSmall), ..Rule::BufferOverrun.finding(message, allocate) },
            Edge::Start => Rule::BufferOverrun.finding(
                message,
                "Raise the displacements or the type's offsets, or pass a pointer further into the allocation.",
            ),
        }
    }
}
