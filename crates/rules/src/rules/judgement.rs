//! What the rules build their findings with.

use crate::Rule;
use crate::{Check, Finding};

/// The subject of a message about an argument that all of a layout's ranks pass.
pub(super) const THE_CALL: &str = "The call";

/// A layout's findings and checks so far.
#[derive(Default)]
pub(super) struct Judgement {
    pub(super) findings: Vec<Finding>,
    pub(super) checks: Vec<Check>,
}

impl Judgement {
    pub(super) fn add(&mut self, mut finding: Finding) {
        finding.limit_ranks();
        self.findings.push(finding);
    }

    pub(super) fn add_any(&mut self, finding: Option<Finding>) {
        finding.into_iter().for_each(|finding| self.add(finding));
    }

    /// Records that a rule has been applied: it failed if it found anything, and is `otherwise` if not.
    pub(super) fn close(&mut self, otherwise: Check) {
        let failed = self
            .findings
            .iter()
            .any(|finding| finding.rule == otherwise.rule);
        self.checks.push(if failed {
            Check::failed(otherwise.rule)
        } else {
            otherwise
        });
    }
}

impl Rule {
    /// A finding whose `fix` is the plain one, until a cause gives a better.
    pub(super) fn finding(self, message: String, fix: impl Into<String>) -> Finding {
        Finding {
            fix: Some(fix.into()),
            ..Finding::new(self, Vec::new(), message)
        }
    }
}
