//! Reads one process's status file and log, while it runs or after it has died.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::packed::{self, Cursor, PACKED_MAGIC, Unreadable};
use crate::{MAGIC, MAX_SITES, Record, SEGMENT_BYTES, SiteTotals, Status, VERSION, Word};

/// The most that one call of `read` takes from the log.
const READ_BYTES: u64 = 16 << 10;

pub struct Reader {
    /// The status file. The segments have its name, with their number as the extension.
    path: PathBuf,
    /// Whether a segment is deleted once it is read.
    deletes: bool,
    /// As of the last `refresh`.
    pub status: Status,
    /// How much of the log has been taken from disk.
    position: u64,
    /// The start of a record whose rest has not been read yet.
    partial: Vec<u8>,
    packed: Cursor,
    /// The segment that was unpacked last, and its number.
    unpacked: Option<(u64, Vec<u8>)>,
    pub unreadable: Option<Unreadable>,
}

/// Moves the whole records at the start of `bytes` to `records`. It stops at a length of 0, and gives `None` at a
/// record that makes no sense.
pub fn decode(bytes: &mut &[u8], records: &mut Vec<Record>) -> Option<()> {
    while let Some((size, body)) = bytes.split_first_chunk()
        && let Some((body, after)) = body.split_at_checked(u32::from_le_bytes(*size) as usize)
        && !body.is_empty()
    {
        let (record, surplus) = postcard::take_from_bytes(body).ok()?;
        surplus.is_empty().then(|| records.push(record))?;
        *bytes = after;
    }
    Some(())
}

impl Reader {
    /// A reader that leaves the files as they are.
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            deletes: false,
            status: Status::default(),
            position: 0,
            partial: Vec::new(),
            packed: Cursor::default(),
            unpacked: None,
            unreadable: None,
        }
    }

    /// With `deletes`, each segment goes once it is read.
    pub fn deleting(self, deletes: bool) -> Self {
        Self { deletes, ..self }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Opens the file anew each time, which is when a network file system looks for changes.
    fn words(&self, first: usize, count: usize) -> Result<Vec<u64>, Option<Unreadable>> {
        let (file, mut magic) = (packed::open(&self.path).ok_or(None)?, [0; 8]);
        file.read_exact_at(&mut magic, 0).map_err(|_| None)?;
        let mut bytes = vec![0; count * 8];
        if magic == PACKED_MAGIC.to_le_bytes() {
            let whole = packed::read(&self.path).ok_or(None)??;
            let part = whole.get(first * 8..(first + count) * 8);
            bytes.copy_from_slice(part.ok_or(Unreadable::Damaged)?);
        } else {
            (file.read_exact_at(&mut bytes, first as u64 * 8)).map_err(|_| None)?;
        }
        let words = bytes.as_chunks().0.iter();
        Ok(words.map(|word| u64::from_le_bytes(*word)).collect())
    }

    /// Looks at the status again, and so learns how much of the log there is.
    pub fn refresh(&mut self) {
        let read = || -> Result<Status, Option<Unreadable>> {
            let words = self.words(0, Status::WORDS)?;
            words.try_into().map(Status).map_err(|_| None)
        };
        let (first, mut status) = match (read(), read()) {
            (Ok(first), Ok(second)) => (first, second),
            (Err(why), _) | (_, Err(why)) => {
                self.unreadable = self.unreadable.or(why);
                return;
            }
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

    /// Whether the status tells of records that have not been read, or not to their end.
    pub fn is_behind(&self) -> bool {
        self.has_unread_bytes() || (self.unreadable.is_none() && !self.partial.is_empty())
    }

    fn has_unread_bytes(&self) -> bool {
        self.unreadable.is_none() && self.position < self.status[Word::Committed]
    }

    /// Part of a segment, from its own file or else from the packed log.
    fn bytes(&mut self, segment: u64, offset: u64, length: u64) -> Option<Vec<u8>> {
        if (self.unpacked.as_ref()).is_none_or(|(number, _)| *number != segment) {
            if let Some(file) = packed::open(&self.path.with_extension(segment.to_string())) {
                let mut bytes = vec![0; length as usize];
                return file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes);
            }
            let unpacked = self.packed.segment(&self.path, segment)?;
            let unpacked = unpacked.map_err(|why| self.unreadable = Some(why)).ok()?;
            self.unpacked = Some((segment, unpacked));
        }
        let (_, bytes) = self.unpacked.as_ref()?;
        (bytes.get(offset as usize..(offset + length) as usize)).map(Vec::from)
    }

    /// Takes the next records. `None` if there are none yet.
    pub fn read(&mut self) -> Option<Vec<Record>> {
        self.has_unread_bytes().then_some(())?;
        let segment_bytes = SEGMENT_BYTES as u64;
        let (segment, offset) = (self.position / segment_bytes, self.position % segment_bytes);
        let mut length = (self.status[Word::Committed] - self.position)
            .min(segment_bytes - offset)
            .min(READ_BYTES);
        let bytes = self.bytes(segment, offset, length)?;
        self.partial.extend(bytes);

        let (mut rest, mut records) = (
            &self.partial[..],
            Vec::with_capacity(self.partial.len() / 8),
        );
        if decode(&mut rest, &mut records).is_none() {
            self.unreadable = Some(Unreadable::Damaged);
        }
        let (decoded, is_unwritten) = (self.partial.len() - rest.len(), rest.starts_with(&[0; 4]));
        if is_unwritten {
            // Another host flushed its status ahead of its log: these bytes are read again later.
            let unread = (rest.len() as u64).min(length);
            self.partial.truncate(self.partial.len() - unread as usize);
            length -= unread;
        }
        self.partial.drain(..decoded);
        self.position += length;
        if self.deletes && offset + length == segment_bytes {
            // A segment left behind costs only space.
            let _ = fs::remove_file(self.path.with_extension(segment.to_string()));
        }
        (!is_unwritten || !records.is_empty()).then_some(records)
    }
}
