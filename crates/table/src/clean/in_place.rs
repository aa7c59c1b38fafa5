//! Checks whether a file is clean as it is, and finds its rows meanwhile.
//!
//! A job cannot start until this is done, so the halves of a large file are checked side by side.

use std::{
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    ops::Range,
    sync::{Mutex, PoisonError},
};

use super::{
    changes::Reading,
    error::CleanError,
    is_kept,
    rows::{Reader, Stop},
};
use crate::{Format, MAX_ROW_BYTES, index::RowIndex};

const LARGE_BYTES: u64 = 4 << 20;

/// The index of a source that needs no change; `None` at the first sign that it does.
pub(super) fn index(
    source: &mut (impl Read + Seek + Send),
    format: Format,
    reading: &Reading,
) -> Result<Option<RowIndex>, CleanError> {
    let length = source.seek(SeekFrom::End(0))?;
    let source = &Mutex::new(source);
    let part = |left| Part { source, left };
    let mut last = [b'\n'];
    if length > 0 {
        part(length - 1..length).read_exact(&mut last)?;
    }
    if last != *b"\n" {
        return Ok(None);
    }
    if length >= LARGE_BYTES {
        let mut rest = BufReader::new(part(length / 2..length)).take(MAX_ROW_BYTES as u64);
        let middle = length / 2 + rest.skip_until(b'\n')? as u64;
        let halves = std::thread::scope(|scope| {
            // As lines, since it has no header.
            let second = scope.spawn(|| check(part(middle..length), Format::Lines, reading));
            (check(part(0..middle), format, reading), second.join())
        });
        // A first half that ends inside a quoted cell fails. The pass below settles that, and
        // gives any fault its line.
        if let (Ok(first), Ok(Ok(second))) = halves {
            let both = first.zip(second);
            return Ok(both.map(|(first, second)| first.followed_by(second)));
        }
    }
    check(part(0..length), format, reading)
}

fn check(
    part: impl Read,
    format: Format,
    reading: &Reading,
) -> Result<Option<RowIndex>, CleanError> {
    let mut index = RowIndex::new(format);
    // One column is read with a semicolon, so that a decimal comma stays in its cell.
    let bare_commas = reading.table.is_some_and(|table| table.delimiter != b',');
    let finished = Reader::new(part, reading.decoding).rows(reading.table, |row| {
        if row.raw.len() != row.body.len() + 1
            || row.crlf
            || !is_kept(row, reading.table)?
            || (bare_commas && row.body.contains(&b','))
        {
            return Err(Stop::Early);
        }
        index.push(row.raw.len());
        Ok(())
    })?;
    Ok(finished.then_some(index))
}

/// A range of a source that several threads read.
struct Part<'a, R> {
    source: &'a Mutex<R>,
    left: Range<u64>,
}

impl<R: Read + Seek> Read for Part<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut source = self.source.lock().unwrap_or_else(PoisonError::into_inner);
        source.seek(SeekFrom::Start(self.left.start))?;
        let most = self.left.end - self.left.start;
        let length = source.by_ref().take(most).read(buffer)?;
        self.left.start += length as u64;
        Ok(length)
    }
}
