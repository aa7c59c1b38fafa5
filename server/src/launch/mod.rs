//! Starts a job's processes.

pub mod local;
mod process;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use clap::{Args, ValueEnum};
use wire::SpecError;
use wire::plan::{JOB_TOKEN, JOB_URL};
use wire::spec::{JobSpec, Kind};

pub use self::process::{Event, Process};
use crate::store::Launch;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum StartWorkers {
    /// The master starts them with MPI_Comm_spawn
    Spawn,
}

#[derive(Clone, Debug, Args)]
pub struct LaunchOptions {
    /// How a job's master and workers are started
    #[arg(long, value_enum, default_value = "spawn")]
    pub start_workers: StartWorkers,
}

pub struct Launchers {
    worker: PathBuf,
}

/// A job that is about to start.
pub struct Request<'a> {
    pub id: i64,
    pub spec: &'a JobSpec,
    /// Where the service is reached from its own host.
    pub service_url: &'a str,
    pub token: &'a str,
}

/// The worker binary: beside this one, or else on PATH.
pub fn find_worker() -> anyhow::Result<PathBuf> {
    let beside = std::env::current_exe()?.with_file_name("gatherboard-worker");
    let path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&path).map(|dir| dir.join("gatherboard-worker"));
    let found = std::iter::once(beside)
        .chain(on_path)
        .find(|file| file.is_file());
    found.context("gatherboard-worker is neither beside gatherboard nor on PATH; install both")
}

impl Launchers {
    pub fn load(_options: &LaunchOptions) -> anyhow::Result<Self> {
        Ok(Self {
            worker: find_worker()?,
        })
    }

    /// Refuses a job that no launcher here can start.
    pub fn admit(&self, spec: &JobSpec) -> Result<(), SpecError> {
        match spec.launcher.as_deref() {
            None | Some("local") => Ok(()),
            Some(_) => Err(SpecError::new(
                "launcher",
                "This service has one launcher: local.",
            )),
        }
    }

    pub fn start(&self, job: &Request<'_>) -> anyhow::Result<(Process, Launch)> {
        let scratch = tempfile::TempDir::with_prefix(format!("gatherboard-{}-", job.id))?;
        let mut env = local::mpi_env(scratch.path());
        env.push((
            JOB_URL.into(),
            format!("{}/master/{}", job.service_url, job.id).into(),
        ));
        env.push((JOB_TOKEN.into(), job.token.into()));
        let worker = self.worker.clone().into_os_string();
        let is_trace = job.spec.kind == Kind::Trace;
        let (command, grace) = match is_trace {
            true => (
                [
                    vec![worker, "trace".into(), "--".into()],
                    local::mpiexec(job.spec.worker_ranks()),
                ]
                .concat(),
                Duration::from_secs(3),
            ),
            false => (
                [local::mpiexec(1), vec![worker, "master".into()]].concat(),
                Duration::ZERO,
            ),
        };
        let launch = Launch {
            launcher: "local".into(),
            start_workers: (!is_trace).then(|| "spawn".into()),
            ..Launch::default()
        };
        Ok((Process::start(&command, &env, scratch, grace)?, launch))
    }
}
