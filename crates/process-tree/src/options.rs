//! What a rank must know before it can ask anyone.

use serde::{Deserialize, Serialize};

/// A JSON object of variables for ranks on other hosts. Open MPI forwards only names that start
/// with `OMPI_`; MPICH and Slurm forward all. None of them puts this one on a command line.
pub const FORWARDED_ENV: &str = "OMPI_GATHERBOARD_ENV";

/// A rank's second argument, so it holds no secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RankOptions {
    /// How many workers are started together with the master.
    pub together: Option<u32>,
    /// A trial by `gatherboard doctor`, with no job behind it.
    pub doctor: bool,
    /// Set where ranks may run on other hosts than this one, out of the supervisor's reach.
    pub service_host: Option<String>,
    /// How long a rank may be silent. Zero turns the watch off.
    pub lost_after_s: u32,
    /// Set where the ranks take job after job.
    pub standby: Option<StandbyOptions>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StandbyOptions {
    /// That of their [pipes](crate::standby).
    pub folder: std::path::PathBuf,
    /// How many are started. A job takes the first of them, as many as it needs.
    pub workers: u32,
}

impl RankOptions {
    /// The arguments of `gatherboard-worker`.
    pub fn arguments(&self, role: &str) -> Vec<String> {
        let json = serde_json::to_string(self).ok();
        let json = json.filter(|_| *self != Self::default());
        std::iter::once(role.into()).chain(json).collect()
    }
}
