//! Ends all that a process started.
//!
//! MPI gives every rank its own process group, so no group signal reaches them all. A subreaper
//! inherits each orphan, and kills only its own children: their ids cannot be reused before it
//! reaps them.

use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::process::{self, Pid};
pub use rustix::process::{Signal, WaitOptions};

/// Makes this process the parent of every orphan among its descendants.
pub fn become_subreaper() {
    let _ = process::set_child_subreaper(Some(process::getpid()));
}

/// Has the kernel send `signal` to the command's process when the thread that starts it ends.
pub fn end_with_parent(command: &mut Command, signal: Signal) -> &mut Command {
    let parent = process::getpid();
    // SAFETY: between fork and exec this only makes system calls, and allocates nothing.
    unsafe {
        command.pre_exec(move || {
            process::set_parent_process_death_signal(Some(signal))?;
            match process::getppid() == Some(parent) {
                true => Ok(()),
                false => Err(rustix::io::Errno::SRCH.into()),
            }
        })
    }
}

pub fn signal(pid: i32, signal: Signal) {
    if let Some(pid) = Pid::from_raw(pid) {
        let _ = process::kill_process(pid, signal);
    }
}

/// A child that has ended, with its status as a shell gives it.
pub fn reap(options: WaitOptions) -> Option<(i32, u8)> {
    let (pid, status) = process::wait(options).ok()??;
    let status = ExitStatus::from_raw(status.as_raw());
    Some((pid.as_raw_pid(), shell_code(status)))
}

/// The exit code, or 128 plus the number of the signal that ended the process.
pub fn shell_code(status: ExitStatus) -> u8 {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    code.unwrap_or(1) as u8
}

pub fn kill_descendants() {
    loop {
        let children = children(std::process::id());
        if children.is_empty() {
            return;
        }
        for child in children {
            signal(child.pid, Signal::KILL);
        }
        reap(WaitOptions::empty());
        while reap(WaitOptions::NOHANG).is_some() {}
    }
}

/// How many processes below `ancestor` have not ended.
pub fn count_descendants(ancestor: u32) -> usize {
    let all = Vec::from_iter(processes().filter(|process| process.ended.is_none()));
    let (mut count, mut parents) = (0, vec![ancestor]);
    while let Some(parent) = parents.pop() {
        for child in all.iter().filter(|process| process.parent == parent) {
            parents.push(child.pid.cast_unsigned());
            count += 1;
        }
    }
    count
}

struct Child {
    pid: i32,
    parent: u32,
    /// Its status as a shell gives it, if it has ended.
    ended: Option<u8>,
}

fn children(parent: u32) -> Vec<Child> {
    processes().filter(|child| child.parent == parent).collect()
}

fn processes() -> impl Iterator<Item = Child> {
    let child = |entry: fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // After the name, which may hold anything, come the state and the parent. The 50th field
        // from there is the wait status.
        let rest = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        let fields: Vec<_> = rest.split_whitespace().collect();
        let status = fields.get(49).and_then(|status| status.parse().ok());
        let ended = status.filter(|_| fields[0] == "Z");
        let ended = ended.map(ExitStatus::from_raw).map(shell_code);
        let parent = fields.get(1)?.parse().ok()?;
        Some(Child { pid, parent, ended })
    };
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    processes.filter_map(child)
}

/// Notices a launcher that has hung after its ranks failed. Open MPI 4's `mpiexec` deadlocks in
/// its own shutdown after a few aborts in a hundred, and leaves the ranks unreaped.
pub struct HungLauncher {
    launcher: u32,
    last_check: Instant,
    failed_checks: u32,
}

impl HungLauncher {
    pub const PERIOD: Duration = Duration::from_secs(1);

    pub fn new(launcher: u32) -> Self {
        Self {
            launcher,
            last_check: Instant::now(),
            failed_checks: 0,
        }
    }

    /// A failed rank's status, once nothing but dead ranks has been seen four times running.
    pub fn check(&mut self) -> Option<u8> {
        if self.last_check.elapsed() < Self::PERIOD {
            return None;
        }
        self.last_check = Instant::now();
        let ended: Option<Vec<u8>> = children(self.launcher)
            .iter()
            .map(|child| child.ended)
            .collect();
        // The launcher ends the other ranks with these signals, so any other status is the cause.
        let is_launchers = |code: &u8| {
            [Signal::TERM.as_raw(), Signal::KILL.as_raw()].contains(&(i32::from(*code) - 128))
        };
        let failures = ended.into_iter().flatten().filter(|&code| code != 0);
        let failed = failures.min_by_key(is_launchers);
        self.failed_checks = if failed.is_some() {
            self.failed_checks + 1
        } else {
            0
        };
        failed.filter(|_| self.failed_checks >= 4)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_launcher_whose_ranks_are_all_dead_has_hung() {
        let scripts = [
            "(sleep 1; exit 3) & exec sleep 20",
            "(sleep 1; exit 3) & sleep 9 & exec sleep 20",
        ];
        let mut launchers =
            scripts.map(|script| Command::new("sh").args(["-c", script]).spawn().unwrap());
        let [mut hung, mut working] = launchers
            .each_ref()
            .map(|launcher| HungLauncher::new(launcher.id()));
        let mut looks = (0..7).map(|_| {
            std::thread::sleep(HungLauncher::PERIOD);
            assert_eq!(working.check(), None);
            hung.check()
        });
        assert_eq!(looks.find_map(|found| found), Some(3));
        for launcher in &mut launchers {
            launcher.kill().and_then(|()| launcher.wait()).unwrap();
        }
    }
}
