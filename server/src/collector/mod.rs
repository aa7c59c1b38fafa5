//! The collector of a trace. It is no MPI rank: it starts the launcher, and reads what the probes write.
//!
//! It runs in a scratch folder that every host sees.

mod follow;
mod launch;
mod local;
mod service;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use wire::plan::Plan;
use wire::uplink::Uplink;
use wire::valid::{Program, TraceSpec, ValidSpec};

use self::launch::Launch;

const NOT_A_TRACE: &str = "The collector runs only traces.";

#[derive(Debug, clap::Args)]
pub struct Collect {
    /// Trace with no service: read the job's spec from one file, and write its outcome to another
    #[arg(long, num_args = 2, value_names = ["SPEC", "OUTCOME"])]
    local: Vec<PathBuf>,
    /// The launcher and its arguments
    #[arg(last = true, required = true)]
    launcher: Vec<String>,
}

/// A cluster has its own environment, so the caller's counts only under the local launcher: the one that keeps
/// MPI's shared memory in the scratch folder.
fn take_inherited(program: &mut Program, scratch: &Path) -> BTreeMap<String, String> {
    let is_local = std::env::var_os("OMPI_MCA_btl_vader_backing_directory")
        .and_then(|folder| Path::new(&folder).canonicalize().ok())
        .is_some_and(|folder| folder == scratch);
    let packed = program.env.remove(trace::CALLER_ENV).filter(|_| is_local);
    packed
        .and_then(|json| serde_json::from_str(&json).ok())
        .unwrap_or_default()
}

impl Collect {
    pub fn run(self) -> Result<()> {
        let scratch = std::env::current_dir()?;
        let files = scratch.join("files");
        let launch = |mut spec: TraceSpec| Launch {
            inherited: take_inherited(&mut spec.program, &scratch),
            prefix: self.launcher,
            cwd: spec
                .program
                .cwd
                .as_ref()
                .map_or_else(|| files.clone(), Into::into),
            folder: scratch.join("trace"),
            spec,
        };
        match &self.local[..] {
            [spec, outcome] => {
                let ValidSpec::Trace(spec) = serde_json::from_slice(&std::fs::read(spec)?)? else {
                    bail!(NOT_A_TRACE)
                };
                follow::collect(
                    &launch(spec),
                    &mut local::Local {
                        file: outcome.into(),
                    },
                )?;
            }
            _ => {
                let uplink = Uplink::connect()?;
                let Plan::Trace(mut spec, uploads) = uplink.plan()? else {
                    bail!(NOT_A_TRACE)
                };
                spec.program.command = spec.program.command_with(&uploads, &files);
                std::fs::create_dir_all(&files)?;
                uplink.fetch_files(&uploads, &files)?;
                let mut outlet = service::Service::new(&uplink, spec.program.ranks);
                let outcome = follow::collect(&launch(spec), &mut outlet)?;
                outlet.finish(&outcome);
            }
        }
        Ok(())
    }
}
