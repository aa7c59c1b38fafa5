//! One rank's page: its slices, its rows and its stderr.

use wire::frame::Contribution;
use wire::spec::{Assembly, Kind};

use super::assembled::Runs;
use super::contributions::seconds;
use super::head::{has_capture, has_result, noun, slice_noun};
use super::{Context, logs, results};
use crate::error::Result;
use crate::pages::grid::Grid;
use crate::pages::panel::{Log, Parts, Stats, Subhead};
use crate::pages::words;
use crate::results::{Page, View};
use crate::store::ContributionQuery;

const ROWS: u64 = 25;

/// Where the rank's row number `index` is in the result, and how many more of its rows follow on there.
fn locate(context: &Context, slices: &[Contribution], mut index: u64) -> Option<(u64, u64)> {
    let shape = context
        .job
        .input
        .as_ref()
        .and_then(|input| input.shape.as_deref());
    for one in slices {
        if index >= one.count {
            index -= one.count;
        } else if let Some((tile, shape)) = one
            .tile
            .as_ref()
            .zip(shape)
            .filter(|_| context.job.assembled)
        {
            let runs = Runs { tile, shape };
            return Some((runs.place(index), runs.length() - index % runs.length()));
        } else {
            return Some((one.displacement?.cast_unsigned() + index, one.count - index));
        }
    }
    None
}

async fn rows(context: &Context, view: &View, rank: u32) -> Result<Grid> {
    let (app, job, address) = (&context.app, &context.job, &context.frame.address);
    let wanted = ContributionQuery {
        rank: Some(rank),
        limit: Some(u32::MAX),
        ..ContributionQuery::default()
    };
    let (slices, _) = app.store.contributions(job.id, &wanted).await?;
    let total = slices.iter().map(|one| one.count).sum::<u64>() / view.width;
    let merged = job.assembled && job.spec.output().assembly != Some(Assembly::Tiles);
    let first = address.offset("row", ROWS, total);
    let mut page = Page {
        total,
        ..view.page(&app.store, job, 0, 0, 0).await?
    };
    while !merged && (page.rows.len() as u64) < ROWS {
        let found = page.rows.len() as u64;
        let Some((from, together)) = locate(context, &slices, (first + found) * view.width) else {
            break;
        };
        let limit = (together / view.width).min(ROWS - found) as usize;
        let more = view
            .page(&app.store, job, from / view.width, limit, 0)
            .await?;
        if more.rows.is_empty() {
            break;
        }
        page.rows.extend(more.rows);
    }
    let noun = results::row_noun(job, view);
    let grid = results::rows(context, view, &format!("Its {noun}s"), &page, None);
    Ok(match total {
        _ if merged => Grid {
            empty: "They were combined with the other ranks' rows. Results shows the outcome.",
            ..grid
        },
        1.. => Grid {
            empty: "They are shown once the slices before them have ended.",
            ..grid
        }
        .paged(address.pager("row", ROWS, total, noun)),
        0 => grid,
    })
}

pub async fn parts(context: &Context, rank: u32) -> Result<Parts> {
    let job = &context.job;
    let neighbour = |rank: Option<u32>| match rank.filter(|&rank| rank < context.ranks()) {
        Some(rank) => context.url(&format!("/ranks/{rank}")),
        None => String::new(),
    };
    let mut parts = Parts::default();
    parts.add(Subhead {
        title: format!("Rank {rank}"),
        rank: Some(rank),
        previous: neighbour(rank.checked_sub(1)),
        next: neighbour(rank.checked_add(1)),
    });
    let totals = context.app.store.totals(job.id, false).await?;
    let own = totals
        .iter()
        .find(|totals| totals.rank.cast_unsigned() == rank);
    parts.add_any(own.map(|own| {
        let time = |milliseconds: i64| words::seconds(seconds(milliseconds.max(0).cast_unsigned()));
        let mut stats = vec![
            ("Host", own.host.clone()),
            ("Contributed", words::counted(own.count, noun(job))),
            ("Bytes", words::bytes(own.bytes)),
            (
                "Computing",
                own.ended_ms
                    .map_or("–".into(), |_| time(own.busy_ms - own.waited_ms)),
            ),
            ("Held up by the store", time(own.waited_ms)),
            (
                "Peak memory",
                own.peak_memory_bytes.map_or("–".into(), words::bytes),
            ),
        ];
        // Of a captured block, only the root's time is known.
        stats.truncate(if has_capture(job) { 3 } else { stats.len() });
        Stats(stats)
    }));
    let slices = own.map_or(0, |own| own.slices.cast_unsigned());
    if job.kind != Kind::Trace || has_capture(job) {
        let title = format!("Its {}s", slice_noun(job));
        parts.add(context.slices(&title, Some(rank), slices).await?);
    }
    // The output of a trace is not kept by rank.
    if !has_capture(job) {
        add_logs(context, rank, slices, &mut parts).await?;
    }
    if let Some(view) = View::of(job).filter(|_| has_result(job) && own.is_some()) {
        parts.add(rows(context, &view, rank).await?);
    }
    Ok(parts)
}

async fn add_logs(context: &Context, rank: u32, slices: u64, parts: &mut Parts) -> Result<()> {
    let slice = context.frame.address.get("slice");
    if slice.is_none() && slices > 1 {
        parts.add_any(logs::of_failure(context, Some(rank)).await?.map(|log| Log {
            id: "failed-log".into(),
            ..log
        }));
    }
    parts.add(logs::tail(context, Some(rank), slice).await?);
    Ok(())
}
