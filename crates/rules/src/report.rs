//! What a judgement says: findings, the checks that were and were not made, and a verdict.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Layout, Rule};

mpi_model::named_enum! {
    /// Worst first.
    pub enum Verdict: as_str {
        Errors "errors",
        Warnings "warnings",
        Unchecked "unchecked",
        Passed "passed",
    }
}

mpi_model::named_enum! {
    /// Worst first.
    pub enum Severity: as_str {
        Error "error",
        Warning "warning",
        Note "note",
    }
}

mpi_model::named_enum! {
    pub enum Outcome: as_str {
        Passed "passed",
        Failed "failed",
        Unchecked "unchecked",
    }
}

mpi_model::named_enum! {
    /// The mistake that most likely led to a finding.
    pub enum Cause: as_str {
        BufferTooSmall "buffer-too-small",
        DisplsInBytes "displs-in-bytes",
        CountsInBytes "counts-in-bytes",
        OneBased "one-based",
        InclusiveScan "inclusive-scan",
        CountIsTotal "count-is-total",
        Wrapped32Bit "wrapped-32-bit",
        WideArray "wide-array",
        NotResized "not-resized",
    }
}

/// A line of the user's source.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
pub struct Location {
    pub file: String,
    pub line: u32,
}

/// From `start` up to, but without, `end`, counted from the pointer passed to MPI.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[schema(as = Interval)]
pub struct Span {
    pub start: i64,
    pub end: i64,
}

/// One of the buffers in a layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(tag = "side", content = "rank", rename_all = "lowercase")]
pub enum Buffer {
    /// The one that `counts` and `displs` describe. In `alltoall`, this rank's receive buffer.
    Root(u32),
    /// This rank's own side.
    Rank(u32),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub rule: Rule,
    pub severity: Severity,
    pub ranks: Vec<u32>,
    pub cause: Option<Cause>,
    pub message: String,
    pub location: Option<Location>,
    /// How many ranks it concerns, when `ranks` lists only the first of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank_total: Option<u32>,
    /// The buffer that `elements` and `bytes` lie in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buffer: Option<Buffer>,
    /// The base elements at fault; absent for a mixed struct.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub elements: Option<Span>,
    /// The bytes at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<Span>,
    /// What to change, where the message does not say it all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

impl Finding {
    pub fn new(rule: Rule, ranks: Vec<u32>, message: impl Into<String>) -> Self {
        Self {
            rule,
            severity: rule.severity(),
            ranks,
            cause: None,
            message: message.into(),
            location: None,
            rank_total: None,
            buffer: None,
            elements: None,
            bytes: None,
            fix: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Check {
    pub rule: Rule,
    pub outcome: Outcome,
    /// Why the check was not made, or what a passed one left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Check {
    pub fn passed(rule: Rule) -> Self {
        Self {
            rule,
            outcome: Outcome::Passed,
            reason: None,
        }
    }

    pub fn failed(rule: Rule) -> Self {
        Self {
            outcome: Outcome::Failed,
            ..Self::passed(rule)
        }
    }

    pub fn unchecked(rule: Rule, reason: impl Into<String>) -> Self {
        Self {
            rule,
            outcome: Outcome::Unchecked,
            reason: Some(reason.into()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Report {
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
    pub checks: Vec<Check>,
    /// A corrected layout that itself has no errors.
    pub fixed: Option<Layout>,
}

impl Report {
    pub fn new(findings: Vec<Finding>, checks: Vec<Check>) -> Self {
        let has = |severity| findings.iter().any(|finding| finding.severity == severity);
        let verdict = if has(Severity::Error) {
            Verdict::Errors
        } else if has(Severity::Warning) {
            Verdict::Warnings
        } else if checks
            .iter()
            .all(|check| check.outcome == Outcome::Unchecked)
        {
            Verdict::Unchecked
        } else {
            Verdict::Passed
        };
        Self {
            verdict,
            findings,
            checks,
            fixed: None,
        }
    }
}
