//! Tells a user who pipes data into a command that the program will not get it.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

/// Does `work`, and gives `advice` if data waits on stdin that none of the `uploads` takes.
pub fn unread<'a, T>(
    uploads: impl IntoIterator<Item = &'a PathBuf>,
    advice: &str,
    work: impl FnOnce() -> T,
) -> T {
    let mention = || {
        let waits = has_data();
        if waits {
            eprintln!("gatherboard: stdin is not forwarded to the program. {advice}");
        }
        waits
    };
    let settled = uploads.into_iter().any(|file| file.as_os_str() == "-") || mention();
    let outcome = work();
    // A pipe's writer may have been slower than our start.
    if !settled {
        mention();
    }
    outcome
}

/// It reads none, and never blocks.
pub fn has_data() -> bool {
    let mut waiting: libc::c_int = 0;
    // SAFETY: FIONREAD writes one int.
    let answered =
        unsafe { libc::ioctl(libc::STDIN_FILENO, libc::FIONREAD, &raw mut waiting) } == 0;
    answered && waiting != 0 && !io::stdin().is_terminal()
}
