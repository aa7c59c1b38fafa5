//! The command and the environment by which a launcher starts a job.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use process_tree::{FORWARDED_ENV, RankOptions, StandbyOptions};
use tempfile::TempDir;

use super::file::{Kind, Launcher, StartWorkers};
use super::local::{self, Env};
use super::{hostfile, slurm};

const LOST_AFTER_S: u32 = 30;
/// For a collector to report, or for `mpiexec` to end its ranks on other hosts.
const GRACE: Duration = Duration::from_secs(3);
/// On Linux, ssh takes over two minutes to give up on a silent host, and to say so.
const SLOW_START: Duration = Duration::from_secs(60);
/// Open MPI gives spawned workers only the variables that are named here, or by `-x`.
const ENV_LIST: &str = "OMPI_MCA_mca_base_env_list";

pub struct Task {
    pub name: String,
    pub scratch_prefix: String,
    pub ranks: u32,
    /// None for a trace, which has no master.
    pub start_workers: Option<StartWorkers>,
    /// Whether the ranks take job after job, and so are told of none at their start.
    pub stands_by: bool,
    /// A host file is used without these.
    pub lost_hosts: Vec<String>,
    /// The variables that lead to the job. None for the doctor's trial, and for ranks that stand by.
    pub job: Option<[(&'static str, String); 2]>,
}

pub struct Recipe {
    pub command: Vec<OsString>,
    pub env: Env,
    /// Where the command starts. It is removed at the end.
    pub scratch: TempDir,
    /// Between SIGTERM and SIGKILL.
    pub grace: Duration,
    /// What the master's first word may take beyond the usual.
    pub slow_start: Duration,
    /// The command is `sbatch`, and its job must be followed.
    pub slurm: bool,
    /// How many workers there are, if they take job after job.
    pub standby: Option<u32>,
}

impl Task {
    pub fn recipe(&self, launcher: &Launcher, own_worker: &Path) -> Result<Recipe> {
        let is_trace = self.start_workers.is_none();
        let shared = launcher.shared_dir.clone().filter(|_| is_trace);
        let parent = shared.unwrap_or_else(std::env::temp_dir);
        let scratch = local::scratch_folder(&self.scratch_prefix, &parent)?;
        let reduced = self.without_lost_hosts(launcher, scratch.path())?;
        let launcher = reduced.as_ref().unwrap_or(launcher);
        let worker = launcher.worker.as_deref().unwrap_or(own_worker);
        let mut command = match self.start_workers {
            Some(way) => self.ranks_command(launcher, worker, way, scratch.path()),
            None => {
                let collect = vec![collector(worker)?.into(), "collect".into(), "--".into()];
                [collect, launcher.mpiexec(self.ranks)].concat()
            }
        };
        if launcher.kind == Kind::Slurm {
            let batch = slurm::Batch {
                name: &self.name,
                tasks: self.ranks + u32::from(!is_trace),
                folder: if is_trace {
                    scratch.path()
                } else {
                    Path::new("/")
                },
                test_only: self.job.is_none(),
                command,
            };
            command = batch.sbatch(launcher, scratch.path())?;
        }
        let needs_grace = is_trace || launcher.kind != Kind::Local;
        Ok(Recipe {
            standby: self.stands_by.then_some(self.ranks),
            command,
            env: self.env(launcher, scratch.path())?,
            scratch,
            grace: if needs_grace { GRACE } else { Duration::ZERO },
            slow_start: if launcher.kind == Kind::Local {
                Duration::ZERO
            } else {
                SLOW_START
            },
            slurm: launcher.kind == Kind::Slurm && self.job.is_some(),
        })
    }

    /// The launcher with a host file in `scratch`, whose hosts take on the ranks of those that were lost.
    fn without_lost_hosts(&self, launcher: &Launcher, scratch: &Path) -> Result<Option<Launcher>> {
        let Some(path) = launcher
            .hostfile
            .as_ref()
            .filter(|_| !self.lost_hosts.is_empty())
        else {
            return Ok(None);
        };
        let Some(left) = hostfile::without(&std::fs::read_to_string(path)?, &self.lost_hosts)
        else {
            return Ok(None);
        };
        let (mut reduced, path) = (launcher.clone(), scratch.join("hosts"));
        std::fs::write(&path, left)?;
        reduced.hostfile = Some(path);
        for (name, value) in local::OVERSUBSCRIBE {
            reduced.env.entry(name.into()).or_insert(value.into());
        }
        Ok(Some(reduced))
    }

    fn ranks_command(
        &self,
        launcher: &Launcher,
        worker: &Path,
        way: StartWorkers,
        scratch: &Path,
    ) -> Vec<OsString> {
        let options = RankOptions {
            together: (way == StartWorkers::Together).then_some(self.ranks),
            doctor: self.job.is_none() && !self.stands_by,
            service_host: (launcher.kind != Kind::Local).then(process_tree::host_name),
            lost_after_s: launcher.lost_after_s(),
            standby: self.stands_by.then(|| StandbyOptions {
                folder: scratch.into(),
                workers: self.ranks,
            }),
        };
        let (mut command, role) = match way {
            StartWorkers::Spawn => (launcher.mpiexec(1), "master"),
            StartWorkers::Together => (launcher.mpiexec(self.ranks + 1), "together"),
        };
        if launcher.kind == Kind::Hostfile {
            // The other hosts do not have the folder that mpiexec starts in.
            command.extend(["-wdir".into(), "/".into()]);
        }
        if launcher.kind != Kind::Local && launcher.forwards_by_option() {
            command.extend(["-x".into(), FORWARDED_ENV.into()]);
        }
        command.push(worker.into());
        command.extend(options.arguments(role).into_iter().map(Into::into));
        command
    }

    fn env(&self, launcher: &Launcher, scratch: &Path) -> Result<Env> {
        let mut env = match launcher.kind {
            Kind::Local => local::mpi_env(scratch),
            Kind::Hostfile | Kind::Slurm => [local::common_env(), cluster_env(launcher)].concat(),
        };
        let mut own = launcher.env.clone();
        env.extend(own.iter().map(|(name, value)| (name.into(), value.into())));
        let job = self.job.iter().flatten().cloned();
        if launcher.kind == Kind::Local || self.start_workers.is_none() {
            env.extend(job.map(|(name, value)| (name.into(), value.into())));
        } else {
            own.extend(job.map(|(name, value)| (name.into(), value)));
            env.push((FORWARDED_ENV.into(), serde_json::to_string(&own)?.into()));
            if !launcher.forwards_by_option() {
                let listed = own.remove(ENV_LIST).or(std::env::var(ENV_LIST).ok());
                let names = Vec::from_iter(listed.into_iter().chain([FORWARDED_ENV.into()]));
                env.push((ENV_LIST.into(), names.join(";").into()));
            }
        }
        Ok(env)
    }
}

/// The `gatherboard` that collects a trace. The one that was installed with the launcher's worker is
/// preferred, since the cluster's hosts have that.
fn collector(worker: &Path) -> Result<PathBuf> {
    match worker.canonicalize() {
        Ok(worker) => Ok(which::which(worker.with_file_name("gatherboard"))
            .or_else(|_| std::env::current_exe())?),
        // Only the cluster's nodes have that folder.
        Err(_) => Ok(worker.with_file_name("gatherboard")),
    }
}

fn cluster_env(launcher: &Launcher) -> Env {
    // Otherwise srun lets the other ranks wait for one that died.
    let mut env = local::unless_set([("SLURM_KILL_BAD_EXIT", "1")]);
    // A trace has no master to watch its hosts. This has Open MPI miss one in twice the time.
    if let seconds @ 1.. = launcher.lost_after_s() {
        let (idle, between) = (seconds.to_string(), seconds.div_ceil(3).to_string());
        env.extend(local::unless_set([
            ("OMPI_MCA_oob_tcp_keepalive_time", idle.as_str()),
            ("OMPI_MCA_oob_tcp_keepalive_intvl", &between),
            ("OMPI_MCA_oob_tcp_keepalive_probes", "3"),
        ]));
    }
    env
}

impl Launcher {
    /// Whether its ranks are sure to be on this host, with their files in the launch's scratch folder.
    pub(super) fn can_stand_by(&self) -> bool {
        self.kind == Kind::Local
            && self.command.is_none()
            && self.lost_after_s() == 0
            && !self.env.contains_key("TMPDIR")
    }

    fn lost_after_s(&self) -> u32 {
        let usual = if self.kind == Kind::Local {
            0
        } else {
            LOST_AFTER_S
        };
        self.lost_after_s.unwrap_or(usual)
    }

    /// Open MPI refuses to mix `-x` with its list of variables to forward.
    fn forwards_by_option(&self) -> bool {
        !self.is_srun() && self.command.iter().flatten().any(|word| word == "-x")
    }

    /// All that goes ahead of the program. Open MPI, MPICH and srun agree on these options.
    fn mpiexec(&self, processes: u32) -> Vec<OsString> {
        let mut words: Vec<OsString> = match &self.command {
            Some(command) => command.iter().map(Into::into).collect(),
            None => vec!["mpiexec".into()],
        };
        if let Some(hostfile) = &self.hostfile {
            words.extend(["--hostfile".into(), hostfile.into()]);
        }
        words.extend(["-n".into(), processes.to_string().into()]);
        words
    }
}
