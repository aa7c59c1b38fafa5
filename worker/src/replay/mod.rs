//! The `replay` job: the workers execute a layout among themselves, and the master reports on it.
//!
//! Every step ends with each worker sending to the master. Before anything costly the master then
//! says whether to go on, so that a refusal ends the job in order.

mod calls;
mod master;
mod memory;
mod worker;

use replay::Observation;
use serde::{Deserialize, Serialize};
use wire::Checksum;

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
