//! `gatherboard trace`.

use std::process::ExitCode;

#[derive(Debug, clap::Args)]
pub struct Trace {}

impl Trace {
    pub fn run(self, _data_dir: &std::path::Path) -> anyhow::Result<ExitCode> {
        anyhow::bail!("this build has no trace command")
    }
}
