//! Names the cause of each finding, and works out a corrected layout.
//!
//! A cause is a guess that is put to the test: undo the supposed mistake, judge the layout again,
//! and blame it for the findings that went away. What no cause explains gets a plain remedy.

mod arrays;
mod causes;
mod faults;
mod remedies;

use std::borrow::Cow;

use self::faults::{Fault, fault, faults};
use crate::model::Model;
use crate::{Cause, Finding, Layout, Report};

/// The confirmed cause of each of a layout's faults that has one, and the corrected layout.
#[derive(Default)]
pub(crate) struct Diagnosis {
    /// With the remedy for that cause.
    causes: Vec<(Fault, Cause, String)>,
    pub fixed: Option<Layout>,
}

impl Diagnosis {
    fn new(layout: &Layout, mut left: Vec<Fault>) -> Self {
        // One mistake can hide another, such as displacements that are both one-based and in bytes.
        const ROUNDS: usize = 3;
        let (mut diagnosis, mut current) = (Self::default(), Cow::Borrowed(layout));
        if left.is_empty() {
            return diagnosis;
        }
        for _ in 0..ROUNDS {
            let Some((guess, after)) = confirmed_guess(&current, &left) else {
                break;
            };
            let explained = left.iter().filter(|fault| !after.contains(fault));
            (diagnosis.causes)
                .extend(explained.map(|&fault| (fault, guess.cause, guess.remedy.clone())));
            (current, left) = (Cow::Owned(guess.layout), after);
        }
        diagnosis.fixed = remedies::converge(current.into_owned(), left);
        diagnosis
    }

    /// Gives a finding its cause and the fix for that, if one was confirmed.
    pub fn explain(&self, finding: &mut Finding) -> Option<Cause> {
        let fault = fault(finding)?;
        let (_, cause, remedy) = self.causes.iter().find(|known| known.0 == fault)?;
        (finding.cause, finding.fix) = (Some(*cause), Some(remedy.clone()));
        finding.cause
    }
}

/// The first guess that mends some of the faults that are `left` and adds none, and those that remain.
fn confirmed_guess(layout: &Layout, left: &[Fault]) -> Option<(causes::Guess, Vec<Fault>)> {
    (!left.is_empty()).then_some(())?;
    let model = Model::new(layout)
        .ok()
        .filter(|model| model.wrong_lengths.is_empty())?;
    causes::guesses(&model).find_map(|guess| {
        let after = faults(&guess.layout)?;
        let better = after.iter().all(|fault| left.contains(fault))
            && left.iter().any(|fault| !after.contains(fault));
        better.then_some((guess, after))
    })
}

pub(crate) fn diagnose(layout: &Layout) -> Option<Diagnosis> {
    Some(Diagnosis::new(layout, faults(layout)?))
}

pub(crate) fn explain(layout: &Layout, report: &mut Report) {
    let diagnosis = Diagnosis::new(layout, report.findings.iter().filter_map(fault).collect());
    for finding in &mut report.findings {
        diagnosis.explain(finding);
        if let Some(remedy) = finding.fix.take() {
            finding.message = format!("{} {remedy}", finding.message);
        }
    }
    report.fixed = diagnosis.fixed;
}
