//! Runs one command and, when that ends or the service lets go, ends all that it started.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use anyhow::Context;
use process_tree::tree::{
    HungLauncher, Signal, WaitOptions, become_subreaper, kill_descendants, reap, signal,
};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGKILL, SIGTERM};

use crate::launch::slurm;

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
    /// Stops the command when stdin closes, which it also does when the service is killed.
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let status = self.watch();
        kill_descendants();
        if let Some(dir) = &self.remove {
            let _ = fs::remove_dir_all(dir);
        }
        status.map(ExitCode::from)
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
        let child = Command::new(&self.command[0])
            .args(&self.command[1..])
            .stdin(Stdio::null())
            .spawn();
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
