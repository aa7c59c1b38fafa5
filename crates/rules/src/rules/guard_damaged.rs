//! `guard-damaged`, which a run or a replay finds by looking at its own buffers.

use std::collections::BTreeSet;
use std::fmt;

use mpi_model::Rank;

use super::Rule;
use super::{Example, RuleDoc};
use crate::geometry::{Range, div_ceil};
use crate::model::{Model, Names, Side};
use crate::words::counted;
use crate::{Cause, ElementSpan, Finding, Span};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "Bytes changed outside a buffer",
    what: "The guard zone around a receive buffer changed during the call.",
    why: "Something wrote outside the allocation. In a real program those bytes belong to another variable, or to the allocator.",
    example: Example::C(
        "int all[10]; /* counts 1, 2, 4 and 6 need 13 */\nMPI_Gatherv(mine, n, MPI_INT, all, counts, displs, MPI_INT, 0, comm);",
    ),
    remedy: "Mend the buffer-overrun reported beside it. If there is none, the fault is in the MPI library or the machine.",
    standard: "MPI 4.1, §5.1.12 Correct Use of Addresses.",
};

/// One of a run's own transfers wrote outside its receive buffer.
pub struct DamagedGuard {
    pub on_master: bool,
    /// The rank whose block lies beside the damage.
    pub neighbour: Rank,
    pub bytes: Span,
    pub buffer_bytes: usize,
}

impl DamagedGuard {
    pub fn finding(&self) -> Finding {
        let whose = match self.on_master {
            true => "the master's",
            false => "a worker's",
        };
        let message = format!(
            "A transfer wrote bytes {} to {} of {whose} receive buffer, which holds {}; the block beside them is rank {}'s. \
             The round was thrown away. Run `gatherboard doctor`, and suspect the MPI library.",
            self.bytes.start,
            self.bytes.end - 1,
            self.buffer_bytes,
            self.neighbour
        );
        Finding {
            bytes: Some(self.bytes),
            ..Finding::new(Rule::GuardDamaged, vec![self.neighbour], message)
        }
    }
}

/// The part of a guard zone that a replayed call read or wrote.
pub struct GuardBytes<'a> {
    pub model: &'a Model<'a>,
    pub side: Side<'a>,
    pub allocation: Range,
    /// From the first that was touched to the last.
    pub bytes: Span,
    pub touched: u64,
}

/// Such as `3 elements past the end of the root's buffer (elements 10 to 12)`.
impl fmt::Display for GuardBytes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes = (self.bytes.start.into(), self.bytes.end.into());
        let unit = self.side.unit_for(&[bytes.0, bytes.1]);
        let edge = match bytes.0 < self.allocation.0 {
            true => "before the start",
            false => "past the end",
        };
        write!(
            f,
            "{} {edge} of {} ({})",
            counted(div_ceil(self.touched.into(), unit.size()), unit.noun()),
            self.model.buffer(self.side.buffer),
            self.side.place(bytes)
        )
    }
}

/// The largest of a replay's writes into guard zones.
pub struct GuardWrite<'a> {
    pub written: GuardBytes<'a>,
    pub elements: Option<ElementSpan>,
    /// `None` if the bytes are in no rank's block.
    pub writer: Option<Rank>,
    /// All that wrote into a guard zone.
    pub writers: BTreeSet<Rank>,
    /// That of the overrun which foretold it.
    pub cause: Option<Cause>,
}

impl GuardWrite<'_> {
    pub fn finding(&self) -> Finding {
        let who = self
            .writer
            .map_or_else(|| "MPI".to_owned(), |rank| format!("rank {rank}"));
        let others = self
            .writers
            .iter()
            .filter(|&&rank| Some(rank) != self.writer);
        let others = match others.count() as u64 {
            0 => String::new(),
            more => format!(", and {} also hit a guard zone", counted(more, "more rank")),
        };
        let message = format!("Observed: {who} wrote {}{others}.", self.written);
        Finding {
            cause: self.cause,
            buffer: Some(self.written.side.buffer),
            bytes: Some(self.written.bytes),
            elements: self.elements,
            ..Finding::new(
                Rule::GuardDamaged,
                self.writers.iter().copied().collect(),
                message,
            )
        }
    }
}
