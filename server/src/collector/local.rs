//! A trace with no service: output goes to the caller's own streams, and the outcome to a file.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use trace::Outcome;
use wire::frame::Stream;

use super::follow::Outlet;

pub struct Local {
    pub file: PathBuf,
}

impl Outlet for Local {
    fn output(&mut self, stream: Stream, bytes: &[u8]) -> Result<()> {
        // A reader that has gone, as `head` does, is no reason to lose the findings.
        let _ = match stream {
            Stream::Stdout => std::io::stdout()
                .write_all(bytes)
                .and_then(|()| std::io::stdout().flush()),
            Stream::Stderr => std::io::stderr().write_all(bytes),
        };
        Ok(())
    }

    fn outcome(&mut self, outcome: &Outcome) -> Result<()> {
        // Renamed into place, so that a kill leaves the last one whole.
        let partial = self.file.with_extension("partial");
        std::fs::write(&partial, serde_json::to_vec(outcome)?)
            .and_then(|()| std::fs::rename(&partial, &self.file))
            .with_context(|| format!("cannot write {}", self.file.display()))
    }
}
