//! Lines for the service, among whatever else a launcher prints.

use std::io::Write;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// The host of the job's master.
    MasterHost(String),
    /// The job cannot go on, and why.
    Failed(String),
    /// The cluster ended the job, and why. Whatever its processes then say is only an effect.
    Killed(String),
    /// Every rank has cleared up after its job, and waits for another.
    Idle,
    Slurm {
        id: String,
        waiting: Option<String>,
    },
}

impl Notice {
    pub const MARK: &str = "[gatherboard] ";

    fn line(&self) -> String {
        let text = match self {
            Self::MasterHost(host) => format!("master {host}"),
            Self::Failed(why) => format!("failed {why}"),
            Self::Killed(why) => format!("killed {why}"),
            Self::Idle => "idle now".into(),
            Self::Slurm { id, waiting } => {
                format!("slurm {id} {}", waiting.as_deref().unwrap_or_default())
            }
        };
        format!("{}{}\n", Self::MARK, text.replace(char::is_control, " "))
    }

    /// In one write, so that no other process's output splits it. Nobody may be listening.
    pub fn send(&self) {
        let _ = std::io::stderr().write_all(self.line().as_bytes());
    }

    /// A launcher may put a label ahead of each line.
    pub fn parse(line: &str) -> Option<Self> {
        let (kind, text) = line.split_once(Self::MARK)?.1.trim_end().split_once(' ')?;
        Some(match kind {
            "master" => Self::MasterHost(text.into()),
            "failed" => Self::Failed(text.into()),
            "killed" => Self::Killed(text.into()),
            "idle" => Self::Idle,
            "slurm" => {
                let (id, waiting) = text.split_once(' ').unwrap_or((text, ""));
                Self::Slurm {
                    id: id.into(),
                    waiting: (!waiting.is_empty()).then(|| waiting.into()),
                }
            }
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_notice_reads_back_behind_a_label() {
        let slurm = |waiting: Option<&str>| Notice::Slurm {
            id: "12".into(),
            waiting: waiting.map(Into::into),
        };
        for notice in [
            Notice::MasterHost("node1".into()),
            Notice::Failed("No spawn.".into()),
            Notice::Killed("Out of time.".into()),
            Notice::Idle,
            slurm(None),
            slurm(Some("Resources (no free nodes)")),
        ] {
            let line = format!("[1,0]<stderr>:{}", notice.line());
            assert_eq!(Notice::parse(&line), Some(notice));
        }
        assert_eq!(Notice::parse("ssh: master failed"), None);
    }

    #[test]
    fn a_notice_is_one_line() {
        let line = Notice::Failed("one\ntwo".into()).line();
        assert_eq!(line, "[gatherboard] failed one two\n");
    }
}
