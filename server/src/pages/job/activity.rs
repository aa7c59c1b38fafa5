//! Who did how much, and when: the timeline, and the totals of each rank and host.

use wire::frame::Contribution;

use super::contributions::{rank_cell, seconds, stint};
use super::head::{has_capture, slice_noun};
use crate::pages::address::Address;
use crate::pages::chart::timeline::{self, Lane, Stint};
use crate::pages::grid::{Cell, Column, Grid, Row};
use crate::pages::panel::ChartCard;
use crate::store::{Job, Totals};

const LANES: usize = 32;
const PAGE: u64 = 20;

fn computing(totals: &Totals) -> f64 {
    seconds((totals.busy_ms - totals.waited_ms).max(0).cast_unsigned())
}

/// A lane for each rank. Without `all`, a rank's slices are drawn as one stint.
pub fn lanes(totals: &[Totals], all: Option<&[Contribution]>, now_ms: Option<u64>) -> Vec<Lane> {
    let last_end = totals
        .iter()
        .filter_map(|rank| rank.ended_ms)
        .max()
        .unwrap_or(0);
    let end_ms = now_ms.unwrap_or(0).max(last_end.cast_unsigned());
    let lane = |totals: &Totals| {
        let rank = totals.rank.cast_unsigned();
        let own = |one: &&Contribution| one.rank == rank && one.kept_from.is_none();
        let as_one = |start: i64| Stint {
            start: seconds(start.cast_unsigned()),
            end: seconds((start + totals.computed_ms.max(0)).cast_unsigned()),
            failed: totals.failed > 0,
            what: "computed in all for".into(),
        };
        let stints = match all {
            Some(all) => all
                .iter()
                .filter(own)
                .map(|one| stint(one, end_ms))
                .collect(),
            None => Vec::from_iter(totals.started_ms.map(as_one)),
        };
        let computing = stints.iter().map(|stint| stint.end - stint.start).sum();
        Lane {
            rank,
            computing,
            end: seconds(end_ms),
            stints,
        }
    };
    totals.iter().map(lane).collect()
}

/// `judged` says that the times are final, so that a straggler can be named.
pub fn timeline(mut lanes: Vec<Lane>, judged: bool) -> Option<ChartCard> {
    let working = lanes
        .iter()
        .filter(|lane| judged && !lane.stints.is_empty());
    let computing: Vec<(u32, f64)> = working.map(|lane| (lane.rank, lane.computing)).collect();
    let footnote = match lanes.len() {
        0 => return None,
        1..=LANES => String::new(),
        all => format!("The {LANES} of {all} ranks that computed longest."),
    };
    lanes.sort_by(|a, b| b.computing.total_cmp(&a.computing));
    lanes.truncate(LANES);
    lanes.sort_by_key(|lane| lane.rank);
    let mut legend = vec![
        ("piece r0".into(), "Computing".into()),
        ("waiting".into(), "Waiting".into()),
    ];
    if lanes
        .iter()
        .flat_map(|lane| &lane.stints)
        .any(|stint| stint.failed)
    {
        legend.push(("mark failure error".into(), "Failed".into()));
    }
    Some(ChartCard {
        id: "timeline",
        title: "Timeline".into(),
        note: timeline::sentence(&computing),
        canvas: timeline::draw(&lanes, timeline::straggler(&computing).map(|found| found.0)),
        legend,
        footnote,
        ..ChartCard::default()
    })
}

/// The contributions added up, for each host or else for each rank.
pub fn grouped(
    address: &Address,
    job: &Job,
    mut totals: Vec<Totals>,
    by_host: bool,
    rank_pages: &str,
) -> Grid {
    let sort = address.text("sort");
    match sort.trim_start_matches('-') {
        "rank" => totals.sort_by_key(|group| group.rank),
        "host" => totals.sort_by(|a, b| a.host.cmp(&b.host)),
        "count" => totals.sort_by_key(|group| group.count),
        "bytes" => totals.sort_by_key(|group| group.bytes),
        "time" => totals.sort_by_key(|group| group.busy_ms - group.waited_ms),
        "memory" => totals.sort_by_key(|group| group.peak_memory_bytes),
        _ => totals.sort_by_key(|group| (-group.failed, -group.busy_ms)),
    }
    if sort.starts_with('-') {
        totals.reverse();
    }
    let bytes = || totals.iter().map(|group| group.bytes as f64);
    let (largest, total) = (bytes().fold(0.0, f64::max), bytes().sum());
    // A captured block has no time or memory of its own.
    let shown = if has_capture(job) { 5 } else { usize::MAX };
    let row = |group: &Totals| {
        let host = Cell::Link(crate::pages::words::clipped(&group.host, 64), String::new());
        let lead = match by_host {
            true => [host, Cell::number(group.ranks)],
            false => [rank_cell(group.rank.cast_unsigned(), rank_pages), host],
        };
        let figures = [
            Cell::number(group.slices),
            Cell::number(group.failed),
            Cell::number(group.count),
            Cell::bytes(group.bytes),
            Cell::share(group.bytes as f64, largest, total),
            Cell::seconds(computing(group)),
            Cell::or_blank(group.peak_memory_bytes, Cell::bytes),
        ];
        Row::new(
            lead.into_iter()
                .chain(figures.into_iter().take(shown))
                .collect(),
        )
        .faulty(group.failed > 0)
    };
    let host = Column::text("Host").sorted_by("host", address);
    let lead = match by_host {
        true => [host, Column::number("Ranks")],
        false => [Column::text("Rank").sorted_by("rank", address), host],
    };
    let figures = [
        Column::number(crate::pages::words::capitalised(slice_noun(job)) + "s"),
        Column::number("Failed"),
        Column::number("Count").sorted_by("count", address),
        Column::number("Bytes").sorted_by("bytes", address),
        Column::number("Share"),
        Column::number("Computing").sorted_by("time", address),
        Column::number("Peak memory").sorted_by("memory", address),
    ];
    let rows = address.page(&totals, "at", PAGE).iter().map(row).collect();
    Grid {
        empty: "No rank has contributed.",
        ..Grid::new(
            "contributions",
            "Contributions",
            lead.into_iter()
                .chain(figures.into_iter().take(shown))
                .collect(),
            rows,
        )
    }
    .paged(address.pager(
        "at",
        PAGE,
        totals.len() as u64,
        if by_host { "host" } else { "rank" },
    ))
}
