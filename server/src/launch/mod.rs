//! Starts a job's processes, by the launcher that it names.

mod file;
mod hostfile;
pub mod local;
mod output;
mod process;
mod recipe;
pub mod slurm;
mod standby;
mod worker;

use std::path::{Path, PathBuf};

use clap::Args;
use process_tree::scratch;
use sha2::{Digest, Sha256};
use wire::SpecError;
use wire::plan::{JOB_TOKEN, JOB_URL};
use wire::spec::{JobSpec, Kind};

use self::file::{File, LOCAL};
pub use self::file::{Kind as LauncherKind, Launcher, StartWorkers};
pub use self::process::{Event, Process};
use self::recipe::Task;
use self::standby::Standby;
pub use self::worker::find_worker;
use crate::model::JobId;
use crate::model::Launch;

#[derive(Clone, Debug, Args)]
pub struct LaunchOptions {
    /// How a job's master and workers are started, unless its launcher says
    #[arg(
        long,
        env = "GATHERBOARD_START_WORKERS",
        value_enum,
        default_value = "spawn"
    )]
    pub start_workers: StartWorkers,
    /// A TOML file of launchers, for host files and Slurm
    #[arg(long, env = "GATHERBOARD_LAUNCHERS", value_name = "FILE")]
    pub launchers: Option<PathBuf>,
}

/// In the name of the scratch folder of ranks that stand by, which belongs to no one job.
pub const NO_JOB: JobId = JobId(0);

pub struct Launchers {
    pub standby: Standby,
    file: File,
    worker: PathBuf,
    start_workers: StartWorkers,
}

/// A job that is about to start.
pub struct Request<'a> {
    pub id: JobId,
    pub spec: &'a JobSpec,
    /// Where the service is reached from its own host.
    pub service_url: &'a str,
    pub token: &'a str,
    pub data_dir: &'a Path,
    /// The hosts that its earlier launches lost.
    pub lost_hosts: &'a [String],
    /// Whether ranks that stand by will do.
    pub may_reuse: bool,
}

/// The data folder tells a job from those of other services on the host, which count from 1 too.
fn scratch_prefix(data_dir: &Path, id: JobId) -> String {
    let owner = Sha256::digest(data_dir.as_os_str().as_encoded_bytes());
    format!("gatherboard-{id}-{}-", hex::encode(&owner[..4]))
}

impl Launchers {
    /// `standby` is how many sets of ranks may wait for a job.
    pub fn load(options: &LaunchOptions, standby: usize) -> anyhow::Result<Self> {
        Ok(Self {
            standby: Standby::new(standby),
            file: File::load(options.launchers.as_deref())?,
            worker: find_worker()?,
            start_workers: options.start_workers,
        })
    }

    pub fn all(&self) -> impl Iterator<Item = (&str, &Launcher)> {
        let named = self.file.launchers.iter();
        named.map(|(name, launcher)| (name.as_str(), launcher))
    }

    pub fn start_workers(&self, launcher: &Launcher) -> StartWorkers {
        let forced = launcher.is_srun().then_some(StartWorkers::Together);
        forced
            .or(launcher.start_workers)
            .unwrap_or(self.start_workers)
    }

    fn choose(&self, spec: &JobSpec) -> Result<(&str, &Launcher), SpecError> {
        let name = spec.launcher.as_ref().or(self.file.default.as_ref());
        // Judging a recording takes no cluster.
        let name = (name.filter(|_| spec.recording.is_none())).map_or(LOCAL, String::as_str);
        let refuse = |message| SpecError::new("launcher", message);
        let (name, launcher) = self.all().find(|known| known.0 == name).ok_or_else(|| {
            let names = Vec::from_iter(self.all().map(|known| known.0)).join(", ");
            refuse(format!(
                "This service has no such launcher. Choose from: {names}."
            ))
        })?;
        let is_remote = launcher.kind != LauncherKind::Local;
        if spec.mpiexec.is_some() && is_remote {
            let message = format!(
                "The launcher `{name}` has its own command. Leave this out, or choose `{LOCAL}`."
            );
            return Err(SpecError::new("mpiexec", message));
        }
        if spec.kind == Kind::Trace && is_remote && launcher.shared_dir.is_none() {
            return Err(refuse(format!(
                "A trace needs a folder that every host shares, and the launcher `{name}` has none. \
                 Have its shared_dir set, or choose another launcher."
            )));
        }
        Ok((name, launcher))
    }

    /// Refuses a job that no launcher here can start.
    pub fn admit(&self, spec: &JobSpec) -> Result<(), SpecError> {
        self.choose(spec).map(drop)
    }

    /// Whether the job runs on the service's own machine.
    pub fn is_local(&self, spec: &JobSpec) -> bool {
        self.choose(spec)
            .is_ok_and(|(_, launcher)| launcher.kind == LauncherKind::Local)
    }

    fn can_stand_by(&self, launcher: &Launcher, spec: &JobSpec) -> bool {
        self.standby.most > 0
            && spec.kind == Kind::Run
            && spec.worker_ranks() <= standby::MOST_RANKS
            && launcher.can_stand_by()
    }

    fn standby_task(&self, launcher: &Launcher, ranks: u32, data_dir: &Path) -> Task {
        Task {
            stands_by: true,
            name: "gatherboard".into(),
            scratch_prefix: scratch_prefix(data_dir, NO_JOB),
            ranks,
            start_workers: Some(self.start_workers(launcher)),
            lost_hosts: Vec::new(),
            job: None,
        }
    }

    /// Starts ranks for a service's first job.
    pub async fn start_ahead(&self, data_dir: &Path) {
        let spec = JobSpec {
            ranks: Some(standby::first_size()),
            ..JobSpec::default()
        };
        self.start_ahead_for(&spec, data_dir).await;
    }

    /// Starts ranks for a job like this one, unless some wait that would do. If they cannot be
    /// started, the job itself will say why.
    pub async fn start_ahead_for(&self, spec: &JobSpec, data_dir: &Path) {
        let ranks = spec.worker_ranks();
        if let Ok((name, launcher)) = self.choose(spec)
            && self.can_stand_by(launcher, spec)
            && !self.standby.has(name, ranks)
            && let Ok(recipe) =
                (self.standby_task(launcher, ranks, data_dir)).recipe(launcher, &self.worker)
            && let Ok(process) = Process::start_ahead(
                recipe,
                Launch {
                    launcher: name.into(),
                    ..Launch::default()
                },
            )
        {
            self.standby.add(process).await;
        }
    }

    pub fn start(&self, job: &Request<'_>) -> anyhow::Result<(Process, Launch)> {
        let (name, launcher) = self
            .choose(job.spec)
            .map_err(|error| anyhow::anyhow!(error.message))?;
        let start_workers = (job.spec.kind != Kind::Trace).then(|| self.start_workers(launcher));
        let url = launcher.service_url.as_deref().unwrap_or(job.service_url);
        let url = format!("{}/master/{}", url.trim_end_matches('/'), job.id);
        let (ranks, stands_by) = (
            job.spec.worker_ranks(),
            self.can_stand_by(launcher, job.spec),
        );
        let task = match stands_by {
            true => self.standby_task(launcher, ranks, job.data_dir),
            false => Task {
                stands_by,
                name: format!("gatherboard-{}", job.id),
                scratch_prefix: scratch_prefix(job.data_dir, job.id),
                ranks,
                start_workers,
                lost_hosts: job.lost_hosts.to_vec(),
                job: Some([(JOB_URL, url.clone()), (JOB_TOKEN, job.token.into())]),
            },
        };
        let launch = Launch {
            launcher: name.into(),
            start_workers: start_workers.map(|way| way.as_str().into()),
            slurm_id: None,
            waiting: (launcher.kind == LauncherKind::Slurm)
                .then(|| "sbatch has not answered yet".into()),
        };
        // A fresh launch is what reports a full disk.
        if stands_by
            && job.may_reuse
            && !scratch::is_full(&std::env::temp_dir())
            && let Some(mut process) = self.standby.take(name, ranks)
            && process.give(&url, job.token).is_ok()
        {
            return Ok((process, launch));
        }
        let mut process = Process::start(task.recipe(launcher, &self.worker)?, launch.clone())?;
        process.give(&url, job.token)?;
        Ok((process, launch))
    }

    /// Removes the scratch folder of a job whose supervisor was killed along with its service.
    pub fn remove_scratch(&self, data_dir: &Path, id: JobId) {
        let prefix = scratch_prefix(data_dir, id);
        let shared = self.all().filter_map(|known| known.1.shared_dir.clone());
        let parents = shared.chain([std::env::temp_dir()]);
        for entry in parents.flat_map(std::fs::read_dir).flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(&prefix) {
                let _ = std::fs::remove_dir_all(entry.path());
            }
        }
    }

    /// Starts two workers with no job behind them. Slurm is only asked whether it would.
    pub fn trial(&self, launcher: &Launcher, way: StartWorkers) -> anyhow::Result<Process> {
        let task = Task {
            name: "gatherboard-doctor".into(),
            scratch_prefix: "gatherboard-doctor-".into(),
            ranks: 2,
            start_workers: Some(way),
            stands_by: false,
            lost_hosts: Vec::new(),
            job: None,
        };
        Process::start(task.recipe(launcher, &self.worker)?, Launch::default())
    }
}
