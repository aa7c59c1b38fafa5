//! A report as a SARIF 2.1.0 log, for code scanning.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rules::{Finding, Outcome, Rule};
use serde_json::{Value, json};

use super::Reported;

const IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

/// A file under the run's working folder is named from there, which a scanner takes for the checkout.
fn physical(file: &str, line: u32) -> Value {
    let scheme = if file.starts_with('/') { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(file, IN_A_PATH));
    json!({"artifactLocation": {"uri": uri}, "region": {"startLine": line.max(1)}})
}

fn result(finding: &Finding, reported: &Reported) -> Value {
    let site = reported.outcome.profile.site_of(finding);
    let call = site.map_or(String::new(), |site| match finding.location {
        Some(_) => format!("{}: ", site.call),
        None => format!("{} at {}: ", site.call, site.place),
    });
    let location = (finding.location.iter())
        .map(|at| json!({"physicalLocation": physical(&at.file, at.line)}));
    let related = finding.related.iter().enumerate().map(|(id, other)| {
        let mut location = json!({"id": id, "message": {"text": other.message}});
        if let Some((file, line)) = other.file.as_ref().zip(other.line) {
            location["physicalLocation"] = physical(file, line);
        }
        location
    });
    json!({
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": {"text": format!("{call}{}", finding.message)},
        "locations": Vec::from_iter(location),
        "relatedLocations": Vec::from_iter(related),
        "suppressions": [],
        "properties": {"ranks": finding.ranks},
    })
}

fn descriptor(rule: Rule) -> Value {
    let doc = rule.doc();
    json!({
        "id": rule,
        "shortDescription": {"text": doc.title},
        "fullDescription": {"text": format!("{} {}", doc.what, doc.why)},
        "help": {"text": doc.remedy},
        "defaultConfiguration": {"level": rule.severity()},
    })
}

pub fn log(reported: &Reported) -> Value {
    let (outcome, report) = (reported.outcome, &reported.outcome.report);
    let suppressed = report.suppressed.iter().flatten();
    let mut results = Vec::from_iter(report.findings.iter().map(|one| result(one, reported)));
    results.extend(suppressed.clone().map(|one| {
        let mut result = result(&one.finding, reported);
        result["suppressions"] = json!([{"kind": "external", "justification": one.reason}]);
        result
    }));
    let findings = (report.findings.iter()).chain(suppressed.map(|one| &one.finding));
    let checked = report.checks.iter().map(|check| check.rule);
    let rules = BTreeSet::from_iter(findings.map(|finding| finding.rule).chain(checked));
    let unchecked = (report.checks.iter()).filter(|check| check.outcome == Outcome::Unchecked);
    let notifications = unchecked.map(|check| {
        let text = format!(
            "Not checked: {}",
            check.reason.as_deref().unwrap_or_default()
        );
        json!({"level": "warning", "associatedRule": {"id": check.rule}, "message": {"text": text}})
    });
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "Gatherboard",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Vec::from_iter(rules.into_iter().map(descriptor)),
            }},
            "invocations": [{
                // A program that was stopped at its error has been analysed well.
                "executionSuccessful": outcome.succeeded || report.verdict == rules::Verdict::Errors,
                "toolExecutionNotifications": Vec::from_iter(notifications),
            }],
            "results": results,
            "properties": {"verdict": report.verdict, "summary": outcome.summary, "coverage": report.coverage},
        }],
    })
}
