//! Ends all that a process started.
//!
//! MPI gives every rank its own process group, so no group signal reaches them all. A subreaper
//! inherits each orphan, and kills only its own children: their ids cannot be reused before it
//! reaps them.

use std::fs;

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
    let code = if libc::WIFSIGNALED(status) {
        128 + libc::WTERMSIG(status)
    } else {
        libc::WEXITSTATUS(status)
    };
    (pid > 0).then_some((pid, code as u8))
}

pub fn kill_descendants() {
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
