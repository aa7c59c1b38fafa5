//! Runs one command and, when that ends or the service lets go, ends all that it started.
//!
//! MPI gives every rank its own process group, so no group signal reaches them all. As a
//! subreaper this process inherits each orphan, and kills only its own children: their ids
//! cannot be reused before it reaps them.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use anyhow::Context;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

#[derive(Debug, clap::Args)]
pub struct Supervise {
    /// A scratch folder to remove at the end
    #[arg(long)]
    remove: Option<PathBuf>,
    /// How long the command gets between SIGTERM and SIGKILL
    #[arg(long, default_value_t = 0)]
    grace_ms: u64,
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
        // SAFETY: this prctl only sets a flag of the process.
        unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) };
        let mut signals = signal_hook::iterator::Signals::new([SIGCHLD, SIGTERM, SIGINT, SIGHUP])?;
        let (wake, events) = mpsc::channel();
        let hang_up = wake.clone();
        thread::spawn(move || signals.forever().try_for_each(|signal| wake.send(signal)));
        thread::spawn(move || {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            hang_up.send(SIGHUP)
        });
        let child = Command::new(&self.command[0])
            .args(&self.command[1..])
            .stdin(Stdio::null())
            .spawn();
        let pid = child
            .with_context(|| format!("cannot start {}", self.command[0].display()))?
            .id()
            .cast_signed();
        let mut deadline: Option<Instant> = None;
        loop {
            let patience = deadline.map_or(Duration::MAX, |at| {
                at.saturating_duration_since(Instant::now())
            });
            match events.recv_timeout(patience) {
                Ok(SIGCHLD) => {
                    while let Some((ended, status)) = reap(libc::WNOHANG) {
                        if ended == pid {
                            return Ok(status);
                        }
                    }
                }
                Ok(_) if deadline.is_some() => {}
                Ok(_) if self.grace_ms > 0 => {
                    signal(pid, SIGTERM);
                    deadline = Some(Instant::now() + Duration::from_millis(self.grace_ms));
                }
                _ => return Ok(128 + libc::SIGKILL as u8),
            }
        }
    }
}

fn signal(child: i32, signal: i32) {
    // SAFETY: kill touches no memory.
    unsafe { libc::kill(child, signal) };
}

/// A child that has ended, with its status as a shell gives it.
fn reap(flags: i32) -> Option<(i32, u8)> {
    let mut status = 0;
    // SAFETY: `status` is a valid place to write.
    let pid = unsafe { libc::waitpid(-1, &mut status, flags) };
    let code = if libc::WIFSIGNALED(status) {
        128 + libc::WTERMSIG(status)
    } else {
        libc::WEXITSTATUS(status)
    };
    (pid > 0).then_some((pid, code as u8))
}

fn kill_descendants() {
    loop {
        let children = children();
        if children.is_empty() {
            return;
        }
        children
            .iter()
            .for_each(|&child| signal(child, libc::SIGKILL));
        reap(0);
        while reap(libc::WNOHANG).is_some() {}
    }
}

fn children() -> Vec<i32> {
    let own = std::process::id().to_string();
    let child = |entry: fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // After the name, which may hold anything, come the state and the parent.
        let rest = stat.rsplit(|&byte| byte == b')').next()?;
        (rest.split(|&byte| byte == b' ').nth(2)? == own.as_bytes()).then_some(pid)
    };
    fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(child)
        .collect()
}
