//! Submits a job with `sbatch`, and follows it. Following is the supervisor's part, so the job is
//! cancelled even if the service is killed.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use process_tree::Notice;

use super::file::Launcher;

/// Starts the comment that the script leaves. Its exit code follows.
const COMMENT: &str = "gatherboard exit ";
const SHORTEST_PAUSE: Duration = Duration::from_millis(300);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// How long a job that Slurm is ending gets to show why, once the service has let go.
const COMPLETING: Duration = Duration::from_secs(5);
const CANCEL_TRIES: usize = 3;

pub struct Batch<'a> {
    pub name: &'a str,
    pub tasks: u32,
    /// Where the script starts, on its node.
    pub folder: &'a Path,
    pub test_only: bool,
    pub command: Vec<OsString>,
}

impl Batch<'_> {
    /// Writes the script into `scratch`. Neither it nor the command holds any of a user's text.
    pub fn sbatch(&self, launcher: &Launcher, scratch: &Path) -> Result<Vec<OsString>> {
        let words = self.command.iter().map(|word| word.as_bytes());
        let command = String::from_utf8(shlex::bytes::try_join(words)?)?;
        let setup = launcher.setup.as_deref().unwrap_or_default();
        let script = include_str!("batch.sh")
            .replace("@MARK@", Notice::MARK)
            .replace("@COMMENT@", COMMENT)
            .replace("@LAUNCH@", &format!("{setup}\n  exec {command}"));
        let path = scratch.join("batch.sh");
        std::fs::write(&path, script)?;
        let valued = [
            ("job-name", Some(self.name.into())),
            ("ntasks", Some(self.tasks.to_string())),
            ("chdir", Some(self.folder.display().to_string())),
            ("partition", launcher.partition.clone()),
            ("account", launcher.account.clone()),
            ("time", launcher.time.clone()),
        ];
        let valued = valued
            .into_iter()
            .filter_map(|(key, value)| Some(format!("--{key}={}", value?)));
        // A job that Slurm started a second time would send its frames a second time.
        let fixed = [
            "sbatch",
            "--parsable",
            "--no-requeue",
            "--export=ALL",
            "--output=/dev/null",
        ];
        let words = (fixed.into_iter())
            .chain(self.test_only.then_some("--test-only"))
            .map(String::from)
            .chain(valued)
            .chain(launcher.sbatch_options.iter().flatten().cloned());
        Ok(words.map(OsString::from).chain([path.into()]).collect())
    }
}

/// A job's id, and its cluster where there are several.
struct Job {
    id: String,
    cluster: Option<String>,
}

#[derive(Debug, Default, PartialEq)]
struct Status {
    state: String,
    reason: String,
    limit: String,
    nodes: String,
    batch_host: String,
    comment: String,
}

/// Runs `sbatch`, and tells how its job does until that ends. `wait` sleeps, and returns early with
/// true if the job must be cancelled. The result is the launcher's exit code.
pub fn follow(sbatch: &[OsString], mut wait: impl FnMut(Duration) -> bool) -> Result<u8> {
    let job = match Job::submit(sbatch) {
        Ok(job) => job,
        Err(error) => {
            Notice::Failed(format!("{error:#}")).send();
            return Ok(1);
        }
    };
    let (mut told, mut changed) = (Vec::new(), Instant::now());
    let mut let_go: Option<Instant> = None;
    loop {
        let status = job.status();
        if let Some(code) = status
            .as_ref()
            .ok()
            .and_then(|status| status.conclude(&job.id))
        {
            return Ok(code);
        }
        let is_completing = status
            .as_ref()
            .is_ok_and(|status| status.state == "COMPLETING");
        if let_go.is_some_and(|since| !is_completing || since.elapsed() > COMPLETING) {
            job.cancel();
            return Ok(1);
        }
        // A controller that does not answer says nothing of the job, which may well be running.
        let notices = match status {
            Ok(status) => status.notices(&job.id),
            Err(error) if told.is_empty() => vec![Notice::Slurm {
                id: job.id.clone(),
                waiting: Some(format!("{error:#}")),
            }],
            Err(_) => told.clone(),
        };
        if notices != told {
            notices.iter().for_each(Notice::send);
            (told, changed) = (notices, Instant::now());
        }
        let pause = (changed.elapsed() / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        if wait(if is_completing && let_go.is_some() {
            SHORTEST_PAUSE
        } else {
            pause
        }) {
            let_go.get_or_insert_with(Instant::now);
        }
    }
}

/// Nobody reads this once the service is gone, which is no reason to stop.
fn relay(text: &str) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

impl Job {
    fn submit(sbatch: &[OsString]) -> Result<Self> {
        let mut command = Command::new(&sbatch[0]);
        let output = (command.args(&sbatch[1..]).stdin(Stdio::null()).output())
            .context("sbatch cannot be started. Is Slurm's client on the service's PATH?")?;
        relay(&String::from_utf8_lossy(&output.stderr));
        let answer = String::from_utf8_lossy(&output.stdout);
        // A site's wrapper may print more than the id.
        let job = answer.lines().rev().find_map(Self::parse);
        if job.is_none() {
            relay(&answer);
        }
        job.context("Slurm refused the job.")
    }

    fn parse(line: &str) -> Option<Self> {
        let mut parts = line.trim().splitn(2, ';');
        Some(Self {
            id: parts.next()?.parse::<u64>().ok()?.to_string(),
            cluster: parts.next().map(Into::into),
        })
    }

    fn ask(&self, program: &str, arguments: &[&str]) -> Result<String> {
        let mut command = Command::new(program);
        // These are filters, and could hide the job.
        for (name, _) in std::env::vars_os() {
            if name.as_bytes().starts_with(b"SQUEUE_") || name.as_bytes().starts_with(b"SCANCEL_") {
                command.env_remove(name);
            }
        }
        command.args(self.cluster.iter().map(|name| format!("--clusters={name}")));
        let output = (command.args(arguments).stdin(Stdio::null()).output())
            .with_context(|| format!("{program} cannot be started"))?;
        ensure!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr).trim()
        );
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }

    fn status(&self) -> Result<Status> {
        let format = "--format=%T|%r|%l|%N|%B|%k";
        match self.ask(
            "squeue",
            &["--noheader", "--states=all", format, "--jobs", &self.id],
        ) {
            Ok(answer) => Ok(answer.lines().find_map(Status::parse).unwrap_or_default()),
            Err(error) if error.to_string().contains("Invalid job id") => Ok(Status::default()),
            Err(error) => Err(error),
        }
    }

    fn cancel(&self) {
        for _ in 0..CANCEL_TRIES {
            match self.ask("scancel", &[&self.id]) {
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

impl Status {
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.splitn(6, '|').map(String::from);
        Some(Self {
            state: fields.next()?,
            reason: fields.next()?,
            limit: fields.next()?,
            nodes: fields.next()?,
            batch_host: fields.next()?,
            comment: fields.next()?,
        })
    }

    fn notices(&self, id: &str) -> Vec<Notice> {
        let waiting = self.waiting();
        let master = waiting
            .is_none()
            .then(|| Notice::MasterHost(self.batch_host.clone()));
        let id = id.into();
        master
            .into_iter()
            .chain([Notice::Slurm { id, waiting }])
            .collect()
    }

    fn waiting(&self) -> Option<String> {
        let meaning = match (self.state.as_str(), self.reason.as_str()) {
            ("RUNNING" | "COMPLETING" | "STAGE_OUT" | "SIGNALING" | "RESIZING", _) => return None,
            ("PENDING", "None") => return Some("Slurm has not scheduled it yet".into()),
            ("PENDING", "Resources") => "too few nodes are free",
            ("PENDING", "Priority") => "other jobs are ahead of it",
            ("PENDING", "PartitionDown" | "PartitionInactive") => "its partition is closed",
            ("PENDING", "PartitionTimeLimit") => "it asks for more time than its partition allows",
            ("PENDING", "PartitionConfig" | "PartitionNodeLimit") => {
                "it asks for more than its partition has"
            }
            ("PENDING", "JobHeldUser" | "JobHeldAdmin") => "it is held until `scontrol release`",
            ("PENDING", reason) => return Some(reason.into()),
            (state, _) => return Some(state.into()),
        };
        Some(format!("{} ({meaning})", self.reason))
    }

    /// Why Slurm ended the job, if it did.
    fn killed(&self) -> Option<String> {
        let meaning = match self.state.as_str() {
            "" => return Some("it is no longer in the queue; `sacct` may tell why".into()),
            "TIMEOUT" => format!(
                "it reached its time limit of {}. Raise the launcher's time",
                self.limit
            ),
            "CANCELLED" => "it was cancelled outside Gatherboard".into(),
            "OUT_OF_MEMORY" => {
                "it ran out of memory. Ask for more in the launcher's sbatch_options".into()
            }
            "NODE_FAIL" | "BOOT_FAIL" => format!("one of its nodes failed: {}", self.nodes),
            "PREEMPTED" => "another job took its nodes".into(),
            "DEADLINE" => "it could not finish by its deadline".into(),
            "FAILED" if !self.comment.starts_with(COMMENT) => {
                format!("its script failed on {} ({})", self.batch_host, self.reason)
            }
            _ => return None,
        };
        Some(format!("{}, {meaning}", self.state))
    }

    /// If the job has ended, tells how, and gives the launcher's exit code.
    fn conclude(&self, id: &str) -> Option<u8> {
        let killed = self.killed();
        if killed.is_none() && !["COMPLETED", "FAILED"].contains(&self.state.as_str()) {
            return None;
        }
        Notice::Slurm {
            id: id.into(),
            waiting: None,
        }
        .send();
        if let Some(why) = killed {
            Notice::Killed(format!("Slurm ended its job {id}: {why}.")).send();
        }
        let Some(left) = self.comment.strip_prefix(COMMENT) else {
            return Some(u8::from(self.state != "COMPLETED"));
        };
        let (code, said) = left.split_once('\t').unwrap_or((left, ""));
        relay(&said.replace('\t', "\n"));
        Some(code.parse().unwrap_or(1))
    }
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

    #[test]
    fn only_slurms_own_endings_are_its_reasons() {
        let killed = |line| Status::parse(line).unwrap().killed();
        assert_eq!(killed("RUNNING|None|5:00|n1|n1|(null)"), None);
        assert_eq!(
            killed("FAILED|NonZeroExitCode|5:00|n1|n1|gatherboard exit 1\ta|b"),
            None
        );
        assert_eq!(
            killed("NODE_FAIL|NodeDown|5:00|n[1-2]|n1|(null)").unwrap(),
            "NODE_FAIL, one of its nodes failed: n[1-2]"
        );
        assert_eq!(
            killed("FAILED|JobLaunchFailure|5:00|n1|n1|(null)").unwrap(),
            "FAILED, its script failed on n1 (JobLaunchFailure)"
        );
    }
}
