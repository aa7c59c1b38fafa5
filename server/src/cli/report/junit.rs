//! A report as JUnit XML: a test for the run, one for each finding, and one for each other check.

use askama::Template;
use rules::{Finding, Outcome};

use super::{Output, Reported};
use crate::cli::printable;

struct Case {
    class: String,
    name: String,
    /// `failure`, `skipped`, or empty for a test that passed.
    element: &'static str,
    text: String,
}

#[derive(Template)]
#[template(path = "junit.xml")]
struct Suite {
    name: String,
    cases: Vec<Case>,
}

impl Suite {
    fn count(&self, element: &str) -> usize {
        let cases = self.cases.iter();
        cases.filter(|case| case.element == element).count()
    }
}

pub fn document(reported: &Reported, output: &Output) -> askama::Result<String> {
    let (outcome, report) = (reported.outcome, &reported.outcome.report);
    let case = |class: &str, name: String, element, text: String| Case {
        class: format!("gatherboard.{class}"),
        name,
        element,
        text,
    };
    let of_finding = |finding: &Finding, element, prefix: &str| {
        let location = (finding.location.as_ref()).map(|at| format!("{}:{}", at.file, at.line));
        let place = location.or_else(|| Some(outcome.profile.site_of(finding)?.place.clone()));
        let at = place.map_or(String::new(), |place| format!(" at {place}"));
        let text = format!("{prefix}{}: {}", finding.severity, finding.message);
        case("findings", format!("{}{at}", finding.rule), element, text)
    };
    let failure_if = |fails: bool| if fails { "failure" } else { "" };
    let mut cases = vec![case(
        "run",
        "the program runs to its end".into(),
        failure_if(!outcome.succeeded),
        outcome.summary.clone(),
    )];
    cases.extend(
        (report.findings.iter())
            .map(|one| of_finding(one, failure_if(output.fails_at(one.severity)), "")),
    );
    cases.extend(report.suppressed.iter().flatten().map(|one| {
        of_finding(
            &one.finding,
            "skipped",
            &format!("Suppressed ({}). ", one.reason),
        )
    }));
    cases.extend(report.checks.iter().filter_map(|check| {
        let element = match check.outcome {
            Outcome::Failed => return None,
            Outcome::Passed => "",
            Outcome::Unchecked if output.fails_as_incomplete(report) => "failure",
            Outcome::Unchecked => "skipped",
        };
        let reason = check.reason.clone().unwrap_or_default();
        Some(case("checks", check.rule.to_string(), element, reason))
    }));
    let name = reported.command.join(" ");
    // XML cannot hold control characters or these two, even escaped.
    Ok(printable(&Suite { name, cases }.render()?).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}"))
}
