//! Uploads: streamed into the data folder, and named there by their hash.

use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::PathBuf;

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use sha2::{Digest, Sha256};
use tokio::sync::mpsc;

use crate::app::App;
use crate::error::{Problem, Result};
use crate::store::File;
use crate::{input, size};

/// The start of the name of an upload that is still arriving.
pub const ARRIVING: &str = ".arriving";
const FLUSH_BYTES: usize = 8 << 20;

pub fn path(app: &App, file: &File) -> PathBuf {
    app.data_dir.uploads().join(&file.hash)
}

/// Refuses an upload whose bytes no longer have their hash. `field` is the one that names it.
pub async fn check(app: &App, file: &File, field: &str) -> Result<()> {
    let (path, hash) = (path(app, file), file.hash.clone());
    if tokio::task::spawn_blocking(move || input::has_hash(&path, &hash)).await? {
        return Ok(());
    }
    let message = format!(
        "The upload `{}` is damaged in the service's data folder: it cannot be read, or no longer has its SHA-256. Upload the file again, which replaces it.",
        file.name
    );
    Err(Problem::invalid(field, message))
}

pub fn too_large(app: &App) -> Problem {
    let limit = size::text(app.config.max_upload);
    Problem::too_large(format!(
        "An upload may be {limit}. Send less, or raise --max-upload."
    ))
}

fn check_name(name: &str) -> Result<()> {
    let wrong = ["", ".", ".."].contains(&name)
        || name.len() > 255
        || name.contains(|c: char| c.is_control() || c == '/' || c == '\\');
    match wrong {
        true => Err(Problem::invalid(
            "name",
            "Give a file name of at most 255 bytes, with no folder in it, such as data.csv.",
        )),
        false => Ok(()),
    }
}

/// Has the disk begin on what has arrived, so that the sync at the end waits for little. That sync reports any error.
fn start_flush(file: &std::fs::File) {
    // SAFETY: it touches no memory.
    unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
}

/// The same name and content give the same id.
pub async fn save<E: std::fmt::Display>(
    app: &App,
    name: &str,
    body: impl Stream<Item = Result<Bytes, E>>,
) -> Result<File> {
    check_name(name)?;
    let (sender, mut receiver) = mpsc::channel::<Bytes>(8);
    let data_dir = app.data_dir.clone();
    let writer = tokio::task::spawn_blocking(move || -> std::io::Result<_> {
        let mut file = tempfile::NamedTempFile::with_prefix_in(ARRIVING, data_dir.uploads())?;
        let mut unflushed = 0;
        while let Some(part) = receiver.blocking_recv() {
            data_dir.check_room()?;
            file.write_all(&part)?;
            unflushed += part.len();
            if unflushed >= FLUSH_BYTES {
                start_flush(file.as_file());
                unflushed = 0;
            }
        }
        Ok(file)
    });
    // Hashing takes longer than receiving or writing, so it has a thread of its own.
    let (to_hash, mut unhashed) = mpsc::channel::<Bytes>(8);
    let hasher = tokio::task::spawn_blocking(move || {
        let parts = std::iter::from_fn(|| unhashed.blocking_recv());
        hex::encode(parts.fold(Sha256::new(), Digest::chain_update).finalize())
    });
    let mut bytes = 0;
    let mut body = std::pin::pin!(body);
    while let Some(part) = body.next().await {
        let part = part.map_err(|error| {
            Problem::invalid(
                "body",
                format!("The upload broke off ({error}). Send it again."),
            )
        })?;
        bytes += part.len() as u64;
        if bytes > app.config.max_upload {
            return Err(too_large(app));
        }
        let _ = to_hash.send(part.clone()).await;
        // If the writer has failed, it says why below. A client hears that only once it has sent all.
        let _ = sender.send(part).await;
    }
    drop((sender, to_hash));
    let (written, hash) = (writer.await??, hasher.await?);
    let id = hex::encode(&Sha256::digest(format!("{hash}/{name}"))[..16]);
    let file = File {
        id,
        name: name.to_owned(),
        bytes: bytes.cast_signed(),
        hash: hash.clone(),
    };
    // The row first, so that a sweep of unused uploads leaves this content alone. A row without
    // its file counts as no upload.
    app.store.add_file(&file).await?;
    let (target, dir) = (path(app, &file), app.data_dir.uploads());
    tokio::task::spawn_blocking(move || -> std::io::Result<()> {
        // A stored copy that has been damaged is replaced.
        if input::has_hash(&target, &hash) {
            return Ok(());
        }
        written.as_file().sync_all()?;
        input::remember_hash(&written.persist(&target)?.metadata()?, &hash);
        std::fs::File::open(dir)?.sync_all()
    })
    .await??;
    Ok(file)
}
