//! The status file: which call the process is in, and the time that it has spent in MPI.

use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use mpi_model::Bytes;
use trace_format::{MAGIC, MAX_SITES, STATUS_WORDS, SiteId, SiteTotals, VERSION, Word};

use super::mapping::Mapping;
use crate::lock;

pub struct StatusFile {
    pub(super) mapping: Mapping,
    started: Instant,
    /// The sites of all threads' calls that have not returned, in order of entry. Its lock covers the counters too.
    in_progress: Mutex<Vec<SiteId>>,
}

fn add(word: &AtomicU64, amount: u64) {
    word.store(
        word.load(Ordering::Relaxed).saturating_add(amount),
        Ordering::Release,
    );
}

impl StatusFile {
    pub fn create(path: &Path, remote: bool) -> Option<Self> {
        let file = Self {
            mapping: Mapping::create(path, STATUS_WORDS * 8, remote)?,
            started: Instant::now(),
            in_progress: Mutex::default(),
        };
        file.set(Word::Version, VERSION);
        file.set(Word::Magic, MAGIC);
        Some(file)
    }

    fn word(&self, word: Word) -> &AtomicU64 {
        &self.mapping.words()[word as usize]
    }

    pub fn get(&self, word: Word) -> u64 {
        self.word(word).load(Ordering::Acquire)
    }

    pub fn set(&self, word: Word, value: u64) {
        self.word(word).store(value, Ordering::Release);
    }

    fn count(&self, site: SiteId, more: SiteTotals) {
        if (site.0 as usize) < MAX_SITES {
            let words = &self.mapping.words()[SiteTotals::first_word(site)..];
            for (word, amount) in words.iter().zip(more.words()) {
                add(word, amount);
            }
        }
    }

    fn set_clock(&self) -> u64 {
        let now = self.started.elapsed().as_nanos() as u64;
        self.set(Word::Clock, now);
        now
    }

    /// Shows that the process is alive.
    pub fn tick(&self) {
        let _counters = lock(&self.in_progress);
        self.set_clock();
    }

    /// Notes the start of a call, and returns the time.
    pub fn enter(&self, site: SiteId, is_poll: bool) -> u64 {
        let mut sites = lock(&self.in_progress);
        let now = self.set_clock();
        if sites.is_empty() {
            self.set(Word::Entered, now);
        }
        sites.push(site);
        add(self.word(Word::Epoch), u64::from(!is_poll));
        self.set(Word::Current, u64::from(site.0) + 1);
        self.count(
            site,
            SiteTotals {
                calls: 1,
                ..SiteTotals::default()
            },
        );
        now
    }

    pub fn count_bytes(&self, site: SiteId, Bytes(bytes): Bytes) {
        let _counters = lock(&self.in_progress);
        self.count(
            site,
            SiteTotals {
                bytes: bytes as u64,
                ..SiteTotals::default()
            },
        );
    }

    /// Notes the end of a call that began at `since`, and returns the epoch.
    pub fn exit(&self, site: SiteId, since: u64, is_empty_poll: bool) -> u64 {
        let mut sites = lock(&self.in_progress);
        let now = self.set_clock();
        self.count(
            site,
            SiteTotals {
                nanoseconds: now - since,
                ..SiteTotals::default()
            },
        );
        if let Some(index) = sites.iter().rposition(|&other| other == site) {
            sites.remove(index);
        }
        self.set(
            Word::Current,
            sites.last().map_or(0, |outer| u64::from(outer.0) + 1),
        );
        if sites.is_empty() {
            add(self.word(Word::Waited), now - self.get(Word::Entered));
        }
        add(self.word(Word::Epoch), u64::from(!is_empty_poll));
        self.get(Word::Epoch)
    }
}
