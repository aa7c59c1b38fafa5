//! Judges a program by its processes' records.
//!
//! [`Analysis`] takes records from anywhere, and [`LiveAnalysis`] feeds it from a folder that is still
//! being written. Imports run one way: `source`, `definitions`, `matching`, `messages`, `process`, `deadlock`,
//! `state`, then `sites`, `coverage` and `summary`, `outcome` and `live`.

mod coverage;
mod deadlock;
mod definitions;
mod live;
mod matching;
mod messages;
mod outcome;
mod process;
mod sites;
mod source;
mod state;
mod summary;
mod tail_calls;

pub use live::LiveAnalysis;
pub use matching::LogId;
pub use state::{Analysis, Ending, refusal};
