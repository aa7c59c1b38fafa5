//! Ends all that a process started.
//!
//! MPI gives every rank its own process group, so no group signal reaches them all. A subreaper
//! inherits each orphan, and kills only its own children: their ids cannot be reused before it
//! reaps them.

use std::fs;
use std::time::{Duration, Instant};

pub fn adopt_orphans() {
    // SAFETY: this prctl only sets a flag of the process.
    unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) };
}

pub fn signal(child: i32, signal: i32) {
    // SAFETY: kill touches no memory.
    unsafe { libc::kill(child, signal) };
}

/// A child that has ended, with its status as a shell gives it.
pub fn reap(flags: i32) -> Option<(i32, u8)> {
    let mut status = 0;
    // SAFETY: `status` is a valid place to write.
    let pid = unsafe { libc::waitpid(-1, &mut status, flags) };
    (pid > 0).then_some((pid, shell_code(status)))
}

fn shell_code(status: i32) -> u8 {
    match libc::WIFSIGNALED(status) {
        true => 128 + libc::WTERMSIG(status) as u8,
        false => libc::WEXITSTATUS(status) as u8,
    }
}

pub fn kill_descendants() {
    loop {
        let children = children(std::process::id());
        if children.is_empty() {
            return;
        }
        children
            .iter()
            .for_each(|child| signal(child.pid, libc::SIGKILL));
        reap(0);
        while reap(libc::WNOHANG).is_some() {}
    }
}

struct Child {
    pid: i32,
    /// Its status as a shell gives it, if it has ended.
    ended: Option<u8>,
}

fn children(parent: u32) -> Vec<Child> {
    let parent = parent.to_string();
    let child = |entry: fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // After the name, which may hold anything, come the state and the parent. The 50th field
        // from there is the wait status.
        let rest = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        let fields: Vec<_> = rest.split_whitespace().collect();
        let status = fields.get(49).and_then(|status| status.parse().ok());
        let ended = status.filter(|_| fields[0] == "Z").map(shell_code);
        (*fields.get(1)? == parent).then_some(Child { pid, ended })
    };
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    processes.filter_map(child).collect()
}

/// Notices a launcher that has hung after its ranks failed. Open MPI 4's `mpiexec` deadlocks in
/// its own shutdown after a few aborts in a hundred, and leaves the ranks unreaped.
pub struct Hang {
    launcher: u32,
    looked: Instant,
    sightings: u32,
}

impl Hang {
    pub const PERIOD: Duration = Duration::from_secs(1);

    pub fn new(launcher: u32) -> Self {
        Self {
            launcher,
            looked: Instant::now(),
            sightings: 0,
        }
    }

    /// A failed rank's status, once nothing but dead ranks has been seen four times running.
    pub fn check(&mut self) -> Option<u8> {
        if self.looked.elapsed() < Self::PERIOD {
            return None;
        }
        self.looked = Instant::now();
        let ended: Option<Vec<u8>> = children(self.launcher)
            .iter()
            .map(|child| child.ended)
            .collect();
        let failed = ended.and_then(|codes| codes.into_iter().find(|&code| code != 0));
        self.sightings = if failed.is_some() {
            self.sightings + 1
        } else {
            0
        };
        failed.filter(|_| self.sightings >= 4)
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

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
            .map(|launcher| Hang::new(launcher.id()));
        let mut looks = (0..7).map(|_| {
            std::thread::sleep(Hang::PERIOD);
            assert_eq!(working.check(), None);
            hung.check()
        });
        assert_eq!(looks.find_map(|found| found), Some(3));
        for launcher in &mut launchers {
            launcher.kill().and_then(|()| launcher.wait()).unwrap();
        }
    }
}
