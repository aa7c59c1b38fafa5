//! Reads one process's status file and log, while it runs or after it has died.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use record::{Codec, Record, SEGMENT_BYTES, status};

pub struct Reader {
    /// The status file; the segments have its name, with their number as the extension.
    path: PathBuf,
    status: [u64; status::SITES],
    /// How much of the log has been taken from disk.
    position: u64,
    /// The start of a record whose rest has not been read yet.
    partial: Vec<u8>,
    pub damaged: bool,
}

impl Reader {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            status: [0; _],
            position: 0,
            partial: Vec::new(),
            damaged: false,
        }
    }

    /// Files are opened anew each time, which is when a network file system looks for changes.
    fn words(&self, first: usize, count: usize) -> Option<Vec<u64>> {
        let mut bytes = vec![0; count * 8];
        File::open(&self.path)
            .ok()?
            .read_exact_at(&mut bytes, first as u64 * 8)
            .ok()?;
        Some(
            bytes
                .as_chunks()
                .0
                .iter()
                .map(|word| u64::from_ne_bytes(*word))
                .collect(),
        )
    }

    pub fn refresh(&mut self) {
        // The kernel may copy bytewise, and so tear a word that is being written. A torn length never repeats.
        let read = || self.words(0, status::SITES);
        if let (Some(first), Some(mut second)) = (read(), read()) {
            second[status::COMMITTED] = second[status::COMMITTED].min(first[status::COMMITTED]);
            self.status.copy_from_slice(&second);
        }
    }

    /// One word of the status, as of the last `refresh`.
    pub fn get(&self, word: usize) -> u64 {
        self.status[word]
    }

    /// Calls, bytes and nanoseconds for each of the first `sites`.
    pub fn counters(&self, sites: usize) -> Vec<[u64; 3]> {
        self.words(status::SITES, 3 * sites.min(status::MAX_SITES))
            .unwrap_or_default()
            .as_chunks()
            .0
            .to_vec()
    }

    pub fn is_behind(&self) -> bool {
        !self.damaged && self.position < self.get(status::COMMITTED)
    }

    /// Takes the next stretch of the log, deleting a segment once it is read. `None` if there is none yet.
    pub fn next(&mut self) -> Option<Vec<Record>> {
        const STRETCH: u64 = 16 << 10;
        self.is_behind().then_some(())?;
        let segment_bytes = SEGMENT_BYTES as u64;
        let (segment, offset) = (self.position / segment_bytes, self.position % segment_bytes);
        let length = (self.get(status::COMMITTED) - self.position)
            .min(segment_bytes - offset)
            .min(STRETCH);
        let path = self.path.with_extension(segment.to_string());
        let mut bytes = vec![0; length as usize];
        File::open(&path)
            .ok()?
            .read_exact_at(&mut bytes, offset)
            .ok()?;
        self.partial.extend(bytes);

        let (mut rest, mut records) = (&self.partial[..], Vec::new());
        while let Some((size, body)) = rest.split_first_chunk()
            && let Some((mut body, after)) =
                body.split_at_checked(u32::from_le_bytes(*size) as usize)
        {
            if body.is_empty() {
                // Another host flushed its status ahead of its log: these bytes are read again later.
                let unread = (rest.len() as u64).min(length);
                self.partial = rest[..rest.len() - unread as usize].to_vec();
                self.position += length - unread;
                return (!records.is_empty()).then_some(records);
            }
            let Some(record) = Record::take(&mut body) else {
                self.damaged = true;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_cross_segments_and_those_read_are_deleted() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("one.status");
        let written: Vec<_> = (0..40_000)
            .map(|call| Record::Made { call, comm: 1 })
            .collect();
        let mut log = Vec::new();
        for record in &written {
            let mut body = Vec::new();
            record.put(&mut body);
            log.extend((body.len() as u32).to_le_bytes().into_iter().chain(body));
        }
        let mut words = [0; status::SITES * 8];
        words[..8].copy_from_slice(&(log.len() as u64).to_ne_bytes());
        fs::write(&path, words).unwrap();
        for (number, segment) in log.chunks(SEGMENT_BYTES).enumerate() {
            fs::write(path.with_extension(number.to_string()), segment).unwrap();
        }

        let mut reader = Reader::new(path);
        reader.refresh();
        let read: Vec<_> = std::iter::from_fn(|| reader.next()).flatten().collect();
        assert!(read == written && log.len() > 2 * SEGMENT_BYTES);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }
}
