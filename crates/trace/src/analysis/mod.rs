//! Judges a program by its processes' records.
//!
//! [`Analysis`] takes records from anywhere, and [`LiveAnalysis`] feeds it from a folder that is still
//! being written. Imports run one way: `source`, `definitions`, `matching`, `messages`, `process`, `deadlock`,
//! `state`, then `sites`, `coverage` and `summary`, `outcome`, `live`, and last `kept` and `recording`.

mod coverage;
mod deadlock;
mod definitions;
mod folder;
mod intake;
mod kept;
mod live;
mod matching;
mod messages;
mod operations;
mod outcome;
mod process;
mod recording;
mod sites;
mod source;
mod state;
mod summary;
mod symbols;
mod tail_calls;
mod tally;
mod touched;
mod unbuffered;
mod wildcards;
mod windows;

pub use folder::with_extension;
pub use kept::SourceKeeper;
pub use live::LiveAnalysis;
pub use operations::LogId;
pub use recording::{Judgement, Recording};
pub use state::{Analysis, Ending};
