//! A few rows from anywhere in a result, with the rank behind each.

use std::pin::pin;

use futures_util::TryStreamExt;
use serde::Serialize;
use tokio::task::spawn_blocking;
use utoipa::ToSchema;

use super::{View, read};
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

/// Up to `limit` rows (at most 1000) from row `from`, as they are stored.
pub async fn page(store: &Store, job: &Job, from: u64, limit: usize) -> Result<Page> {
    match View::stored(job) {
        Some(view) => view.page(store, job, from, limit, 0).await,
        // Elements that cannot be shown as columns are no reason to lose the job's page.
        None => Ok(Page {
            total: job.result_rows,
            ..Page::default()
        }),
    }
}

impl View {
    /// The first of the 64 columns that a page shows with `column`.
    pub fn first_column_with(column: usize) -> usize {
        column / MAX_COLUMNS * MAX_COLUMNS
    }

    /// Up to `limit` rows (at most 1000) from row `from`, with the columns from `first_column`.
    pub async fn page(
        &self,
        store: &Store,
        job: &Job,
        from: u64,
        limit: usize,
        first_column: usize,
    ) -> Result<Page> {
        let (limit, names) = (limit.min(MAX_ROWS), self.schema.names());
        let shown = names.iter().skip(first_column).take(MAX_COLUMNS);
        let columns: Vec<_> = shown.map(|&name| shortened(name.to_owned())).collect();
        let mut page = Page {
            more_columns: names.len() - columns.len(),
            columns,
            total: job.result_rows / self.width,
            rows: Vec::new(),
        };
        let (start, count) = (
            from.saturating_mul(self.width),
            limit as u32 * self.width as u32,
        );
        let entries = store.chunk_entries_at(job, start, count).await?;
        let mut batches = pin!(read::batched(store, job.id, entries));
        let mut reader = Reader {
            view: self.clone(),
            start,
            first_column,
            limit,
            left: Vec::new(),
            rows: Vec::new(),
        };
        while let Some(batch) = batches.try_next().await? {
            reader = spawn_blocking(move || {
                batch.iter().for_each(|chunk| reader.add(chunk));
                reader
            })
            .await?;
        }
        page.rows = reader.rows;
        Ok(page)
    }
}

/// Makes a page's rows of its chunks.
struct Reader {
    view: View,
    /// The first stored row that is wanted.
    start: u64,
    first_column: usize,
    limit: usize,
    /// The start of an array's row that goes on in the next chunk.
    left: Vec<u8>,
    rows: Vec<Row>,
}

impl Reader {
    fn add(&mut self, chunk: &StoredChunk) {
        let View { schema, width } = &self.view;
        for (run, rows) in read::runs(schema, chunk, u64::MAX) {
            let skip = self.start.saturating_sub(run.index);
            if skip >= rows || self.rows.len() == self.limit {
                continue;
            }
            let before = match width {
                1 => schema.length_of(run.bytes, skip),
                _ => run.bytes.len() / rows as usize * skip as usize,
            };
            let bytes = chunk.data.slice_ref(&run.bytes[before..]);
            let bytes = self.view.whole_rows(&mut self.left, bytes);
            let row = |(row, index)| {
                let cells = schema
                    .texts(row, self.first_column + MAX_COLUMNS)
                    .into_iter();
                let cells = cells.skip(self.first_column).map(shortened).collect();
                Row {
                    index,
                    rank: run.rank,
                    cells,
                }
            };
            let rows = schema.rows(&bytes).zip((run.index + skip) / width..);
            let room = self.limit - self.rows.len();
            self.rows.extend(rows.take(room).map(row));
        }
    }
}

pub(super) fn shortened(text: String) -> String {
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
