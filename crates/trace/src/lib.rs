//! Matches a traced program's calls across ranks, and describes what was seen.

pub mod analysis;
mod capture;
mod profile;
mod time;
mod traffic;

pub use capture::{CaptureSink, Captured, CapturedBlock, CapturedCall, Row};
pub use profile::{CallSite, Excerpt, Outcome, Process, Profile, SiteKind, SiteRank, TracedBuffer};
pub use time::{Efficiency, LongestWait};
pub use traffic::{Pair, SizeClass};

/// The entry of a job's `env` that holds the caller's environment, as a JSON object. It is kept apart from the
/// job's own variables because only the collector knows whether the launcher is the local one.
pub const CALLER_ENV: &str = "GATHERBOARD_CALLER_ENV";
