//! A report as people read it: the verdict, the findings, the checks and the corrected layout.

use askama::Template;
use rules::{Check, ElementSpan, Finding, Outcome, Report, Severity, Span, Verdict};

use super::frame::Frame;
use super::words;

const SHOWN: usize = 50;

/// How a verdict or a state looks: the class for its colour, its icon and its name.
#[derive(Clone, Copy)]
pub struct Look {
    pub tone: &'static str,
    pub icon: &'static str,
    pub label: &'static str,
}

impl Look {
    pub const QUEUED: Self = Self::new("queued", "queued", "Queued");
    pub const RUNNING: Self = Self::new("running", "running", "Running");
    pub const SUCCEEDED: Self = Self::new("succeeded", "passed", "Succeeded");
    pub const FAILED: Self = Self::new("failed", "error", "Failed");
    pub const CANCELLED: Self = Self::new("cancelled", "cancelled", "Cancelled");
    /// For a trace with gaps, which must not look as if all of it had passed.
    pub const NO_ERRORS_FOUND: Self = Self::new("unchecked", "unchecked", "No errors found");

    const fn new(tone: &'static str, icon: &'static str, label: &'static str) -> Self {
        Self { tone, icon, label }
    }
}

impl From<Verdict> for Look {
    fn from(verdict: Verdict) -> Self {
        let (icon, label) = match verdict {
            Verdict::Errors => ("error", "Errors"),
            Verdict::Warnings => ("warning", "Warnings"),
            Verdict::Unchecked => ("unchecked", "Unchecked"),
            Verdict::Passed => ("passed", "Passed"),
        };
        let tone = verdict.as_str();
        Self { tone, icon, label }
    }
}

/// `5 checks passed, 1 failed, 2 not made.`
pub fn tally(checks: &[Check]) -> String {
    let count = |outcome| checks.iter().filter(|c| c.outcome == outcome).count() as u64;
    let mut text = words::counted(count(Outcome::Passed), "check") + " passed";
    for (outcome, name) in [
        (Outcome::Failed, "failed"),
        (Outcome::Unchecked, "not made"),
    ] {
        if count(outcome) > 0 {
            text += &format!(", {} {name}", count(outcome));
        }
    }
    text + "."
}

/// The verdict in one sentence, for a report that has no summary of its own.
pub fn sentence(report: &Report) -> String {
    let worst = report
        .findings
        .iter()
        .min_by_key(|finding| finding.severity);
    match (worst, report.verdict) {
        (Some(finding), _) if finding.severity != Severity::Note => {
            // The whole message is just below, among the findings.
            match finding.message.split_once(". ") {
                Some((first, _)) if finding.message.len() > 160 => format!("{first}."),
                _ => finding.message.clone(),
            }
        }
        (_, Verdict::Passed) => "The checks that were made found nothing wrong.".into(),
        _ => "No check could be made.".into(),
    }
}

pub struct Entry<'a> {
    index: usize,
    finding: &'a Finding,
    rule_href: String,
    facts: Vec<String>,
    selected: bool,
    /// Lights the finding on the map, or puts it out; empty if it has no place there.
    select_href: String,
}

#[derive(Template)]
#[template(path = "parts/findings.html")]
pub struct Findings<'a> {
    entries: Vec<Entry<'a>>,
    summary: String,
    left_out: usize,
}

pub fn byte_range(span: Span) -> String {
    range("byte", span.start, span.end)
}

pub fn element_range(span: ElementSpan) -> String {
    range("element", span.start.0, span.end.0)
}

fn range(noun: &str, first: i64, end: i64) -> String {
    let last = end.saturating_sub(1);
    match first >= last {
        true => format!("{noun} {}", words::number(first)),
        false => format!(
            "{noun}s {} to {}",
            words::number(first),
            words::number(last)
        ),
    }
}

fn facts(finding: &Finding) -> Vec<String> {
    let total = finding
        .rank_total
        .map_or(finding.ranks.len(), |n| n as usize);
    let ranks: Vec<u32> = finding.ranks.iter().map(|rank| rank.0).collect();
    let facts = [
        (total > 0).then(|| match finding.processes.is_empty() {
            true => words::rank_list(&ranks, total),
            false => rules::words::processes(finding.processes.iter().copied()),
        }),
        finding.elements.map(element_range),
        finding.bytes.map(byte_range),
        finding.cause.map(|cause| format!("likely cause: {cause}")),
    ];
    let location = finding.location.iter();
    let location = location.map(|place| format!("{}:{}", place.file, place.line));
    let facts = facts.iter().flatten().map(|fact| words::capitalised(fact));
    location.chain(facts).collect()
}

impl<'a> Findings<'a> {
    /// `on_map` tells whether the page's map can light a finding.
    pub fn new(frame: &Frame, findings: &'a [Finding], on_map: impl Fn(&Finding) -> bool) -> Self {
        let entry = |(index, finding): (usize, &'a Finding)| {
            let selected = frame.address.get("finding") == Some(index);
            let choice = if selected {
                String::new()
            } else {
                index.to_string()
            };
            let view = [
                ("finding", &*choice),
                ("buffer", ""),
                ("from", ""),
                ("to", ""),
            ];
            Entry {
                index,
                finding,
                rule_href: frame.rule(finding.rule),
                facts: facts(finding),
                selected,
                select_href: match on_map(finding) {
                    true => frame.address.with(&view),
                    false => String::new(),
                },
            }
        };
        let mut order: Vec<_> = findings.iter().enumerate().collect();
        order.sort_by_key(|(_, finding)| finding.severity);
        let counts = Severity::ALL.iter().filter_map(|&severity| {
            let count = findings.iter().filter(|f| f.severity == severity).count();
            (count > 0).then(|| words::counted(count as u64, severity.as_str()))
        });
        Self {
            entries: order.into_iter().take(SHOWN).map(entry).collect(),
            summary: counts.collect::<Vec<_>>().join(", "),
            left_out: findings.len().saturating_sub(SHOWN),
        }
    }
}

#[derive(Template)]
#[template(path = "parts/checks.html")]
pub struct Checks<'a> {
    frame: &'a Frame,
    summary: String,
    groups: Vec<(Look, Vec<&'a Check>)>,
}

impl<'a> Checks<'a> {
    pub fn new(frame: &'a Frame, checks: &'a [Check]) -> Self {
        let outcomes = [
            (Outcome::Failed, "error", "Failed"),
            (Outcome::Unchecked, "unchecked", "Not made"),
            (Outcome::Passed, "passed", "Passed"),
        ];
        let groups = outcomes.into_iter().filter_map(|(outcome, icon, label)| {
            let mut members: Vec<_> = checks.iter().filter(|c| c.outcome == outcome).collect();
            members.sort_by_key(|check| check.reason.is_some());
            let tone = outcome.as_str();
            (!members.is_empty()).then_some((Look { tone, icon, label }, members))
        });
        Self {
            frame,
            summary: tally(checks),
            groups: groups.collect(),
        }
    }
}
