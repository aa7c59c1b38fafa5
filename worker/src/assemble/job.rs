//! Reads the slices' outputs back from the service, and sends it the assembled result.

use anyhow::{Context, Result};
use table::element::Element;
use wire::Checksum;
use wire::frame::{Chunk, Frame, Heading};
use wire::plan::RunPlan;
use wire::uplink::{Download, Uplink};

/// What every way of assembling reads from and writes to.
pub struct Job<'a> {
    pub uplink: &'a Uplink,
    pub plan: &'a RunPlan,
    pub heading: Heading,
    /// The slices whose program ran, with their ranks.
    pub slices: Vec<(usize, u32)>,
    /// The chunk being filled.
    bytes: Vec<u8>,
    owners: Vec<(u32, u32)>,
    rows: u64,
    sent_rows: u64,
}

impl<'a> Job<'a> {
    pub fn new(
        uplink: &'a Uplink,
        plan: &'a RunPlan,
        heading: Heading,
        ranks: &[Option<u32>],
    ) -> Self {
        let slices = ranks
            .iter()
            .enumerate()
            .filter_map(|(slice, rank)| Some((slice, (*rank)?)))
            .collect();
        Self {
            uplink,
            plan,
            heading,
            slices,
            bytes: Vec::new(),
            owners: Vec::new(),
            rows: 0,
            sent_rows: 0,
        }
    }

    pub fn output(&self, slice: usize) -> Download {
        self.uplink.download(format!("output/{slice}"))
    }

    pub fn element(&self) -> Result<Element> {
        let of_input = self.plan.array.as_ref().map(|array| &array.datatype);
        let datatype = self
            .heading
            .datatype
            .as_ref()
            .or(self.plan.spec.output.datatype.as_ref())
            .or(of_input);
        Ok(Element::new(datatype.context(
            "The output has no datatype. Give output.datatype.",
        )?)?)
    }

    /// Adds whole rows to the result.
    pub fn push(&mut self, bytes: &[u8], rows: u64, rank: Option<u32>) {
        self.bytes.extend_from_slice(bytes);
        self.rows += rows;
        match (self.owners.last_mut(), rank) {
            (Some(last), Some(rank)) if last.0 == rank => last.1 += rows as u32,
            (_, Some(rank)) => self.owners.push((rank, rows as u32)),
            (_, None) => {}
        }
        if self.bytes.len() >= self.plan.tuning.piece_bytes {
            self.send_chunk();
        }
    }

    fn send_chunk(&mut self) {
        let mut owners = std::mem::take(&mut self.owners);
        let rank = if owners.len() == 1 {
            owners.pop().map(|only| only.0)
        } else {
            None
        };
        let chunk = Chunk {
            slice: None,
            rank,
            first_row: self.sent_rows,
            rows: self.rows,
            checksum: Checksum::of(&self.bytes),
            owners,
        };
        self.uplink.send(&Frame::Chunk(chunk), &self.bytes);
        self.bytes.clear();
        self.sent_rows += std::mem::take(&mut self.rows);
    }

    /// Makes what was pushed the job's result, and gives its rows.
    pub fn finish(&mut self, displacements: Vec<i64>) -> u64 {
        if self.rows > 0 {
            self.send_chunk();
        }
        self.uplink.send(&Frame::Assembled { displacements }, &[]);
        self.sent_rows
    }
}
