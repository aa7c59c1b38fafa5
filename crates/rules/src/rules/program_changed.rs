//! A run's rows come from more than one version of its program.

use std::fmt::Display;

use super::Rule;
use super::{Example, RuleDoc};
use crate::Finding;

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "Rows from two versions of a program",
    what: "A rerun of the failed slices kept the other slices' rows, but the program, or a file among its arguments, has changed since they were written. Or the program was edited while a job was still starting slices.",
    why: "The result mixes old and new rows, so it may be what neither version gives alone.",
    example: Example::C("const double scale = 2.0; /* it was 1.0 when the kept slices ran */"),
    remedy: "Rerun the whole job, unless the change cannot affect the rows that were kept.",
    standard: "Not a matter for the MPI standard: every call was correct.",
};

/// How many of the changed files a finding names.
const NAMED: usize = 5;

/// How a job came by rows that its own launch did not write.
#[derive(Clone, Copy)]
pub enum EarlierRows {
    /// It kept so many slices of an earlier job.
    Slices(i64),
    /// It kept an earlier job's rows within slices that it ran again.
    Rows,
    /// It lost its first launch.
    Launch,
}

pub enum ChangedProgram<'a> {
    /// This file was edited while the job went on starting slices.
    WhileRunning(&'a str),
    SinceEarlier {
        files: Vec<&'a str>,
        job: &'a dyn Display,
        earlier_job: &'a dyn Display,
        rows: EarlierRows,
    },
}

impl ChangedProgram<'_> {
    pub fn finding(&self) -> Finding {
        let quoted = |name: &&str| format!("`{}`", name.escape_debug());
        let message = match self {
            Self::WhileRunning(name) => format!(
                "{} changed while the job ran, and each slice starts it anew, so the result may mix old and new rows. Run the job again.",
                quoted(name)
            ),
            Self::SinceEarlier {
                files,
                job,
                earlier_job,
                rows,
            } => {
                let mut names = Vec::from_iter(files.iter().take(NAMED).map(quoted)).join(", ");
                if files.len() > NAMED {
                    names += &format!(" and {} more", files.len() - NAMED);
                }
                let how = match rows {
                    EarlierRows::Slices(slices) => {
                        &format!("{slices} of this job's slices came from that one")
                    }
                    EarlierRows::Rows => "some of this job's rows came from that one",
                    EarlierRows::Launch => "it was launched again since",
                };
                format!(
                    "{names} changed after job {earlier_job} started, and {how}. \
                     The result mixes old and new rows. For one version's result, use `gatherboard rerun {job}`."
                )
            }
        };
        Finding::new(Rule::ProgramChanged, Vec::new(), message)
    }
}
