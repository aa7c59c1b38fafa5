//! Who wrote which positions of a result that was put together: its outline is worked out once, and
//! a close look reads the few rows behind it.

use std::{collections::VecDeque, ops::Range, pin::pin};

use futures_util::TryStreamExt;
use table::{
    schema::Schema,
    summary::{Placement, Stretch, position},
};
use tokio::task::spawn_blocking;
use wire::spec::Assembly;

use super::{Form, cache::cached, read};
use crate::{
    error::Result,
    store::{Job, Store, StoredChunk},
};

const OUTLINE_STRETCHES: usize = 4000;
/// The most that a close look reads, unless the outline has too little to show.
const CLOSE_BYTES: u64 = 8 << 20;
const FEW_STRETCHES: usize = 16;
/// Maps count in `i64`.
const LAST_POSITION: u64 = i64::MAX as u64 - 1;

/// At most `most` stretches that reach into `window`. A row's position is in the column that placed
/// it, or else is its index.
pub async fn placement(
    store: &Store,
    job: &Job,
    window: Range<u64>,
    most: usize,
) -> Result<Vec<Stretch>> {
    let outline = |store: Store, job: Job| async move {
        let unknown = Stretch {
            written: 0,
            rows: [0, job.result_rows],
            ..Stretch::block(0, 1, 0, 0)
        };
        look_into(&store, &job, vec![unknown], 0..u64::MAX, OUTLINE_STRETCHES).await
    };
    let mut stretches: Vec<Stretch> = cached(store, job, "placement", 0, outline).await?;
    stretches.retain(|one| one.start < window.end && one.end > window.start);
    let vague = || stretches.iter().filter(|one| !one.is_block());
    let rows: u64 = vague().map(|one| one.rows[1] - one.rows[0]).sum();
    let is_cheap = rows * (job.result_bytes / job.result_rows.max(1)) <= CLOSE_BYTES;
    if stretches.len() <= FEW_STRETCHES || stretches.len() < most && is_cheap {
        return look_into(store, job, stretches, window, most).await;
    }
    let mut placement = Placement::new(most);
    stretches.into_iter().for_each(|one| placement.add(one));
    Ok(placement.finish())
}

/// Reads the rows of those stretches of `outline` that are not plain blocks, and outlines `window` anew.
async fn look_into(
    store: &Store,
    job: &Job,
    outline: Vec<Stretch>,
    window: Range<u64>,
    most: usize,
) -> Result<Vec<Stretch>> {
    let schema = Form::of(job).schema()?;
    let column = match job.spec.output().assembly {
        Some(Assembly::Place { index, .. }) => {
            schema.names().iter().position(|&name| name == index)
        }
        _ => None,
    };
    let vague: Vec<_> = outline.iter().filter(|one| !one.is_block()).collect();
    let mut entries = match vague.is_empty() {
        true => Vec::new(),
        false => store.chunk_entries(job).await?,
    };
    entries.retain(|entry| {
        let shares_rows =
            |one: &&Stretch| entry.index < one.rows[1] && entry.index + entry.rows > one.rows[0];
        vague.iter().any(shares_rows)
    });
    let mut scanner = Scanner {
        schema,
        column,
        window,
        outline: outline.into(),
        placement: Placement::new(most),
    };
    let mut batches = pin!(read::batched(store, job.id, entries));
    while let Some(batch) = batches.try_next().await? {
        scanner = spawn_blocking(move || {
            batch.iter().for_each(|chunk| scanner.read(chunk));
            scanner
        })
        .await?;
    }
    scanner.pass_blocks_before(u64::MAX);
    Ok(scanner.placement.finish())
}

struct Scanner {
    schema: Schema,
    column: Option<usize>,
    window: Range<u64>,
    /// The stretches that are not yet passed.
    outline: VecDeque<Stretch>,
    placement: Placement,
}

impl Scanner {
    fn read(&mut self, chunk: &StoredChunk) {
        let schema = self.schema.clone();
        for (run, count) in read::runs(&schema, chunk, u64::MAX) {
            let Some(rank) = run.rank else { continue };
            let Some(column) = self.column else {
                self.add(Stretch::block(run.index, count, rank, run.index));
                continue;
            };
            for (row, index) in schema.rows(run.bytes).zip(run.index..) {
                if let Ok(at) = position(&schema, column, row) {
                    self.add(Stretch::block(at.min(LAST_POSITION), 1, rank, index));
                }
            }
        }
    }

    fn pass_blocks_before(&mut self, row: u64) {
        while let Some(&passed) = self.outline.front().filter(|one| one.rows[1] <= row) {
            self.outline.pop_front();
            if passed.is_block() {
                self.placement.add(passed);
            }
        }
    }

    /// Adds what was read, unless it is out of sight or the outline has it as a block.
    fn add(&mut self, found: Stretch) {
        self.pass_blocks_before(found.rows[0]);
        let is_new = |one: &Stretch| !one.is_block() && one.rows[0] <= found.rows[0];
        let is_seen = found.start < self.window.end && found.end > self.window.start;
        if is_seen && self.outline.front().is_some_and(is_new) {
            self.placement.add(found);
        }
    }
}
