//! Judges a program by its processes' records.
//!
//! [`Analysis`] takes records from anywhere, and [`LiveAnalysis`] feeds it from a folder that is still
//! being written. Imports run one way, from first to last:
//!
//! 1. Lines of source: `source`, `definitions`.
//! 2. What is compared across ranks: `matching` for collectives, `messages`, `windows`, and the `unbuffered` replay.
//! 3. What is known so far: `process`, `deadlock`, `capture`, `state`, `intake`.
//! 4. What is said: `sites`, `coverage`, `summary`, `outcome`.
//! 5. Where records come from: `live`, `kept`, `recording`.

mod capture;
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
