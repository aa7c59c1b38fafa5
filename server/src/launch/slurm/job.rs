//! Slurm's commands: `sbatch`, `squeue` and `scancel`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::status::{Status, relay};

const CANCEL_TRIES: usize = 3;
/// Defaults that would have `sbatch` answer only at the job's end, or run it many times.
const UNFIT_DEFAULTS: [&str; 2] = ["SBATCH_WAIT", "SBATCH_ARRAY_INX"];
/// What `sbatch` says when its request may have reached the controller, but no answer came back.
const NO_ANSWER: [&str; 4] = [
    "Socket timed out",
    "Zero Bytes were transmitted",
    "(receive failure)",
    "Message receive failure",
];

/// A job's id, and its cluster where there are several.
pub struct Job {
    pub id: String,
    cluster: Option<String>,
}

impl Job {
    /// None if Slurm did not answer, and so may or may not have queued the job.
    pub fn submit(sbatch: &[OsString]) -> Result<Option<Self>> {
        let mut command = Command::new(&sbatch[0]);
        for name in UNFIT_DEFAULTS {
            command.env_remove(name);
        }
        let output = (command.args(&sbatch[1..]).stdin(Stdio::null()).output())
            .context("sbatch cannot be started. Is Slurm's client on the service's PATH?")?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        relay(&complaint);
        let answer = String::from_utf8_lossy(&output.stdout);
        // A site's wrapper may print more than the id.
        let job = answer.lines().rev().find_map(Self::parse);
        if job.is_none() {
            relay(&answer);
            let was_killed = output.status.code().is_none();
            if !was_killed && !NO_ANSWER.iter().any(|words| complaint.contains(words)) {
                bail!("Slurm refused the job.");
            }
        }
        Ok(job)
    }

    /// Looks in the queue for the job that `sbatch` made. No other has its script's path.
    pub fn find(sbatch: &[OsString]) -> Result<Option<Self>> {
        let words = Vec::from_iter(sbatch.iter().map(|word| word.to_string_lossy()));
        let named = words
            .iter()
            .rev()
            .find_map(|word| word.strip_prefix("--clusters="));
        let clusters = named
            .map(String::from)
            .or(std::env::var("SBATCH_CLUSTERS").ok());
        let user = format!("--user={}", rustix::process::getuid().as_raw());
        let arguments = [
            "--noheader",
            "--all",
            "--states=all",
            "--format=%i|%o",
            &user,
        ];
        let mut cluster = None;
        for line in ask("squeue", clusters.as_deref(), &arguments)?.lines() {
            if let Some(name) = line.strip_prefix("CLUSTER: ") {
                cluster = Some(name.into());
            } else if let Some((id, script)) = line.split_once('|')
                && words.last().is_some_and(|own| own == script)
            {
                return Ok(Some(Self {
                    id: id.into(),
                    cluster,
                }));
            }
        }
        Ok(None)
    }

    fn parse(line: &str) -> Option<Self> {
        let mut parts = line.trim().splitn(2, ';');
        Some(Self {
            id: parts.next()?.parse::<u64>().ok()?.to_string(),
            cluster: parts.next().map(Into::into),
        })
    }

    pub fn status(&self) -> Result<Status> {
        let format = "--format=%T|%r|%l|%N|%B|%k";
        match ask(
            "squeue",
            self.cluster.as_deref(),
            &["--noheader", "--states=all", format, "--jobs", &self.id],
        ) {
            Ok(answer) => Ok(answer.lines().find_map(Status::parse).unwrap_or_default()),
            Err(error) if error.to_string().contains("Invalid job id") => Ok(Status::default()),
            Err(error) => Err(error),
        }
    }

    pub fn cancel(&self) {
        for _ in 0..CANCEL_TRIES {
            match ask("scancel", self.cluster.as_deref(), &[&self.id]) {
                Ok(_) => return,
                Err(error) => relay(&format!(
                    "Slurm job {} could not be cancelled: {error:#}",
                    self.id
                )),
            }
            std::thread::sleep(Duration::from_secs(1));
        }
    }
}

fn ask(program: &str, clusters: Option<&str>, arguments: &[&str]) -> Result<String> {
    let mut command = Command::new(program);
    // These are filters, and could hide the job.
    for (name, _) in std::env::vars_os() {
        if name.as_bytes().starts_with(b"SQUEUE_") || name.as_bytes().starts_with(b"SCANCEL_") {
            command.env_remove(name);
        }
    }
    command.args(clusters.map(|names| format!("--clusters={names}")));
    let output = (command.args(arguments).stdin(Stdio::null()).output())
        .with_context(|| format!("{program} cannot be started"))?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sbatch_may_name_a_cluster() {
        let job = Job::parse("4711;north").unwrap();
        assert_eq!(
            (job.id.as_str(), job.cluster.as_deref()),
            ("4711", Some("north"))
        );
        assert!(Job::parse("Welcome to the cluster").is_none());
    }
}
