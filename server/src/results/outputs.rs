//! A job's kept files as downloads: one by itself, or all in a tar archive.

use std::io;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use wire::frame::OutputKey;

use crate::error::{Problem, Result};
use crate::model::JobId;
use crate::store::{Job, Output, Store};

const PAGE: u32 = 500;
const BLOCK_BYTES: u64 = 512;

pub fn file(store: &Store, id: JobId, output: Output) -> BoxStream<'static, Result<Bytes>> {
    let parts = stream::try_unfold(
        (store.clone(), output, 0),
        move |(store, output, offset)| async move {
            if offset >= output.bytes {
                return Ok(None);
            }
            let part = store.output_part(id, &output.key, offset).await?;
            let next = offset + part.len() as u64;
            Ok(Some((Bytes::from(part), (store, output, next))))
        },
    );
    parts.boxed()
}

/// Files stand under their own names. If two have the same, each row or slice gets a folder.
pub async fn archive(store: &Store, job: &Job) -> Result<BoxStream<'static, Result<Bytes>>> {
    let (id, in_folders) = (job.id, store.output_names_repeat(job.id).await?);
    let modified = job
        .finished_at
        .unwrap_or(job.created_at)
        .timestamp()
        .cast_unsigned();
    let pages = stream::try_unfold(
        (store.clone(), None),
        move |(store, after): (_, Option<OutputKey>)| async move {
            let page = store.outputs(id, after.as_ref(), 0, PAGE).await?;
            let last = page.last().map(|last| last.key.clone());
            Ok::<_, Problem>(last.map(|last| {
                (
                    stream::iter(page).map(Ok::<_, Problem>),
                    (store, Some(last)),
                )
            }))
        },
    );
    let store = store.clone();
    let entry = move |output: Output| {
        let header = header(&output, in_folders, modified).map_err(Problem::internal);
        let padding = zeros(output.bytes.next_multiple_of(BLOCK_BYTES) - output.bytes);
        stream::iter([header])
            .chain(file(&store, id, output))
            .chain(stream::iter([padding]))
    };
    let entries = pages.try_flatten().map_ok(entry).try_flatten();
    Ok(entries
        .chain(stream::iter([zeros(2 * BLOCK_BYTES)]))
        .boxed())
}

fn zeros(bytes: u64) -> Result<Bytes> {
    Ok(vec![0; bytes as usize].into())
}

/// All that stands ahead of a file's bytes in the archive.
fn header(output: &Output, in_folders: bool, modified: u64) -> io::Result<Bytes> {
    let OutputKey { slice, row, name } = &output.key;
    let path = match row {
        _ if !in_folders => name.clone(),
        Some(row) => format!("row-{row}/{name}"),
        None => format!("slice-{slice}/{name}"),
    };
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(tar::EntryType::Regular);
    header.set_size(output.bytes);
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(modified);
    let mut archive = tar::Builder::new(Vec::new());
    archive.append_data(&mut header, path, io::empty())?;
    Ok(std::mem::take(archive.get_mut()).into())
}
