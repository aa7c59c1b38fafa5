//! A file's bytes as rows of UTF-8, a window at a time.

use std::{
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    ops::ControlFlow,
};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};
use memchr::{memchr, memchr_iter, memrchr};

use super::{CleanError, Problem, sniff::Table};
use crate::{MAX_ROW_BYTES, excerpt, walk::Walker};

/// Small enough to stay in the processor's cache between reading, checking and walking.
const WINDOW: usize = 256 << 10;

const SAVE_AS_CSV: &str = "Save it as CSV.";
const UNPACK: &str = "Unpack it first.";
const NOT_TEXT: &[(&[u8], &str, &str)] = &[
    (
        b"PK\x03\x04",
        "a workbook or a zip archive",
        "Save it as CSV, or unpack it.",
    ),
    (b"\xD0\xCF\x11\xE0", "an Excel workbook", SAVE_AS_CSV),
    (b"PAR1\x15", "Parquet", SAVE_AS_CSV),
    (b"\x89HDF", "HDF5", "Save it as CSV or .npy."),
    (b"\x1F\x8B", "compressed with gzip", UNPACK),
    (b"\x28\xB5\x2F\xFD", "compressed with zstd", UNPACK),
    (b"\xFD7zXZ", "compressed with xz", UNPACK),
    (b"BZh91AY", "compressed with bzip2", UNPACK),
    (b"\x93NUMPY", "a NumPy array", "Use the format `binary`."),
    (b"\xFF\xFE\0\0", "UTF-32", "Save it as UTF-8."),
    (b"\0\0\xFE\xFF", "UTF-32", "Save it as UTF-8."),
];

/// How bytes become text.
#[derive(Clone, Copy, Debug)]
pub(super) struct Coding {
    /// `None` takes the bytes as they are.
    pub encoding: Option<&'static Encoding>,
    /// The length of the byte-order mark.
    pub bom: usize,
    pub cr_ends: bool,
}

impl Coding {
    /// Judges by the first bytes, and says whether they or the user settled the encoding.
    pub fn of<R: Read + Seek>(
        source: &mut R,
        named: Option<&'static Encoding>,
    ) -> Result<(Self, bool), CleanError> {
        let mut head = Vec::new();
        source.rewind()?;
        source.take(4096).read_to_end(&mut head)?;
        if let Some(&(_, kind, remedy)) =
            NOT_TEXT.iter().find(|(magic, ..)| head.starts_with(magic))
        {
            return Err(CleanError::NotText { kind, remedy });
        }
        let marked = Encoding::for_bom(&head);
        let known = marked
            .map(|(encoding, _)| encoding)
            .or(named)
            .or_else(|| unmarked_utf16(&head));
        let coding = Self {
            encoding: known.or(Some(UTF_8)),
            bom: marked.map_or(0, |(_, length)| length),
            cr_ends: false,
        };
        Ok((coding, known.is_some()))
    }

    /// Whether the text is the file's own bytes.
    pub fn is_plain(&self) -> bool {
        self.encoding.is_none_or(|encoding| encoding == UTF_8) && self.bom == 0 && !self.cr_ends
    }
}

/// Digits, delimiters and newlines leave a zero in every other byte of UTF-16.
fn unmarked_utf16(head: &[u8]) -> Option<&'static Encoding> {
    let pairs = head.as_chunks::<2>().0;
    let low_first = pairs
        .iter()
        .filter(|[low, high]| *low != 0 && *high == 0)
        .count();
    let high_first = pairs
        .iter()
        .filter(|[high, low]| *low != 0 && *high == 0)
        .count();
    let (encoding, most, fewest) = if low_first > high_first {
        (UTF_16LE, low_first, high_first)
    } else {
        (UTF_16BE, high_first, low_first)
    };
    (most >= 2 && most * 3 > pairs.len() && fewest * 8 < most).then_some(encoding)
}

/// Whether the file starts with more control bytes than any text has.
pub(super) fn looks_binary<R: Read + Seek>(source: &mut R) -> io::Result<bool> {
    let mut head = Vec::new();
    source.rewind()?;
    source.take(4096).read_to_end(&mut head)?;
    let is_control = |byte: &&u8| matches!(byte, 0..=8 | 14..=26);
    Ok(head.iter().filter(is_control).count() > 8 + head.len() / 32)
}

/// Any bytes decode as Windows-1252, so look for signs that the result would be nonsense: a run
/// of accented letters that no Western word has, or UTF-8 mixed in.
pub(super) fn check_western<R: Read + Seek>(source: &mut R) -> Result<(), CleanError> {
    source.rewind()?;
    let mut reader = BufReader::with_capacity(WINDOW, source);
    let (mut bytes, mut line, mut first_invalid, mut foreign) = (Vec::new(), 0, None, false);
    while (&mut reader)
        .take(MAX_ROW_BYTES as u64)
        .read_until(b'\n', &mut bytes)?
        > 0
    {
        line += 1;
        if !bytes.is_ascii() {
            if first_invalid.is_none() && str::from_utf8(&bytes).is_err() {
                first_invalid = Some((line, excerpt(&bytes)));
            }
            foreign |= bytes.split(u8::is_ascii).any(|run| {
                run.len() >= 4 || matches!(run, [0xC2 | 0xC3, 0x80..=0xBF] | [0xE2, 0x80..=0x82, _])
            });
        }
        if foreign && let Some((line, text)) = first_invalid {
            return Err(CleanError::Line {
                line,
                problem: Problem::UnknownEncoding { text },
            });
        }
        bytes.clear();
    }
    Ok(())
}

/// The start of the text.
pub(super) struct Sample {
    pub bytes: Vec<u8>,
    /// Whether the file ends here.
    pub whole: bool,
    pub first_line: u64,
}

pub(super) struct Row<'a> {
    /// Without its line end.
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

pub(super) struct Text<'a, R> {
    source: &'a mut R,
    coding: Coding,
    decoder: Option<Decoder>,
    raw: Vec<u8>,
    window: Vec<u8>,
    /// How much of the window is known to be UTF-8.
    checked: usize,
    /// The line on which the window starts.
    first_line: u64,
    eof: bool,
}

impl<'a, R: Read + Seek> Text<'a, R> {
    pub fn open(source: &'a mut R, coding: Coding) -> io::Result<Self> {
        source.seek(SeekFrom::Start(coding.bom as u64))?;
        let decoder = coding
            .encoding
            .filter(|&encoding| encoding != UTF_8)
            .map(Encoding::new_decoder_without_bom_handling);
        let (raw, window) = (Vec::new(), Vec::new());
        Ok(Self {
            source,
            coding,
            decoder,
            raw,
            window,
            checked: 0,
            first_line: 1,
            eof: false,
        })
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
        let mut walker = table.map(|table| Walker::new(table.delimiter));
        let mut any_crlf = false;
        loop {
            let (window, first_line) = (&self.window[..self.checked], self.first_line);
            let located = |start: usize, problem: fn(String) -> Problem| CleanError::Line {
                line: first_line + newlines(&window[..start]),
                problem: problem(excerpt(&window[start..])),
            };
            let too_long = |start| located(start, |text| Problem::TooLong { text });
            let mut emit = |start: usize, end: usize, fields: usize, ended: bool| {
                if end - start > MAX_ROW_BYTES {
                    return ControlFlow::Break(Stop::Error(Box::new(too_long(start))));
                }
                let mut body = &window[start..end - usize::from(ended)];
                let mut crlf = !ended && any_crlf;
                // Python on Windows writes CR CR LF unless it is told `newline=""`.
                while let [rest @ .., b'\r'] = body {
                    (body, crlf, any_crlf) = (rest, true, true);
                }
                match each(&Row {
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
        self.raw.clear();
        let target = if self.decoder.is_some() {
            &mut self.raw
        } else {
            &mut self.window
        };
        target.reserve(WINDOW);
        self.eof = self.source.take(WINDOW as u64).read_to_end(target)? < WINDOW;
        let mut valid = true;
        if let Some(decoder) = &mut self.decoder {
            let room = decoder.max_utf8_buffer_length_without_replacement(self.raw.len());
            self.window.resize(from + room.unwrap_or(4 * WINDOW), 0);
            let (result, _, written) = decoder.decode_to_utf8_without_replacement(
                &self.raw,
                &mut self.window[from..],
                self.eof,
            );
            self.window.truncate(from + written);
            valid = result == DecoderResult::InputEmpty;
        }
        if self.coding.cr_ends {
            self.window[from..]
                .iter_mut()
                .filter(|byte| **byte == b'\r')
                .for_each(|byte| *byte = b'\n');
        }
        if self.coding.encoding == Some(UTF_8) {
            self.checked += Encoding::utf8_valid_up_to(&self.window[self.checked..]);
            // The window may end inside a character.
            valid = self.window.len() - self.checked < if self.eof { 1 } else { 4 };
        } else {
            self.checked = self.window.len();
        }
        if valid {
            return Ok(());
        }
        let start = memrchr(b'\n', &self.window[..self.checked]).map_or(0, |at| at + 1);
        let rest = &self.window[start..];
        let problem = Problem::Undecodable {
            encoding: self.coding.encoding.unwrap_or(UTF_8).name(),
            text: excerpt(&rest[..memchr(b'\n', rest).unwrap_or(rest.len())]),
        };
        Err(CleanError::Line {
            line: self.first_line + newlines(&self.window[..start]),
            problem,
        })
    }
}

pub(super) fn newlines(bytes: &[u8]) -> u64 {
    memchr_iter(b'\n', bytes).count() as u64
}
