//! What a trace saw: its call sites, one site in full, and how each process spent its time.

use std::collections::BTreeSet;

use askama::Template;
use rules::{Language, Location, Report, Rule, Severity, Verdict};
use trace::{CallSite, Excerpt, Profile, SiteRank, TracedBuffer};

use crate::pages::address::Address;
use crate::pages::chart::timeline::{Lane, Stint};
use crate::pages::findings::Look;
use crate::pages::fix::Fix;
use crate::pages::frame::Frame;
use crate::pages::grid::{Cell, Column, Grid, Row};
use crate::pages::{check_link, words};

pub const PAGE: u64 = 25;

pub fn rank_count(site: &CallSite) -> u64 {
    (site.ranks.len() + site.ranks_left_out) as u64
}

pub fn worst(site: &CallSite) -> Option<Severity> {
    site.findings.iter().map(|finding| finding.severity).min()
}

/// No finding is not "passed": a site's buffers may not have been checked at all.
pub fn status(site: &CallSite) -> Cell {
    let Some(finding) = site.findings.iter().min_by_key(|finding| finding.severity) else {
        return Cell::Blank;
    };
    let look = match finding.severity {
        Severity::Error => Verdict::Errors.into(),
        Severity::Warning => Verdict::Warnings.into(),
        Severity::Note => Look {
            tone: "note",
            icon: "note",
            label: "Note",
        },
    };
    match site.findings.len() - 1 {
        0 => Cell::Status(look, finding.rule.to_string()),
        more => Cell::Status(look, format!("{} and {more} more", finding.rule)),
    }
}

/// `site_pages` is the address of a site's page, less its id.
pub fn table(address: &Address, profile: &Profile, site_pages: &str) -> Grid {
    let function = address.text("in");
    let is_shown = |site: &&CallSite| function.is_empty() || site.function_or_place() == function;
    let mut sites: Vec<&CallSite> = profile.sites.iter().filter(is_shown).collect();
    let sort = address.text("sort");
    match sort.trim_start_matches('-') {
        "call" => sites.sort_by_key(|site| &site.call),
        "place" => sites.sort_by_key(|site| site.location.as_ref().map(|at| (&at.file, at.line))),
        "calls" => sites.sort_by_key(|site| site.calls),
        "bytes" => sites.sort_by_key(|site| site.bytes),
        "time" => sites.sort_by(|a, b| a.seconds.total_cmp(&b.seconds)),
        _ => {}
    }
    if sort.starts_with('-') {
        sites.reverse();
    }
    let total: f64 = sites.iter().map(|site| site.seconds).sum();
    let longest = sites.iter().map(|site| site.seconds).fold(0.0, f64::max);
    let row = |site: &CallSite| {
        let href = if site_pages.is_empty() {
            String::new()
        } else {
            format!("{site_pages}{}", site.id)
        };
        Row::new(vec![
            Cell::Link(site.call.clone(), href),
            Cell::Data(words::clipped(&site.place, 200)),
            status(site),
            Cell::number(rank_count(site)),
            Cell::number(site.calls),
            Cell::bytes(site.bytes),
            Cell::seconds(site.seconds),
            Cell::share(site.seconds, longest, total),
        ])
        .faulty(worst(site) == Some(Severity::Error))
    };
    let columns = vec![
        Column::text("Call").sorted_by("call", address),
        Column::text("Where").sorted_by("place", address),
        Column::text("Findings"),
        Column::number("Ranks"),
        Column::number("Calls").sorted_by("calls", address),
        Column::number("Bytes").sorted_by("bytes", address),
        Column::number("Time").sorted_by("time", address),
        Column::number("Share of MPI time"),
    ];
    let pager = address.pager("at", PAGE, sites.len() as u64, "call site");
    let rows = address
        .page(&sites, "at", PAGE)
        .iter()
        .copied()
        .map(row)
        .collect();
    Grid {
        empty: "No MPI call has been seen.",
        ..Grid::new("sites", "Call sites", columns, rows)
    }
    .noted(match function {
        "" => "Repeats are folded, and figures are summed over ranks.".into(),
        function => format!("Only those in {}.", words::clipped(function, 200)),
    })
    .paged(pager)
}

fn buffer(buffer: &Option<TracedBuffer>) -> Cell {
    Cell::or_blank(buffer.as_ref(), |buffer| {
        let size = match buffer.allocated_bytes {
            Some(bytes) => words::counted(bytes, "byte"),
            None => "size not checked".into(),
        };
        let count = words::number(buffer.count);
        Cell::text(format!(
            "{count} × {} in {} ({size})",
            buffer.datatype, buffer.description
        ))
    })
}

fn process(world: u32, rank: u32) -> Cell {
    match world {
        0 => Cell::Rank(rank, String::new()),
        _ => Cell::text(format!("{rank} of spawn {world}")),
    }
}

pub fn ranks(address: &Address, site: &CallSite) -> Grid {
    let row = |part: &SiteRank| {
        Row::new(vec![
            process(part.world, part.rank),
            buffer(&part.send),
            buffer(&part.receive),
            Cell::number(part.calls),
            Cell::bytes(part.bytes),
            Cell::seconds(part.seconds),
        ])
        .faulty(site.is_at_fault(part))
    };
    let text = [
        Column::text("Rank").fitted(),
        Column::text("Sends"),
        Column::text("Receives"),
    ];
    let columns = text
        .into_iter()
        .chain(["Calls", "Bytes", "Time"].map(Column::number));
    let rows = address.page(&site.ranks, "at", PAGE).iter().map(row);
    let note = match site.ranks_left_out {
        0 => String::new(),
        more => format!(
            "The trace was too large to list {} more.",
            words::number(more as u64)
        ),
    };
    Grid::new("ranks", "Each rank", columns.collect(), rows.collect())
        .noted(note)
        .paged(address.pager("at", PAGE, site.ranks.len() as u64, "rank"))
}

pub fn processes(address: &Address, profile: &Profile) -> Grid {
    let row = |one: &trace::Process| {
        let site = profile
            .sites
            .iter()
            .find(|site| Some(site.id) == one.inside);
        let last_seen = match site {
            _ if one.finalized => "Finalized".into(),
            Some(site) => format!("In {} at {}", site.call, site.place),
            None => "Outside MPI".into(),
        };
        Row::new(vec![
            process(one.world, one.rank),
            Cell::text(&one.host),
            Cell::Data(words::clipped(&one.program, 200)),
            Cell::text(last_seen),
            Cell::seconds(one.computing_seconds),
            Cell::seconds(one.waiting_seconds),
        ])
    };
    let text = ["Rank", "Host", "Program", "Last seen"].map(Column::text);
    let columns = text
        .into_iter()
        .chain(["Computing", "Waiting"].map(Column::number));
    let rows = address
        .page(&profile.processes, "process", PAGE)
        .iter()
        .map(row);
    Grid::new("processes", "Processes", columns.collect(), rows.collect()).paged(address.pager(
        "process",
        PAGE,
        profile.processes.len() as u64,
        "rank",
    ))
}

/// A trace keeps totals, so each lane is one stretch of computing and one of waiting.
pub fn lanes(profile: &Profile) -> Vec<Lane> {
    let lane = |one: &trace::Process| Lane {
        rank: one.rank,
        computing: one.computing_seconds,
        end: one.computing_seconds + one.waiting_seconds,
        stints: vec![Stint {
            start: 0.0,
            end: one.computing_seconds,
            failed: false,
            what: "computed for".into(),
        }],
    };
    profile
        .processes
        .iter()
        .filter(|one| one.world == 0)
        .map(lane)
        .collect()
}

/// The rules of a site's errors and warnings that Check shows on its layout, and those that it cannot show.
fn shown_by_check(site: &CallSite, checked: Option<&Report>) -> (BTreeSet<Rule>, BTreeSet<Rule>) {
    let in_check = |rule: &Rule| {
        checked.is_some_and(|report| report.findings.iter().any(|finding| finding.rule == *rule))
    };
    let faults = site
        .findings
        .iter()
        .filter(|finding| finding.severity != Severity::Note);
    faults.map(|finding| finding.rule).partition(in_check)
}

/// The call in its source, and the way to `/check`.
#[derive(Template)]
#[template(path = "parts/source.html")]
pub struct Source<'a> {
    site: &'a CallSite,
    tone: &'static str,
    /// Each line's number, its text, and whether a finding or the call is on it.
    lines: Vec<(u32, String, bool)>,
    /// Empty if Check would show none of the site's faults.
    check_href: String,
    /// What Check cannot show.
    note: Option<String>,
}

/// A site's source, and the fix for its findings in the program's language.
pub fn source_and_fix<'a>(frame: &Frame, site: &'a CallSite) -> (Source<'a>, Option<Fix>) {
    let faulty = site.layout.as_ref().filter(|_| !site.findings.is_empty());
    let checked = faulty.and_then(|layout| rules::check(layout).ok());
    let (shown, hidden) = shown_by_check(site, checked.as_ref());
    let linked = site
        .layout
        .as_ref()
        .filter(|_| hidden.is_empty() || !shown.is_empty());
    let hidden: Vec<String> = hidden.iter().map(Rule::to_string).collect();
    let hidden_note = (!hidden.is_empty()).then(|| {
        format!(
            "Check cannot show the {} found here. It judges one call's counts, datatypes and buffer sizes, \
             and knows nothing of variables, of other calls, or of ranks that differ in their root or operation.",
            rules::words::listed(&hidden)
        )
    });
    let is_marked = |line| {
        let mut related = site.findings.iter().flat_map(|finding| &finding.related);
        site.location.as_ref().is_some_and(|at| {
            at.line == line
                || related
                    .any(|other| other.line == Some(line) && other.file.as_ref() == Some(&at.file))
        })
    };
    let numbered = |excerpt: &'a Excerpt| (excerpt.first_line..).zip(&excerpt.lines);
    let lines = site.excerpt.iter().flat_map(numbered);
    let source = Source {
        site,
        tone: worst(site).map_or("running", Severity::as_str),
        lines: lines
            .map(|(at, text)| (at, words::clipped(text, 400), is_marked(at)))
            .collect(),
        check_href: linked
            .map(|layout| check_link::link(frame, layout))
            .unwrap_or_default(),
        note: hidden_note,
    };
    // A site that 0.1.0 stored has no `fixed`. Check's own will do where Check sees all that is wrong.
    let checks_own = checked
        .and_then(|report| report.fixed)
        .filter(|_| source.note.is_none() && site.layout_note.is_none());
    let fix = faulty.zip(site.fixed.as_ref().or(checks_own.as_ref()));
    let language = site
        .location
        .as_ref()
        .map_or(Language::C, Location::language);
    (
        source,
        fix.map(|(layout, fixed)| Fix::new(frame, layout, fixed).opened_in(language)),
    )
}
