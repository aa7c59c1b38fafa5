//! A result as a download. An error midway ends the stream with that error, so that the
//! connection is cut and the client cannot take a part for the whole.

use std::sync::Arc;

use bytes::Bytes;
use formats::parquet;
use futures_util::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use table::{
    Format,
    npy::NpyError,
    schema::Schema,
    write::{
        self, Options, Run,
        typed::{CellType, Types},
    },
};
use tokio::task::spawn_blocking;

use super::{Form, read};
use crate::{
    error::{Problem, Result},
    store::{ChunkEntry, Job, Store, StoredChunk},
};

/// About how much output is made in one go, besides the rows' own text.
const PIECE_BYTES: usize = 512 << 10;
/// Pieces that are written at once, each by a task of its own.
const WRITERS: usize = 8;
/// One long cell pads every row of a `.npy` file to its length.
const MAX_NPY_RECORD_BYTES: usize = 1 << 20;

pub struct Export {
    pub content_type: &'static str,
    pub extension: &'static str,
    /// Where it is known beforehand.
    pub length: Option<u64>,
    pub body: BoxStream<'static, Result<Bytes>>,
}

impl Export {
    pub(super) fn csv(head: Vec<u8>, rest: BoxStream<'static, Result<Bytes>>) -> Self {
        Self {
            content_type: "text/csv; charset=utf-8",
            extension: "csv",
            length: None,
            body: after(head, rest),
        }
    }

    fn binary(
        extension: &'static str,
        head: Vec<u8>,
        bytes: u64,
        rest: BoxStream<'static, Result<Bytes>>,
    ) -> Self {
        let length = Some(head.len() as u64 + bytes);
        Self {
            content_type: "application/octet-stream",
            extension,
            length,
            body: after(head, rest),
        }
    }
}

fn after(
    head: Vec<u8>,
    rest: BoxStream<'static, Result<Bytes>>,
) -> BoxStream<'static, Result<Bytes>> {
    stream::iter([Ok(head.into())]).chain(rest).boxed()
}

/// The programs' own bytes.
pub async fn exact(store: &Store, job: &Job) -> Result<Export> {
    let (form, entries) = (Form::of(job), store.chunk_entries(job).await?);
    let (content_type, extension) = match form.format {
        Format::Binary if form.npy => return array(store, job, &form, entries),
        Format::Binary => return Ok(elements(store, job, "bin", Vec::new(), entries)),
        Format::Csv => ("text/csv; charset=utf-8", "csv"),
        Format::Lines => ("text/plain; charset=utf-8", "txt"),
    };
    // A program that leaves out its last newline would run into the next slice's first row.
    let mut open = form.header.last().is_some_and(|&last| last != b'\n');
    let join = move |chunk: StoredChunk| {
        let newline = (open && !chunk.data.is_empty()).then_some(Bytes::from_static(b"\n"));
        open = chunk.data.last().map_or(open, |&last| last != b'\n');
        stream::iter(newline.into_iter().chain([chunk.data]).map(Ok))
    };
    let rows = read::chunks(store, job.id, entries)
        .map_ok(join)
        .try_flatten();
    Ok(Export {
        content_type,
        extension,
        length: None,
        body: after(form.header, rows.boxed()),
    })
}

fn elements(
    store: &Store,
    job: &Job,
    extension: &'static str,
    head: Vec<u8>,
    entries: Vec<ChunkEntry>,
) -> Export {
    let bytes = entries.iter().map(|entry| entry.bytes).sum();
    Export::binary(
        extension,
        head,
        bytes,
        read::chunks(store, job.id, entries)
            .map_ok(|chunk| chunk.data)
            .boxed(),
    )
}

fn array(store: &Store, job: &Job, form: &Form, entries: Vec<ChunkEntry>) -> Result<Export> {
    let shape = form.shape(entries.iter().map(|entry| entry.rows).sum());
    let head = table::npy::header(&form.datatype, &shape).map_err(no_array)?;
    Ok(elements(store, job, "npy", head, entries))
}

fn no_array(error: NpyError) -> Problem {
    Problem::conflict(error.to_string())
}

pub async fn csv(store: &Store, job: &Job, options: Options) -> Result<Export> {
    let (schema, entries) = (Form::of(job).schema()?, store.chunk_entries(job).await?);
    let mut head = Vec::new();
    write::csv::header(&schema, options, &mut head);
    let row_bytes = 32 + 24 * schema.names().len();
    let write = move |schema: &Schema, run: Run, out: &mut Vec<u8>| {
        write::csv::rows(schema, options, run, out)
    };
    Ok(Export::csv(
        head,
        rewritten(store, job, entries, schema, row_bytes, write),
    ))
}

pub async fn jsonl(store: &Store, job: &Job, options: Options) -> Result<Export> {
    let (schema, entries) = (Form::of(job).schema()?, store.chunk_entries(job).await?);
    let row_bytes = 48
        + schema
            .names()
            .iter()
            .map(|name| name.len() + 28)
            .sum::<usize>();
    let writer = write::jsonl::Writer::new(&schema, options);
    let write = move |schema: &Schema, run: Run, out: &mut Vec<u8>| writer.rows(schema, run, out);
    let body = rewritten(store, job, entries, schema, row_bytes, write);
    Ok(Export {
        content_type: "application/jsonl",
        extension: "jsonl",
        length: None,
        body,
    })
}

/// Reads a text result for the types of its columns.
async fn types(
    store: &Store,
    job: &Job,
    entries: Vec<ChunkEntry>,
    schema: &Schema,
) -> Result<Types> {
    let see = |mut types: Types, batch: Vec<StoredChunk>| async {
        let seen = spawn_blocking(move || {
            batch.iter().for_each(|chunk| types.see(&chunk.data));
            types
        });
        Ok(seen.await?)
    };
    read::batched(store, job.id, entries)
        .try_fold(Types::new(schema.clone()), see)
        .await
}

/// Text is read twice, first for its columns' types, unless it is to stay text.
pub async fn parquet(store: &Store, job: &Job, options: Options) -> Result<Export> {
    let (schema, entries) = (Form::of(job).schema()?, store.chunk_entries(job).await?);
    let cell_types = match &schema {
        Schema::Binary(_) => Vec::new(),
        _ if options.exact => vec![CellType::Text; schema.names().len()],
        _ => types(store, job, entries.clone(), &schema)
            .await?
            .cell_types(),
    };
    let writer = parquet::Writer::new(schema.clone(), cell_types, options);
    let state = (
        writer.map_err(Problem::internal)?,
        Arc::new(schema),
        read::batched(store, job.id, entries).boxed(),
    );
    let body = stream::try_unfold(Some(state), |state| async {
        let Some((mut writer, schema, mut batches)) = state else {
            return Ok(None);
        };
        let batch = batches.try_next().await?;
        let write = move || -> Result<_, parquet::ParquetError> {
            let Some(batch) = batch else {
                return Ok((Bytes::from(writer.finish()?), None));
            };
            for chunk in &batch {
                let mut runs = read::runs(&schema, chunk, u64::MAX).into_iter();
                runs.try_for_each(|(run, _)| writer.add(run))?;
            }
            Ok((writer.take().into(), Some((writer, schema, batches))))
        };
        let written = spawn_blocking(write).await?;
        written.map(Some).map_err(Problem::internal)
    });
    Ok(Export {
        content_type: "application/vnd.apache.parquet",
        extension: "parquet",
        length: None,
        body: body.boxed(),
    })
}

/// A binary result as it is, under a header. Text is read twice: first for its columns' types.
pub async fn npy(store: &Store, job: &Job) -> Result<Export> {
    let (form, entries) = (Form::of(job), store.chunk_entries(job).await?);
    if form.format == Format::Binary {
        return array(store, job, &form, entries);
    }
    let schema = form.schema()?;
    let types = types(store, job, entries.clone(), &schema).await?;
    let (rows, record_bytes) = (
        entries.iter().map(|entry| entry.rows).sum(),
        types.record_bytes(),
    );
    if record_bytes > MAX_NPY_RECORD_BYTES {
        return Err(Problem::conflict(format!(
            "In a .npy file every row would take {record_bytes} bytes, as the longest text does. Take the result as CSV or JSON Lines."
        )));
    }
    let head = table::npy::header(&types.datatype(), &[rows]).map_err(no_array)?;
    let write = move |schema: &Schema, run: Run, out: &mut Vec<u8>| {
        schema.rows(run.bytes).for_each(|row| types.write(row, out))
    };
    let body = rewritten(store, job, entries, schema, record_bytes, write);
    Ok(Export::binary(
        "npy",
        head,
        rows * record_bytes as u64,
        body,
    ))
}

/// Rows of one rank, which own their bytes.
struct Part {
    bytes: Bytes,
    rank: Option<u32>,
    index: u64,
}

/// Every row as `write` gives it, which adds at most about `row_bytes` to each.
fn rewritten(
    store: &Store,
    job: &Job,
    entries: Vec<ChunkEntry>,
    schema: Schema,
    row_bytes: usize,
    write: impl Fn(&Schema, Run, &mut Vec<u8>) + Send + Sync + 'static,
) -> BoxStream<'static, Result<Bytes>> {
    let most = (PIECE_BYTES / row_bytes.max(1)).max(1) as u64;
    let is_slow = schema.has_wide_floats();
    let (schema, write) = (Arc::new(schema), Arc::new(write));
    let cut = {
        let schema = schema.clone();
        move |batch: Vec<StoredChunk>| stream::iter(pieces(&schema, &batch, most)).map(Ok)
    };
    let convert = move |piece: Vec<Part>| {
        let (schema, write) = (schema.clone(), write.clone());
        let work = move || {
            let mut out = Vec::new();
            for Part { bytes, rank, index } in &piece {
                write(
                    &schema,
                    Run {
                        bytes,
                        rank: *rank,
                        index: *index,
                    },
                    &mut out,
                );
            }
            Bytes::from(out)
        };
        // Most pieces take a millisecond, and may have one of the runtime's threads. More threads
        // than cores would only hold up the piece that is to be sent next.
        let task = match is_slow {
            true => spawn_blocking(work),
            false => tokio::spawn(async move { work() }),
        };
        async { Ok(task.await?) }
    };
    read::batched(store, job.id, entries)
        .map_ok(cut)
        .try_flatten()
        .map_ok(convert)
        .try_buffered(WRITERS)
        .boxed()
}

/// The batch's rows in groups of at most `most`.
fn pieces(schema: &Schema, batch: &[StoredChunk], most: u64) -> Vec<Vec<Part>> {
    let (mut pieces, mut held) = (Vec::<Vec<Part>>::new(), 0);
    for chunk in batch {
        for (run, rows) in read::runs(schema, chunk, most) {
            let part = Part {
                bytes: chunk.data.slice_ref(run.bytes),
                rank: run.rank,
                index: run.index,
            };
            held += rows;
            match pieces.last_mut() {
                Some(piece) if held <= most => piece.push(part),
                _ => {
                    held = rows;
                    pieces.push(vec![part]);
                }
            }
        }
    }
    pieces
}
