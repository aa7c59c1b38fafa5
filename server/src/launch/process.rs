//! A launcher's command, running under a supervisor.

use std::process::Stdio;
use std::time::Duration;

use process_tree::standby::{self, Handover};
use process_tree::tree::{count_descendants, shell_code};
use process_tree::{Notice, scratch};
use tempfile::TempDir;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::{Child, ChildStdin, Command};

use super::output::Output;
use super::recipe::Recipe;
use crate::model::Launch;

pub enum Event {
    /// The launch has moved on. While its `waiting` is set, the job's clocks stand still.
    Changed(Launch),
    /// The ranks have cleared up after their job, and wait for another.
    Idle,
    /// Every process is gone. A sentence says how, for a job whose master did not.
    Exited(String),
}

/// Below the supervisor, besides the workers: its second process, `mpiexec` and the master.
const OTHER_PROCESSES: usize = 3;

pub struct Process {
    supervisor: Child,
    /// The supervisor ends everything when this closes.
    stdin: Option<ChildStdin>,
    pipe: Option<pipe::Receiver>,
    output: Output,
    /// What the master's first word may take beyond the usual.
    pub slow_start: Duration,
    launch: Launch,
    pub master_host: Option<String>,
    failed: Option<String>,
    killed: Option<String>,
    scratch: TempDir,
    /// Where the ranks take job after job: how they are given one, and how many workers they are.
    standby: Option<(Handover, u32)>,
    is_idle: bool,
    /// Whether they were there before their job, and so may have died before it.
    pub stood_by: bool,
}

impl Process {
    pub(super) fn start(recipe: Recipe, launch: Launch) -> anyhow::Result<Self> {
        let handover =
            |workers| Handover::create(recipe.scratch.path()).map(|handover| (handover, workers));
        let standby = recipe.standby.map(handover).transpose()?;
        let (reader, writer) = std::io::pipe()?;
        // This path holds even after an upgrade has replaced the binary.
        let mut supervisor = Command::new("/proc/self/exe");
        supervisor
            .arg0("gatherboard")
            .args([
                "supervise",
                "--grace-ms",
                &recipe.grace.as_millis().to_string(),
            ])
            .args(recipe.slurm.then_some("--slurm"))
            .arg("--remove")
            .arg(recipe.scratch.path())
            .arg("--")
            .args(recipe.command)
            .current_dir(recipe.scratch.path());
        for name in ["DATABASE_URL", "GATHERBOARD_TOKEN", "PGPASSWORD"] {
            supervisor.env_remove(name);
        }
        // With no terminal, ssh fails with a message where it would have asked a question.
        // SAFETY: setsid is safe between fork and exec.
        unsafe {
            supervisor.pre_exec(|| {
                rustix::process::setsid()?;
                Ok(())
            });
        }
        let mut supervisor = supervisor
            .envs(recipe.env)
            .stdin(Stdio::piped())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()?;
        Ok(Self {
            stdin: supervisor.stdin.take(),
            supervisor,
            pipe: Some(pipe::Receiver::from_owned_fd(reader.into())?),
            output: Output::default(),
            slow_start: recipe.slow_start,
            launch,
            master_host: None,
            failed: None,
            killed: None,
            scratch: recipe.scratch,
            standby,
            is_idle: false,
            stood_by: false,
        })
    }

    /// Starts ranks that have no job yet.
    pub(super) fn start_ahead(recipe: Recipe, launch: Launch) -> anyhow::Result<Self> {
        Ok(Self {
            is_idle: true,
            ..Self::start(recipe, launch)?
        })
    }

    /// How many workers these ranks have for a job of that launcher, if they take job after job.
    pub(super) fn workers_for(&self, launcher: &str) -> Option<u32> {
        let (_, workers) = self.standby.as_ref()?;
        (self.launch.launcher == launcher).then_some(*workers)
    }

    /// Ranks that stand by are told of each job in this way. Others have theirs from their start.
    pub(super) fn give(&mut self, url: &str, token: &str) -> std::io::Result<()> {
        self.stood_by = std::mem::take(&mut self.is_idle);
        self.output = Output::default();
        (self.standby.as_mut()).map_or(Ok(()), |(handover, workers)| {
            handover.give(url, token, *workers)
        })
    }

    /// After a success: waits until the ranks exit or stand by. True if they can take another job,
    /// because no process or file of this one is left.
    pub(super) async fn clear_up(&mut self) -> bool {
        while !self.is_idle {
            if let Event::Exited(_) = self.next().await {
                return false;
            }
        }
        let (Some(supervisor), Some((_, workers))) = (self.supervisor.id(), &self.standby) else {
            return false;
        };
        let (expected, folder) = (
            *workers as usize + OTHER_PROCESSES,
            standby::job_folder(self.scratch.path()),
        );
        let is_clean = move || {
            count_descendants(supervisor) == expected && std::fs::remove_dir_all(folder).is_ok()
        };
        tokio::task::spawn_blocking(is_clean).await.unwrap_or(false)
    }

    pub(super) fn has_exited(&mut self) -> bool {
        !matches!(self.supervisor.try_wait(), Ok(None))
    }

    /// Can be dropped and called again without loss.
    pub async fn next(&mut self) -> Event {
        let (mut buffer, before, was_idle) = (vec![0; 8192], self.launch.clone(), self.is_idle);
        let status = loop {
            let Some(pipe) = &mut self.pipe else {
                break self.supervisor.wait().await;
            };
            tokio::select! {
                biased;
                read = pipe.read(&mut buffer) => match read {
                    Ok(0) | Err(_) => self.pipe = None,
                    Ok(len) => buffer[..len].iter().for_each(|&byte| self.take(byte)),
                },
                status = self.supervisor.wait() => break status,
            }
            if self.is_idle && !was_idle {
                return Event::Idle;
            }
            if self.launch != before {
                return Event::Changed(self.launch.clone());
            }
        };
        if let Some(why) = self.killed.as_ref().or(self.failed.as_ref()) {
            return Event::Exited(why.clone());
        }
        let how = match status.map_or(1, shell_code) {
            // Open MPI's code for this looks like a signal's.
            _ if self.output.quoted().contains("was unable to launch") => {
                "The launcher could not start a program".into()
            }
            code @ 129..=192 => format!("A process of the job was killed by signal {}", code - 128),
            code => format!("The launcher exited with code {code}"),
        };
        // MPICH does not say which host it lost.
        let job = match &self.master_host {
            Some(host) => format!("the job, whose master was on {host},"),
            None => "the job".into(),
        };
        Event::Exited(match self.output.quoted() {
            said if said.is_empty() => format!("{how} before {job} finished."),
            said => format!("{how} before {job} finished: {said}"),
        })
    }

    /// A short job can end before Slurm has told its id. This waits for that, and gives the launch if it did wait.
    pub async fn late_slurm_id(&mut self) -> Option<Launch> {
        while self.launch.waiting.is_some() && self.launch.slurm_id.is_none() {
            match self.next().await {
                Event::Changed(launch) if launch.slurm_id.is_some() => {
                    return Some(Launch {
                        waiting: None,
                        ..launch
                    });
                }
                Event::Exited(_) => break,
                _ => {}
            }
        }
        None
    }

    fn take(&mut self, byte: u8) {
        match self.output.push(byte) {
            Some(Notice::MasterHost(host)) => self.master_host = Some(host),
            Some(Notice::Slurm { id, waiting }) => {
                (self.launch.slurm_id, self.launch.waiting) = (Some(id), waiting);
            }
            Some(Notice::Failed(why)) => {
                self.failed.get_or_insert_with(|| self.output.after(&why));
                // A launcher that has lost a host may never exit by itself.
                self.stdin = None;
            }
            Some(Notice::Idle) => self.is_idle = true,
            Some(Notice::Killed(why)) => self.killed = Some(why),
            None => {}
        }
    }

    /// Ends every process of the job, and waits until they are gone.
    pub async fn stop(&mut self) {
        self.stdin = None;
        self.exited().await;
    }

    /// Waits until every process is gone, and says how.
    pub async fn exited(&mut self) -> String {
        loop {
            if let Event::Exited(how) = self.next().await {
                return how;
            }
        }
    }

    /// Says so if the disk of the job's scratch folder is full. Stopping the job removes the folder.
    pub fn full_scratch(&self) -> Option<String> {
        let folder = self.scratch.path();
        scratch::is_full(folder).then(|| scratch::full_message(folder))
    }

    /// Why the cluster ended the job, if it did. It is known once the job is stopped.
    pub fn cause(&self) -> Option<&str> {
        self.killed.as_deref()
    }

    /// Whether someone cancelled the job on the cluster, and so does not want it launched again.
    pub fn was_cancelled(&self) -> bool {
        self.cause()
            .is_some_and(|why| why.contains(super::slurm::CANCELLED))
    }

    pub fn unreachable_hosts(&self) -> Vec<String> {
        self.output.unreachable_hosts()
    }

    /// The summary of a job whose master the service has not heard for this long.
    pub fn silent(&self, seconds: u64) -> String {
        self.output.after(&match &self.master_host {
            Some(host) => format!(
                "The job's master, on {host}, was silent for {seconds} s: that host is down, or cannot reach the service."
            ),
            None => format!(
                "The job's master was silent for {seconds} s: it did not start, hangs, or cannot reach the service."
            ),
        })
    }

    /// The start of what the launcher and the master printed.
    pub fn output(&self) -> String {
        self.output.whole()
    }
}
