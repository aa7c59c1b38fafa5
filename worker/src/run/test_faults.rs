//! Damages a round's data on purpose, so that tests can show that each check fails when it should.
//! A plan names a fault only if the service runs with `--test-hooks`.

use anyhow::Result;
use wire::frame::Chunk;
use wire::plan::Fault;

use super::transport::{Gather, Network, Transport};
use crate::mpi::Blocks;

const OVERRUN_ELEMENTS: i32 = 3;

pub fn wrap<'a>(network: Network<'a>, fault: Option<Fault>) -> Box<dyn Transport + 'a> {
    match fault {
        Some(fault) => Box::new(Faulty { network, fault }),
        None => Box::new(network),
    }
}

struct Faulty<'a> {
    network: Network<'a>,
    fault: Fault,
}

impl Faulty<'_> {
    fn last_rank(&self) -> usize {
        self.network.workers.size() - 1
    }
}

fn flip_a_bit(bytes: &mut [u8]) {
    if let Some(first) = bytes.first_mut() {
        *first ^= 1;
    }
}

impl Transport for Faulty<'_> {
    fn lay_out_rows(&self, rows: &mut Gather, bytes: &[u64]) -> Result<()> {
        self.network.lay_out_rows(rows, bytes)?;
        if self.fault == Fault::OneBased {
            rows.blocks.displs.iter_mut().for_each(|displ| *displ += 1);
        }
        Ok(())
    }

    fn transfer(
        &self,
        input: &[u8],
        blocks: &Blocks,
        notes: &mut Gather,
        rows: &mut Gather,
    ) -> Result<()> {
        let (mut input, checked_blocks) = (input.to_vec(), rows.blocks.clone());
        let last_sender = rows.blocks.counts.iter().rposition(|&count| count > 0);
        match (self.fault, last_sender) {
            (Fault::FlipInput, _) => flip_a_bit(&mut input[blocks.range(self.last_rank(), 1)]),
            (Fault::Overrun, Some(rank)) => rows.blocks.displs[rank] += OVERRUN_ELEMENTS,
            _ => {}
        }
        self.network.transfer(&input, blocks, notes, rows)?;
        rows.blocks = checked_blocks;
        if self.fault == Fault::FlipAtWorker && last_sender == Some(self.last_rank()) {
            flip_a_bit(rows.block(self.last_rank()));
        }
        Ok(())
    }

    fn store(&self, chunk: Chunk, rows: &[u8]) {
        let mut rows = rows.to_vec();
        if self.fault == Fault::FlipAtMaster && chunk.rank == Some(self.last_rank() as u32) {
            flip_a_bit(&mut rows);
        }
        self.network.store(chunk, &rows);
    }
}
