//! The attempts at slices and rows that failed.

use rules::Verdict;
use wire::frame::Attempt;
use wire::limits::MAX_LISTED_ATTEMPTS;

use super::Context;
use super::contributions::{rank_cell, seconds};
use crate::error::Result;
use crate::pages::findings::Look;
use crate::pages::grid::{Cell, Column, Grid, Row};
use crate::pages::words;

const SHOWN: u64 = 10;

pub async fn table(context: &Context) -> Result<Option<Grid>> {
    let (store, job, address) = (&context.app.store, &context.job, &context.frame.address);
    if !job.spec.each && job.spec.retries.unwrap_or(0) == 0 {
        return Ok(None);
    }
    let counts = store.attempt_counts(job.id).await?;
    let total = counts.all.cast_unsigned();
    if total == 0 {
        return Ok(None);
    }
    let page = store
        .attempts(
            job.id,
            address.offset("attempt", SHOWN, total) as u32,
            SHOWN as u32,
        )
        .await?;
    let rank_pages = context.rank_pages();
    let row = |one: &Attempt| {
        let stderr = |(slice, rank)| match rank_pages.as_str() {
            "" => Cell::number(slice),
            pages => Cell::Link(
                words::number(slice),
                format!("{pages}{rank}?slice={slice}#log"),
            ),
        };
        let cells = [
            job.spec.each.then(|| Cell::or_blank(one.row, Cell::number)),
            Some(Cell::or_blank(one.slice.zip(one.rank), stderr)),
            Some(Cell::number(one.number)),
            Some(Cell::or_blank(one.rank, |rank| {
                rank_cell(rank, &rank_pages)
            })),
            Some(Cell::seconds(seconds(
                one.ended_ms.saturating_sub(one.started_ms),
            ))),
            Some(Cell::Text(words::clipped(&one.error, 1000))),
            Some(match one.retried {
                true => Cell::Status(Look::QUEUED, "run again".into()),
                false => Cell::Status(Verdict::Errors.into(), "given up".into()),
            }),
        ];
        Row::new(cells.into_iter().flatten().collect()).faulty(!one.retried)
    };
    let row_column = job.spec.each.then(|| Column::number("Row").fitted());
    let columns = row_column.into_iter().chain([
        Column::number("Slice").fitted(),
        Column::number("Attempt").fitted(),
        Column::text("Rank").fitted(),
        Column::number("Time").fitted(),
        Column::text("What happened"),
        Column::text("Then").fitted(),
    ]);
    let mut note = format!(
        "{} run again, {} given up. A slice's number leads to its stderr.",
        words::number(counts.all - counts.last),
        words::number(counts.last)
    );
    if job.spec.each && total >= MAX_LISTED_ATTEMPTS {
        note += " Later ones are not listed.";
    }
    let grid = Grid::new(
        "attempts",
        "Failed attempts",
        columns.collect(),
        page.iter().map(row).collect(),
    );
    Ok(Some(
        grid.noted(note)
            .paged(address.pager("attempt", SHOWN, total, "attempt")),
    ))
}
