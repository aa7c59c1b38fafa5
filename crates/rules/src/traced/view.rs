//! A traced buffer in the form that the rules for a layout's buffers take.

use mpi_model::function::Pattern;
use mpi_model::{Displs, ProcessId, Rank};

use super::call::numbers;
use super::{Aspect, CallBuffer, Found, MatchedCollective, Participant};
use crate::geometry::Budget;
use crate::limits::{MAX_BYTES, MAX_TYPE_RUNS};
use crate::model::{Blocks, Names, Shape, Side};
use crate::{Buffer, Finding, Severity, words};

pub(crate) struct BufferView<'a> {
    matched: &'a MatchedCollective<'a>,
    holder: Participant<'a>,
    buffer: &'a CallBuffer,
    shape: Shape<'a>,
    counts: Vec<i64>,
    displs: Vec<i64>,
}

impl<'a> MatchedCollective<'a> {
    /// Which of a layout's buffers this one is.
    pub(crate) fn buffer_in_layout(&self, holder: Participant<'a>, buffer: &CallBuffer) -> Buffer {
        let is_root_side = self
            .root_buffer(holder)
            .is_some_and(|root| std::ptr::eq(root, buffer));
        let is_alltoallv = holder.call.site.pattern() == Some(Pattern::Alltoall)
            && buffer.displs != Displs::Consecutive;
        match is_root_side {
            true if self.is_root(holder) || is_alltoallv => Buffer::Root(self.rank(holder)),
            // A layout has one receive buffer for all ranks.
            true => Buffer::Root(Rank(0)),
            false => Buffer::Rank(self.rank(holder)),
        }
    }
}

impl<'a> BufferView<'a> {
    /// `None` for a buffer with a datatype for each peer, or one that is past a layout's limits.
    pub fn new(
        matched: &'a MatchedCollective<'a>,
        holder: Participant<'a>,
        buffer: &'a CallBuffer,
    ) -> Option<Self> {
        let displs = match &buffer.displs {
            Displs::Consecutive => Vec::new(),
            Displs::InExtents(displs) => numbers(displs),
            Displs::InBytes(_) => return None,
        };
        let span = buffer.span_at(0);
        let sizes = [
            span.start.saturating_neg(),
            span.end,
            buffer.bytes().0.into(),
        ];
        sizes
            .iter()
            .all(|&size| size <= MAX_BYTES.into())
            .then_some(())?;
        let datatype = buffer.datatype(0).description.as_ref()?;
        Some(Self {
            matched,
            holder,
            buffer,
            shape: Shape::new(datatype, &mut Budget::new(MAX_TYPE_RUNS)).ok()?,
            counts: (0..displs.len())
                .map(|block| buffer.count(block).0)
                .collect(),
            displs,
        })
    }

    fn is_divided(&self) -> bool {
        self.buffer.blocks > 1
    }

    pub fn side(&self) -> Side<'_> {
        Side {
            buffer: self.matched.buffer_in_layout(self.holder, self.buffer),
            shape: &self.shape,
            blocks: match self.buffer.displs {
                Displs::Consecutive => Blocks::Even {
                    blocks: self.buffer.blocks as usize,
                    count: self.buffer.count(0).0.into(),
                },
                _ => Blocks::Listed {
                    counts: &self.counts,
                    displs: &self.displs,
                },
            },
            owner: None,
            allocation: self.buffer.allocation(),
            written: self.buffer.is_written(),
        }
    }

    /// Lays a finding about this buffer's blocks at the call, and says whose buffer it is.
    pub fn found(&self, finding: Finding) -> Found {
        let (call, peers) = (
            self.holder.call,
            self.matched.comm.peers_of(self.holder.index),
        );
        let ranks = finding.ranks.iter().filter(|_| self.is_divided());
        let mut blamed: Vec<ProcessId> = ranks.filter_map(|&rank| peers.process(rank)).collect();
        if blamed.is_empty() {
            blamed.push(call.process);
        }
        let holder = words::process(call.process);
        let is_note = finding.severity == Severity::Note;
        let mut found =
            Found::new(&call.site, blamed, finding).about(Aspect::side(call, self.buffer));
        if !is_note {
            found.postscript = self.is_divided().then(|| match self.buffer.region() {
                Some(_) => format!("That buffer is {}, on {holder}.", self.buffer.description),
                None => format!("That buffer is on {holder}."),
            });
            for peer in self.matched.peers(self.holder) {
                if found.blamed.contains(&peer.call.process) {
                    found.relate_call("called", peer.call);
                }
            }
        }
        found
    }
}

impl Names for BufferView<'_> {
    fn ranks(&self, ranks: &[Rank]) -> String {
        match self.is_divided() {
            true => self.matched.comm.peers_of(self.holder.index).name(ranks),
            false => words::process(self.holder.call.process),
        }
    }

    fn buffer(&self, _: Buffer) -> String {
        match self.is_divided() {
            true if self.matched.is_root(self.holder) => "the root's buffer".into(),
            true => "the receive buffer".into(),
            false => self.buffer.description.clone(),
        }
    }
}
