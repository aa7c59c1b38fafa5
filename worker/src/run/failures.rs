//! The slices and rows of a run that failed, and the sentences that say so.

use std::collections::BTreeMap;

use wire::frame::Contribution;
use wire::plan::RunPlan;

use super::protocol::{Exit, Failure};

#[derive(Default)]
pub struct Failures {
    errors: BTreeMap<u32, String>,
    /// Where the command runs for each row: the rows that failed, and the slices that failed only by them.
    rows: u64,
    slices_by_rows: usize,
}

impl Failures {
    pub fn add(&mut self, ended: &Contribution) {
        if let Some(error) = &ended.error {
            self.errors.insert(ended.slice, error.clone());
            self.rows += ended.failed_rows;
            self.slices_by_rows += usize::from(ended.failed_rows > 0);
        }
    }

    /// The summary of a job that failed: that of the first slice that did.
    pub fn summary(&self, plan: &RunPlan, unstarted: usize) -> Option<String> {
        let (all, failed) = (plan.slices.len(), self.errors.len());
        let Some(first) = self.errors.values().next() else {
            return (unstarted > 0).then(|| format!(
                "The job ran past its timeout of {} s before {unstarted} of {all} slices had started.",
                plan.spec.program.timeout_s.unwrap_or_default()
            ));
        };
        let rows: u64 = plan
            .slices
            .iter()
            .filter_map(|slice| slice.span)
            .map(|span| span.count)
            .sum();
        Some(match (failed, unstarted) {
            (_, 0) if failed == self.slices_by_rows => {
                format!("{} of {rows} rows failed. {first}", self.rows)
            }
            (1, 0) => first.clone(),
            (_, 0) => format!("{failed} of {all} slices failed. {first}"),
            _ => format!("{failed} of {all} slices failed, and {unstarted} never started. {first}"),
        })
    }
}

/// `place` is a phrase to follow a verb.
pub fn sentence(rank: usize, failure: &Failure, place: &str, exit: &Exit) -> String {
    let more = match failure.more.as_str() {
        "" => String::new(),
        more => format!(": {more}"),
    };
    let stderr = match exit.stderr_end.as_str() {
        "" => ".".into(),
        end => format!("; its stderr ends: {end}"),
    };
    format!("Rank {rank} {}{place}{more}{stderr}", failure.what)
}

/// Which part of the input a slice is, as a phrase to follow a verb.
pub fn place(contribution: &Contribution) -> String {
    match (&contribution.tile, contribution.input) {
        (Some(tile), _) => format!(" on the tile of size {:?} at {:?}", tile.size, tile.start),
        (_, Some(span)) if span.count == 1 => format!(" on input row {} (from 0)", span.start),
        (_, Some(span)) if span.count > 1 => format!(
            " on input rows {} to {} (from 0)",
            span.start,
            span.start + span.count - 1
        ),
        (_, Some(_)) => " on an input with no rows".into(),
        _ => String::new(),
    }
}
