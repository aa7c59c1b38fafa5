//! This process's status file and log. Both are shared mappings, so what is written survives any death.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use record::{Codec, Record, SEGMENT_BYTES, status};

struct Mapping {
    start: usize,
    bytes: usize,
    /// The collector is on another host, and sees only what is flushed.
    remote: bool,
}

impl Mapping {
    fn create(path: &Path, bytes: usize, remote: bool) -> Option<Self> {
        let file = File::options()
            .read(true)
            .write(true)
            .create_new(true)
            .open(path)
            .ok()?;
        let (descriptor, access) = (file.as_raw_fd(), libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: maps a new file whose space is reserved first, so that a full disk cannot fault a later store.
        let start = unsafe {
            if libc::posix_fallocate(descriptor, 0, bytes as libc::off_t) != 0 {
                return None;
            }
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

    fn flush(&self) {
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

pub struct Log {
    stem: PathBuf,
    status: Mapping,
    segment: Option<Mapping>,
    written: usize,
    scratch: Vec<u8>,
}

impl Log {
    pub fn create(folder: &Path, remote: bool) -> Option<Self> {
        // Process ids repeat across hosts and containers.
        let unique =
            std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::process::id());
        let stem = folder.join(format!("{unique:016x}"));
        let status = Mapping::create(
            &stem.with_extension(status::EXTENSION),
            status::WORDS * 8,
            remote,
        )?;
        Some(Self {
            stem,
            status,
            segment: None,
            written: 0,
            scratch: Vec::new(),
        })
    }

    fn word(&self, index: usize) -> &AtomicU64 {
        // SAFETY: the mapping is page-aligned, has this many words, and lives as long as `self`.
        let words = unsafe {
            std::slice::from_raw_parts(self.status.start as *const AtomicU64, status::WORDS)
        };
        &words[index]
    }

    pub fn get(&self, index: usize) -> u64 {
        self.word(index).load(Ordering::Relaxed)
    }

    pub fn set(&self, index: usize, value: u64) {
        self.word(index).store(value, Ordering::Release);
    }

    pub fn add(&self, index: usize, amount: u64) {
        self.set(index, self.get(index).saturating_add(amount));
    }

    /// Appends the record after its length. It may straddle segments.
    pub fn write(&mut self, record: &Record) {
        let mut bytes = std::mem::take(&mut self.scratch);
        bytes.clear();
        bytes.extend([0; 4]);
        record.put(&mut bytes);
        let length = bytes.len() as u32 - 4;
        bytes[..4].copy_from_slice(&length.to_le_bytes());
        if self.get(status::LOST) == 0 {
            match self.append(&bytes) {
                Some(()) => self.set(status::COMMITTED, self.written as u64),
                None => self.set(status::LOST, 1),
            }
        }
        self.scratch = bytes;
    }

    fn append(&mut self, mut bytes: &[u8]) -> Option<()> {
        while !bytes.is_empty() {
            let at = self.written % SEGMENT_BYTES;
            if at == 0 {
                let path = self
                    .stem
                    .with_extension((self.written / SEGMENT_BYTES).to_string());
                self.segment = Mapping::create(&path, SEGMENT_BYTES, self.status.remote);
            }
            let part = bytes.split_off(..bytes.len().min(SEGMENT_BYTES - at))?;
            // SAFETY: `part` was cut to fit the rest of the segment.
            unsafe {
                ((self.segment.as_ref()?.start + at) as *mut u8)
                    .copy_from(part.as_ptr(), part.len())
            };
            self.written += part.len();
        }
        Some(())
    }

    pub fn flush(&self) {
        self.segment
            .iter()
            .chain([&self.status])
            .for_each(Mapping::flush);
    }
}
