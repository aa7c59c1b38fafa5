//! Matches a traced program's calls across ranks, and describes what was seen.

mod profile;

pub use profile::{CallSite, Excerpt, Process, Profile, SiteKind, SiteRank, TracedBuffer};
