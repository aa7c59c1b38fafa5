//! Turns a table as someone saved it into UTF-8 with commas and LF, as a stream, and says what
//! that changed. A clean file is read once and not copied.
//!
//! The steps are `file_type` (is it text?), `encoding`, `header` (the delimiter and where the table
//! starts) and `decimal`. Then `rows` reads each row. Unless `in_place` finds them all clean, `quotes`
//! checks each, `rewrite` spells it, and `changes` takes note.

mod changes;
mod decimal;
mod encoding;
mod error;
mod file_type;
mod header;
mod in_place;
mod quotes;
mod rewrite;
mod rows;

use std::io::{self, BufWriter, Read, Seek, Write};

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

pub use self::changes::Change;
pub use self::error::{CleanError, Problem};
use self::{
    changes::{ChangeLog, Reading},
    decimal::Decimals,
    rewrite::Rewriter,
    rows::{Decoding, Reader, Row, Stop, Table, is_empty_row},
};
use crate::{
    Format,
    dialect::{Detected, Overrides},
    excerpt,
    index::RowIndex,
};

#[derive(Debug)]
pub struct Cleaned<W> {
    pub detected: Detected,
    /// How the copy differs from the source.
    pub changes: Vec<Change>,
    /// Of the clean bytes.
    pub index: RowIndex,
    /// The clean bytes, or `None` if the source is clean as it is.
    pub copy: Option<W>,
}

/// Checks `source`, which is `csv` or `lines`, and writes a clean copy if it needs one.
/// `create` gives an empty place for the copy; it is called again if a copy must be restarted.
pub fn clean<R: Read + Seek + Send, W: Write>(
    source: &mut R,
    format: Format,
    overrides: &Overrides,
    mut create: impl FnMut() -> io::Result<W>,
) -> Result<Cleaned<W>, CleanError> {
    overrides.validate(format)?;
    let mut start = Vec::new();
    source.rewind()?;
    source.take(8).read_to_end(&mut start)?;
    file_type::require_text(&start)?;
    if overrides.verbatim {
        return verbatim(source);
    }
    let stated = encoding::stated(&start, overrides.encoding());
    let mut read_as = |source: &mut R, encoding, default: Option<_>| {
        let bom = Encoding::for_bom(&start).is_some();
        let reading = Reading {
            is_default_encoding: default.is_some(),
            other_encoding: default.flatten(),
            ..plan_reading(source, encoding, bom, format, overrides)?
        };
        clean_as(source, &reading, format, overrides, &mut create)
    };
    // A line can be found without decoding it, so its program can have bytes in any encoding.
    let is_lines = format == Format::Lines;
    match stated {
        Some(encoding) if is_lines && encoding == UTF_8 && overrides.encoding.is_some() => {
            read_as(source, None, None)
        }
        Some(encoding) => read_as(source, Some(encoding), None),
        None => match read_as(source, Some(UTF_8), None) {
            Err(CleanError::Line {
                problem: Problem::Undecodable { .. },
                ..
            }) => match encoding::check_default(source) {
                Err(CleanError::Line { .. }) if is_lines => read_as(source, None, None),
                other => read_as(source, Some(WINDOWS_1252), Some(other?)),
            },
            done => done,
        },
    }
}

/// Finds the lines of a file that is used byte for byte.
fn verbatim<W>(source: &mut (impl Read + Seek)) -> Result<Cleaned<W>, CleanError> {
    let decoding = Decoding {
        encoding: None,
        bom: false,
        cr_ends: false,
    };
    let mut index = RowIndex::new(Format::Lines);
    Reader::open(source, decoding)?.rows(None, |row| {
        index.push(row.raw.len());
        Ok(())
    })?;
    Ok(Cleaned {
        detected: Detected {
            encoding: "plain bytes".into(),
            ..Detected::default()
        },
        changes: Vec::new(),
        index,
        copy: None,
    })
}

/// Works out the line ends, the header, the delimiter and the decimal mark.
fn plan_reading(
    source: &mut (impl Read + Seek),
    encoding: Option<&'static Encoding>,
    bom: bool,
    format: Format,
    overrides: &Overrides,
) -> Result<Reading, CleanError> {
    let mut decoding = Decoding {
        encoding,
        bom,
        cr_ends: false,
    };
    let sample = Reader::open(source, decoding)?.sample()?;
    decoding.cr_ends = header::ends_lines_with_cr(&sample.bytes, format);
    let mut reading = Reading {
        decoding,
        is_default_encoding: false,
        other_encoding: None,
        table: None,
        skip_lines: overrides.skip_lines.unwrap_or(0),
        first_skipped: None,
        is_header_unsure: false,
        decimals: Decimals::default(),
    };
    if format != Format::Csv {
        return Ok(reading);
    }
    let mut reader = Reader::open(source, decoding)?;
    reader.skip_lines(reading.skip_lines)?;
    let sample = reader.sample()?;
    let header = header::find(&sample, overrides)?;
    let table = header.table;
    if overrides.skip_lines.is_none() {
        let lines = (1..=header.lines_above).zip(sample.bytes.split(|&byte| byte == b'\n'));
        reading.first_skipped = lines
            .filter(|(_, text)| !is_empty_row(text, table.delimiter))
            .map(|(line, text)| (line, excerpt(text)))
            .next();
    }
    reading.table = Some(table);
    reading.skip_lines += header.lines_above;
    reading.is_header_unsure = header.is_unsure;
    if overrides
        .decimal
        .map_or(table.delimiter != b',', |mark| mark == ',')
    {
        let mut counter = decimal::Counter::new(table);
        each_row(source, &reading, overrides, |row, _| {
            counter.add(row);
            Ok(())
        })?;
        reading.decimals = match overrides.decimal {
            Some(_) => counter.convert_all(),
            None => counter.decide()?,
        };
    }
    Ok(reading)
}

fn clean_as<W: Write>(
    source: &mut (impl Read + Seek + Send),
    reading: &Reading,
    format: Format,
    overrides: &Overrides,
    create: &mut impl FnMut() -> io::Result<W>,
) -> Result<Cleaned<W>, CleanError> {
    let detected = ChangeLog::default().detected(reading);
    let may_be_clean = reading.decoding.is_plain()
        && reading.skip_lines == 0
        && (detected.delimiter, detected.decimal) == (',', '.');
    if may_be_clean && let Some(index) = in_place::index(source, format, reading)? {
        return Ok(Cleaned {
            detected,
            changes: Vec::new(),
            index,
            copy: None,
        });
    }
    let mut copy = BufWriter::with_capacity(1 << 20, create()?);
    let mut index = RowIndex::new(format);
    let mut rewriter = Rewriter::new(reading.table, &reading.decimals.conversions);
    let log = each_row(source, reading, overrides, |row, log| {
        let body = rewriter.rewrite(row);
        log.note_row(row, body, reading);
        index.push(body.len() + 1);
        copy.write_all(body)?;
        Ok(copy.write_all(b"\n")?)
    })?;
    let copy = copy.into_inner().map_err(io::IntoInnerError::into_error)?;
    Ok(Cleaned {
        detected: log.detected(reading),
        changes: log.changes(reading),
        index,
        copy: Some(copy),
    })
}

/// Passes on the header and every row that is not empty, and notes what it dropped.
fn each_row(
    source: &mut (impl Read + Seek),
    reading: &Reading,
    overrides: &Overrides,
    mut each: impl FnMut(&Row, &mut ChangeLog) -> Result<(), Stop>,
) -> Result<ChangeLog, CleanError> {
    let mut log = ChangeLog::default();
    let mut reader = Reader::open(source, reading.decoding)?;
    reader.skip_lines(reading.skip_lines)?;
    // With commas, the program reads the same quotes as it would alone, however it takes them.
    let may_have_text_quotes = reading
        .table
        .filter(|table| overrides.quotes.is_none() && table.delimiter != b',' && table.fields > 1);
    reader.rows(reading.table, |row| {
        log.note_line_end(row);
        match may_have_text_quotes.and_then(|table| quotes::doubt(row, table)) {
            Some(quotes::Doubt::LikelyText) => {
                return Err(refuse(
                    row,
                    Problem::QuoteOrText {
                        text: excerpt(row.body),
                    },
                ));
            }
            Some(quotes::Doubt::PossiblyText) if log.doubtful_quote.is_none() => {
                log.doubtful_quote = Some((row.line(), excerpt(row.body)));
            }
            _ => {}
        }
        if is_kept(row, reading.table)? {
            return each(row, &mut log);
        }
        log.note_empty_row(row);
        Ok(())
    })?;
    Ok(log)
}

/// False for an empty row of a table, and an error for a ragged one.
#[inline]
fn is_kept(row: &Row, table: Option<Table>) -> Result<bool, Stop> {
    let Some(table) = table else { return Ok(true) };
    if is_empty_row(row.body, table.delimiter) {
        return Ok(false);
    }
    if row.fields != table.fields {
        let problem = Problem::Ragged {
            fields: row.fields,
            expected: table.fields,
            delimiter: table.delimiter.into(),
            text: excerpt(row.body),
        };
        return Err(refuse(row, problem));
    }
    Ok(true)
}

fn refuse(row: &Row, problem: Problem) -> Stop {
    let line = row.line();
    Stop::Error(Box::new(CleanError::Line { line, problem }))
}
