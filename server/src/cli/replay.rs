//! `gatherboard replay`.

use std::process::ExitCode;

#[derive(Debug, clap::Args)]
pub struct Replay {}

impl Replay {
    pub fn run(self, _data_dir: &std::path::Path) -> anyhow::Result<ExitCode> {
        anyhow::bail!("this build has no replay command")
    }
}
