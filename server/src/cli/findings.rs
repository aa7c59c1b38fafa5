//! Findings as a compiler would print them, for `check`, `replay` and `trace`.

use std::io::IsTerminal;

use rules::{Finding, Frame, Outcome, Report, Severity, Suppressed};
use trace::{CallSite, Profile};

use crate::words;

/// Lines of source shown on each side of a call.
const CONTEXT: u32 = 1;
/// The JSON and the page have all notes and frames, and each reason in full.
const MAX_NOTES: usize = 5;
const MAX_FRAMES: usize = 8;
const MAX_REASON_CHARS: usize = 240;

#[derive(Clone, Copy)]
pub struct Renderer {
    colour: bool,
}

impl Renderer {
    pub fn new(stream: &impl IsTerminal) -> Self {
        let is_declined = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        Self {
            colour: stream.is_terminal() && !is_declined,
        }
    }

    pub fn bold(self, text: &str, severity: Option<Severity>) -> String {
        let colour = match severity {
            _ if !self.colour => return text.into(),
            Some(Severity::Error) => ";31",
            Some(Severity::Warning) => ";33",
            Some(Severity::Note) => ";36",
            None => "",
        };
        format!("\x1b[1{colour}m{text}\x1b[0m")
    }

    /// One finding. `picture` has the lines that show where it is, in the buffer or in the source.
    pub fn finding(self, finding: &Finding, site: Option<&CallSite>, picture: &str) -> String {
        let (severity, rule, message) =
            (finding.severity, finding.rule, one_line(&finding.message));
        let label = |text: String| self.bold(&text, Some(severity));
        let mut text = match site {
            Some(site) => {
                let place = self.bold(&format!("{}: ", one_line(&site.place)), None);
                format!(
                    "{place}{} {}: {message} [{rule}]\n",
                    label(format!("{severity}:")),
                    site.call
                )
            }
            None => format!("{}: {message}\n", label(format!("{severity}[{rule}]"))),
        };
        text += picture;
        if let Some(cause) = finding.cause {
            text += &format!("   = likely cause: {cause}\n");
        }
        if let Some(fix) = &finding.fix {
            text += &format!("   = fix: {}\n", one_line(fix));
        }
        text
    }

    /// Each finding with its lines of source, then the checks that were not made.
    pub fn trace(self, report: &Report, profile: &Profile) -> String {
        let (mut text, mut shown) = (String::new(), None);
        let faults = report
            .findings
            .iter()
            .filter(|finding| finding.severity != Severity::Note)
            .count();
        for finding in report.findings.iter().take(faults + MAX_NOTES) {
            let (site, mut picture) = (profile.site_of(finding), String::new());
            if let Some(site) = site.filter(|_| finding.severity != Severity::Note)
                && let Some(location) = &site.location
                && shown.replace(site.id) != Some(site.id)
            {
                picture += &excerpt(site, location.line, CONTEXT);
            }
            if finding.severity != Severity::Note && finding.stack.len() > 1 {
                picture += &stack(&finding.stack);
            }
            for related in finding
                .related
                .iter()
                .filter(|_| finding.severity != Severity::Note)
            {
                let place = related.place().map_or(String::new(), |place| place + ": ");
                picture += &one_line(&format!("{place}note: {}", related.message));
                picture += "\n";
                let is_there = |site: &&CallSite| {
                    site.location.as_ref().map(|at| &at.file) == related.file.as_ref()
                };
                let mut sources = profile
                    .sites
                    .iter()
                    .filter(is_there)
                    .map(|site| excerpt(site, related.line.unwrap_or(0), 0));
                picture.extend(sources.find(|source| !source.is_empty()));
            }
            text += &self.finding(finding, site, &picture);
        }
        for Suppressed { finding, reason } in report.suppressed.iter().flatten() {
            let place = (finding.location.as_ref())
                .map_or(String::new(), |at| format!("{}:{}: ", at.file, at.line));
            text += &one_line(&format!("{place}suppressed: {reason} [{}]", finding.rule));
            text += "\n";
        }
        if let Some(more @ 1..) = report.findings.len().checked_sub(faults + MAX_NOTES) {
            text += &format!(
                "{} in the report: see --json, or the job's page.\n",
                words::counted(more as u64, "more note")
            );
        }
        let mut unchecked: Vec<(&str, Vec<&str>)> = Vec::new();
        for check in (report.checks.iter()).filter(|check| check.outcome == Outcome::Unchecked) {
            let reason = check.reason.as_deref().unwrap_or_default();
            match unchecked.iter_mut().find(|(known, _)| *known == reason) {
                Some((_, rules)) => rules.push(check.rule.id()),
                None => unchecked.push((reason, vec![check.rule.id()])),
            }
        }
        for (reason, rules) in unchecked {
            let rules = match rules.len() == report.checks.len() {
                true => "all rules".into(),
                false => rules.join(", "),
            };
            text += &format!(
                "{} {} [{rules}]\n",
                self.bold("not checked:", None),
                one_line(&words::clipped(reason, MAX_REASON_CHARS))
            );
        }
        text
    }
}

/// The innermost frames, and the first with a line if that is further out.
fn stack(frames: &[Frame]) -> String {
    let first_line = frames.iter().position(|frame| frame.line.is_some());
    let shown = frames
        .iter()
        .enumerate()
        .filter(|&(depth, _)| depth < MAX_FRAMES || Some(depth) == first_line);
    let lines =
        shown.map(|(depth, frame)| format!("   #{depth} {}\n", one_line(&frame.to_string())));
    lines.collect()
}

/// What a site's excerpt has of `line`, and of `context` lines on each side.
fn excerpt(site: &CallSite, line: u32, context: u32) -> String {
    let numbered =
        (site.excerpt.iter()).flat_map(|excerpt| (excerpt.first_line..).zip(&excerpt.lines));
    let near = numbered.filter(|(number, _)| number.abs_diff(line) <= context);
    near.map(|(number, text)| {
        let mark = if number == line { '>' } else { ' ' };
        format!("{mark}{number:5} | {}", one_line(text))
            .trim_end()
            .to_owned()
            + "\n"
    })
    .collect()
}

/// Source and file names are the user's text, and must not steer the terminal.
fn one_line(text: &str) -> String {
    text.replace('\t', "    ")
        .replace(char::is_control, "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use rules::{Check, Location, Rule};

    use super::*;

    use trace::{Excerpt, SiteKind};

    #[test]
    fn a_finding_reads_like_a_compilers_and_source_cannot_steer_the_terminal() {
        let finding = r#"{"rule": "invalid-root", "severity": "error", "ranks": [1], "message": "Rank 1 names 4 as the root."}"#;
        let finding: Finding = serde_json::from_str(finding).unwrap();
        let lines = ["far", "\x1b[2Jbefore", "\tMPI_Bcast();"]
            .map(String::from)
            .to_vec();
        let site = CallSite {
            id: 0,
            call: "MPI_Bcast".into(),
            kind: SiteKind::Collective,
            location: Some(Location {
                file: "a.c".into(),
                line: 9,
            }),
            place: "a.c:9".into(),
            function: None,
            sizes: Vec::new(),
            own_findings: vec![0],
            excerpt: Some(Excerpt {
                first_line: 7,
                lines,
            }),
            calls: 1,
            bytes: 0,
            seconds: 0.0,
            ranks: Vec::new(),
            ranks_left_out: 0,
            findings: vec![finding.clone()],
            layout: None,
            layout_note: None,
            fixed: None,
        };
        let checks = vec![
            Check::failed(Rule::InvalidRoot),
            Check::unchecked(Rule::Stall, "Cut short."),
            Check::unchecked(Rule::RequestLeak, "Cut short."),
        ];
        let profile = Profile {
            sites: vec![site],
            ..Profile::default()
        };
        assert_eq!(
            Renderer { colour: false }.trace(&Report::new(vec![finding], checks), &profile),
            "a.c:9: error: MPI_Bcast: Rank 1 names 4 as the root. [invalid-root]\n     8 | \u{fffd}[2Jbefore\n\
             >    9 |     MPI_Bcast();\nnot checked: Cut short. [stall, request-leak]\n"
        );
    }
}
