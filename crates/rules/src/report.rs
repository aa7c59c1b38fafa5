//! What a judgement says: findings, the checks that were and were not made, and a verdict.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use mpi_model::{Elements, ProcessId, Rank, WorldId};

use crate::Severity;
use crate::limits::MAX_LISTED_RANKS;
use crate::{Layout, Rule, words};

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

/// One of the calls that led to an MPI call. What is not known is null.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = StackFrame)]
pub struct Frame {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The shared library's file name. Null in the program itself.
    pub library: Option<String>,
}

impl Frame {
    pub fn location(&self) -> Option<Location> {
        Some(Location {
            file: self.file.clone()?,
            line: self.line?,
        })
    }
}

/// Such as `exchange at halo.c:41`, or `dgemm in libblas.so.3`.
impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.function.as_deref().unwrap_or("an unnamed function"))?;
        match (self.location(), &self.library) {
            (Some(Location { file, line }), _) => write!(f, " at {file}:{line}"),
            (_, Some(library)) => write!(f, " in {library}"),
            _ => Ok(()),
        }
    }
}

/// From `start` up to, but without, `end`, counted from the pointer passed to MPI.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[schema(as = Interval)]
pub struct Span {
    pub start: i64,
    pub end: i64,
}

/// A [`Span`] in base elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ElementSpan {
    pub start: Elements,
    pub end: Elements,
}

/// Such as `bytes 40 to 51`.
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&words::range("byte", self.start.into(), self.end.into()))
    }
}

/// Such as `element 10`.
impl fmt::Display for ElementSpan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&words::range(
            "element",
            self.start.0.into(),
            self.end.0.into(),
        ))
    }
}

/// Another line that a finding involves.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Related {
    /// Such as `sent here, by rank 2`.
    pub message: String,
    /// Null without debug information, as is `line`. The message then has the address.
    pub file: Option<String>,
    pub line: Option<u32>,
}

impl Related {
    /// Such as `halo.c:37`.
    pub fn place(&self) -> Option<String> {
        Some(format!("{}:{}", self.file.as_ref()?, self.line?))
    }
}

/// One of the buffers in a layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(tag = "side", content = "rank", rename_all = "lowercase")]
pub enum Buffer {
    /// The one that `counts` and `displs` describe. In `alltoall`, this rank's receive buffer.
    #[schema(value_type = u32)]
    Root(Rank),
    /// This rank's own side.
    #[schema(value_type = u32)]
    Rank(Rank),
}

impl Buffer {
    pub fn holder(self) -> Rank {
        let (Self::Root(rank) | Self::Rank(rank)) = self;
        rank
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub rule: Rule,
    pub severity: Severity,
    /// In a trace, each is a rank of its own MPI_COMM_WORLD.
    #[schema(value_type = Vec<u32>)]
    pub ranks: Vec<Rank>,
    /// The same with their worlds. Absent unless one of them was spawned.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub processes: Vec<ProcessId>,
    pub cause: Option<Cause>,
    pub message: String,
    pub location: Option<Location>,
    /// In a trace: the calls that led there, the innermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stack: Vec<Frame>,
    /// The other lines involved.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub related: Vec<Related>,
    /// How many ranks it concerns, when `ranks` lists only the first of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank_total: Option<u32>,
    /// The buffer that `elements` and `bytes` lie in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buffer: Option<Buffer>,
    /// The base elements at fault; absent for a mixed struct.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Span>)]
    pub elements: Option<ElementSpan>,
    /// The bytes at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<Span>,
    /// What to change, where the message does not say it all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

impl Finding {
    /// Only the rules word findings.
    pub(crate) fn new(rule: Rule, ranks: Vec<Rank>, message: impl Into<String>) -> Self {
        Self {
            rule,
            severity: rule.severity(),
            ranks,
            processes: Vec::new(),
            cause: None,
            message: message.into(),
            location: None,
            stack: Vec::new(),
            related: Vec::new(),
            rank_total: None,
            buffer: None,
            elements: None,
            bytes: None,
            fix: None,
        }
    }

    pub fn concerns(&self, process: ProcessId) -> bool {
        match self.processes.is_empty() {
            true => process.world == WorldId::LAUNCHED && self.ranks.contains(&process.rank),
            false => self.processes.contains(&process),
        }
    }

    pub(crate) fn with_severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    /// Sets the ranks, of which the message speaks as a whole. They may come in any order, and repeat.
    pub(crate) fn naming(mut self, ranks: impl IntoIterator<Item = Rank>) -> Self {
        self.ranks = ranks.into_iter().collect();
        self.ranks.sort_unstable();
        self.ranks.dedup();
        self
    }

    /// Sets the ranks, and adds to a message about `named` of them how many more there are.
    pub(crate) fn blaming(self, ranks: impl IntoIterator<Item = Rank>, named: usize) -> Self {
        let mut finding = self.naming(ranks);
        match finding.ranks.len().saturating_sub(named) {
            0 => {}
            1 => finding.message += " One more rank has the same fault.",
            more => finding.message += &format!(" {more} more ranks have the same fault."),
        }
        finding
    }

    pub(crate) fn limit_ranks(&mut self) {
        let total = self.ranks.len();
        self.rank_total = (total > MAX_LISTED_RANKS).then_some(total as u32);
        self.ranks.truncate(MAX_LISTED_RANKS);
        self.ranks.shrink_to_fit();
    }

    pub(crate) fn with_processes(mut self, all: impl Iterator<Item = ProcessId> + Clone) -> Self {
        if all
            .clone()
            .any(|process| process.world != WorldId::LAUNCHED)
        {
            self.processes = all.clone().take(MAX_LISTED_RANKS).collect();
        }
        self = self.naming(all.map(|process| process.rank));
        self.limit_ranks();
        self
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
    /// Only a trace has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
    /// The findings that a suppression matched. Only a trace has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suppressed: Option<Vec<Suppressed>>,
}

/// How much of a traced program's data each check was made on. A share runs from 0 to 1, and leaves
/// out all the bytes of a site where the check was not made on every call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Coverage {
    /// The calls that move data between ranks or to files, over all ranks.
    pub calls: u64,
    /// That they sent and received.
    pub bytes: u64,
    /// The share whose buffer's ends were known.
    pub bounds: f64,
    /// The share whose count and datatype were compared with the other end's.
    pub signatures: f64,
    /// The share whose datatype was compared with its variable's type.
    pub declared_types: f64,
    /// MPI functions that were seen to be called, and whose buffers are not judged.
    pub unseen: Vec<String>,
    /// What a recording lacks, if it is damaged or reached its size limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing: Option<String>,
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
            coverage: None,
            suppressed: None,
        }
    }

    /// A trace that found nothing wrong, but did not make every check on every call.
    pub fn passed_with_gaps(&self) -> bool {
        let is_made = |check: &Check| check.outcome != Outcome::Unchecked;
        self.verdict == Verdict::Passed
            && self.coverage.is_some()
            && !self.checks.iter().all(is_made)
    }
}

/// A finding that does not count for the verdict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Suppressed {
    #[serde(flatten)]
    pub finding: Finding,
    /// That of its suppression.
    pub reason: String,
}
