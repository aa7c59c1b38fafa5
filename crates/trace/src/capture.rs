//! What a captured gather collected, as a job is given it.

use std::fs::File;
use std::io::{self, Read};
use std::rc::Rc;

use mpi_model::{Datatype, ProcessId, Rank};
use rules::Finding;
use serde::{Deserialize, Serialize};
use trace_format::capture::Digest;

/// How a capture stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Captured {
    /// Such as `3 calls of MPI_Gatherv at solver.c:88`.
    pub calls: String,
    /// One more than the highest rank that has a block.
    pub ranks: u32,
    /// Sentences on what the result lacks, or how it is to be read.
    pub notes: Vec<String>,
}

impl Captured {
    /// The name under which a job keeps it.
    pub const KEY: &str = "capture";
}

/// Takes the calls of a capture, in order.
pub type CaptureSink<'a> = &'a mut dyn FnMut(CapturedCall) -> io::Result<()>;

pub struct CapturedCall {
    /// Such as `MPI_Gatherv at solver.c:88`.
    pub site: String,
    pub root: ProcessId,
    /// What the blocks' counts and displacements count.
    pub datatype: String,
    /// One row of the result, which is the same in all calls.
    pub row: Rc<Row>,
    pub blocks: Vec<CapturedBlock>,
    /// The blocks' bytes, one after another.
    pub data: io::Take<File>,
    /// On the root's clock.
    pub began_ms: u64,
    pub ended_ms: u64,
    pub findings: Vec<Finding>,
}

impl CapturedCall {
    /// The next bytes of `data`.
    pub fn read(&mut self, bytes: usize) -> io::Result<Vec<u8>> {
        let mut data = vec![0; bytes];
        self.data.read_exact(&mut data).map(|()| data)
    }
}

#[derive(Debug, PartialEq)]
pub struct Row {
    /// It has no gaps.
    pub datatype: Datatype,
    pub bytes: u64,
}

pub struct CapturedBlock {
    pub rank: Rank,
    pub host: Rc<str>,
    /// As the root gave them to MPI.
    pub count: i32,
    pub displacement: i32,
    /// `None` if the sender's is not known.
    pub sent: Option<Digest>,
    pub received: Digest,
}
