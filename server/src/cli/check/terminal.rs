//! A layout's report in the manner of a compiler's diagnostics.

use std::collections::BTreeMap;
use std::io::stdout;

use rules::{Buffer, Finding, Language, Layout, MapRequest, Outcome, Report, Rule, Severity, Span};

use crate::cli::findings::Renderer;
use crate::cli::printable;
use mpi_model::Rank;
use rules::words::counted;

const COLUMNS: i128 = 60;
const MAX_ROWS: usize = 16;
const LISTED_RANKS: usize = 8;

pub fn report(layout: &Layout, report: &Report, language: Language) -> String {
    let mut text = findings(layout, report);
    if let Some(fixed) = &report.fixed {
        let code = rules::as_code(layout, fixed, language);
        text += &format!(
            "A corrected layout:\n\n{}\n",
            code.lines()
                .map(|line| format!("    {line}\n"))
                .collect::<String>()
        );
    }
    text += &checks(report);
    let count = |severity: Severity| {
        let alike = report
            .findings
            .iter()
            .filter(|finding| finding.severity == severity);
        counted(alike.count() as u64, severity.as_str())
    };
    let verdict = Renderer::new(&stdout()).bold(&format!("verdict: {}", report.verdict), None);
    text + &format!(
        "{verdict} ({}, {})\n",
        count(Severity::Error),
        count(Severity::Warning)
    )
}

/// Each finding, with a drawing of the buffer under the first that concerns it.
pub fn findings(layout: &Layout, report: &Report) -> String {
    let (mut text, mut drawn) = (String::new(), Vec::new());
    for finding in &report.findings {
        let mut picture = whereabouts(finding);
        if let Some(buffer) = finding
            .buffer
            .filter(|buffer| !drawn.contains(buffer) && finding.rule != Rule::LargeMessage)
        {
            picture += &drawing(layout, buffer).unwrap_or_default();
            drawn.push(buffer);
        }
        text += &(Renderer::new(&stdout()).finding(finding, None, &picture) + "\n");
    }
    text
}

/// What passed, and what was not looked at.
pub fn checks(report: &Report) -> String {
    let passed = report
        .checks
        .iter()
        .filter(|check| check.outcome == Outcome::Passed);
    let passed: Vec<_> = passed.map(|check| check.rule.id()).collect();
    let mut text = if passed.is_empty() {
        String::new()
    } else {
        format!("passed: {}\n", passed.join(", "))
    };
    for same in report.checks.chunk_by(|a, b| a.reason == b.reason) {
        if let Some(reason) = &same[0].reason {
            let label = if same[0].outcome == Outcome::Passed {
                "partly checked"
            } else {
                "not checked"
            };
            let rules: Vec<_> = same.iter().map(|check| check.rule.id()).collect();
            text += &format!("{label}: {}. {}\n", rules.join(", "), printable(reason));
        }
    }
    text
}

fn whereabouts(finding: &Finding) -> String {
    let listed: Vec<_> = finding
        .ranks
        .iter()
        .take(LISTED_RANKS)
        .map(Rank::to_string)
        .collect();
    let ranks = match finding
        .rank_total
        .map_or(finding.ranks.len(), |total| total as usize)
    {
        0 => None,
        1 => Some(format!("rank {}", listed[0])),
        total if total > LISTED_RANKS => Some(format!(
            "ranks {} and {} more",
            listed.join(", "),
            total - LISTED_RANKS
        )),
        _ => Some(format!("ranks {}", listed.join(", "))),
    };
    let parts = [
        ranks,
        finding.elements.map(|span| span.to_string()),
        finding.bytes.map(|span| span.to_string()),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    if parts.is_empty() {
        String::new()
    } else {
        format!("  --> {}\n", parts.join("; "))
    }
}

/// A row per rank, against the allocation. None if there are too many ranks to draw.
fn drawing(layout: &Layout, buffer: Buffer) -> Option<String> {
    let map = rules::buffer_map(
        layout,
        &MapRequest {
            buffer: Some(buffer),
            ..MapRequest::default()
        },
    )
    .ok()?;
    let (start, length) = (
        i128::from(map.whole.start),
        i128::from(map.whole.end) - i128::from(map.whole.start),
    );
    let element = map
        .element
        .as_ref()
        .map_or(1, |element| element.size.into());
    let step = ((length - 1).max(0) / element / COLUMNS + 1) * element;
    let cells = |span: Span| {
        ((i128::from(span.start) - start) / step) as usize
            ..((i128::from(span.end) - start + step - 1) / step) as usize
    };
    let blank = vec![' '; cells(map.whole).end];
    let mut rows: BTreeMap<u32, Vec<char>> = BTreeMap::new();
    for piece in &map.pieces {
        rows.entry(piece.first_rank)
            .or_insert_with(|| blank.clone())[cells(piece.bytes)]
        .fill(if piece.solid { '#' } else { ':' });
    }
    if rows.is_empty() || rows.len() > MAX_ROWS {
        return None;
    }
    let mut legend = BTreeMap::new();
    for mark in map.marks.iter().filter(|mark| mark.rule != Rule::Gap) {
        let (sign, meaning) = if mark.rule == Rule::BufferOverrun {
            ('!', "outside")
        } else {
            ('X', "shared")
        };
        legend.insert(sign, meaning);
        for rank in mark.ranks.into_iter().flatten() {
            let marked = rows
                .get_mut(&rank)
                .into_iter()
                .flat_map(|row| &mut row[cells(mark.bytes)]);
            marked
                .filter(|cell| **cell != ' ')
                .for_each(|cell| *cell = sign);
        }
    }
    let line = |label: String, row: &[char]| {
        format!("   | {label:9} {}\n", String::from_iter(row).trim_end())
    };
    let mut text: String = rows
        .iter()
        .map(|(rank, row)| line(format!("rank {rank}"), row))
        .collect();
    if let Some(allocation) = map.allocation {
        let mut row = blank;
        row[cells(allocation)].fill('=');
        text += &line("buffer".into(), &row);
    }
    let noun = if map.element.is_some() {
        "element"
    } else {
        "byte"
    };
    let scale = if step == element {
        format!("one {noun}")
    } else {
        format!("{} {noun}s", step / element)
    };
    let legend: String = legend
        .iter()
        .map(|(sign, meaning)| format!(", {sign} is {meaning}"))
        .collect();
    Some(text + &format!("   = a column is {scale}{legend}\n"))
}
