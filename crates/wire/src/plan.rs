//! What the service tells a job's master: where to report, and what to do.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use mpi_model::Datatype;
use serde::{Deserialize, Serialize};
use table::split::{Span, Tile};

use crate::frame::{Contribution, Heading, Remainder};
use crate::valid::{Program, ReplaySpec, RunSpec, TraceSpec};

/// The variable that holds the job's own address on the service. Under it are `plan`, `frames`,
/// `files/{n}`, `input/{slice}`, `output/{slice}` and `earlier-output/{slice}`.
pub const JOB_URL: &str = "GATHERBOARD_JOB_URL";
/// The variable that holds the token for that address, which reaches nothing else.
pub const JOB_TOKEN: &str = "GATHERBOARD_JOB_TOKEN";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Plan {
    Run(Box<RunPlan>),
    Replay(Box<ReplaySpec>),
    Trace(Box<TraceSpec>, Vec<File>),
}

impl Plan {
    pub fn ranks(&self) -> u32 {
        match self {
            Self::Run(plan) => plan.spec.program.ranks,
            Self::Replay(spec) => replay::processes(&spec.layout),
            Self::Trace(spec, _) => spec.program.ranks,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunPlan {
    pub spec: RunSpec,
    /// The uploads for the program's scratch folder.
    pub files: Vec<File>,
    /// In result order. For a block split, slice N is rank N's.
    pub slices: Vec<Slice>,
    /// The first names in a table's header.
    pub columns: Vec<String>,
    /// Set where the input is binary.
    pub array: Option<Array>,
    /// What stands ahead of the rows of text input.
    pub header: Header,
    /// For a master on the service's own machine, which then need not download the input.
    pub input_file: Option<InputFile>,
    /// The slices that an earlier job or launch finished, whose output is already stored.
    pub kept: Vec<Kept>,
    /// The slices in which only some rows failed in an earlier job. Only those rows are run.
    pub remainders: BTreeMap<usize, Remainder>,
    pub earlier: EarlierLaunches,
    /// What those slices wrote ahead of their rows.
    pub heading: Option<Heading>,
    pub tuning: Tuning,
}

impl RunPlan {
    /// All that a rank is sent for a slice: any output of an earlier job, and then the slice's input.
    pub fn input_bytes(&self, slice: usize) -> u64 {
        let earlier = self.remainders.get(&slice).map_or(0, Remainder::bytes);
        earlier + self.slices[slice].stdin_bytes
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Header {
    /// Every slice's input starts with this many bytes of it.
    pub bytes: u64,
    /// What the lines of a header start with, in the input and so in the output.
    pub prefix: Option<String>,
    /// Its last line, if later lines of the input have that prefix too. In the output, the header ends there.
    pub last_line: Option<Vec<u8>>,
}

/// The input in the service's data folder. A slice's program reads the file's [`Header`], and then its own range.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InputFile {
    pub path: String,
    /// The bytes of each slice's rows and halo.
    pub ranges: Vec<Range<u64>>,
}

/// What a job did before it lost its ranks and was launched again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct EarlierLaunches {
    pub count: u32,
    /// The job's clock, round numbers and result go on from these.
    pub ms: u64,
    pub rounds: u64,
    pub rows: u64,
    /// How many attempts at each slice have failed or been lost.
    pub attempts: BTreeMap<usize, u32>,
    /// The slices that failed with no retries left.
    pub failed: Vec<Contribution>,
}

impl Program {
    /// The command, where `files` are in `scratch`. If the job runs in another folder, a word
    /// that names an upload, and nothing in that folder, becomes the upload's path.
    pub fn command_with(&self, files: &[File], scratch: &Path) -> Vec<String> {
        let word = |(index, word): (usize, &String)| {
            let name = word.strip_prefix("./").unwrap_or(word);
            let is_sought_on_path = index == 0 && name == word;
            let is_upload = !is_sought_on_path && files.iter().any(|file| file.name == name);
            match &self.cwd {
                Some(cwd) if is_upload && !Path::new(cwd).join(name).exists() => {
                    scratch.join(name).to_string_lossy().into_owned()
                }
                _ => word.clone(),
            }
        };
        self.command.iter().enumerate().map(word).collect()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct File {
    /// One path component.
    pub name: String,
    pub bytes: u64,
}

/// The part of the input that a rank is given at one time.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slice {
    /// Rows of the input: records, lines, or entries along an array's first axis.
    /// None where the job has no input.
    pub span: Option<Span>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tile: Option<Tile>,
    /// All that the program gets on stdin: any CSV or `.npy` header, the halo and the rows.
    pub stdin_bytes: u64,
}

impl Slice {
    pub fn is_empty(&self) -> bool {
        match &self.tile {
            Some(tile) => tile.elements() == 0,
            None => self.span.is_some_and(|span| span.count == 0),
        }
    }
}

/// Binary input, as the programs get it: little-endian, in C order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Array {
    pub datatype: Datatype,
    /// At least one axis.
    pub shape: Vec<u64>,
    /// Whether each slice reaches its program as a `.npy` file.
    pub npy: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Kept {
    pub slice: u32,
    pub rank: u32,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Tuning {
    /// What one rank sends or receives in one round, unless a single row is longer.
    pub piece_bytes: usize,
    /// Damage done on purpose, which shows that the checks can fail.
    pub fault: Option<Fault>,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            piece_bytes: 1 << 20,
            fault: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    /// A bit of the last rank's output flips between that rank and the master.
    FlipAtWorker,
    /// A bit of the last rank's output flips between the master and the store.
    FlipAtMaster,
    /// A bit of the last rank's input flips between the master and that rank.
    FlipInput,
    /// The gather writes three elements past the master's buffer.
    Overrun,
    /// The master computes displacements that start at 1.
    OneBased,
}
