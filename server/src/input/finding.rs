//! The finding of a job whose input was rewritten before its program read it.

use rules::{Finding, RewrittenInput};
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
        let rewritten = RewrittenInput {
            changes: changes
                .iter()
                .map(|change| change.message.as_str())
                .collect(),
            is_doubtful: changes.iter().any(|change| change.is_doubtful),
            is_suspect,
            is_text: dialect.is_some(),
        };
        Some(rewritten.finding())
    }
}
