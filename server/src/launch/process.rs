//! A launcher's command, running under a supervisor.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use tempfile::TempDir;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::{Child, ChildStdin, Command};

use super::local::Env;
use crate::store::Launch;

const KEPT_OUTPUT: usize = 32 << 10;

pub enum Event {
    /// The launch has moved on. While its `waiting` is set, the job's clocks stand still.
    Changed(Launch),
    /// Every process is gone. A sentence says how, for a job whose master did not.
    Exited(String),
}

pub struct Process {
    supervisor: Child,
    /// The supervisor ends everything when this closes.
    leash: Option<ChildStdin>,
    pipe: Option<pipe::Receiver>,
    output: Vec<u8>,
    _scratch: TempDir,
}

impl Process {
    pub fn start(
        command: &[OsString],
        env: &Env,
        scratch: TempDir,
        grace: Duration,
    ) -> anyhow::Result<Self> {
        let (reader, writer) = std::io::pipe()?;
        // This path holds even after an upgrade has replaced the binary.
        let mut supervisor = Command::new("/proc/self/exe");
        supervisor.arg0("gatherboard").args([
            "supervise",
            "--grace-ms",
            &grace.as_millis().to_string(),
            "--remove",
        ]);
        supervisor
            .arg(scratch.path())
            .arg("--")
            .args(command)
            .current_dir(scratch.path());
        for (name, _) in std::env::vars_os() {
            let text = name.to_string_lossy();
            if text == "DATABASE_URL" || text == "GATHERBOARD_TOKEN" || text == "PGPASSWORD" {
                supervisor.env_remove(name);
            }
        }
        supervisor.envs(env.iter().cloned()).process_group(0);
        let mut supervisor = supervisor
            .stdin(Stdio::piped())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()?;
        let pipe = Some(pipe::Receiver::from_owned_fd(reader.into())?);
        Ok(Self {
            leash: supervisor.stdin.take(),
            supervisor,
            pipe,
            output: Vec::new(),
            _scratch: scratch,
        })
    }

    /// Can be dropped and called again without loss.
    pub async fn next(&mut self) -> Event {
        let mut buffer = vec![0; 8192];
        let status = loop {
            let Some(pipe) = &mut self.pipe else {
                break self.supervisor.wait().await;
            };
            tokio::select! {
                biased;
                read = pipe.read(&mut buffer) => match read {
                    Ok(0) | Err(_) => self.pipe = None,
                    Ok(len) => self.output.extend(&buffer[..len.min(KEPT_OUTPUT - self.output.len())]),
                },
                status = self.supervisor.wait() => break status,
            }
        };
        let code = status
            .ok()
            .and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal)));
        let how = match code.unwrap_or(1) {
            code @ 129.. => format!("A process of the job was killed by signal {}", code - 128),
            code => format!("The launcher exited with code {code}"),
        };
        let output = self.output();
        let lines = output
            .lines()
            .map(str::trim)
            .filter(|line| !line.chars().all(|c| "-=".contains(c)));
        let said: String = lines
            .collect::<Vec<_>>()
            .join(" ")
            .chars()
            .take(900)
            .collect();
        Event::Exited(match said.is_empty() {
            true => format!("{how} before the job finished."),
            false => format!("{how} before the job finished: {said}"),
        })
    }

    /// Ends every process of the job, and waits until they are gone.
    pub async fn stop(&mut self) {
        self.leash = None;
        self.exited().await;
    }

    pub async fn exited(&mut self) {
        while !matches!(self.next().await, Event::Exited(_)) {}
    }

    /// The start of what the launcher and the master printed.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&self.output).into_owned()
    }
}
