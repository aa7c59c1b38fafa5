//! What a replay's workers tell the master.

use replay::Observation;
use serde::{Deserialize, Serialize};
use wire::Checksum;

/// A worker before it allocates.
#[derive(Serialize, Deserialize)]
pub(super) struct Ready {
    pub(super) host: String,
    /// None where the system does not say.
    pub(super) free_bytes: Option<u64>,
    /// Why it could not build its datatypes.
    pub(super) refusal: Option<String>,
}

/// A worker after the calls.
#[derive(Serialize, Deserialize)]
pub(super) struct Done {
    pub(super) observation: Observation,
    /// For each piece.
    pub(super) seconds: Vec<f64>,
    /// Of each result slice that it holds.
    pub(super) checksums: Vec<(usize, Checksum)>,
    pub(super) peak_memory_bytes: Option<u64>,
}
