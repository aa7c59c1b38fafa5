//! `gatherboard check`.

use std::process::ExitCode;

#[derive(Debug, clap::Args)]
pub struct Check {}

impl Check {
    pub fn run(self, _data_dir: &std::path::Path) -> anyhow::Result<ExitCode> {
        anyhow::bail!("this build has no check command")
    }
}
