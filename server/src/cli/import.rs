//! `gatherboard import`: makes a job of a recording.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use wire::spec::JobSpec;

use super::client::Client;
use super::follow::{self, ProgramOutput};
use super::report::{self, Suppress};
use crate::imports;

#[derive(Debug, clap::Args)]
pub struct Import {
    /// The folder that `gatherboard record` wrote
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The job's name in the dashboard
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    suppress: Suppress,
}

impl Import {
    pub fn run(self, data_dir: &Path) -> Result<ExitCode> {
        let (recording, suppress) = (report::open(&self.folder)?, self.suppress.read()?);
        let client = Client::find(data_dir)?;
        // A watcher that was killed may not have kept its last places, and the service reads no program.
        let sources = match recording.has_all_ends() {
            true => None,
            false => Some(report::judge(&recording, Duration::ZERO, Vec::new())?.sources),
        };
        let archive = imports::archive::pack(&recording, sources.as_deref())?;
        let upload = client.upload_as(archive.path(), imports::ARCHIVE_NAME)?;
        let job = client.submit(&JobSpec {
            name: self.name,
            suppress,
            ..imports::spec(&recording, upload)
        })?;
        println!("{}", job.id);
        let job = follow::follow(&client, job, ProgramOutput::Stderr)?;
        eprintln!("{}", follow::conclusion(&client, &job));
        Ok(ExitCode::SUCCESS)
    }
}
