//! A job spec after validation. Each kind has only its own fields, with the defaults filled in.
//!
//! These types are never stored. What users send and the store keeps is a [`crate::spec::JobSpec`].

use std::collections::BTreeMap;

use mpi_model::Datatype;
use rules::{Layout, Suppression};
use serde::{Deserialize, Serialize};
use table::Format;
use table::dialect::Overrides;

use crate::spec::OutputForm;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ValidSpec {
    Run(Box<RunSpec>),
    Replay(Box<ReplaySpec>),
    Trace(Box<TraceSpec>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunSpec {
    pub program: Program,
    pub input: Option<Input>,
    pub split: Split,
    pub halo: u64,
    pub output: OutputForm,
    pub verify: bool,
    pub mode: Mode,
    pub records: Records,
    pub retries: u32,
    pub slice_timeout_s: Option<f64>,
    /// Valid globs, for paths inside the program's folder.
    pub keep: Vec<String>,
}

/// What one start of a run's program is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    Slice,
    /// One row, which it gets in its arguments.
    Each {
        tag: bool,
    },
    /// All the slices of its rank.
    Stream,
}

/// How `lines` make up a header and rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Records {
    /// In each row; at least 1.
    pub lines: u64,
    pub header_prefix: Option<String>,
}

impl RunSpec {
    pub fn is_each(&self) -> bool {
        matches!(self.mode, Mode::Each { .. })
    }

    pub fn reads_csv(&self) -> bool {
        matches!(self.input, Some(Input::Text(Format::Csv, _)))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReplaySpec {
    pub layout: Layout,
    pub store: bool,
    pub piece_bytes: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TraceSpec {
    pub program: Program,
    pub keep_going: bool,
    pub stall_s: f64,
    pub suppress: Vec<Suppression>,
    pub mpiexec: Option<String>,
    /// The name of an upload, as is `recording`.
    pub stdin: Option<String>,
    pub recording: Option<String>,
    pub capture: Option<String>,
    /// The most that a capture may keep. It is 0 until a service sets it.
    pub max_result_bytes: u64,
}

/// The user's program, and how it is started.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    pub ranks: u32,
    /// At least one word.
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: Option<String>,
    pub timeout_s: Option<f64>,
}

/// How the input file is read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Input {
    Text(Format, Overrides),
    Array(ArrayInput),
}

/// What the user said of an array. A `.npy` file must agree with it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ArrayInput {
    pub datatype: Option<Datatype>,
    pub shape: Option<Vec<u64>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Split {
    Block,
    Dynamic { rows: Option<u64> },
    Tiles { grid: Vec<u64> },
}
