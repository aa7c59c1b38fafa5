//! A job as its user describes it, and as it is stored. Validation turns it into a [`crate::valid::ValidSpec`].

use std::collections::BTreeMap;

use mpi_model::Datatype;
use rules::{Layout, Suppression};
use serde::{Deserialize, Serialize};
use table::Format;
use table::dialect::Overrides;
use utoipa::ToSchema;

/// What stands for each `env` value in a spec that is shown back.
pub const HIDDEN: &str = "(hidden)";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = JobKind)]
pub enum Kind {
    #[default]
    Run,
    Replay,
    Trace,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Run, Self::Replay, Self::Trace];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Replay => "replay",
            Self::Trace => "trace",
        }
    }
}

/// Only `kind`, `ranks` and `command` (for a replay, `kind` and `layout`) are required.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct JobSpec {
    pub kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(minimum = 1, maximum = 4096)]
    pub ranks: Option<u32>,
    /// The program and its arguments. No shell reads them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// Ids of uploads to put in the program's scratch folder.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// Variables for the program. Their values are never shown back.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// An absolute folder to run in, in place of the scratch folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Input>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub split: Option<Split>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Output>,
    /// Run again on another split, and report the rows that differ.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub verify: bool,
    /// Run the command once for each input row. In its words `{NAME}` is a cell, `{}` the row and `{{` a brace.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub each: bool,
    /// With `each` and `csv` output: put the input row's columns before each row that it gave.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tag: bool,
    /// With a dynamic split: one process for each rank reads slice after slice, and writes a row for each row.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stream: bool,
    /// How many more times to run a slice that fails, times out or loses its rank.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(maximum = 100)]
    pub retries: Option<u32>,
    /// Fails a slice, or with `each` a row, that has run this long.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slice_timeout_s: Option<f64>,
    /// Globs for the files that the program writes and that are to be stored with the job.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keep: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_s: Option<f64>,
    /// One of the operator's launchers, by name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launcher: Option<String>,
    /// Replay: the layout to execute.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layout: Option<Layout>,
    /// Replay: whether to keep the received buffer as the job's result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub store: Option<bool>,
    /// Replay: the most bytes in one MPI call; a larger message goes in pieces.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub piece_bytes: Option<u64>,
    /// Trace: let the program go on after a call that would overrun a buffer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keep_going: bool,
    /// Trace: how long every rank must wait before it is a stall.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stall_s: Option<f64>,
    /// Trace: findings that neither count nor stop the program.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub suppress: Vec<Suppression>,
    /// Trace: the launcher of the program's MPI, where it cannot be found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mpiexec: Option<String>,
    /// Trace: the name of one of `files`, which the program reads on stdin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdin: Option<String>,
    /// Trace: the gather whose data becomes the job's result, as `FILE:LINE` or a function such as `MPI_Gatherv`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capture: Option<String>,
    /// Trace: the name of one of `files`, a tar archive of a recording. It is judged, and nothing is run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recording: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// The id of an upload. With `folder`, leave it empty or out: the service fills in that of the folder's listing.
    #[serde(default)]
    #[schema(required = true)]
    pub file: String,
    /// A folder on the service's host, absolute or under `cwd`. Each file's path is a row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// For `lines`: this many lines are one row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record_lines: Option<u32>,
    /// For `lines`: the leading lines that start with this go to every slice, and stand once in the result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header_prefix: Option<String>,
    /// `csv` unless the file is an array.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<Format>,
    /// Overrides what would be detected in a text file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dialect: Option<Overrides>,
    /// The sheet of an `.xlsx` workbook, if it has several with data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sheet: Option<String>,
    /// The elements of a raw binary file. A `.npy` file names its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub datatype: Option<Datatype>,
    /// The axes of a raw binary file, slowest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shape: Option<Vec<u64>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum SplitBy {
    #[default]
    Block,
    Dynamic,
    Tiles,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Split {
    #[serde(default)]
    pub by: SplitBy,
    /// Rows (for tiles, elements on every side) of the neighbours that come with each slice.
    #[serde(default)]
    pub halo: u64,
    /// Dynamic: the rows in each slice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<u64>,
    /// Tiles: how many along each axis.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grid: Option<Vec<u64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Reduce {
    Sum,
    Min,
    Max,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Output {
    /// The input's format, or `lines` with no input or with `each`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<Format>,
    /// The elements of binary output. A struct gives records with named columns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub datatype: Option<Datatype>,
    /// Combine the slices' arrays element by element.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reduce: Option<Reduce>,
    /// The column or field that holds each row's position in the result, from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<String>,
    /// With `index`: how many positions there are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length: Option<u64>,
}

/// What a job's result holds, and how it is put together.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutputForm {
    pub format: Format,
    /// Of binary output, if the spec tells.
    pub datatype: Option<Datatype>,
    pub assembly: Option<Assembly>,
}

/// How the slices' outputs become the result, where that is more than one after another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Assembly {
    Tiles,
    Reduce(Reduce),
    Place { index: String, length: Option<u64> },
}

impl JobSpec {
    /// The worker ranks that the job needs.
    pub fn worker_ranks(&self) -> u32 {
        let of_layout = self.layout.as_ref().map(replay::processes);
        of_layout.or(self.ranks).unwrap_or(1)
    }

    pub fn split(&self) -> Split {
        let by = match self.each && self.input.is_some() {
            true => SplitBy::Dynamic,
            false => SplitBy::Block,
        };
        self.split.clone().unwrap_or(Split {
            by,
            ..Split::default()
        })
    }

    pub fn input_format(&self) -> Option<Format> {
        let input = self.input.as_ref()?;
        let is_array =
            input.datatype.is_some() || input.shape.is_some() || self.split().by == SplitBy::Tiles;
        let is_lines = input.record_lines.is_some()
            || input.header_prefix.is_some()
            || input.folder.is_some() && !self.each;
        let default = if is_array {
            Format::Binary
        } else if is_lines {
            Format::Lines
        } else {
            Format::Csv
        };
        Some(input.format.unwrap_or(default))
    }

    /// Needs no validation, so a stored job's result can be read even if its spec would now be refused.
    pub fn output(&self) -> OutputForm {
        let given = self.output.clone().unwrap_or_default();
        let is_array = self.kind != Kind::Run || given.datatype.is_some() || given.reduce.is_some();
        let format = given.format.or(is_array.then_some(Format::Binary));
        let of_input = self.input_format().filter(|_| !self.each);
        let format = format.or(of_input).unwrap_or(Format::Lines);
        let datatype = given
            .datatype
            .or_else(|| self.input.as_ref()?.datatype.clone());
        let length = given.length;
        let place = given.index.map(|index| Assembly::Place { index, length });
        let tiles = (self.split().by == SplitBy::Tiles).then_some(Assembly::Tiles);
        OutputForm {
            format,
            datatype: datatype.filter(|_| format == Format::Binary),
            assembly: given.reduce.map(Assembly::Reduce).or(place).or(tiles),
        }
    }

    /// The name given, or one made from what the job does.
    pub fn display_name(&self) -> String {
        let made = || match &self.layout {
            Some(layout) => format!("{} replay", layout.collective.as_str()),
            None => self.command.join(" ").replace(char::is_control, " "),
        };
        let name = self.name.clone().filter(|name| !name.trim().is_empty());
        name.unwrap_or_else(|| made().chars().take(80).collect())
    }

    /// The spec as it may be shown.
    #[must_use]
    pub fn redacted(&self) -> Self {
        let mut shown = self.clone();
        shown
            .env
            .values_mut()
            .for_each(|value| HIDDEN.clone_into(value));
        shown
    }
}
