//! Judges a program by its processes' records.
//!
//! [`Analysis`] takes records from anywhere, and [`LiveAnalysis`] feeds it from a folder that is still
//! being written. Imports run one way: `source`, `definitions`, `matching`, `messages`, `process`, `deadlock`,
//! `state`, then `sites`, `coverage` and `summary`, `outcome` and `live`.

mod coverage;
mod deadlock;
mod definitions;
mod intake;
mod live;
mod matching;
mod messages;
mod operations;
mod outcome;
mod process;
mod sites;
mod source;
mod state;
mod summary;
mod symbols;
mod tail_calls;
mod touched;
mod unbuffered;
mod wildcards;
mod windows;

pub use live::LiveAnalysis;
pub use operations::LogId;
pub use state::{Analysis, Ending};
