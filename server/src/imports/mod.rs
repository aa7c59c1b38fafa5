//! A recording as a job: a trace whose collector judges an uploaded archive, and starts no program.

pub mod archive;

use rules::Suppression;
use trace::analysis::Recording;
use wire::limits::MAX_COMMAND_BYTES;
use wire::spec::{JobSpec, Kind};

use crate::app::App;
use crate::error::{Problem, Result};
use crate::store::File;
use crate::uploads;

pub const ARCHIVE_NAME: &str = "recording.tar";

/// `upload` is the id of the recording's archive, which is named [`ARCHIVE_NAME`].
pub fn spec(recording: &Recording, upload: String) -> JobSpec {
    let mut room = MAX_COMMAND_BYTES;
    let fits = |word: &&String| {
        (room.checked_sub(word.len() + 1))
            .map(|left| room = left)
            .is_some()
    };
    JobSpec {
        kind: Kind::Trace,
        ranks: Some(recording.ranks().max(1)),
        command: recording
            .start
            .command
            .iter()
            .take_while(fits)
            .cloned()
            .collect(),
        files: vec![upload],
        recording: Some(ARCHIVE_NAME.into()),
        ..JobSpec::default()
    }
}

/// The job for an uploaded archive. What is no recording is refused here, and makes no job.
pub async fn spec_of_upload(
    app: &App,
    upload: File,
    name: Option<String>,
    suppress: Vec<Suppression>,
) -> Result<JobSpec> {
    let path = uploads::path(app, &upload);
    tokio::task::spawn_blocking(move || {
        let folder = tempfile::tempdir()?;
        let recording = archive::unpack(&path, folder.path());
        let recording = recording.map_err(|why| Problem::invalid("recording", why))?;
        Ok(JobSpec {
            name,
            suppress,
            ..spec(&recording, upload.id)
        })
    })
    .await?
}
