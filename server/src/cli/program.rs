//! The options of a command that runs the user's own program.

use std::path::PathBuf;

use anyhow::{Context, Result};
use wire::spec::{JobSpec, Kind};

use super::client::Client;

#[derive(Debug, clap::Args)]
pub struct Program {
    /// How many ranks
    #[arg(short = 'n', long, value_name = "N")]
    pub ranks: u32,
    /// The job's name in the dashboard
    #[arg(long)]
    pub name: Option<String>,
    /// A variable for the program
    #[arg(long, value_name = "K=V", value_parser = variable)]
    pub env: Vec<(String, String)>,
    /// Send a file along. The program then runs in a scratch folder that holds these files
    #[arg(long = "file", value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Fail the job once it has run this long; time in a queue does not count
    #[arg(long, value_name = "SECONDS")]
    pub timeout: Option<f64>,
    /// One of the service's launchers
    #[arg(long, value_name = "NAME")]
    pub launcher: Option<String>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    pub command: Vec<String>,
}

pub fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text
        .split_once('=')
        .ok_or("give a name and a value, such as WINDOW=5")?;
    Ok((name.into(), value.into()))
}

impl Program {
    /// Uploads any files. The job gets the caller's folder and PATH.
    pub fn spec(&self, kind: Kind, client: &Client) -> Result<JobSpec> {
        let here = std::env::current_dir()?
            .into_os_string()
            .into_string()
            .ok()
            .context("the current folder's name is not UTF-8")?;
        let path = std::env::var("PATH")
            .ok()
            .map(|path| ("PATH".to_owned(), path));
        Ok(JobSpec {
            kind,
            name: self.name.clone(),
            ranks: Some(self.ranks),
            command: self.command.clone(),
            files: self
                .files
                .iter()
                .map(|file| client.upload(file))
                .collect::<Result<_>>()?,
            env: path.into_iter().chain(self.env.clone()).collect(),
            cwd: self.files.is_empty().then_some(here),
            timeout_s: self.timeout,
            launcher: self.launcher.clone(),
            ..JobSpec::default()
        })
    }
}
