//! A run's program wrote files that were not stored with the job.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Example, Rule, RuleDoc};
use crate::words::counted;
use crate::{Finding, Severity};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "Files that were not kept",
    what: "The program wrote files in its scratch folder, and no --keep names them. It is a note where the job kept other files.",
    why: "The scratch folder is removed when the job ends, and those files with it.",
    example: Example::C(
        "FILE *plot = fopen(\"plot.png\", \"wb\"); /* run without --keep '*.png' */",
    ),
    remedy: "Name the files with --keep. If they are only temporary, have the program remove them, or write them under TMPDIR.",
    standard: "Not a matter for the MPI standard: every call was correct.",
};

/// The files that programs wrote and that were not kept.
#[derive(Default, Serialize, Deserialize)]
pub struct LeftBehind {
    pub count: u64,
    /// The first few.
    pub names: BTreeSet<String>,
    pub changed_in_place: BTreeSet<String>,
}

impl LeftBehind {
    /// How many files a finding names.
    pub const NAMED: usize = 5;

    pub fn add(&mut self, other: Self) {
        self.count += other.count;
        self.names.extend(other.names);
        self.changed_in_place.extend(other.changed_in_place);
    }

    /// `kept_none` is whether the job succeeded and kept no file.
    pub fn findings(self, globs: &[String], kept_none: bool) -> impl Iterator<Item = Finding> {
        let listed = |names: &BTreeSet<String>| {
            Vec::from_iter(
                names
                    .iter()
                    .take(Self::NAMED)
                    .map(|name| format!("`{name}`")),
            )
            .join(", ")
        };
        let finding = |severity, message| Finding {
            severity,
            ..Finding::new(Rule::FilesLeftBehind, Vec::new(), message)
        };
        let is_unmatched = kept_none && !globs.is_empty();
        let lead = if is_unmatched {
            "No file that the program wrote matches --keep. "
        } else {
            ""
        };
        let left = match self.count {
            0 => is_unmatched.then(|| format!("{lead}A glob is matched against paths within the folder that the program runs in.")),
            count => Some(format!(
                "{lead}{} left behind in the scratch folder, which is now removed: {}{}. To store files with the job, name them with --keep.",
                counted(count, "file") + if count == 1 { " was" } else { " were" },
                listed(&self.names),
                if count > self.names.len().min(Self::NAMED) as u64 { ", …" } else { "" }
            )),
        };
        let severity = if globs.is_empty() || is_unmatched {
            Severity::Warning
        } else {
            Severity::Note
        };
        let changed = (!self.changed_in_place.is_empty()).then(|| {
            let message = format!(
                "The program changed {} in place, so the job did not keep that: too much of the folder matched --keep to give each rank a copy. Move the old files away, or give a narrower glob.",
                listed(&self.changed_in_place)
            );
            finding(Severity::Warning, message)
        });
        left.map(|message| finding(severity, message))
            .into_iter()
            .chain(changed)
    }
}
