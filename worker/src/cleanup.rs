//! Clears up after a rank on a host that the service's supervisor cannot reach.
//!
//! Launchers end a rank with SIGKILL, which would leave its program running and its scratch folder
//! full. So the process that the launcher started only waits. It forks a second, in a session of its
//! own, which forks the rank. When the first or the rank ends, the second ends the rank's whole tree
//! and removes the folder.

use std::io;
use std::process::exit;

use anyhow::{Context, Result};
use process_tree::tree::{self, WaitOptions};
use process_tree::{Notice, host_name};

/// Returns only in the rank. The process must have no other thread yet.
pub fn enter() -> Result<()> {
    // SAFETY: the default action needs no handler. An ignored SIGCHLD would lose exit statuses.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    if fork(libc::SIGHUP)?.is_some() {
        exit(tree::reap(WaitOptions::empty()).map_or(1, |(_, status)| status.into()));
    }
    // SAFETY: the sets are plain numbers, and the calls only change this process's own state.
    let (awaited, before) = unsafe {
        let (mut awaited, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigemptyset(&mut awaited);
        for signal in [libc::SIGCHLD, libc::SIGHUP, libc::SIGINT, libc::SIGTERM] {
            libc::sigaddset(&mut awaited, signal);
        }
        libc::sigprocmask(libc::SIG_BLOCK, &awaited, &mut before);
        libc::setsid();
        (awaited, before)
    };
    tree::become_subreaper();
    // A launcher may bring along a TMPDIR that only the service's host has.
    let scratch = tempfile::TempDir::with_prefix("gatherboard-")
        .or_else(|_| tempfile::TempDir::with_prefix_in("gatherboard-", "/tmp"))
        .with_context(|| format!("Cannot make a scratch folder on {}", host_name()))?;
    let Some(rank) = fork(libc::SIGKILL)? else {
        // SAFETY: `before` is the set that the same call gave.
        unsafe { libc::sigprocmask(libc::SIG_SETMASK, &before, std::ptr::null_mut()) };
        let _ = tempfile::env::override_temp_dir(&scratch.keep());
        return Ok(());
    };
    let status = wait(rank, &awaited);
    tree::kill_descendants();
    drop(scratch);
    if let Some(status @ 129..) = status {
        let (host, signal) = (host_name(), status - 128);
        Notice::Failed(format!(
            "A rank on {host} was killed by signal {signal}. What was stored is kept as a partial result."
        ))
        .send();
    }
    exit(status.map_or(1, Into::into))
}

/// The child's id, or None in the child, which gets `signal` when its parent ends.
fn fork(signal: i32) -> io::Result<Option<i32>> {
    // SAFETY: with a single thread, the child is a whole copy. The other calls touch no memory.
    unsafe {
        let parent = libc::getpid();
        match libc::fork() {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                libc::prctl(libc::PR_SET_PDEATHSIG, signal);
                if libc::getppid() != parent {
                    libc::_exit(1);
                }
                Ok(None)
            }
            child => Ok(Some(child)),
        }
    }
}

/// The rank's status, or None if the launcher ended it first.
fn wait(rank: i32, awaited: &libc::sigset_t) -> Option<u8> {
    loop {
        let mut signal = 0;
        // SAFETY: both arguments are valid for the call.
        unsafe { libc::sigwait(awaited, &mut signal) };
        if signal != libc::SIGCHLD {
            return None;
        }
        while let Some((ended, status)) = tree::reap(WaitOptions::NOHANG) {
            if ended == rank {
                return Some(status);
            }
        }
    }
}
