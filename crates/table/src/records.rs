//! Record boundaries and cells in a program's output, which is never altered.
//!
//! A blank line is a row where it can be one: in `lines`, and under a header of one column.
//! Elsewhere it is no row and no fault (`print(frame.to_csv())` ends with one); its bytes travel
//! with the record that follows it.

use std::{borrow::Cow, fmt, ops::ControlFlow};

use memchr::{memchr, memchr_iter, memrchr};

use crate::{Format, excerpt, walk::Walker};

/// A prefix of whole records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Scanned {
    pub bytes: usize,
    /// Counts a CSV header like any other record. Only blank lines at the very end of the output
    /// give bytes without rows.
    pub rows: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Ragged { fields: usize, expected: usize },
    UnclosedQuote,
}

/// A record that cannot be part of the table.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Malformed {
    /// From 1, below the header; 0 is the header.
    pub row: u64,
    pub fault: Fault,
    pub excerpt: String,
    /// The records of this call that came before it.
    pub good: Scanned,
}

impl fmt::Display for Malformed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.row {
            0 => write!(f, "the header")?,
            row => write!(f, "row {row}")?,
        }
        match self.fault {
            Fault::Ragged { fields, expected } => {
                let plural = if fields == 1 { "" } else { "s" };
                write!(
                    f,
                    " has {fields} field{plural}, but the header has {expected}"
                )?;
            }
            Fault::UnclosedQuote => write!(f, " opens a quote that is never closed")?,
        }
        write!(f, ": `{}`", self.excerpt)
    }
}

/// Cuts a stream at record ends as it arrives.
#[derive(Clone, Debug)]
pub struct Splitter {
    format: Format,
    walker: Walker,
    /// For `lines`: how much of the unfinished line is known to hold no newline.
    searched: usize,
    fields: Option<usize>,
    records: u64,
}

impl Splitter {
    /// `Format::Binary` has no record ends of its own; each byte then counts as a row.
    pub fn new(format: Format) -> Self {
        Self {
            format,
            walker: Walker::new(b','),
            searched: 0,
            fields: None,
            records: 0,
        }
    }

    /// For CSV rows whose header of `fields` fields has been taken off.
    pub fn below_header(fields: usize) -> Self {
        Self {
            fields: Some(fields),
            records: 1,
            ..Self::new(Format::Csv)
        }
    }

    /// The number of fields in the CSV header, once that is scanned.
    pub fn fields(&self) -> Option<usize> {
        self.fields
    }

    /// Takes up to `max_rows` whole records from the front of `buf`, which must start just after
    /// the bytes that the last call took. At `eof`, a last record needs no newline.
    pub fn scan(&mut self, buf: &[u8], max_rows: u64, eof: bool) -> Result<Scanned, Malformed> {
        match self.format {
            _ if max_rows == 0 => Ok(Scanned::default()),
            Format::Csv => self.scan_csv(buf, max_rows, eof),
            Format::Lines => Ok(self.scan_lines(buf, max_rows, eof)),
            Format::Binary => {
                let rows = max_rows.min(buf.len() as u64);
                Ok(Scanned {
                    bytes: rows as usize,
                    rows,
                })
            }
        }
    }

    fn scan_lines(&mut self, buf: &[u8], max_rows: u64, eof: bool) -> Scanned {
        let from = self.searched.min(buf.len());
        let fresh = &buf[from..];
        let mut taken = Scanned::default();
        if max_rows > fresh.len() as u64 {
            taken.rows = memchr_iter(b'\n', fresh).count() as u64;
            taken.bytes = memrchr(b'\n', fresh).map_or(0, |at| from + at + 1);
        } else {
            for at in memchr_iter(b'\n', fresh).take(max_rows as usize) {
                taken = Scanned {
                    bytes: from + at + 1,
                    rows: taken.rows + 1,
                };
            }
        }
        if taken.rows == max_rows {
            self.searched = 0;
            return taken;
        }
        if eof && taken.bytes < buf.len() {
            taken = Scanned {
                bytes: buf.len(),
                rows: taken.rows + 1,
            };
        }
        self.searched = buf.len() - taken.bytes;
        taken
    }

    fn scan_csv(&mut self, buf: &[u8], max_rows: u64, eof: bool) -> Result<Scanned, Malformed> {
        if self.walker.read() > buf.len() {
            self.walker = Walker::new(b',');
        }
        let mut taken = Scanned::default();
        let mut expected = self.fields;
        let mut judge = |start: usize, end: usize, fields: usize| {
            if expected != Some(fields) {
                match expected {
                    _ if is_blank(&buf[start..end]) => return ControlFlow::Continue(()),
                    None => expected = Some(fields),
                    Some(expected) => {
                        return ControlFlow::Break(Some((
                            start,
                            Fault::Ragged { fields, expected },
                        )));
                    }
                }
            }
            taken = Scanned {
                bytes: end,
                rows: taken.rows + 1,
            };
            if taken.rows == max_rows {
                ControlFlow::Break(None)
            } else {
                ControlFlow::Continue(())
            }
        };
        let mut flow = self.walker.walk(buf, |record, fields| {
            judge(record.start, record.end, fields)
        });
        let start = self.walker.start();
        if eof && flow.is_continue() {
            if start < buf.len() {
                flow = match self.walker.unfinished_fields() {
                    Some(fields) => judge(start, buf.len(), fields),
                    None => ControlFlow::Break(Some((start, Fault::UnclosedQuote))),
                };
            }
            if flow.is_continue() {
                taken.bytes = buf.len();
            }
        }
        self.fields = expected;
        self.records += taken.rows;
        if flow.is_continue() && !eof {
            self.walker.advance(taken.bytes);
        } else {
            self.walker = Walker::new(b',');
        }
        match flow {
            ControlFlow::Break(Some((start, fault))) => {
                let rest = &buf[start..];
                let line = &rest[..memchr(b'\n', rest).unwrap_or(rest.len())];
                Err(Malformed {
                    row: self.records,
                    fault,
                    excerpt: excerpt(line),
                    good: taken,
                })
            }
            _ => Ok(taken),
        }
    }
}

/// A record without its LF or CRLF.
#[inline]
pub fn trim_end(record: &[u8]) -> &[u8] {
    match record {
        [body @ .., b'\r', b'\n'] | [body @ .., b'\n'] => body,
        _ => record,
    }
}

#[inline]
pub fn is_blank(record: &[u8]) -> bool {
    trim_end(record).is_empty()
}

/// Every record of `bytes` with its line end, blank lines too: together they are `bytes`.
pub fn iter(format: Format, mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let end = match format {
            Format::Csv => Walker::new(b',')
                .walk(bytes, |record, _| ControlFlow::Break(record.end))
                .break_value(),
            Format::Lines => memchr(b'\n', bytes).map(|at| at + 1),
            Format::Binary => Some(bytes.len().min(1)),
        };
        let record;
        (record, bytes) = bytes.split_at(end.unwrap_or(bytes.len()));
        (!record.is_empty()).then_some(record)
    })
}

/// The records that [`Splitter`] counts as rows under a header of `columns` fields.
pub fn rows(format: Format, columns: usize, bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let blanks_count = format != Format::Csv || columns == 1;
    iter(format, bytes).filter(move |record| blanks_count || !is_blank(record))
}

/// The text of each cell of one CSV record, quotes removed.
pub fn cells(record: &[u8]) -> impl Iterator<Item = Cow<'_, [u8]>> {
    raw_cells(trim_end(record), b',').map(unquote)
}

/// The column names in a header as [`Splitter`] took it.
pub fn column_names(header: &[u8]) -> Vec<String> {
    iter(Format::Csv, header_record(header))
        .flat_map(cells)
        .map(|name| String::from_utf8_lossy(&name).into_owned())
        .collect()
}

/// Such a header without any byte-order mark or blank lines before it.
pub fn header_record(header: &[u8]) -> &[u8] {
    let header = header.strip_prefix(crate::walk::BOM).unwrap_or(header);
    let mut records = iter(Format::Csv, header);
    records.find(|record| !is_blank(record)).unwrap_or_default()
}

/// Each cell as it is spelled, in a record that has lost its line end.
#[inline]
pub(crate) fn raw_cells(record: &[u8], delimiter: u8) -> impl Iterator<Item = &[u8]> {
    let mut rest = Some(record);
    std::iter::from_fn(move || {
        let text = rest?;
        let from = if text.first() == Some(&b'"') {
            closing_quote(text)
        } else {
            0
        };
        let end = text[from..]
            .iter()
            .position(|&byte| byte == delimiter)
            .map(|at| from + at);
        rest = end.map(|end| &text[end + 1..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}

/// Where the quote that opens `cell` closes; the cell's length if it never does.
fn closing_quote(cell: &[u8]) -> usize {
    let mut from = 1;
    while let Some(at) = memchr(b'"', &cell[from..]) {
        if cell.get(from + at + 1) != Some(&b'"') {
            return from + at;
        }
        from += at + 2;
    }
    cell.len()
}

#[inline]
pub(crate) fn unquote(cell: &[u8]) -> Cow<'_, [u8]> {
    if cell.first() != Some(&b'"') {
        return Cow::Borrowed(cell);
    }
    let close = closing_quote(cell);
    let (inside, after) = (&cell[1..close], cell.get(close + 1..).unwrap_or_default());
    if after.is_empty() && memchr(b'"', inside).is_none() {
        return Cow::Borrowed(inside);
    }
    let mut text = Vec::with_capacity(cell.len());
    let mut bytes = inside.iter();
    while let Some(&byte) = bytes.next() {
        text.push(byte);
        if byte == b'"' {
            bytes.next();
        }
    }
    text.extend_from_slice(after);
    Cow::Owned(text)
}
