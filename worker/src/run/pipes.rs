//! A program's pipes, and a check of whether it read any of its stdin.

use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::AsRawFd;
use std::sync::{Arc, Mutex, PoisonError};

use super::pace::Pace;

/// The bytes written. It is locked across each write, which never blocks.
type Written = Arc<Mutex<u64>>;

pub struct StdinWriter(PipeWriter, Written, Pace);

/// A second reading end. Until it is dropped, writing waits even for a program that has gone.
pub struct ReadCheck(PipeReader, Written);

/// The reader is for the program.
pub fn stdin() -> io::Result<(PipeReader, StdinWriter, ReadCheck)> {
    let (reader, writer) = io::pipe()?;
    widen(&writer);
    // SAFETY: this fcntl touches no memory.
    unsafe { libc::fcntl(writer.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) };
    let written = Written::default();
    Ok((
        reader.try_clone()?,
        StdinWriter(writer, written.clone(), Pace::default()),
        ReadCheck(reader, written),
    ))
}

/// A larger pipe means fewer switches between the program and us. The kernel may refuse.
pub fn widen(pipe: &impl AsRawFd) {
    // SAFETY: this fcntl touches no memory.
    unsafe { libc::fcntl(pipe.as_raw_fd(), libc::F_SETPIPE_SZ, 256 << 10) };
}

/// How many bytes a pipe holds. It is two pages for a user who has too many pipes, and 0 for a file.
pub fn capacity(pipe: &impl AsRawFd) -> usize {
    // SAFETY: this fcntl touches no memory.
    unsafe { libc::fcntl(pipe.as_raw_fd(), libc::F_GETPIPE_SZ) }.max(0) as usize
}

/// Whether `event` comes within that many milliseconds; -1 waits for ever.
pub fn poll(file: &impl AsRawFd, event: i16, milliseconds: i32) -> bool {
    poll_all([Some(file)], event, milliseconds)[0]
}

/// For each of the files, whether `event` has come, once it has for any.
pub fn poll_all<const N: usize>(
    files: [Option<&impl AsRawFd>; N],
    event: i16,
    milliseconds: i32,
) -> [bool; N] {
    let mut wanted = files.map(|file| libc::pollfd {
        fd: file.map_or(-1, AsRawFd::as_raw_fd),
        events: event,
        revents: 0,
    });
    // SAFETY: `wanted` holds N valid entries.
    unsafe { libc::poll(wanted.as_mut_ptr(), N as libc::nfds_t, milliseconds) };
    wanted.map(|entry| entry.revents != 0)
}

impl Write for StdinWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.2.pause();
        loop {
            poll(&self.0, libc::POLLOUT, -1);
            let mut written = self.1.lock().unwrap_or_else(PoisonError::into_inner);
            match self.0.write(bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                outcome => {
                    let len = outcome?;
                    *written += len as u64;
                    // Only a program that has a full pipe to read loses nothing by a pause.
                    self.2.note(len, capacity(&self.0), len < bytes.len());
                    return Ok(len);
                }
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl ReadCheck {
    /// The bytes in the pipe, and all that were written to it.
    fn counts(&self) -> Option<(u64, u64)> {
        let written = self.1.lock().unwrap_or_else(PoisonError::into_inner);
        let mut waiting: libc::c_int = 0;
        // SAFETY: FIONREAD writes one int.
        let code = unsafe { libc::ioctl(self.0.as_raw_fd(), libc::FIONREAD, &mut waiting) };
        (code == 0).then_some((waiting as u64, *written))
    }

    pub fn nothing_was_read(&self) -> bool {
        self.counts()
            .is_some_and(|(waiting, written)| waiting == written)
    }

    /// Whether more may yet be written.
    pub fn is_open(&self) -> bool {
        Arc::strong_count(&self.1) > 1
    }

    pub fn all_was_read(&self) -> bool {
        self.counts().is_none_or(|(waiting, _)| waiting == 0)
    }
}
