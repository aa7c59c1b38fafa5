//! A program's pipes, and a check of whether it read any of its stdin.

use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::AsRawFd;
use std::sync::{Arc, Mutex, PoisonError};

/// The bytes written. It is locked across each write, which never blocks.
type Written = Arc<Mutex<u64>>;

pub struct StdinWriter(PipeWriter, Written);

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
        StdinWriter(writer, written.clone()),
        ReadCheck(reader, written),
    ))
}

/// A larger pipe means fewer switches between the program and us. The kernel may refuse.
pub fn widen(pipe: &impl AsRawFd) {
    // SAFETY: this fcntl touches no memory.
    unsafe { libc::fcntl(pipe.as_raw_fd(), libc::F_SETPIPE_SZ, 256 << 10) };
}

/// Whether `event` comes within that many milliseconds; -1 waits for ever.
pub fn poll(file: &impl AsRawFd, event: i16, milliseconds: i32) -> bool {
    let mut wanted = libc::pollfd {
        fd: file.as_raw_fd(),
        events: event,
        revents: 0,
    };
    // SAFETY: `wanted` is one valid entry.
    unsafe { libc::poll(&mut wanted, 1, milliseconds) != 0 }
}

impl Write for StdinWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            poll(&self.0, libc::POLLOUT, -1);
            let mut written = self.1.lock().unwrap_or_else(PoisonError::into_inner);
            match self.0.write(bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                outcome => return outcome.inspect(|&len| *written += len as u64),
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl ReadCheck {
    pub fn nothing_was_read(self) -> bool {
        let written = self.1.lock().unwrap_or_else(PoisonError::into_inner);
        let mut waiting: libc::c_int = 0;
        // SAFETY: FIONREAD writes one int.
        unsafe {
            libc::ioctl(self.0.as_raw_fd(), libc::FIONREAD, &mut waiting) == 0
                && waiting as u64 == *written
        }
    }
}
