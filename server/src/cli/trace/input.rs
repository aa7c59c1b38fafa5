//! A traced program's stdin, which is the caller's.

use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, OwnedFd};

/// How long a pipe's writer gets to begin, where the input must be uploaded before the job starts.
const WRITER_START_MS: i32 = 1000;

/// A descriptor for the launcher's stdin, which child processes inherit.
pub fn inheritable() -> io::Result<OwnedFd> {
    let stdin = io::stdin();
    if !stdin.is_terminal() {
        return Ok(rustix::io::dup(stdin.as_fd())?);
    }
    // Only the terminal's foreground group may read it, and the launcher is in another.
    let (reader, mut writer) = io::pipe()?;
    // SAFETY: neither call takes a pointer.
    if unsafe { libc::tcgetpgrp(libc::STDIN_FILENO) == libc::getpgrp() } {
        std::thread::spawn(move || io::copy(&mut io::stdin(), &mut writer));
    }
    Ok(rustix::io::dup(reader)?)
}

/// Whether there is input to upload. A pipe that nobody writes to, as in many CI systems, has none.
pub fn is_given() -> bool {
    let mut stdin = libc::pollfd {
        fd: libc::STDIN_FILENO,
        events: libc::POLLIN,
        revents: 0,
    };
    // SAFETY: polls one descriptor.
    !io::stdin().is_terminal()
        && unsafe { libc::poll(&raw mut stdin, 1, WRITER_START_MS) } > 0
        && crate::cli::stdin::has_data()
}
