//! Submits a job with `sbatch`, and follows it. Following is the supervisor's part, so the job is
//! cancelled even if the service is killed.

mod job;
mod status;

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use process_tree::Notice;

use self::job::Job;
pub use self::status::CANCELLED;
use self::status::COMMENT;
use super::file::Launcher;

const SHORTEST_PAUSE: Duration = Duration::from_millis(300);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// How long a job that Slurm is ending gets to show why, once the service has let go.
const COMPLETING: Duration = Duration::from_secs(5);
/// How often a controller that answers again must lack a job, a second apart, before it counts as
/// not queued. The request may still lie in the controller's backlog.
const MISSES: u32 = 10;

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

/// Cancels the job that `sbatch` made, for a process that does not know its id.
pub fn cancel(sbatch: &[OsString]) {
    if let Ok(Some(job)) = Job::find(sbatch) {
        job.cancel();
    }
}

/// Where `sbatch` gets no answer, waits for the controller and asks whether it took the job.
fn submit(sbatch: &[OsString], wait: &mut impl FnMut(Duration) -> bool) -> Result<Job> {
    if let Some(job) = Job::submit(sbatch)? {
        return Ok(job);
    }
    let mut misses = 0;
    while misses < MISSES {
        if wait(Duration::from_secs(1)) {
            cancel(sbatch);
            bail!("The job was stopped before Slurm answered.");
        }
        match Job::find(sbatch) {
            Ok(Some(job)) => return Ok(job),
            Ok(None) => misses += 1,
            Err(_) => {}
        }
    }
    bail!("Slurm did not answer sbatch, and has not queued the job. Run it again.")
}

/// Runs `sbatch`, and tells how its job does until that ends. `wait` sleeps, and returns early with
/// true if the job must be cancelled. The result is the launcher's exit code.
pub fn follow(sbatch: &[OsString], mut wait: impl FnMut(Duration) -> bool) -> Result<u8> {
    let job = match submit(sbatch, &mut wait) {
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
            if told.is_empty() {
                let (id, waiting) = (job.id.clone(), None);
                Notice::Slurm { id, waiting }.send();
            }
            // A revoked job lives on in another cluster, where it cannot be followed.
            if status.is_ok_and(|status| status.state == "REVOKED") {
                job.cancel();
            }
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
