//! A result's chunks as a stream. Each batch is its own query, so a slow client holds no
//! connection, and only a few batches are ever in memory.

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use table::{schema::Schema, write::Run};
use tokio_util::task::AbortOnDropHandle;

use crate::model::JobId;
use crate::{
    error::Result,
    store::{ChunkEntry, Store, StoredChunk},
};

/// Several chunks, which then share the statements around their reading.
const BATCH_BYTES: u64 = 4 << 20;
const BATCH_CHUNKS: usize = 2000;
/// Batches that are fetched while the one before is used.
const AHEAD: usize = 2;
/// Where the chunks are only passed on, fetching them is most of the work.
const AHEAD_OF_COPY: usize = 3;

/// Groups of neighbours that together cost about [`BATCH_BYTES`]. The first are smaller, so that work on them starts soon.
pub(super) fn batches(
    entries: Vec<ChunkEntry>,
    cost: impl Fn(&ChunkEntry) -> u64,
) -> Vec<Vec<ChunkEntry>> {
    let (mut batches, mut spent) = (Vec::<Vec<_>>::new(), 0);
    for entry in entries {
        spent += cost(&entry);
        let most = BATCH_BYTES >> 3usize.saturating_sub(batches.len());
        match batches.last_mut() {
            Some(batch) if spent <= most && batch.len() < BATCH_CHUNKS => batch.push(entry),
            _ => {
                spent = cost(&entry);
                batches.push(vec![entry]);
            }
        }
    }
    batches
}

/// The chunks that `entries` list, in order. It fails if any has gone or is damaged.
pub fn chunks(
    store: &Store,
    id: JobId,
    entries: Vec<ChunkEntry>,
) -> impl Stream<Item = Result<StoredChunk>> + Send + use<> {
    fetched(store, id, entries, AHEAD_OF_COPY)
        .map_ok(|batch| stream::iter(batch).map(Ok))
        .try_flatten()
}

pub(super) fn batched(
    store: &Store,
    id: JobId,
    entries: Vec<ChunkEntry>,
) -> impl Stream<Item = Result<Vec<StoredChunk>>> + Send + use<> {
    fetched(store, id, entries, AHEAD)
}

fn fetched(
    store: &Store,
    id: JobId,
    entries: Vec<ChunkEntry>,
    ahead: usize,
) -> impl Stream<Item = Result<Vec<StoredChunk>>> + Send + use<> {
    let store = store.clone();
    let fetch = move |batch: Vec<ChunkEntry>| {
        let store = store.clone();
        // A task of its own finishes, and frees its connection, even while nobody reads.
        let task =
            AbortOnDropHandle::new(tokio::spawn(async move { store.chunks(id, &batch).await }));
        async { Ok(task.await??) }
    };
    stream::iter(batches(entries, |entry| entry.bytes))
        .map(fetch)
        .buffered(ahead)
}

/// The chunk's rows by the rank that wrote them, at most `most` rows to a run.
pub(super) fn runs<'a>(schema: &Schema, chunk: &'a StoredChunk, most: u64) -> Vec<(Run<'a>, u64)> {
    let entry = chunk.entry;
    let owners = chunk
        .owners
        .iter()
        .map(|&(rank, rows)| ((rank != u32::MAX).then_some(rank), u64::from(rows)));
    let whole = chunk.owners.is_empty().then_some((entry.rank, entry.rows));
    let (mut rest, mut index, mut runs) = (&chunk.data[..], entry.index, Vec::new());
    for (rank, mut left) in owners.chain(whole) {
        while left > 0 {
            let rows = left.min(most);
            let is_last = index + rows == entry.index + entry.rows;
            let bytes;
            (bytes, rest) = rest.split_at(if is_last {
                rest.len()
            } else {
                schema.length_of(rest, rows)
            });
            runs.push((Run { bytes, rank, index }, rows));
            (index, left) = (index + rows, left - rows);
        }
    }
    runs
}
