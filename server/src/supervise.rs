//! Runs one command and, when that ends or the service closes stdin, ends all that it started.
//!
//! Two processes do this, so that either can be killed. `gatherboard watch-launcher` runs the
//! command, and cleans up also when its parent dies. That parent, `gatherboard supervise`, only
//! waits, and cleans up if its child is killed.

use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use anyhow::Context;
use process_tree::tree::{
    HungLauncher, Signal, WaitOptions, become_subreaper, end_with_parent, kill_descendants, reap,
    shell_code, signal,
};
use process_tree::{Notice, scratch};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGKILL, SIGTERM};

use crate::launch::{local, slurm};

#[derive(Debug, clap::Args)]
pub struct Supervise {
    /// A scratch folder to remove at the end
    #[arg(long)]
    remove: Option<PathBuf>,
    /// How long the command gets between SIGTERM and SIGKILL
    #[arg(long, default_value_t = 0)]
    grace_ms: u64,
    /// The command is `sbatch`: follow its job, and cancel that at the end
    #[arg(long)]
    slurm: bool,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl Supervise {
    /// The outer process. Its child gets the same options.
    pub fn run(self) -> anyhow::Result<ExitCode> {
        become_subreaper();
        let mut watcher = Command::new("/proc/self/exe");
        watcher.arg0("gatherboard").arg("watch-launcher");
        watcher.args(std::env::args_os().skip(2));
        let status = end_with_parent(&mut watcher, Signal::HUP).status()?;
        if status.signal().is_some() {
            self.clean_up();
            if self.slurm {
                slurm::cancel(&self.command);
            }
        }
        Ok(shell_code(status).into())
    }

    /// The inner process. It stops the command when stdin closes, which it also does when the
    /// service is killed.
    pub fn watch_launcher(self) -> anyhow::Result<ExitCode> {
        // On a full disk MPI hangs or crashes, and a trace would lose its records.
        let status = match self.report_full_scratch() {
            true => Ok(1),
            false => self.watch(),
        };
        self.clean_up();
        status.map(ExitCode::from)
    }

    fn report_full_scratch(&self) -> bool {
        let full = self.remove.as_ref().filter(|dir| scratch::is_full(dir));
        full.inspect(|dir| Notice::Failed(scratch::full_message(dir)).send())
            .is_some()
    }

    fn clean_up(&self) {
        kill_descendants();
        if let Some(dir) = &self.remove {
            let _ = fs::remove_dir_all(dir);
        }
    }

    fn watch(&self) -> anyhow::Result<u8> {
        become_subreaper();
        let mut signals = signal_hook::iterator::Signals::new([SIGCHLD, SIGTERM, SIGINT, SIGHUP])?;
        let (wake, events) = mpsc::channel();
        let hang_up = wake.clone();
        thread::spawn(move || signals.forever().try_for_each(|signal| wake.send(signal)));
        thread::spawn(move || {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            hang_up.send(SIGHUP)
        });
        if self.slurm {
            return slurm::follow(&self.command, |pause| {
                let until = Instant::now() + pause;
                let left = || until.saturating_duration_since(Instant::now());
                std::iter::from_fn(|| events.recv_timeout(left()).ok())
                    .any(|signal| signal != SIGCHLD)
            });
        }
        let mut launcher = Command::new(&self.command[0]);
        launcher.args(&self.command[1..]).stdin(Stdio::null());
        local::reconcile_interfaces(&mut launcher);
        // Should both supervising processes be killed, the launcher still ends its ranks.
        let child = end_with_parent(&mut launcher, Signal::TERM).spawn();
        let pid = child
            .with_context(|| format!("cannot start {}", self.command[0].display()))?
            .id()
            .cast_signed();
        let mut hang = HungLauncher::new(pid.cast_unsigned());
        let mut deadline: Option<Instant> = None;
        loop {
            let timeout = deadline.map_or(HungLauncher::PERIOD, |at| {
                at.saturating_duration_since(Instant::now())
            });
            match events.recv_timeout(timeout) {
                Ok(SIGCHLD) => {
                    while let Some((ended, status)) = reap(WaitOptions::NOHANG) {
                        if ended == pid {
                            // A trace's collector exits with 0 even if its program failed.
                            self.report_full_scratch();
                            return Ok(status);
                        }
                    }
                }
                Err(mpsc::RecvTimeoutError::Timeout) if deadline.is_none() => {
                    // A command that gets a grace has work of its own after its children end.
                    if let Some(status) = hang.check().filter(|_| self.grace_ms == 0) {
                        return Ok(status);
                    }
                }
                Ok(_) if deadline.is_some() => {}
                Ok(_) if self.grace_ms > 0 => {
                    signal(pid, Signal::TERM);
                    deadline = Some(Instant::now() + Duration::from_millis(self.grace_ms));
                }
                _ => return Ok(128 + SIGKILL as u8),
            }
        }
    }
}
