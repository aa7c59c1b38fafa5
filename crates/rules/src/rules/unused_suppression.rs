//! A suppression matched no finding.

use super::{Example, RuleDoc};
use crate::{Finding, Rule, Suppressed, Suppression};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "A suppression that matched nothing",
    what: "No finding of this run has the suppression's rule in the file, library or function that it names.",
    why: "The fault may have been mended, or the glob is mistyped. Left in place, the suppression could hide a later fault.",
    example: Example::C(
        "MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); /* added since in-flight-reuse was suppressed here */",
    ),
    remedy: "Remove the suppression, or correct its glob.",
    standard: "Not a matter for the MPI standard.",
};

impl Suppression {
    /// A note, unless it matches one of the `suppressed`.
    pub fn unused(&self, suppressed: &[Suppressed]) -> Option<Finding> {
        let message = format!(
            "The suppression of {} in `{}` matched no finding. Remove it, or correct its glob.",
            self.rule, self.glob
        );
        let is_used = suppressed.iter().any(|one| self.matches(&one.finding));
        (!is_used).then(|| Finding::new(Rule::UnusedSuppression, Vec::new(), message))
    }
}
