//! The digest that is stored beside a chunk, and when it is made.
//!
//! Most are made as their chunk arrives. Text is dear to digest, since its numbers must be parsed,
//! so where that would take a core from the job's programs it is postponed: until someone
//! asks for the running job's plots, or else until the job has ended and `prepare` reads its rows.

use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::TryStreamExt;
use table::{
    Format,
    schema::Schema,
    summary::{Digest, Image},
};
use tokio::{sync::Notify, task::spawn_blocking};
use wire::{
    frame::{Chunk, Heading},
    spec::{Assembly, OutputForm},
};

use super::{Form, read};
use crate::{
    error::Result,
    model::JobId,
    store::{ChunkEntry, Job, Store, StoredChunk},
};

/// Points for each column of a stored digest.
const POINTS: usize = 32;
/// A smaller chunk is as quick to read as a digest of it.
const LEAST_CHUNK_BYTES: usize = 8 << 10;
/// Only a program that writes megabytes a second fills such chunks. A slower one loses little to digests.
const LEAST_POSTPONED_BYTES: u64 = 512 << 10;
/// Of one launch. This bounds the wait of whoever looks at the plots first, to a few seconds.
const MOST_POSTPONED_BYTES: u64 = 1 << 30;

/// Digests the chunks of one launch as they arrive.
pub struct Digester {
    output: OutputForm,
    /// How many more bytes may be stored with no digest.
    may_postpone: AtomicU64,
    wanted: Notify,
}

impl Digester {
    /// `takes_every_core` is whether the job's ranks do so on the service's own machine.
    pub fn new(output: OutputForm, takes_every_core: bool) -> Self {
        let postpones = takes_every_core && output.format != Format::Binary;
        Self {
            output,
            may_postpone: AtomicU64::new(if postpones { MOST_POSTPONED_BYTES } else { 0 }),
            wanted: Notify::new(),
        }
    }

    /// What to store beside a chunk, if anything. It reads every value, so it blocks.
    pub fn digest(&self, heading: &Heading, chunk: &Chunk, data: &[u8]) -> Option<Vec<u8>> {
        let output = &self.output;
        let is_replaced = chunk.slice.is_some() && output.assembly.is_some();
        if data.len() < LEAST_CHUNK_BYTES || is_replaced || self.postpones(data.len() as u64) {
            return None;
        }
        let schema = Form::new(output, heading).schema().ok()?;
        let mut digest = Digest::new(&schema, 0, data, &chunk.owners, POINTS);
        if let (Some(Assembly::Tiles), Some(shape), Schema::Binary(element)) =
            (&output.assembly, &heading.shape, &schema)
        {
            digest.pixels = Image::blank(shape).map(|image| {
                (
                    shape.clone(),
                    image.sample(element, 0, chunk.first_row, data),
                )
            });
        }
        Some(digest.to_bytes()).filter(|bytes| bytes.len() * 10 < data.len())
    }

    /// Someone wants the running job's plots, so nothing more is postponed.
    pub fn hurry(&self) {
        self.may_postpone.store(0, Ordering::Relaxed);
        self.wanted.notify_one();
    }

    /// Waits for [`Self::hurry`], and then stores the digests that were postponed. A page that
    /// follows the job would otherwise read those rows each time it is drawn.
    pub async fn catch_up_when_wanted(&self, store: &Store, id: JobId) -> Result<()> {
        self.wanted.notified().await;
        catch_up(store, &store.job(id).await?).await
    }

    fn postpones(&self, bytes: u64) -> bool {
        let spend = |left: u64| left.checked_sub(bytes);
        bytes >= LEAST_POSTPONED_BYTES
            && (self.may_postpone)
                .fetch_update(Ordering::Relaxed, Ordering::Relaxed, spend)
                .is_ok()
    }
}

pub(super) fn is_postponed(entry: &ChunkEntry) -> bool {
    entry.summary_bytes.is_none() && entry.bytes >= LEAST_POSTPONED_BYTES
}

async fn catch_up(store: &Store, job: &Job) -> Result<()> {
    let schema @ (Schema::Lines | Schema::Csv(_)) = Form::of(job).schema()? else {
        return Ok(());
    };
    let mut entries = store.chunk_entries(job).await?;
    entries.retain(is_postponed);
    let digest_and_store = |batch: Vec<StoredChunk>| {
        let schema = schema.clone();
        let digest = move |chunk: StoredChunk| {
            let digest = Digest::new(&schema, 0, &chunk.data, &chunk.owners, POINTS);
            (chunk, digest.to_bytes())
        };
        async move {
            let made = spawn_blocking(|| Vec::from_iter(batch.into_iter().map(digest))).await?;
            Ok(store.add_summaries(job.id, &made).await?)
        }
    };
    read::batched(store, job.id, entries)
        .try_for_each(digest_and_store)
        .await
}
