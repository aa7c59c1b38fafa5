//! The collector of a trace. It is no MPI rank: it starts the launcher, and reads what the probes write.
//!
//! It runs in a scratch folder that every host sees.

mod capture;
mod follow;
mod launch;
mod local;
mod mpiexec;
mod service;

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use trace::Outcome;
use wire::plan::Plan;
use wire::uplink::Uplink;
use wire::valid::{TraceSpec, ValidSpec};

use self::follow::Outlet;
use self::launch::Launch;
pub use self::launch::{ASAN_DEFAULT, PROBE};
use crate::imports::archive;

const NOT_A_TRACE: &str = "The collector runs only traces.";

#[derive(Debug, clap::Args)]
pub struct Collect {
    /// Trace with no service: read the job's spec from one file, and write its outcome to another
    #[arg(long, num_args = 2, value_names = ["SPEC", "OUTCOME"])]
    local: Vec<PathBuf>,
    /// An inherited descriptor that is to be the program's stdin
    #[arg(long)]
    stdin: Option<RawFd>,
    /// The launcher and its arguments
    #[arg(last = true, required = true)]
    launcher: Vec<String>,
}

/// The local launcher is the one that keeps MPI's shared memory in the scratch folder.
fn is_local(scratch: &Path) -> bool {
    std::env::var_os("OMPI_MCA_btl_vader_backing_directory")
        .and_then(|folder| Path::new(&folder).canonicalize().ok())
        .is_some_and(|folder| folder == scratch)
}

/// Reads nothing but the archive: the files that a recording names are another machine's.
fn judge_import(
    archive: &Path,
    folder: &Path,
    spec: TraceSpec,
    outlet: &mut dyn Outlet,
) -> Result<Outcome, String> {
    let stall = Duration::from_secs_f64(spec.stall_s);
    let recording = archive::unpack(archive, folder)?;
    let (most, sink) = (Some(spec.max_result_bytes), &mut |call| {
        outlet.captured(call)
    });
    Ok((recording.judge_into(stall, spec.suppress, false, most, sink)).outcome)
}

impl Collect {
    pub fn run(self) -> Result<()> {
        let scratch = std::env::current_dir()?;
        let (files, is_local) = (scratch.join("files"), is_local(&scratch));
        let launch = |mut spec: TraceSpec, stdin: Option<OwnedFd>| Launch {
            // A cluster has its own environment, so the caller's counts only under the local launcher.
            inherited: (spec.program.env.remove(trace::CALLER_ENV))
                .filter(|_| is_local)
                .and_then(|json| serde_json::from_str::<BTreeMap<_, _>>(&json).ok())
                .unwrap_or_default(),
            prefix: self.launcher,
            cwd: (spec.program.cwd.as_ref()).map_or_else(|| files.clone(), Into::into),
            folder: scratch.join("trace"),
            uploads: files.clone(),
            is_local,
            stdin,
            spec,
        };
        match &self.local[..] {
            [spec, outcome] => {
                let ValidSpec::Trace(spec) = serde_json::from_slice(&std::fs::read(spec)?)? else {
                    bail!(NOT_A_TRACE)
                };
                // SAFETY: `trace` left this descriptor open for the collector, and nothing else here uses it.
                let inherited = self
                    .stdin
                    .map(|number| unsafe { OwnedFd::from_raw_fd(number) });
                // The copy is one that programs do not inherit.
                let stdin = inherited.map(|own| own.try_clone()).transpose()?;
                follow::collect(
                    &launch(*spec, stdin),
                    &mut local::Local {
                        file: outcome.into(),
                    },
                )?;
            }
            _ => {
                let uplink = Uplink::connect()?;
                let Plan::Trace(spec, uploads) = uplink.plan()? else {
                    bail!(NOT_A_TRACE)
                };
                let mut spec = *spec;
                spec.program.command = spec.program.command_with(&uploads, &files);
                std::fs::create_dir_all(&files)?;
                uplink.fetch_files(&uploads, &files)?;
                let mut outlet = service::Service::new(&uplink, spec.program.ranks);
                let outcome = match spec.recording.as_ref().map(|name| files.join(name)) {
                    Some(archive) => {
                        match judge_import(&archive, &scratch.join("trace"), spec, &mut outlet) {
                            Ok(outcome) => outlet.outcome(&outcome).map(|()| outcome)?,
                            Err(why) => {
                                uplink.end(false, &format!("The recording cannot be read. {why}"));
                                return Ok(());
                            }
                        }
                    }
                    None => {
                        let stdin = spec.stdin.as_ref().map(|name| File::open(files.join(name)));
                        let launch = launch(spec, stdin.transpose()?.map(Into::into));
                        let mut program = launch.program_files();
                        let outcome = follow::collect(&launch, &mut outlet)?;
                        program.look_again();
                        outlet.program(&program.files);
                        outcome
                    }
                };
                outlet.finish(&outcome);
            }
        }
        Ok(())
    }
}
