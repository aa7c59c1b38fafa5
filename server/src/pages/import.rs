//! The New job page's second form: a recording, as a folder or as an archive.

use std::io::Write;

use axum::extract::{Multipart, State};
use axum::response::Redirect;
use tokio_util::io::ReaderStream;
use trace::analysis::Recording;

use super::actions;
use super::frame::Frame;
use super::new_job::{broken, text};
use crate::app::App;
use crate::error::{Problem, Result};
use crate::imports::{self, ARCHIVE_NAME, archive};
use crate::{suppressions, uploads};

pub async fn submit(
    State(app): State<App>,
    frame: Frame,
    mut parts: Multipart,
) -> Result<Redirect> {
    let folder = tempfile::tempdir()?;
    let (mut upload, mut suppress) = (None, Vec::new());
    let (mut files, mut bytes) = (0, 0);
    while let Some(mut part) = parts.next_field().await.map_err(broken)? {
        let file_name = part.file_name().unwrap_or_default().to_owned();
        match part.name().unwrap_or_default() {
            "archive" if !file_name.is_empty() => {
                upload = Some(uploads::save(&app, ARCHIVE_NAME, part).await?);
            }
            "folder" if !file_name.is_empty() => {
                files += 1;
                let Some(place) = archive::place_of(file_name.as_ref()) else {
                    continue;
                };
                let mut file = archive::create(folder.path(), &place)?;
                while let Some(chunk) = part.chunk().await.map_err(broken)? {
                    bytes += chunk.len() as u64;
                    tokio::task::block_in_place(|| file.write_all(&chunk))?;
                    if bytes > app.config.max_upload || files > archive::MAX_FILES {
                        return Err(uploads::too_large(&app));
                    }
                }
            }
            "known" => {
                let parsed = suppressions::parse(&text(part).await?);
                suppress = parsed.map_err(|why| Problem::invalid("suppress", why))?;
            }
            _ => {}
        }
    }
    let upload = match (upload, files) {
        (Some(upload), 0) => upload,
        (None, 1..) => {
            let packed = tokio::task::spawn_blocking(move || {
                let recording = Recording::open(folder.path());
                let recording = recording.map_err(|why| Problem::invalid("recording", why))?;
                Ok::<_, Problem>(archive::pack(&recording, None)?.reopen()?)
            });
            let stream = ReaderStream::new(tokio::fs::File::from_std(packed.await??));
            uploads::save(&app, ARCHIVE_NAME, stream).await?
        }
        _ => {
            let remedy = "Choose either the recording's folder or an archive of it.";
            return Err(Problem::invalid("recording", remedy));
        }
    };
    let spec = imports::spec_of_upload(&app, upload, None, suppress).await?;
    // With one key for all, the same recording and suppressions lead to the job that they made before.
    actions::submit(&app, &frame, spec, "import").await
}
