//! Sends captured calls to the service as a run's master sends its result: a contribution for each block, and a
//! round for each call.

use std::io;

use rules::{Check, Rule};
use trace::{CapturedBlock, CapturedCall};
use wire::Checksum;
use wire::frame::{CapturedRound, Chunk, Contribution, Frame, Heading, Round, SliceState};
use wire::uplink::Uplink;

const CHUNK_BYTES: u64 = 1 << 20;

/// How much of the result has been sent.
#[derive(Default)]
pub struct CapturedResult {
    heading: Heading,
    rounds: u64,
    slices: u32,
    rows: u64,
}

fn check(block: &CapturedBlock) -> Check {
    match block.sent {
        Some(sent) if sent == block.received => Check::passed(Rule::ChecksumMismatch),
        Some(_) => Check::failed(Rule::ChecksumMismatch),
        None => Check::unchecked(Rule::ChecksumMismatch, "What its rank sent is not known."),
    }
}

impl CapturedResult {
    pub fn send(&mut self, uplink: &Uplink, mut call: CapturedCall) -> io::Result<()> {
        if self.heading.datatype.as_ref() != Some(&call.row.datatype) {
            self.heading.datatype = Some(call.row.datatype.clone());
            uplink.send(&Frame::Heading(self.heading.clone()), &[]);
        }
        let blocks = std::mem::take(&mut call.blocks);
        for block in &blocks {
            self.send_block(uplink, &mut call, block)?;
        }
        let round = Round {
            number: self.rounds,
            at_ms: call.began_ms,
            datatype: call.datatype,
            counts: blocks.iter().map(|block| block.count).collect(),
            displs: blocks.iter().map(|block| block.displacement).collect(),
            passed: blocks.iter().all(|one| one.sent == Some(one.received)),
            findings: call.findings,
            captured: Some(CapturedRound {
                site: call.site,
                root: call.root,
                ranks: blocks.iter().map(|block| block.rank.0).collect(),
            }),
            ..Round::default()
        };
        uplink.send(&Frame::Round(round), &[]);
        self.rounds += 1;
        Ok(())
    }

    fn send_block(
        &mut self,
        uplink: &Uplink,
        call: &mut CapturedCall,
        block: &CapturedBlock,
    ) -> io::Result<()> {
        let (rank, row_bytes) = (block.rank.0, call.row.bytes);
        let count = block.received.bytes / row_bytes;
        let running = Contribution {
            slice: self.slices,
            round: Some(self.rounds),
            rank,
            host: block.host.to_string(),
            displacement: Some(self.rows.cast_signed()),
            started_ms: call.began_ms,
            ..Contribution::default()
        };
        (self.slices, self.rows) = (self.slices + 1, self.rows + count);
        uplink.send(&Frame::Contribution(Box::new(running.clone())), &[]);
        let most_rows = (CHUNK_BYTES / row_bytes).max(1);
        for first_row in (0..count).step_by(most_rows as usize) {
            let rows = most_rows.min(count - first_row);
            let data = call.read((rows * row_bytes) as usize)?;
            let chunk = Chunk {
                slice: Some(running.slice),
                rank: Some(rank),
                first_row,
                rows,
                checksum: Checksum::of(&data),
                owners: Vec::new(),
            };
            uplink.send(&Frame::Chunk(chunk), &data);
        }
        let ended = Contribution {
            state: SliceState::Succeeded,
            count,
            bytes: block.received.bytes,
            checksum: block.sent.map(|sent| Checksum(sent.checksum)),
            master_checksum: Some(Checksum(block.received.checksum)),
            checks: vec![check(block)],
            ended_ms: Some(call.ended_ms),
            waited_ms: call.ended_ms.saturating_sub(call.began_ms),
            ..running
        };
        uplink.send(&Frame::Contribution(Box::new(ended)), &[]);
        Ok(())
    }
}
