//! Matches a traced program's calls across ranks, and describes what was seen.

#[cfg(feature = "analysis")]
pub mod analysis;
mod diagnostics;
mod profile;

pub use diagnostics::diagnostics;
pub use profile::{CallSite, Excerpt, Outcome, Process, Profile, SiteKind, SiteRank, TracedBuffer};
#[cfg(feature = "analysis")]
pub use record;
