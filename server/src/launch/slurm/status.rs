//! What `squeue` says of a job, and what that means for its user.

use std::io::Write;

use process_tree::Notice;

/// Starts the comment that the script leaves. Its exit code follows.
pub const COMMENT: &str = "gatherboard exit ";
/// Why a job ended that someone gave to `scancel`.
pub const CANCELLED: &str = "it was cancelled outside Gatherboard";

#[derive(Debug, Default, PartialEq)]
pub struct Status {
    pub state: String,
    reason: String,
    limit: String,
    nodes: String,
    batch_host: String,
    comment: String,
}

/// Nobody reads this once the service is gone, which is no reason to stop.
pub fn relay(text: &str) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

impl Status {
    pub fn parse(line: &str) -> Option<Self> {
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

    pub fn notices(&self, id: &str) -> Vec<Notice> {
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
            "CANCELLED" => CANCELLED.into(),
            "OUT_OF_MEMORY" => {
                "it ran out of memory. Ask for more in the launcher's sbatch_options".into()
            }
            "NODE_FAIL" | "BOOT_FAIL" => format!("one of its nodes failed: {}", self.nodes),
            "PREEMPTED" => "another job took its nodes".into(),
            "REVOKED" => "another cluster of the federation took it. Name one with --clusters= in the launcher's sbatch_options".into(),
            "LAUNCH_FAILED" | "RECONFIG_FAIL" => format!("it could not start on {}", self.nodes),
            "DEADLINE" => "it could not finish by its deadline".into(),
            "FAILED" if !self.comment.starts_with(COMMENT) => {
                format!("its script failed on {} ({})", self.batch_host, self.reason)
            }
            _ => return None,
        };
        Some(format!("{}, {meaning}", self.state))
    }

    /// If the job has ended, tells how, and gives the launcher's exit code.
    pub fn conclude(&self, id: &str) -> Option<u8> {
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
