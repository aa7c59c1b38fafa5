//! What a trace saw: its call sites, one site in full, and how each process spent its time.

use askama::Template;
use rules::{Severity, Verdict};
use trace::{CallSite, Excerpt, Profile, SiteRank, TracedBuffer};

use crate::pages::address::Address;
use crate::pages::chart::timeline::{Lane, Stint};
use crate::pages::findings::Look;
use crate::pages::frame::Frame;
use crate::pages::grid::{Cell, Column, Grid, Row};
use crate::pages::{check, words};

const PAGE: u64 = 25;

pub fn rank_count(site: &CallSite) -> u64 {
    (site.ranks.len() + site.ranks_left_out) as u64
}

fn worst(site: &CallSite) -> Option<Severity> {
    site.findings.iter().map(|finding| finding.severity).min()
}

/// No finding is not "passed": a site's buffers may not have been checked at all.
fn status(site: &CallSite) -> Cell {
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
    let mut sites: Vec<&CallSite> = profile.sites.iter().collect();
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
    .noted("Repeats are folded, and figures are summed over ranks.")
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
    let errors = site
        .findings
        .iter()
        .filter(|f| f.severity == Severity::Error);
    let blamed: Vec<u32> = errors
        .flat_map(|finding| finding.ranks.iter().copied())
        .collect();
    let row = |part: &SiteRank| {
        Row::new(vec![
            process(part.world, part.rank),
            buffer(&part.send),
            buffer(&part.receive),
            Cell::number(part.calls),
            Cell::bytes(part.bytes),
            Cell::seconds(part.seconds),
        ])
        .faulty(blamed.contains(&part.rank))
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

/// The call in its source, and the way to `/check`.
#[derive(Template)]
#[template(path = "parts/source.html")]
pub struct Source<'a> {
    site: &'a CallSite,
    tone: &'static str,
    /// Each line's number, its text, and whether the call is on it.
    lines: Vec<(u32, String, bool)>,
    check_href: String,
}

impl<'a> Source<'a> {
    pub fn new(frame: &Frame, site: &'a CallSite) -> Self {
        let here = site.location.as_ref().map(|location| location.line);
        let numbered = |excerpt: &'a Excerpt| (excerpt.first_line..).zip(&excerpt.lines);
        let lines = site.excerpt.iter().flat_map(numbered);
        let link = site
            .layout
            .as_ref()
            .map(|layout| check::link(frame, layout));
        Self {
            site,
            tone: worst(site).map_or("running", Severity::as_str),
            lines: lines
                .map(|(at, text)| (at, words::clipped(text, 400), here == Some(at)))
                .collect(),
            check_href: link.unwrap_or_default(),
        }
    }
}
