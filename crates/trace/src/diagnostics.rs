//! A trace's report as a compiler would print it.

use rules::{Finding, Outcome, Report, Severity};

use crate::{CallSite, Profile};

/// Lines of source shown on each side of a call.
const CONTEXT: u32 = 1;

/// One entry for each finding, then the checks that were not made. With `colour`, for a terminal.
pub fn diagnostics(report: &Report, profile: &Profile, colour: bool) -> String {
    let paint = |code: &str, text: &str| {
        if colour {
            format!("\x1b[{code}m{text}\x1b[0m")
        } else {
            text.to_owned()
        }
    };
    let mut lines = Vec::new();
    let mut shown = None;
    for finding in &report.findings {
        let site = profile
            .sites
            .iter()
            .find(|site| site.findings.contains(finding));
        let code = match finding.severity {
            Severity::Error => "1;31",
            Severity::Warning => "1;33",
            Severity::Note => "1;36",
        };
        let place = site.map_or(String::new(), |site| {
            paint("1", &format!("{}: ", printable(&site.place)))
        });
        let call = site.map_or(String::new(), |site| format!("{}: ", site.call));
        let severity = paint(code, &format!("{}:", finding.severity));
        lines.push(format!(
            "{place}{severity} {call}{} [{}]",
            printable(&finding.message),
            finding.rule
        ));
        if finding.severity != Severity::Note {
            let unseen = site.filter(|site| shown.replace(site.id) != Some(site.id));
            lines.extend(unseen.into_iter().flat_map(excerpt));
            lines.extend(footnotes(finding));
        }
    }
    let mut unchecked: Vec<(&str, Vec<&str>)> = Vec::new();
    for check in report
        .checks
        .iter()
        .filter(|check| check.outcome == Outcome::Unchecked)
    {
        let reason = check.reason.as_deref().unwrap_or_default();
        match unchecked.iter_mut().find(|(known, _)| *known == reason) {
            Some((_, rules)) => rules.push(check.rule.id()),
            None => unchecked.push((reason, vec![check.rule.id()])),
        }
    }
    for (reason, rules) in unchecked {
        let rules = if rules.len() == report.checks.len() {
            "all rules".to_owned()
        } else {
            rules.join(", ")
        };
        lines.push(format!(
            "{} {} [{rules}]",
            paint("1", "not checked:"),
            printable(reason)
        ));
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

fn excerpt(site: &CallSite) -> Vec<String> {
    let (Some(excerpt), Some(location)) = (&site.excerpt, &site.location) else {
        return Vec::new();
    };
    let numbered = (excerpt.first_line..).zip(&excerpt.lines);
    let near = numbered.filter(|(number, _)| number.abs_diff(location.line) <= CONTEXT);
    near.map(|(number, text)| {
        let mark = if number == location.line { '>' } else { ' ' };
        format!("{mark}{number:5} | {}", printable(text))
            .trim_end()
            .to_owned()
    })
    .collect()
}

fn footnotes(finding: &Finding) -> impl Iterator<Item = String> {
    let cause = finding
        .cause
        .map(|cause| format!("       = cause: {cause}"));
    cause.into_iter().chain(
        finding
            .fix
            .as_ref()
            .map(|fix| format!("       = fix: {}", printable(fix))),
    )
}

/// Source and file names are the user's text, and must not steer the terminal.
fn printable(text: &str) -> String {
    text.replace('\t', "    ")
        .replace(char::is_control, "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use rules::{Check, Location, Rule};

    use super::*;
    use crate::{Excerpt, SiteKind};

    #[test]
    fn a_finding_reads_like_a_compilers_and_source_cannot_steer_the_terminal() {
        let finding = Finding::new(Rule::InvalidRoot, vec![1], "Rank 1 names 4 as the root.");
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
        };
        let checks = vec![
            Check::failed(Rule::InvalidRoot),
            Check::unchecked(Rule::Stall, "Cut short."),
            Check::unchecked(Rule::RequestLeak, "Cut short."),
        ];
        let profile = Profile {
            sites: vec![site],
            processes: Vec::new(),
        };
        assert_eq!(
            diagnostics(&Report::new(vec![finding], checks), &profile, false),
            "a.c:9: error: MPI_Bcast: Rank 1 names 4 as the root. [invalid-root]\n     8 | \u{fffd}[2Jbefore\n\
             >    9 |     MPI_Bcast();\nnot checked: Cut short. [stall, request-leak]\n"
        );
    }
}
