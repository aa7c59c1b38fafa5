//! Summaries and pictures of a result. They come from digests made as its chunks were stored, and
//! once the job has ended they are worked out only once.

use serde::Serialize;
use table::{
    schema::Schema,
    split::Tile,
    summary::{Digest, Image, Overview, Totals},
};
use tokio::task::spawn_blocking;
use utoipa::ToSchema;
use wire::{
    frame::{Chunk, Heading},
    spec::{Assembly, JobSpec},
};

use super::{Form, page::shortened, read};
use crate::{
    error::Result,
    store::{ChunkEntry, ContributionQuery, Job, Store},
};

/// Pairs in a stored envelope.
const POINTS: usize = 32;
/// A smaller chunk is as quick to read as a digest of it.
const LEAST_CHUNK_BYTES: usize = 8 << 10;
/// A result up to this size is read whole, which gives its plot more points.
const SMALL_BYTES: u64 = 2 << 20;
const MAX_SHOWN_TILES: u32 = 4096;

/// What to store beside a chunk, if anything. It reads every value, so it blocks.
pub fn digest(spec: &JobSpec, heading: &Heading, chunk: &Chunk, data: &[u8]) -> Option<Vec<u8>> {
    let is_replaced = chunk.slice.is_some() && spec.assembly().is_some();
    if data.len() < LEAST_CHUNK_BYTES || is_replaced {
        return None;
    }
    let schema = Form::new(spec, heading).schema().ok()?;
    let mut digest = Digest::new(&schema, data, POINTS);
    if let (Some(Assembly::Tiles), Some(shape), Schema::Binary(element)) =
        (spec.assembly(), &heading.shape, &schema)
    {
        digest.pixels = Image::blank(shape)
            .map(|image| (shape.clone(), image.sample(element, chunk.first_row, data)));
    }
    Some(digest.to_bytes()).filter(|bytes| bytes.len() * 10 < data.len())
}

/// A chunk's digest, or else its bytes.
enum Known {
    Digest(Digest),
    Bytes(bytes::Bytes),
}

/// Folds the chunks into `state` in order, reading a chunk's bytes only if it has no `usable` digest.
async fn fold<S: Send + 'static>(
    store: &Store,
    id: i64,
    entries: Vec<ChunkEntry>,
    usable: impl Fn(&Digest) -> bool,
    mut state: S,
    add: fn(&mut S, &ChunkEntry, Known),
) -> Result<S> {
    // Digests are counted as dear, so that a batch stays small even if none can be used.
    let cost = |entry: &ChunkEntry| {
        entry
            .summary_bytes
            .map_or(entry.bytes, |bytes| bytes.max(entry.bytes / 32))
    };
    for batch in read::batches(entries, cost) {
        let summaries = store.chunk_summaries(id, &batch).await?;
        let decode = |summary: Option<Vec<u8>>| Digest::from_bytes(&summary?).filter(&usable);
        let digests: Vec<_> = summaries.into_iter().map(decode).collect();
        let lacking: Vec<_> = batch
            .iter()
            .zip(&digests)
            .filter(|(_, digest)| digest.is_none())
            .map(|(entry, _)| *entry)
            .collect();
        let mut chunks = store.chunks(id, &lacking).await?.into_iter();
        let task = spawn_blocking(move || {
            for (entry, digest) in batch.iter().zip(digests) {
                let bytes = || chunks.next().map(|chunk| Known::Bytes(chunk.data));
                if let Some(known) = digest.map(Known::Digest).or_else(bytes) {
                    add(&mut state, entry, known);
                }
            }
            state
        });
        state = task.await?;
    }
    Ok(state)
}

pub async fn overview(store: &Store, job: &Job) -> Result<Overview> {
    let Ok(schema) = Form::of(job).schema() else {
        return Ok(Overview::default());
    };
    if let Some(kept) = store.detail(job.id, "overview", 0).await? {
        return Ok(kept);
    }
    let entries = store.chunk_entries(job).await?;
    let is_small = entries.iter().map(|entry| entry.bytes).sum::<u64>() <= SMALL_BYTES;
    let totals = Totals::new(
        entries.last().map_or(0, |last| last.index + last.rows),
        job.ranks,
    );
    let (totals, schema) = fold(
        store,
        job.id,
        entries,
        |_| !is_small,
        (totals, schema),
        |(totals, schema), entry, known| {
            let digest = match known {
                Known::Digest(digest) => digest,
                Known::Bytes(bytes) => Digest::new(schema, &bytes, totals.points_for(entry.rows)),
            };
            totals.add(&digest, entry.rank, entry.index);
        },
    )
    .await?;
    let mut overview = totals.finish(&schema.names());
    overview
        .columns
        .iter_mut()
        .for_each(|column| column.name = shortened(std::mem::take(&mut column.name)));
    keep(store, job, "overview", &overview).await;
    Ok(overview)
}

/// Failing to keep it, on a full disk say, only costs the next reader time.
async fn keep(store: &Store, job: &Job, kind: &str, body: &(impl Serialize + Sync)) {
    if job.state.has_ended()
        && let Err(problem) = store.put_detail(job.id, kind, 0, body).await
    {
        tracing::warn!(job = job.id, %problem, "cannot keep the {kind}");
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Picture {
    pub image: Image,
    /// The first 4096, each with its rank.
    pub tiles: Vec<(u32, Tile)>,
}

/// `None` unless the job's tiles have been put together.
pub async fn image(store: &Store, job: &Job) -> Result<Option<Picture>> {
    let form = Form::of(job);
    let is_tiled = job.assembled && job.spec.assembly() == Some(Assembly::Tiles);
    let (true, Ok(Schema::Binary(element))) = (is_tiled, form.schema()) else {
        return Ok(None);
    };
    let image = match store.detail(job.id, "image", 0).await? {
        Some(kept) => kept,
        None => {
            let shape = form.shape(job.result_rows);
            let Some(blank) = Image::blank(&shape) else {
                return Ok(None);
            };
            let mut entries = store.chunk_entries(job).await?;
            entries.retain(|entry| {
                !blank
                    .pixels(entry.index..entry.index + entry.rows)
                    .is_empty()
            });
            let usable =
                |digest: &Digest| digest.pixels.as_ref().is_some_and(|(of, _)| *of == shape);
            let (image, _) = fold(
                store,
                job.id,
                entries,
                usable,
                (blank, element),
                |(image, element), entry, known| {
                    let values = match known {
                        Known::Digest(digest) => digest.pixels.unwrap_or_default().1,
                        Known::Bytes(bytes) => image.sample(element, entry.index, &bytes),
                    };
                    image.paint(entry.index, &values);
                },
            )
            .await?;
            keep(store, job, "image", &image).await;
            image
        }
    };
    let wanted = ContributionQuery {
        limit: Some(MAX_SHOWN_TILES),
        ..ContributionQuery::default()
    };
    let (contributions, _) = store.contributions(job.id, &wanted).await?;
    let tiles = contributions
        .into_iter()
        .filter_map(|one| Some((one.rank, one.tile?)));
    Ok(Some(Picture {
        image,
        tiles: tiles.collect(),
    }))
}
