//! A layout from a file, from flags, or from a file with some fields replaced.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rules::{Layout, LayoutForm};
use serde::Serialize;
use serde_json::Value;

use crate::cli::Usage;

const CALL: &str = "The call";
const ROOT: &str = "The root's side (with no root, the receiving side)";
const OWN: &str = "Each rank's own side";

/// The flags are named as the fields of [`LayoutForm`] are.
#[derive(Debug, clap::Args, Serialize)]
pub struct LayoutFlags {
    /// A layout in JSON; - for stdin. Flags replace its fields
    #[arg(value_name = "LAYOUT.json")]
    #[serde(skip)]
    pub file: Option<PathBuf>,
    /// gather(v), scatter(v), allgather(v), alltoall(v), bcast, reduce or allreduce [default: gatherv; gather with --count]
    #[arg(long, value_name = "NAME", help_heading = CALL)]
    collective: Option<String>,
    /// The root's rank [default: 0]
    #[arg(long, value_name = "RANK", allow_negative_numbers = true, help_heading = CALL)]
    root: Option<String>,
    /// The call is on an intercommunicator
    #[arg(long, help_heading = CALL)]
    inter: bool,
    /// MPI_IN_PLACE stands for the root's own side or, with no root, for every rank's
    #[arg(long, help_heading = CALL)]
    in_place: bool,
    /// The call is a _c form, with 64-bit counts
    #[arg(long, help_heading = CALL)]
    large_count: bool,
    /// sum, max, minloc and so on [default: sum]
    #[arg(long, value_name = "OP", help_heading = CALL)]
    reduce_op: Option<String>,
    /// A name such as int, MPI.DOUBLE or float64, or a constructor in JSON [default: int]
    #[arg(long, value_name = "TYPE", alias = "type", help_heading = ROOT)]
    datatype: Option<String>,
    /// Items per rank, pasted from C, Fortran or Python: '{1,2}', '(/1,2/)', 'array([1, 2])', '1 2'
    #[arg(long, value_name = "ARRAY", allow_hyphen_values = true, help_heading = ROOT)]
    counts: Option<String>,
    /// Where each block starts, in extents [default: each after the last]
    #[arg(long, value_name = "ARRAY", allow_hyphen_values = true, help_heading = ROOT)]
    displs: Option<String>,
    /// Items per rank, for an operation without a v
    #[arg(long, value_name = "N", allow_negative_numbers = true, help_heading = ROOT)]
    count: Option<String>,
    /// How many ranks take part
    #[arg(long, value_name = "N", allow_negative_numbers = true, short = 'n', help_heading = ROOT)]
    ranks: Option<String>,
    /// The allocation, in base elements [default: not checked]
    #[arg(long, value_name = "N", allow_negative_numbers = true, help_heading = ROOT)]
    buffer_len: Option<String>,
    /// The allocation, in bytes
    #[arg(long, value_name = "N", allow_negative_numbers = true, help_heading = ROOT)]
    buffer_bytes: Option<String>,
    /// For alltoallv: each rank's receive buffer, in base elements
    #[arg(long, value_name = "ARRAY", help_heading = ROOT)]
    buffer_lens: Option<String>,
    /// How far into the allocation the pointer is
    #[arg(long, value_name = "N", allow_negative_numbers = true, help_heading = ROOT)]
    buffer_offset_bytes: Option<String>,
    /// The count that each rank passes [default: what the root expects]
    #[arg(long, value_name = "ARRAY", allow_hyphen_values = true, help_heading = OWN)]
    rank_counts: Option<String>,
    /// For alltoallv: each rank's send displacements
    #[arg(long, value_name = "ARRAY", allow_hyphen_values = true, help_heading = OWN)]
    rank_displs: Option<String>,
    /// The ranks' datatype [default: the root's]
    #[arg(long, value_name = "TYPE", help_heading = OWN)]
    rank_datatype: Option<String>,
    /// A datatype per rank
    #[arg(long, value_name = "TYPES", help_heading = OWN)]
    rank_datatypes: Option<String>,
    /// Each rank's allocation, in base elements [default: not checked]
    #[arg(long, value_name = "ARRAY", help_heading = OWN)]
    rank_buffer_lens: Option<String>,
    /// Each rank's allocation, in bytes
    #[arg(long, value_name = "ARRAY", help_heading = OWN)]
    rank_buffer_bytes: Option<String>,
}

impl LayoutFlags {
    pub fn read(&self) -> Result<Layout> {
        let mut given = serde_json::to_value(self)?
            .as_object()
            .cloned()
            .unwrap_or_default();
        given.retain(|_, value| value.is_string() || *value == true);
        let form = match (
            self.file.as_deref().map(read_file).transpose()?,
            given.is_empty(),
        ) {
            (Some(layout), true) => return Ok(layout),
            (Some(layout), false) => LayoutForm::from(&layout),
            (None, true) => {
                return Err(Usage(
                    "give a layout's file, or flags such as --counts and --displs".into(),
                )
                .into());
            }
            (None, false) => LayoutForm::default(),
        };
        let mut fields = serde_json::to_value(form)?;
        for (name, value) in given {
            fields[name] = if value.is_string() {
                value
            } else {
                Value::from("true")
            };
        }
        serde_json::from_value::<LayoutForm>(fields)?
            .parse()
            .map_err(|errors| {
                let lines = errors
                    .iter()
                    .map(|error| format!("--{}: {}", error.field.replace('_', "-"), error.message));
                Usage(lines.collect::<Vec<_>>().join("\ngatherboard: ")).into()
            })
    }
}

fn read_file(path: &Path) -> Result<Layout, Usage> {
    let read = || {
        let source: Box<dyn Read> = match path.as_os_str() == "-" {
            true => Box::new(std::io::stdin()),
            false => Box::new(std::fs::File::open(path)?),
        };
        let mut json = Vec::new();
        source
            .take(rules::limits::MAX_JSON_BYTES as u64 + 1)
            .read_to_end(&mut json)?;
        std::io::Result::Ok(json)
    };
    let json = read().map_err(|error| Usage(format!("cannot read {}: {error}", path.display())))?;
    Layout::parse(&json).map_err(|error| Usage(format!("{}: {error}", path.display())))
}
