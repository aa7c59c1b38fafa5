//! A judged trace, and the options for how it is shown and what fails it.

use rules::{Report, Severity, Verdict};
use trace::Outcome;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
    Sarif,
    Junit,
    Html,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(super) enum FailOn {
    /// A warning
    Warning,
    /// A check that was not made in full, or no MPI call at all
    Incomplete,
}

#[derive(Debug, clap::Args)]
pub struct Output {
    /// Write the report to stdout in this format. A traced program's output then goes to stderr
    #[arg(long, value_enum)]
    pub(super) format: Option<Format>,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    pub(super) json: bool,
    /// Exit with 1 also on this
    #[arg(long, value_enum, value_delimiter = ',', value_name = "WHAT")]
    pub(super) fail_on: Vec<FailOn>,
}

/// A report with what it is of.
pub struct Reported<'a> {
    pub outcome: &'a Outcome,
    pub command: &'a [String],
    pub is_running: bool,
    /// The text's last lines.
    pub conclusion: String,
}

impl Output {
    pub fn takes_stdout(&self) -> bool {
        self.json || self.format.is_some()
    }

    pub(super) fn fails_at(&self, severity: Severity) -> bool {
        severity == Severity::Error
            || (severity == Severity::Warning && self.fail_on.contains(&FailOn::Warning))
    }

    pub(super) fn fails_as_incomplete(&self, report: &Report) -> bool {
        let is_unchecked = |check: &rules::Check| check.outcome == rules::Outcome::Unchecked;
        self.fail_on.contains(&FailOn::Incomplete)
            && (report.verdict == Verdict::Unchecked || report.checks.iter().any(is_unchecked))
    }
}
