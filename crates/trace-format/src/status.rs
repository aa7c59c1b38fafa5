//! A process's status file: the words that change with every call.

use std::ops::{Index, IndexMut};
use std::path::{Path, PathBuf};

use crate::SiteId;

pub const STATUS_EXTENSION: &str = "status";
/// Sites beyond this many have no totals.
pub const MAX_SITES: usize = 8192;
pub const STATUS_WORDS: usize = Status::WORDS + SiteTotals::WORDS * MAX_SITES;
/// The value of [`Word::Lost`] once a recording has reached its size limit.
pub const LOST_AT_LIMIT: u64 = 2;

/// The file by which a reader lets a halted process go on. `halt` is the value of its [`Word::Halted`].
pub fn release_path(status: &Path, halt: u64) -> PathBuf {
    status.with_extension(format!("released-{halt}"))
}

/// The first words of the file, in order. Times are nanoseconds since MPI_Init returned.
#[derive(Clone, Copy, Debug)]
pub enum Word {
    Magic,
    Version,
    /// How many bytes of the log are whole records.
    Committed,
    /// Changes whenever a call starts or ends, but for tests that complete nothing.
    Epoch,
    /// When the process was last seen alive.
    Clock,
    /// One more than the site of the call in progress, or 0.
    Current,
    /// When that call began.
    Entered,
    /// Time inside calls that have returned.
    Waited,
    /// Set while the probe holds the process back from a harmful call. The value tells one halt from another.
    Halted,
    /// Set if records were lost, as on a full disk.
    Lost,
    /// Set if the process called `exit`, or returned from `main`.
    Exited,
}

/// Each [`Word`] at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status(pub [u64; Self::WORDS]);

impl Status {
    pub const WORDS: usize = Word::Exited as usize + 1;

    /// The site of the call in progress.
    pub fn current(&self) -> Option<SiteId> {
        Some(SiteId(self[Word::Current].checked_sub(1)? as u32))
    }
}

impl Index<Word> for Status {
    type Output = u64;

    fn index(&self, word: Word) -> &u64 {
        &self.0[word as usize]
    }
}

impl IndexMut<Word> for Status {
    fn index_mut(&mut self, word: Word) -> &mut u64 {
        &mut self.0[word as usize]
    }
}

/// One site's words, in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SiteTotals {
    pub calls: u64,
    pub bytes: u64,
    pub nanoseconds: u64,
}

impl SiteTotals {
    pub const WORDS: usize = 3;

    /// The index of the site's first word in the file.
    pub fn first_word(site: SiteId) -> usize {
        Status::WORDS + Self::WORDS * site.0 as usize
    }

    pub fn words(self) -> [u64; Self::WORDS] {
        [self.calls, self.bytes, self.nanoseconds]
    }

    pub fn from_words([calls, bytes, nanoseconds]: [u64; Self::WORDS]) -> Self {
        Self {
            // More could only be damage, and would overflow a sum over ranks and sites.
            calls: calls.min(1 << 40),
            bytes,
            nanoseconds,
        }
    }
}
