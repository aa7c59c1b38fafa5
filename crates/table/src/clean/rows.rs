//! A file's bytes as rows of UTF-8, a window at a time.

use std::{
    io::{self, Read, Seek},
    ops::ControlFlow,
};

use encoding_rs::{Encoding, UTF_8};
use memchr::{memchr, memchr_iter, memmem, memrchr};

use super::{
    encoding::decode,
    error::{CleanError, Problem},
};
use crate::{MAX_ROW_BYTES, excerpt, walk::Walker, write::csv::quote};

/// Small enough to stay in the processor's cache between reading, checking and walking.
const WINDOW: usize = 256 << 10;

/// How a file's bytes become lines of text.
#[derive(Clone, Copy, Debug)]
pub(super) struct Decoding {
    /// `None` takes the bytes as they are.
    pub encoding: Option<&'static Encoding>,
    /// Whether a byte-order mark is dropped from the start.
    pub bom: bool,
    /// Whether lines end in a lone CR.
    pub cr_ends: bool,
}

impl Decoding {
    /// Whether the text is converted from another encoding.
    pub fn converts(&self) -> bool {
        self.encoding.is_some_and(|encoding| encoding != UTF_8)
    }

    /// Whether the text is the file's own bytes.
    pub fn is_plain(&self) -> bool {
        !self.converts() && !self.bom && !self.cr_ends
    }
}

/// How a table's rows are cut into cells.
#[derive(Clone, Copy, Debug)]
pub(super) struct Table {
    pub delimiter: u8,
    pub fields: usize,
    /// Whether a `"` at the start of a cell quotes it; otherwise it is text.
    pub quotes: bool,
}

/// Nothing but delimiters and white space (or DOS's end-of-file mark).
#[inline]
pub(super) fn is_empty_row(body: &[u8], delimiter: u8) -> bool {
    body.iter()
        .all(|&byte| byte == delimiter || matches!(byte, b' ' | b'\t' | b'\r' | 0x1A))
}

/// The start of the text.
pub(super) struct Sample {
    pub bytes: Vec<u8>,
    /// Whether the file ends here.
    pub whole: bool,
    pub first_line: u64,
}

pub(super) struct Row<'a> {
    /// As it stands in the text, with its line end.
    pub raw: &'a [u8],
    /// Without its line end. Where quotes are text, the cells that hold one are quoted here.
    pub body: &'a [u8],
    pub fields: usize,
    pub crlf: bool,
    /// False for a last row with no newline.
    pub ended: bool,
    before: &'a [u8],
    first_line: u64,
}

impl Row<'_> {
    pub fn line(&self) -> u64 {
        self.first_line + newlines(self.before)
    }
}

/// Why a pass over the rows ended before the file did.
pub(super) enum Stop {
    Early,
    Error(Box<CleanError>),
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Error(Box::new(error.into()))
    }
}

pub(super) struct Reader<'a> {
    source: Box<dyn Read + 'a>,
    decoding: Decoding,
    window: Vec<u8>,
    /// How much of the window is known to be well decoded.
    checked: usize,
    /// The line on which the window starts.
    first_line: u64,
    eof: bool,
}

impl<'a> Reader<'a> {
    pub fn open(source: &'a mut (impl Read + Seek), decoding: Decoding) -> io::Result<Self> {
        source.rewind()?;
        Ok(Self::new(source, decoding))
    }

    pub fn new(source: impl Read + 'a, decoding: Decoding) -> Self {
        Self {
            source: match decoding.converts() || decoding.bom {
                true => Box::new(decode(source, decoding.encoding.unwrap_or(UTF_8))),
                false => Box::new(source),
            },
            decoding,
            window: Vec::new(),
            checked: 0,
            first_line: 1,
            eof: false,
        }
    }

    /// Enough lines to judge the table by.
    pub fn sample(mut self) -> Result<Sample, CleanError> {
        let mut lines = newlines(&self.window);
        while !self.eof && (lines < 16 || self.window.len() < WINDOW / 4) {
            let from = self.window.len();
            if from > MAX_ROW_BYTES {
                break;
            }
            self.fill()?;
            lines += newlines(&self.window[from..]);
        }
        Ok(Sample {
            bytes: self.window,
            whole: self.eof,
            first_line: self.first_line,
        })
    }

    pub fn skip_lines(&mut self, count: u64) -> Result<(), CleanError> {
        while self.first_line <= count {
            let wanted = (count - self.first_line) as usize;
            if let Some(at) = memchr_iter(b'\n', &self.window[..self.checked]).nth(wanted) {
                self.consume(at + 1);
                break;
            }
            self.consume(self.checked);
            if self.eof {
                break;
            }
            self.fill()?;
        }
        Ok(())
    }

    /// Calls `each` on every record of a table, or else every line. False if it stopped early.
    #[inline]
    pub fn rows(
        mut self,
        table: Option<Table>,
        mut each: impl FnMut(&Row) -> Result<(), Stop>,
    ) -> Result<bool, CleanError> {
        let mut walker = table
            .filter(|table| table.quotes)
            .map(|table| Walker::new(table.delimiter));
        let unquoted = table.filter(|table| !table.quotes);
        let (mut any_crlf, mut quoted) = (false, Vec::new());
        loop {
            let (window, first_line) = (&self.window[..self.checked], self.first_line);
            let located = |start: usize, problem: fn(String) -> Problem| CleanError::Line {
                line: first_line + newlines(&window[..start]),
                problem: problem(excerpt(&window[start..])),
            };
            let too_long = |start| located(start, |text| Problem::TooLong { text });
            let mut emit = |start: usize, end: usize, mut fields: usize, ended: bool| {
                if end - start > MAX_ROW_BYTES {
                    return ControlFlow::Break(Stop::Error(Box::new(too_long(start))));
                }
                let mut body = &window[start..end - usize::from(ended)];
                let mut crlf = !ended && any_crlf;
                // Python on Windows writes CR CR LF unless it is told `newline=""`.
                while let [rest @ .., b'\r'] = body {
                    (body, crlf, any_crlf) = (rest, true, true);
                }
                if let Some(Table { delimiter, .. }) = unquoted {
                    fields = quote_cells(body, delimiter, &mut quoted);
                    body = &quoted;
                }
                match each(&Row {
                    raw: &window[start..end],
                    body,
                    fields,
                    crlf,
                    ended,
                    before: &window[..start],
                    first_line,
                }) {
                    Ok(()) => ControlFlow::Continue(()),
                    Err(stop) => ControlFlow::Break(stop),
                }
            };
            let mut done = 0;
            let mut flow = match &mut walker {
                Some(walker) => walker.walk(window, |record, fields| {
                    done = record.end;
                    emit(record.start, record.end, fields, true)
                }),
                None => memchr_iter(b'\n', window)
                    .try_for_each(|at| emit(std::mem::replace(&mut done, at + 1), at + 1, 1, true)),
            };
            if flow.is_continue() && self.eof && done < window.len() {
                match walker.as_ref().map_or(Some(1), Walker::unfinished_fields) {
                    Some(fields) => flow = emit(done, window.len(), fields, false),
                    None => return Err(located(done, |text| Problem::UnclosedQuote { text })),
                }
            }
            match flow {
                ControlFlow::Break(Stop::Early) => return Ok(false),
                ControlFlow::Break(Stop::Error(error)) => return Err(*error),
                _ if self.eof => return Ok(true),
                _ if window.len() - done > MAX_ROW_BYTES => return Err(too_long(done)),
                _ => {}
            }
            if let Some(walker) = &mut walker {
                walker.advance(done);
            }
            self.consume(done);
            self.fill()?;
        }
    }

    fn consume(&mut self, bytes: usize) {
        self.first_line += newlines(&self.window[..bytes]);
        self.window.drain(..bytes);
        self.checked -= bytes;
    }

    fn fill(&mut self) -> Result<(), CleanError> {
        let from = self.window.len();
        self.window.reserve(WINDOW);
        let mut next = self.source.by_ref().take(WINDOW as u64);
        self.eof = next.read_to_end(&mut self.window)? < WINDOW;
        if self.decoding.cr_ends {
            self.window[from..]
                .iter_mut()
                .filter(|byte| **byte == b'\r')
                .for_each(|byte| *byte = b'\n');
        }
        let Some(encoding) = self.decoding.encoding else {
            self.checked = self.window.len();
            return Ok(());
        };
        let fresh = &self.window[self.checked..];
        let replaced = (encoding != UTF_8)
            .then(|| memmem::find(fresh, "\u{fffd}".as_bytes()))
            .flatten();
        self.checked += replaced.unwrap_or_else(|| Encoding::utf8_valid_up_to(fresh));
        // The window may end inside a character.
        let valid =
            replaced.is_none() && self.window.len() - self.checked < if self.eof { 1 } else { 4 };
        if valid {
            return Ok(());
        }
        let start = memrchr(b'\n', &self.window[..self.checked]).map_or(0, |at| at + 1);
        let rest = &self.window[start..];
        let problem = Problem::Undecodable {
            encoding: encoding.name(),
            text: excerpt(&rest[..memchr(b'\n', rest).unwrap_or(rest.len())]),
        };
        Err(CleanError::Line {
            line: self.first_line + newlines(&self.window[..start]),
            problem,
        })
    }
}

/// Spells a line whose quotes are text so that a CSV reader keeps them, and counts its fields.
fn quote_cells(line: &[u8], delimiter: u8, out: &mut Vec<u8>) -> usize {
    out.clear();
    let mut fields = 0;
    for cell in line.split(|&byte| byte == delimiter) {
        out.extend((fields > 0).then_some(delimiter));
        match cell.starts_with(b"\"") {
            true => quote(cell, out),
            false => out.extend_from_slice(cell),
        }
        fields += 1;
    }
    fields
}

pub(super) fn newlines(bytes: &[u8]) -> u64 {
    memchr_iter(b'\n', bytes).count() as u64
}
