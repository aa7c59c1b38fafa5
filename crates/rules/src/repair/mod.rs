//! Names the cause of each finding, and works out a corrected layout.
//!
//! A cause is a guess that is put to the test: undo the supposed mistake, judge the layout again,
//! and blame it for the findings that went away. What no cause explains gets a plain remedy.

mod arrays;
mod causes;
mod remedies;

use std::borrow::Cow;

use crate::model::Model;
use crate::rules::judge;
use crate::{Buffer, Finding, Layout, Report, Rule, Severity};

/// A rule broken, and whether on the ranks' own sides.
type Fault = (Rule, bool);

fn fault(finding: &Finding) -> Option<Fault> {
    let own_side = matches!(finding.rule, Rule::BufferOverrun | Rule::WriteOverlap)
        && matches!(finding.buffer, Some(Buffer::Rank(_)));
    (finding.severity == Severity::Error || finding.rule == Rule::ReadOverlap)
        .then_some((finding.rule, own_side))
}

fn faults(layout: &Layout) -> Option<Vec<Fault>> {
    Some(
        judge(&Model::new(layout).ok()?)
            .findings
            .iter()
            .filter_map(fault)
            .collect(),
    )
}

pub(crate) fn explain(layout: &Layout, report: &mut Report) {
    let mut left: Vec<Fault> = report.findings.iter().filter_map(fault).collect();
    if !left.is_empty() {
        let mut current = Cow::Borrowed(layout);
        blame(&mut current, &mut left, &mut report.findings);
        report.fixed = remedies::converge(current.into_owned(), left);
    }
    for finding in &mut report.findings {
        if let Some(remedy) = finding.fix.take() {
            finding.message = format!("{} {remedy}", finding.message);
        }
    }
}

fn blame(current: &mut Cow<Layout>, left: &mut Vec<Fault>, findings: &mut [Finding]) {
    // One mistake can hide another, such as displacements that are both one-based and in bytes.
    const ROUNDS: usize = 3;
    for _ in 0..ROUNDS {
        if left.is_empty() {
            return;
        }
        let Some(model) = Model::new(current)
            .ok()
            .filter(|model| model.wrong_lengths.is_empty())
        else {
            return;
        };
        let confirmed = causes::guesses(&model).find_map(|guess| {
            let after = faults(&guess.layout)?;
            let better = after.iter().all(|fault| left.contains(fault))
                && left.iter().any(|fault| !after.contains(fault));
            better.then_some((guess, after))
        });
        let Some((guess, after)) = confirmed else {
            return;
        };
        for finding in findings.iter_mut() {
            if fault(finding).is_some_and(|fault| left.contains(&fault) && !after.contains(&fault))
            {
                (finding.cause, finding.fix) = (Some(guess.cause), Some(guess.remedy.clone()));
            }
        }
        (*current, *left) = (Cow::Owned(guess.layout), after);
    }
}
