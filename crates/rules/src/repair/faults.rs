//! The errors of a layout, by kind, which a repair must remove.

use crate::model::Model;
use crate::rules::judge;
use crate::{Buffer, Finding, Layout, Rule, Severity};

/// A rule broken, and whether on the ranks' own sides.
pub(super) type Fault = (Rule, bool);

pub(super) fn fault(finding: &Finding) -> Option<Fault> {
    let own_side = matches!(finding.rule, Rule::BufferOverrun | Rule::WriteOverlap)
        && matches!(finding.buffer, Some(Buffer::Rank(_)));
    (finding.severity == Severity::Error || finding.rule == Rule::ReadOverlap)
        .then_some((finding.rule, own_side))
}

pub(super) fn faults(layout: &Layout) -> Option<Vec<Fault>> {
    Some(
        judge(&Model::new(layout).ok()?)
            .findings
            .iter()
            .filter_map(fault)
            .collect(),
    )
}
