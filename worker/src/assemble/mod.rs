//! Makes one result of the slices' outputs, where it is more than one after another.
//!
//! The slices are stored and checked like any others first, so a failed job keeps its good ones.
//! The master then reads them back, and holds only a window of them in memory.

mod place;
mod reduce;
mod sorter;
mod tiles;

use anyhow::{Context, Result};
use table::element::Element;
use wire::Checksum;
use wire::frame::{Chunk, Frame, Heading};
use wire::plan::Plan;
use wire::spec::Assembly;

use crate::run::Validator;
use crate::uplink::{Download, Uplink};

/// What every way of assembling reads from and writes to.
struct Job<'a> {
    uplink: &'a Uplink,
    plan: &'a Plan,
    heading: Heading,
    /// The slices whose program ran, with their ranks.
    slices: Vec<(usize, u32)>,
    /// The chunk being filled.
    bytes: Vec<u8>,
    owners: Vec<(u32, u32)>,
    rows: u64,
    sent_rows: u64,
}

/// Gives the job's summary. An error is the summary of a job that failed.
pub fn assemble(
    how: Assembly<'_>,
    uplink: &Uplink,
    plan: &Plan,
    heading: Heading,
    ranks: &[Option<u32>],
    validator: &mut Validator,
) -> Result<String> {
    uplink.flush();
    let slices = ranks
        .iter()
        .enumerate()
        .filter_map(|(slice, rank)| Some((slice, (*rank)?)))
        .collect();
    let job = &mut Job {
        uplink,
        plan,
        heading,
        slices,
        bytes: Vec::new(),
        owners: Vec::new(),
        rows: 0,
        sent_rows: 0,
    };
    match how {
        Assembly::Tiles => tiles::assemble(job),
        Assembly::Reduce(op) => reduce::assemble(job, op),
        Assembly::Place { index, length } => place::assemble(job, index, length, validator),
    }
}

impl Job<'_> {
    fn output(&self, slice: usize) -> Download {
        self.uplink.download(format!("output/{slice}"))
    }

    fn element(&self) -> Result<Element> {
        let of_input = self.plan.array.as_ref().map(|array| &array.datatype);
        let datatype = self
            .heading
            .datatype
            .as_ref()
            .or(self.plan.spec.output_datatype())
            .or(of_input);
        Ok(Element::new(datatype.context(
            "The output has no datatype. Give output.datatype.",
        )?)?)
    }

    /// Adds whole rows to the result.
    fn push(&mut self, bytes: &[u8], rows: u64, rank: Option<u32>) {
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
    fn finish(&mut self, displacements: Vec<i64>) -> u64 {
        if self.rows > 0 {
            self.send_chunk();
        }
        self.uplink.send(&Frame::Assembled { displacements }, &[]);
        self.sent_rows
    }
}
