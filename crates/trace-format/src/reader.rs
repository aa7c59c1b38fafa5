//! Reads one process's status file and log, while it runs or after it has died.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use crate::{MAGIC, MAX_SITES, Record, SEGMENT_BYTES, SiteTotals, Status, VERSION, Word};

/// The most that one call of `read` takes from the log.
const READ_BYTES: u64 = 16 << 10;

/// Why the rest of a log is not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    /// The status file is not the probe's.
    Foreign,
    /// It has this version of the format, which is not ours.
    Version(u64),
    Damaged,
}

pub struct Reader {
    /// The status file. The segments have its name, with their number as the extension.
    path: PathBuf,
    /// As of the last `refresh`.
    pub status: Status,
    /// How much of the log has been taken from disk.
    position: u64,
    /// The start of a record whose rest has not been read yet.
    partial: Vec<u8>,
    pub unreadable: Option<Unreadable>,
}

impl Reader {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            status: Status::default(),
            position: 0,
            partial: Vec::new(),
            unreadable: None,
        }
    }

    /// Opens the file anew each time, which is when a network file system looks for changes.
    fn words(&self, first: usize, count: usize) -> Option<Vec<u64>> {
        let mut bytes = vec![0; count * 8];
        let file = File::open(&self.path).ok()?;
        file.read_exact_at(&mut bytes, first as u64 * 8).ok()?;
        let words = bytes.as_chunks().0.iter();
        Some(words.map(|word| u64::from_le_bytes(*word)).collect())
    }

    /// Looks at the status again, and so learns how much of the log there is.
    pub fn refresh(&mut self) {
        let read = || Some(Status(self.words(0, Status::WORDS)?.try_into().ok()?));
        let (Some(first), Some(mut status)) = (read(), read()) else {
            return;
        };
        // The kernel may copy bytewise, and so tear a length that is being written. Two reads
        // are not torn alike, and the lesser is never too long.
        status[Word::Committed] = status[Word::Committed].min(first[Word::Committed]);
        match (status[Word::Magic], status[Word::Version]) {
            (MAGIC, VERSION) => self.status = status,
            // The probe has made the file, and is yet to fill it in.
            _ if status[Word::Committed] == 0 => {}
            (MAGIC, version) => self.unreadable = Some(Unreadable::Version(version)),
            _ => self.unreadable = Some(Unreadable::Foreign),
        }
    }

    /// The totals of the first `sites`.
    pub fn totals(&self, sites: usize) -> Vec<SiteTotals> {
        let words = self.words(Status::WORDS, SiteTotals::WORDS * sites.min(MAX_SITES));
        let words = words.unwrap_or_default();
        let sites = words.as_chunks().0.iter();
        sites.map(|&site| SiteTotals::from_words(site)).collect()
    }

    /// Whether the status tells of records that have not been read.
    pub fn is_behind(&self) -> bool {
        self.unreadable.is_none() && self.position < self.status[Word::Committed]
    }

    /// Takes the next records, deleting each segment once it is read. `None` if there are none yet.
    pub fn read(&mut self) -> Option<Vec<Record>> {
        self.is_behind().then_some(())?;
        let segment_bytes = SEGMENT_BYTES as u64;
        let (segment, offset) = (self.position / segment_bytes, self.position % segment_bytes);
        let length = (self.status[Word::Committed] - self.position)
            .min(segment_bytes - offset)
            .min(READ_BYTES);
        let path = self.path.with_extension(segment.to_string());
        let mut bytes = vec![0; length as usize];
        let file = File::open(&path).ok()?;
        file.read_exact_at(&mut bytes, offset).ok()?;
        self.partial.extend(bytes);

        let (mut rest, mut records) = (&self.partial[..], Vec::new());
        while let Some((size, body)) = rest.split_first_chunk()
            && let Some((body, after)) = body.split_at_checked(u32::from_le_bytes(*size) as usize)
        {
            if body.is_empty() {
                // Another host flushed its status ahead of its log: these bytes are read again later.
                let unread = (rest.len() as u64).min(length);
                self.partial = rest[..rest.len() - unread as usize].to_vec();
                self.position += length - unread;
                return (!records.is_empty()).then_some(records);
            }
            let Ok((record, [])) = postcard::take_from_bytes(body) else {
                self.unreadable = Some(Unreadable::Damaged);
                break;
            };
            records.push(record);
            rest = after;
        }
        self.partial = rest.to_vec();
        self.position += length;
        if offset + length == segment_bytes {
            // A segment left behind costs only space.
            let _ = fs::remove_file(path);
        }
        Some(records)
    }
}
