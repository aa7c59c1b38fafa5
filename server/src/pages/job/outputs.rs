//! The files that a run kept.

use super::Context;
use super::contributions::rank_cell;
use crate::error::Result;
use crate::pages::grid::{Cell, Column, Grid, Row};
use crate::pages::words;
use crate::store::Output;

const SHOWN: u64 = 10;

pub async fn table(context: &Context) -> Result<Option<Grid>> {
    let (store, job, frame) = (&context.app.store, &context.job, &context.frame);
    if job.spec.keep.is_empty() {
        return Ok(None);
    }
    let totals = store.output_totals(job.id).await?;
    let total = totals.files.cast_unsigned();
    let page = store
        .outputs(
            job.id,
            None,
            frame.address.offset("file", SHOWN, total) as u32,
            SHOWN as u32,
        )
        .await?;
    let (api, rank_pages) = (
        format!("/api/v1/jobs/{}/outputs", job.id),
        context.rank_pages(),
    );
    let row = |one: &Output| {
        Row::new(vec![
            Cell::Link(
                words::clipped(&one.key.name, 120),
                frame.url(&format!("{api}/{}", one.id)),
            ),
            Cell::number(one.key.row.unwrap_or(one.key.slice.into())),
            rank_cell(one.rank, &rank_pages),
            Cell::bytes(one.bytes),
            Cell::Data(one.checksum.to_string()),
        ])
    };
    let columns = vec![
        Column::text("Name"),
        Column::number(if job.spec.each { "Input row" } else { "Slice" }),
        Column::text("Rank"),
        Column::number("Size"),
        Column::text("CRC-32"),
    ];
    let note = format!(
        "{}, {}.",
        words::counted(total, "file"),
        words::bytes(totals.bytes)
    );
    let grid = Grid {
        links: Vec::from_iter(
            (total > 0).then(|| ("Download all as .tar", frame.url(&format!("{api}.tar")))),
        ),
        ..Grid::new(
            "outputs",
            "Kept files",
            columns,
            page.iter().map(row).collect(),
        )
    };
    Ok(Some(
        grid.noted(note)
            .paged(frame.address.pager("file", SHOWN, total, "file")),
    ))
}
