//! `split-mismatch`, which a run finds by comparing two results, or suspects from its input or output.

use mpi_model::{Elements, Rank};

use super::Rule;
use super::{Example, RuleDoc};
use crate::words::TAKE_LINES;
use crate::{ElementSpan, Finding, Severity};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "A result that depends on the split",
    what: "With --verify, the job ran again on another split, and some rows differ. It is a warning where the output only suggests so, as with a row that was taken for a header.",
    why: "At least one of the two is not the serial answer. The halo is shorter than the program's window, or the program depends on its whole input.",
    example: Example::C(
        "/* reads two rows either side, but runs with --halo 1 */\nout[i] = (in[i - 2] + in[i - 1] + in[i] + in[i + 1] + in[i + 2]) / 5;",
    ),
    remedy: "Make the halo as wide as the furthest row that the program reads. Compute totals over the whole input in a job of their own.",
    standard: "Not a matter for the MPI standard: every call was correct.",
};

/// Something about a run which suggests that its result is not the serial one.
pub enum SplitSign {
    /// All slices wrote the same, and none read its input.
    UnreadStdin {
        slices: u64,
    },
    /// The first line of each slice's output.
    OutputRowAsHeader(String),
    RepeatedHeader(String),
    InputRowAsHeader {
        line: String,
        slices: u64,
    },
    /// It calls MPI_Init.
    MpiProgram {
        name: String,
        slices: usize,
    },
    /// It is cut into rows that are no whole reads.
    Fastq,
    /// Its header goes to the first slice alone.
    Vcf,
}

impl SplitSign {
    pub fn finding(&self) -> Finding {
        let message = match self {
            Self::UnreadStdin { slices } => format!(
                "No rank's program read its stdin, and all wrote the same, so the result is {slices} copies of it. \
                 Make the program read its slice from stdin, or give it /dev/stdin as its file."
            ),
            Self::OutputRowAsHeader(line) => format!(
                "Each slice's first line, `{line}`, was taken for its header and kept once, but it looks like a row. \
                 If the program prints no header, rows are missing: {TAKE_LINES}."
            ),
            Self::RepeatedHeader(line) => format!(
                "Each slice's output starts with `{line}`. Every slice reads the header, and lines output keeps every line, \
                 so it is repeated. Take the output as csv, or the input as lines."
            ),
            Self::InputRowAsHeader { line, slices } => format!(
                "The input's first line, `{line}`, was taken for its header, so all {slices} slices read it. If it is a row, \
                 take the input as lines (--input-format lines); if not, --verify settles this."
            ),
            Self::MpiProgram { name, slices } => format!(
                "`{}` calls MPI_Init, but `run` started {slices} separate copies of it, and each was rank 0 of 1. \
                 To run an MPI program as one job, use `gatherboard trace`.",
                name.escape_debug()
            ),
            Self::Fastq => "The input looks like FASTQ, whose reads take 4 lines each, so a slice may start in the middle of one. Give --record-lines 4.".into(),
            Self::Vcf => "The input looks like VCF, but only the first slice got its header. Give --header-prefix '#'.".into(),
        };
        Finding::new(Rule::SplitMismatch, Vec::new(), message).with_severity(Severity::Warning)
    }
}

/// A row that two results do not share.
pub struct DifferingRow<'a> {
    pub row: u64,
    pub rank: Option<Rank>,
    /// In the first result, and in the second.
    pub values: [&'a str; 2],
}

/// A job's result beside that of the same job on another split.
pub struct TwoResults<'a> {
    /// The second one, such as `a block split on 3 ranks`.
    pub split: &'a str,
    /// The first result's and the second's, if they differ.
    pub headers: Option<[String; 2]>,
    /// The first few of the `differing`.
    pub first: Vec<DifferingRow<'a>>,
    pub differing: u64,
    pub rows: u64,
    pub is_binary: bool,
    pub is_sum: bool,
    /// The differences are tiny beside the sum's largest values.
    pub is_faint: bool,
    pub halo: u64,
}

impl TwoResults<'_> {
    pub fn finding(&self) -> Option<Finding> {
        let what = match &self.headers {
            Some([one, two]) => format!("the header was `{two}`, not `{one}`"),
            None => {
                let DifferingRow {
                    row,
                    values: [here, there],
                    ..
                } = self.first.first()?;
                let rows =
                    Vec::from_iter(self.first.iter().map(|one| one.row.to_string())).join(", ");
                let unit = if self.is_binary { "element" } else { "row" };
                format!(
                    "{} of {} {unit}s differ, first {rows} (from 0); {unit} {row} is `{here}` here and `{there}` there",
                    self.differing, self.rows
                )
            }
        };
        let remedy = match self.halo {
            _ if self.is_faint => "That is tiny beside the sum's largest values, so it is rounding if the terms cancel within a slice; if they do not, the program cannot be split.".into(),
            0 if self.is_sum => "The slices' values must add up to that of the whole input, as totals and counts do, and means do not.".into(),
            0 => "If a row depends on its neighbours, give a halo; a program that depends on all of its input, its rank or chance cannot be split.".into(),
            halo => format!("The halo of {halo} is probably too short: make it as long as the program's reach."),
        };
        let elements = self.first.first().map(|first| ElementSpan {
            start: Elements(first.row.cast_signed()),
            end: Elements(first.row.cast_signed() + 1),
        });
        let finding = self.found(format!("Run again on {}, {what}. {remedy}", self.split));
        Some(Finding {
            elements,
            ..finding.naming(self.first.iter().filter_map(|one| one.rank))
        })
    }

    /// What the second job says of itself, where the two differ.
    pub fn finding_of_second(&self, first_job: impl std::fmt::Display) -> Finding {
        self.found(format!(
            "This is job {first_job} on another split, and the two results differ. That job's page shows where."
        ))
    }

    fn found(&self, message: String) -> Finding {
        let finding = Finding::new(Rule::SplitMismatch, Vec::new(), message);
        match self.is_faint {
            true => finding.with_severity(Severity::Warning),
            false => finding,
        }
    }
}
