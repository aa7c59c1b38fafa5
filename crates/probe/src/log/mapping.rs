//! A file mapped into memory. What is stored in it survives any death of the process.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::atomic::AtomicU64;

pub struct Mapping {
    start: usize,
    bytes: usize,
    /// The collector is on another host, and sees only what is flushed.
    pub remote: bool,
}

impl Mapping {
    pub fn create(path: &Path, bytes: usize, remote: bool) -> Option<Self> {
        let file = File::create_new(path).ok()?;
        let (descriptor, access) = (file.as_raw_fd(), libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: maps a new file whose space is reserved first, so that a full disk cannot fault a later store.
        let start = unsafe {
            (libc::posix_fallocate(descriptor, 0, bytes as libc::off_t) == 0).then_some(())?;
            libc::mmap(
                std::ptr::null_mut(),
                bytes,
                access,
                libc::MAP_SHARED,
                descriptor,
                0,
            )
        };
        (start != libc::MAP_FAILED).then(|| Self {
            start: start as usize,
            bytes,
            remote,
        })
    }

    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: the mapping is page-aligned, and lives as long as `self`.
        unsafe { std::slice::from_raw_parts(self.start as *const AtomicU64, self.bytes / 8) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the range is this mapping, which no other process writes.
        unsafe { std::slice::from_raw_parts_mut(self.start as *mut u8, self.bytes) }
    }

    pub fn flush(&self) {
        if self.remote {
            // SAFETY: the range is this mapping.
            unsafe { libc::msync(self.start as _, self.bytes, libc::MS_SYNC) };
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        self.flush();
        // SAFETY: the range is this mapping, and nothing refers to it any more.
        unsafe { libc::munmap(self.start as _, self.bytes) };
    }
}
