//! Summaries and pictures of a result. They come from its chunks' digests, and
//! once the job has ended they are worked out only once.

use table::{
    element::Element,
    schema::Schema,
    split::Tile,
    summary::{Digest, Image, MAX_COLUMNS, Overview, Totals},
};
use tokio::task::spawn_blocking;
use wire::spec::Assembly;

use super::{Form, View, cache::cached, page::shortened, read};
use crate::model::JobId;
use crate::{
    error::Result,
    store::{ChunkEntry, ContributionQuery, Job, Store, StoredChunk},
};

/// A result up to this size is read whole, which gives its plot more points.
const SMALL_BYTES: u64 = 2 << 20;
const MAX_SHOWN_TILES: u32 = 4096;

/// A chunk's digest, or else its bytes.
enum Known {
    Digest(Digest),
    Bytes(StoredChunk),
}

/// Folds the chunks into `state` in order, reading a chunk's bytes only if it has no `usable` digest.
async fn fold<S: Send + 'static>(
    store: &Store,
    id: JobId,
    entries: Vec<ChunkEntry>,
    usable: impl Fn(&ChunkEntry, &Digest) -> bool,
    mut state: S,
    add: fn(&mut S, &ChunkEntry, Known),
) -> Result<S> {
    // Digests are counted as dear, so that a batch stays small even if none can be used.
    let cost = |entry: &ChunkEntry| {
        entry
            .summary_bytes
            .map_or(entry.bytes, |bytes| bytes.max(entry.bytes / 8))
    };
    for batch in read::batches(entries, cost) {
        let summaries = store.chunk_summaries(id, &batch).await?;
        let decode = |(summary, entry): (Option<Vec<u8>>, _)| {
            Digest::from_bytes(&summary?).filter(|digest| usable(entry, digest))
        };
        let digests: Vec<_> = summaries.into_iter().zip(&batch).map(decode).collect();
        let lacking: Vec<_> = batch
            .iter()
            .zip(&digests)
            .filter(|(_, digest)| digest.is_none())
            .map(|(entry, _)| *entry)
            .collect();
        let mut chunks = store.chunks(id, &lacking).await?.into_iter();
        let task = spawn_blocking(move || {
            for (entry, digest) in batch.iter().zip(digests) {
                let bytes = || chunks.next().map(Known::Bytes);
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

/// The API's overview of the 32 columns that `column` is among.
pub async fn summary(store: &Store, job: &Job, column: usize) -> Result<Overview> {
    let Some(view) = View::stored(job) else {
        return Ok(Overview::default());
    };
    // What 0.1.0 kept is given as it was. Pages cannot draw it: its points hide gaps and ranks.
    if column < MAX_COLUMNS
        && let Some(released) = store.detail(job.id, "overview", 0).await?
    {
        let total_columns = view.schema.names().len();
        return Ok(Overview {
            total_columns,
            ..released
        });
    }
    overview(store, job, &view, column).await
}

/// Of the 32 columns that `column` is among, or of the last ones if there is no such column.
pub async fn overview(store: &Store, job: &Job, view: &View, column: usize) -> Result<Overview> {
    let last = view.schema.names().len().saturating_sub(1);
    let first_column = column.min(last) / MAX_COLUMNS * MAX_COLUMNS;
    let kind = if view.width > 1 {
        "array columns"
    } else {
        "columns"
    };
    let work = |store, job| add_up(store, job, view.clone(), first_column);
    cached(store, job, kind, first_column, work).await
}

async fn add_up(store: Store, job: Job, view: View, first_column: usize) -> Result<Overview> {
    let entries = store.chunk_entries(&job).await?;
    let is_small = entries.iter().map(|entry| entry.bytes).sum::<u64>() <= SMALL_BYTES;
    let rows = entries.last().map_or(0, |last| last.index + last.rows);
    let totals = Totals::new(rows / view.width, job.ranks);
    // Stored digests are of the first columns of the stored rows.
    let (fits, blank) = (first_column == 0 && view.width == 1, totals.clone());
    let usable = |entry: &ChunkEntry, digest: &Digest| {
        fits && !is_small && digest.has_ranks == entry.is_shared && blank.shows_gaps(digest)
    };
    let (totals, view, ..) = fold(
        &store,
        job.id,
        entries,
        usable,
        (totals, view, first_column, Vec::new()),
        |(totals, view, first_column, left), entry, known| {
            let digest = match known {
                Known::Digest(digest) => digest,
                Known::Bytes(chunk) => {
                    let bytes = view.whole_rows(left, chunk.data);
                    let points = totals.points_for(entry.rows.div_ceil(view.width));
                    Digest::new(&view.schema, *first_column, &bytes, &chunk.owners, points)
                }
            };
            totals.add(&digest, entry.rank, entry.index / view.width);
        },
    )
    .await?;
    let mut overview = totals.finish(&view.schema.names(), first_column);
    overview
        .columns
        .iter_mut()
        .for_each(|column| column.name = shortened(std::mem::take(&mut column.name)));
    Ok(overview)
}

#[derive(Clone, Debug)]
pub struct Picture {
    pub image: Image,
    /// The columns of an element, and which of them is shown.
    pub names: Vec<String>,
    pub column: usize,
    /// The first 4096, each with its rank.
    pub tiles: Vec<(u32, Tile)>,
}

/// Of `column`, or else of the first. `None` unless the job's tiles have been put together.
pub async fn image(store: &Store, job: &Job, column: usize) -> Result<Option<Picture>> {
    let form = Form::of(job);
    let is_tiled = job.assembled && job.spec.output().assembly == Some(Assembly::Tiles);
    let (true, Ok(Schema::Binary(element))) = (is_tiled, form.schema()) else {
        return Ok(None);
    };
    let Some(blank) = Image::blank(&form.shape(job.result_rows)) else {
        return Ok(None);
    };
    let names: Vec<_> = element.columns.iter().map(|one| one.name.clone()).collect();
    let column = if column < names.len() { column } else { 0 };
    let work = |store, job| paint(store, job, blank, element, column);
    let image = cached(store, job, "image", column, work).await?;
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
        names,
        column,
        tiles: tiles.collect(),
    }))
}

async fn paint(
    store: Store,
    job: Job,
    blank: Image,
    element: Element,
    column: usize,
) -> Result<Image> {
    let mut entries = store.chunk_entries(&job).await?;
    entries.retain(|entry| {
        !blank
            .pixels(entry.index..entry.index + entry.rows)
            .is_empty()
    });
    let shape = blank.shape.clone();
    let usable = |_: &ChunkEntry, digest: &Digest| {
        column == 0 && digest.pixels.as_ref().is_some_and(|(of, _)| *of == shape)
    };
    let (image, ..) = fold(
        &store,
        job.id,
        entries,
        usable,
        (blank, element, column),
        |(image, element, column), entry, known| {
            let values = match known {
                Known::Digest(digest) => digest.pixels.unwrap_or_default().1,
                Known::Bytes(chunk) => image.sample(element, *column, entry.index, &chunk.data),
            };
            image.paint(entry.index, &values);
        },
    )
    .await?;
    Ok(image)
}
