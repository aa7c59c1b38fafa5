//! The files of a watcher: the `gatherboard` process that is the parent of one rank's command.
//!
//! Its folder is `rank-N`, by the launcher's numbering, or else `process-…`, or `spawned-…`. Beside the logs are
//! these [`packed`](crate::packed) files, each of which holds JSON.

use serde::{Deserialize, Serialize};

/// Holds a [`Start`]. The watcher keeps it locked for as long as it lives.
pub const START: &str = "start";
/// Holds an [`End`]. There is none if the watcher was killed.
pub const END: &str = "end";
/// The lines and source text of the places in the logs, so that no binary is needed to read them.
pub const SOURCES: &str = "sources";
/// While a process runs, a file with this extension repeats the records that
/// [name its code](crate::Record::names_code), so that the watcher need not read the whole log.
pub const CODE_EXTENSION: &str = "code";
pub const SPAWNED_PREFIX: &str = "spawned-";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Start {
    pub command: Vec<String>,
    pub working_folder: String,
    /// Milliseconds since 1970.
    pub time: u64,
}

/// How the command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum End {
    Exited(i32),
    /// By a signal of its own, such as a crash or the kernel's answer to a lack of memory.
    Killed(i32),
    /// By a signal that the watcher got too, as when a launcher ends the whole job.
    Terminated(i32),
}
