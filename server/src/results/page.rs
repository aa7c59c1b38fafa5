//! A few rows from anywhere in a result, with the rank behind each.

use std::pin::pin;

use futures_util::TryStreamExt;
use serde::Serialize;
use table::schema::Schema;
use tokio::task::spawn_blocking;
use utoipa::ToSchema;

use super::{Form, read};
use crate::{
    error::Result,
    store::{Job, Store, StoredChunk},
};

const MAX_ROWS: usize = 1000;
const MAX_COLUMNS: usize = 64;
const MAX_CHARS: usize = 200;

#[derive(Clone, Debug, Default, Serialize, ToSchema)]
#[schema(as = ResultPage)]
pub struct Page {
    /// The first 64.
    pub columns: Vec<String>,
    /// How many columns are left out.
    pub more_columns: usize,
    /// Rows in the result so far.
    pub total: u64,
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = ResultRow)]
pub struct Row {
    pub index: u64,
    /// Null where no one rank wrote it.
    pub rank: Option<u32>,
    /// For showing: a long one is cut at 200 characters and ends in `…`.
    pub cells: Vec<String>,
}

/// Up to `limit` rows (at most 1000) from row `from`.
pub async fn page(store: &Store, job: &Job, from: u64, limit: usize) -> Result<Page> {
    let limit = limit.min(MAX_ROWS);
    let mut page = Page {
        total: job.result_rows,
        ..Page::default()
    };
    // Elements that cannot be shown as columns are no reason to lose the job's page.
    let Ok(schema) = Form::of(job).schema() else {
        return Ok(page);
    };
    let names = schema.names();
    page.columns = names
        .iter()
        .take(MAX_COLUMNS)
        .map(|&name| shortened(name.to_owned()))
        .collect();
    page.more_columns = names.len() - page.columns.len();
    let entries = store.chunk_entries_at(job, from, limit as u32).await?;
    let mut batches = pin!(read::batched(store, job.id, entries));
    while let Some(batch) = batches.try_next().await? {
        let (schema, left) = (schema.clone(), limit - page.rows.len());
        page.rows
            .extend(spawn_blocking(move || rows(&schema, &batch, from, left)).await?);
    }
    Ok(page)
}

fn rows(schema: &Schema, batch: &[StoredChunk], from: u64, limit: usize) -> Vec<Row> {
    let runs = batch
        .iter()
        .flat_map(|chunk| read::runs(schema, chunk, u64::MAX));
    let rows = runs
        .filter(|(run, rows)| run.index + rows > from)
        .flat_map(|(run, _)| {
            let skip = from.saturating_sub(run.index);
            let bytes = &run.bytes[schema.length_of(run.bytes, skip)..];
            schema
                .rows(bytes)
                .zip(run.index + skip..)
                .map(move |(row, index)| {
                    let cells = schema
                        .texts(row, MAX_COLUMNS)
                        .into_iter()
                        .map(shortened)
                        .collect();
                    Row {
                        index,
                        rank: run.rank,
                        cells,
                    }
                })
        });
    rows.take(limit).collect()
}

pub(super) fn shortened(text: String) -> String {
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
