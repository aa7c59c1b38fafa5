//! The crate's tests, in one binary so that they link once.

mod cases;
mod docs;
mod fixes;
mod limits;
mod map;
mod naive;
mod properties;
mod text;

use gatherboard_rules::{Layout, Report, Severity, check};
use serde_json::Value;

fn layout(json: Value) -> Layout {
    Layout::parse(json.to_string().as_bytes()).unwrap()
}

fn report(json: Value) -> Report {
    check(&layout(json)).unwrap()
}

/// The distinct rules of one severity that a report holds, by name.
fn rules(report: &Report, severity: Severity) -> Vec<&'static str> {
    let found = report
        .findings
        .iter()
        .filter(|finding| finding.severity == severity);
    let mut ids: Vec<_> = found.map(|finding| finding.rule.id()).collect();
    ids.sort_unstable();
    ids.dedup();
    ids
}

fn errors(report: &Report) -> Vec<&'static str> {
    rules(report, Severity::Error)
}
