//! The collector of a trace. It is no MPI rank: it starts the launcher, and reads what the probes write.
//!
//! `gatherboard-worker trace [--local SPEC OUTCOME] -- LAUNCHER…`, in a scratch folder that every host sees.

mod collector;
mod launch;
mod local;
mod service;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use wire::spec::JobSpec;

use self::launch::Launch;
use crate::uplink::Uplink;

pub fn main(arguments: Vec<OsString>) -> ExitCode {
    match run(&arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("gatherboard-worker: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// A cluster has its own environment, so the caller's counts only under the local launcher: the one that keeps
/// MPI's shared memory in the scratch folder.
fn take_inherited(spec: &mut JobSpec, scratch: &Path) -> BTreeMap<String, String> {
    let is_local = std::env::var_os("OMPI_MCA_btl_vader_backing_directory")
        .and_then(|folder| Path::new(&folder).canonicalize().ok())
        .is_some_and(|folder| folder == scratch);
    let packed = spec.env.remove(trace::CALLER_ENV).filter(|_| is_local);
    packed
        .and_then(|json| serde_json::from_str(&json).ok())
        .unwrap_or_default()
}

fn run(arguments: &[OsString]) -> Result<()> {
    let split = arguments
        .iter()
        .position(|argument| argument == "--")
        .context("give the launcher after `--`")?;
    let scratch = std::env::current_dir()?;
    let files = scratch.join("files");
    let launch = |mut spec: JobSpec| Launch {
        inherited: take_inherited(&mut spec, &scratch),
        prefix: arguments[split + 1..]
            .iter()
            .map(|word| word.to_string_lossy().into_owned())
            .collect(),
        cwd: spec.cwd.as_ref().map_or_else(|| files.clone(), Into::into),
        folder: scratch.join("trace"),
        spec,
    };
    match &arguments[..split] {
        [] => {
            let uplink = Uplink::connect()?;
            let mut plan = uplink.plan()?;
            plan.spec.command = plan.command(&files);
            std::fs::create_dir_all(&files)?;
            uplink.fetch_files(&plan, &files)?;
            let mut outlet = service::Service::new(&uplink, plan.spec.worker_ranks());
            let outcome = collector::collect(&launch(plan.spec), &mut outlet)?;
            outlet.finish(&outcome);
        }
        [flag, spec, outcome] if flag == "--local" => {
            let spec = serde_json::from_slice(&std::fs::read(spec)?)?;
            collector::collect(
                &launch(spec),
                &mut local::Local {
                    file: outcome.into(),
                },
            )?;
        }
        _ => bail!("unknown options. Are gatherboard and gatherboard-worker of one release?"),
    }
    Ok(())
}
