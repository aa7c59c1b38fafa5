//! The `replay` job: the workers execute a layout among themselves, and the master reports on it.
//!
//! Every step ends with each worker sending to the master. Before anything costly the master then
//! says whether to go on, so that a refusal ends the job in order.

mod calls;
mod master;
mod memory;
mod worker;

use anyhow::{Context, Result};
use replay::{DEFAULT_PIECE_BYTES, Observation, Plan, Refusal};
use rules::Layout;
use serde::{Deserialize, Serialize};
use wire::Checksum;
use wire::spec::JobSpec;

pub use self::master::master;
pub use self::worker::worker;

/// A worker before it allocates.
#[derive(Serialize, Deserialize)]
struct Ready {
    host: String,
    /// None where the system does not say.
    free_bytes: Option<u64>,
    /// Why it could not build its datatypes.
    refusal: Option<String>,
}

/// A worker after the calls.
#[derive(Serialize, Deserialize)]
struct Done {
    observation: Observation,
    /// For each piece.
    seconds: Vec<f64>,
    /// Of each result slice that it holds.
    checksums: Vec<(usize, Checksum)>,
    peak_memory_bytes: Option<u64>,
}

fn layout(spec: &JobSpec) -> Result<&Layout> {
    spec.layout.as_ref().context("The replay has no layout.")
}

fn plan<'a>(spec: &JobSpec, layout: &'a Layout) -> Result<Plan<'a>, Refusal> {
    Plan::new(layout, spec.piece_bytes.unwrap_or(DEFAULT_PIECE_BYTES))
}

fn stores(spec: &JobSpec) -> bool {
    spec.store.unwrap_or(true)
}
