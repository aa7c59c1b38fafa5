//! How the master moves a round's data: to and from the workers, and on to the service.

use anyhow::Result;
use wire::frame::{Chunk, Frame};
use wire::uplink::Uplink;

use super::guard::Guarded;
use crate::mpi::{Blocks, Element, Workers};

/// One of a round's two gathers.
pub struct Gather {
    pub element: Element,
    pub buffer: Guarded,
    pub blocks: Blocks,
}

impl Gather {
    pub fn new(element: Element) -> Self {
        Self {
            element,
            buffer: Guarded::default(),
            blocks: Blocks::default(),
        }
    }

    pub fn lay_out(&mut self, bytes: &[u64]) -> Result<()> {
        self.blocks = Blocks::packed(
            bytes
                .iter()
                .map(|&bytes| bytes as usize / self.element.extent),
        )?;
        if self.is_used() {
            self.buffer.reset(
                self.blocks.total() * self.element.extent,
                self.element.extent,
            );
        }
        Ok(())
    }

    pub fn is_used(&self) -> bool {
        self.blocks.total() > 0
    }

    pub fn block(&mut self, rank: usize) -> &mut [u8] {
        &mut self.buffer.bytes()[self.blocks.range(rank, self.element.extent)]
    }
}

/// Checks nothing. The round checks the layout before each transfer, and the data after it.
pub trait Transport {
    /// Makes room for `bytes` of rows from each rank.
    fn lay_out_rows(&self, rows: &mut Gather, bytes: &[u64]) -> Result<()>;

    /// Scatters the `blocks` of `input`, and gathers the notes and rows, all at once.
    fn transfer(
        &self,
        input: &[u8],
        blocks: &Blocks,
        notes: &mut Gather,
        rows: &mut Gather,
    ) -> Result<()>;

    fn store(&self, chunk: Chunk, rows: &[u8]);
}

pub struct Network<'a> {
    pub workers: &'a Workers,
    pub uplink: &'a Uplink,
}

impl Transport for Network<'_> {
    fn lay_out_rows(&self, rows: &mut Gather, bytes: &[u64]) -> Result<()> {
        rows.lay_out(bytes)
    }

    fn transfer(
        &self,
        input: &[u8],
        blocks: &Blocks,
        notes: &mut Gather,
        rows: &mut Gather,
    ) -> Result<()> {
        let mut pending = Vec::new();
        if blocks.total() > 0 {
            pending.push(self.workers.start_scatterv(input, blocks)?);
        }
        for gather in [notes, rows].into_iter().filter(|gather| gather.is_used()) {
            let into = gather.buffer.with_trailing_guard();
            pending.push(
                self.workers
                    .start_gatherv(into, &gather.blocks, &gather.element)?,
            );
        }
        pending.into_iter().try_for_each(|transfer| transfer.wait())
    }

    fn store(&self, chunk: Chunk, rows: &[u8]) {
        self.uplink.send(&Frame::Chunk(chunk), rows);
    }
}
