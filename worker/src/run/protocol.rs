//! What a master and its workers say to each other in a round.

use anyhow::Result;
use mpi_model::{Datatype, Field};
use rules::Finding;
use serde::{Deserialize, Serialize};
use wire::Checksum;
use wire::frame::{Heading, Remainder};
use wire::plan::RunPlan;

use crate::mpi::Element;

/// Declares a struct of numbers that travels as an array of them.
macro_rules! words {
    ($(#[$about:meta])* $name:ident[$len:literal] { $($(#[$doc:meta])* $field:ident,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, Default)]
        pub struct $name { $($(#[$doc])* pub $field: u64,)* }

        impl From<[u64; $len]> for $name {
            fn from([$($field),*]: [u64; $len]) -> Self {
                Self { $($field),* }
            }
        }

        impl From<$name> for [u64; $len] {
            fn from(value: $name) -> Self {
                [$(value.$field),*]
            }
        }
    };
}

words! {
    /// What a worker has ready, and whether it can take more.
    Offer[7] {
        note_bytes,
        note_checksum,
        /// One piece of its program's output.
        piece_bytes,
        piece_rows,
        piece_checksum,
        /// 1 if it has room for input.
        wants_input,
        /// 1 if its program is streamed, and has read all that it was given.
        wants_slice,
    }
}

words! {
    /// What a worker is to do in this round.
    Grant[5] {
        flags,
        /// With [`flag::START`], the slice.
        slice,
        input_bytes,
        input_checksum,
        /// How long all sleep before the next round.
        pause_us,
    }
}

pub mod flag {
    /// The collectives of this round, the same for every worker.
    pub const SCATTER_INPUT: u64 = 1;
    pub const GATHER_NOTES: u64 = 2;
    pub const GATHER_PIECES: u64 = 4;
    /// What this worker sends in them.
    pub const SEND_NOTES: u64 = 8;
    pub const SEND_PIECE: u64 = 16;
    pub const START: u64 = 32;
    /// The job's time is up: kill the program.
    pub const KILL: u64 = 64;
    /// There is no further round.
    pub const STOP: u64 = 128;
    /// No slice waits, so a streamed program's stdin is to be closed.
    pub const CLOSE: u64 = 256;
}

impl Grant {
    pub fn has(&self, flag: u64) -> bool {
        self.flags & flag != 0
    }
}

/// Whole rows of a program's output.
#[derive(Default)]
pub struct Piece {
    pub bytes: Vec<u8>,
    pub rows: u64,
    pub checksum: Checksum,
}

/// A worker's message to the master, other than rows.
#[derive(Serialize, Deserialize)]
pub enum Note {
    /// The text is in the frame's data.
    Stderr,
    Heading(Heading),
    /// The input did not arrive as it was sent.
    Damage(Box<Finding>),
    /// Bytes of a kept file, in the frame's data.
    FilePart {
        row: Option<u64>,
        name: String,
        offset: u64,
        checksum: Checksum,
    },
    /// It follows the file's last part.
    File {
        row: Option<u64>,
        name: String,
        bytes: u64,
        checksum: Checksum,
    },
    RowFailed(Box<RowFailure>),
    /// It follows the slice's last piece, and all of its stderr.
    End(Box<Outcome>),
}

/// How one start of the program ended.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Exit {
    pub code: Option<i32>,
    pub signal: Option<i32>,
    pub cpu_ms: Option<u64>,
    pub peak_memory_bytes: Option<u64>,
    pub stderr_end: String,
}

/// An attempt at one row, where the command runs for each.
#[derive(Serialize, Deserialize)]
pub struct RowFailure {
    pub row: u64,
    pub cells: String,
    /// From 1.
    pub number: u32,
    pub retried: bool,
    /// From the slice's start.
    pub started_ms: u64,
    pub ended_ms: u64,
    pub exit: Exit,
    pub failure: Failure,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    /// Of all the slice's pieces.
    pub rows: u64,
    pub bytes: u64,
    pub checksum: Checksum,
    /// The time behind other slices of a streamed program, and from then on.
    pub queued_ms: u64,
    pub elapsed_ms: u64,
    pub waited_ms: u64,
    /// Until the program first read its stdin.
    pub startup_ms: u64,
    pub exit: Exit,
    pub ignored_stdin: bool,
    pub failure: Option<Failure>,
    /// If a streamed program did not write a row for each row, every slice that it answered before.
    pub miscounted: Option<Vec<usize>>,
    pub remainder: Option<Remainder>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Failure {
    /// What the rank did, such as "exited with code 3".
    pub what: String,
    /// The particulars or the remedy, if any.
    pub more: String,
}

impl Failure {
    pub fn new(what: impl Into<String>, more: impl Into<String>) -> Self {
        Self {
            what: what.into(),
            more: more.into(),
        }
    }
}

/// The datatype that rows are gathered as. A record's padding travels too, as bytes, so that the
/// result is exactly what the programs wrote.
pub fn gathered_as(plan: &RunPlan) -> Result<Element> {
    // A program that reads .npy names its own datatype, too late for this.
    let names_its_own = plan.array.as_ref().is_some_and(|array| array.npy);
    let Some(datatype) = plan
        .spec
        .output
        .datatype
        .as_ref()
        .filter(|_| !names_its_own)
    else {
        return Element::byte();
    };
    if datatype.as_primitive().is_some() {
        return Element::new(datatype.clone());
    }
    let record = table::element::Element::new(datatype)?;
    let field = |offset: usize, count: usize, of| Field {
        name: String::new(),
        offset: offset as i64,
        count: count as i64,
        of,
    };
    let mut spans: Vec<_> = record
        .columns
        .iter()
        .map(|column| (column.offset, column.size))
        .collect();
    spans.sort_unstable();
    let (mut fields, mut covered) = (vec![field(0, 1, datatype.clone())], 0);
    for (offset, size) in spans.into_iter().chain([(record.extent, 0)]) {
        if offset > covered {
            fields.push(field(covered, offset - covered, Datatype::byte()));
        }
        covered = covered.max(offset + size);
    }
    Element::new(Datatype::Resized {
        lb: 0,
        extent: record.extent as i64,
        of: Box::new(Datatype::Struct { fields }),
    })
}
