//! The finding of a job whose input was rewritten before its program read it.

use rules::{Finding, Rule, Severity};
use table::dialect::Detected;

use super::Input;

impl Input {
    /// `wrote_nothing` is whether the job succeeded with an empty result.
    pub fn rewrite_finding(&self, wrote_nothing: bool) -> Option<Finding> {
        let changes = &self.source.changes;
        if !self.is_rewritten() {
            return None;
        }
        // A newline at the end of the file cannot be why a program found nothing in it.
        let is_only_a_newline =
            |dialect: &Detected| changes.len() == 1 && dialect.final_newline_added;
        let dialect = self.about.dialect.as_ref();
        let is_suspect =
            wrote_nothing && self.about.rows > 0 && !dialect.is_some_and(is_only_a_newline);
        let lead = match is_suspect {
            true => "The program wrote no rows, perhaps because its input was rewritten.",
            false => "The input was rewritten.",
        };
        let remedy = match dialect {
            Some(_) => "`--verbatim` gives the program the file's own lines, unchanged.",
            None => "Save it in that order, and it is used as it is.",
        };
        let how: Vec<&str> = changes
            .iter()
            .map(|change| change.message.as_str())
            .collect();
        let message = format!("{lead} {} {remedy}", how.join(" "));
        let mut finding = Finding::new(Rule::InputRewritten, Vec::new(), message);
        if is_suspect || changes.iter().any(|change| change.is_doubtful) {
            finding.severity = Severity::Warning;
        }
        Some(finding)
    }
}
