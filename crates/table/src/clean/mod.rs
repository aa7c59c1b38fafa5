//! Turns a table as someone saved it into UTF-8 with commas and LF, as a stream.
//!
//! A clean file is read once and not copied. Cell text is never altered, but for decimal commas.

mod decimal;
mod error;
mod rewrite;
mod sniff;
mod text;

use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

pub use self::error::{CleanError, Problem};
use self::{
    rewrite::Rewriter,
    text::{Coding, Row, Stop, Text},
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
    /// Of the clean bytes.
    pub index: RowIndex,
    /// The clean bytes, or `None` if the source is clean as it is.
    pub copy: Option<W>,
}

/// Checks `source`, which is `csv` or `lines`, and writes a clean copy if it needs one.
/// `create` gives an empty place for the copy; it is called again if a copy must be restarted.
pub fn clean<R: Read + Seek, W: Write>(
    source: &mut R,
    format: Format,
    overrides: &Overrides,
    mut create: impl FnMut() -> io::Result<W>,
) -> Result<Cleaned<W>, CleanError> {
    overrides.validate(format)?;
    let (mut coding, certain) = Coding::of(source, overrides.encoding())?;
    if format == Format::Lines && coding.encoding == Some(UTF_8) && overrides.encoding.is_some() {
        coding.encoding = None;
    }
    loop {
        match clean_as(source, coding, format, overrides, &mut create) {
            Err(CleanError::Line {
                problem: Problem::Undecodable { .. },
                ..
            }) if !certain
                && coding.encoding == Some(UTF_8)
                && (format == Format::Lines || !text::looks_binary(source)?) =>
            {
                coding.encoding = match text::check_western(source) {
                    Ok(()) => Some(WINDOWS_1252),
                    // A line needs no decoding to be found, so the program can have the bytes.
                    Err(CleanError::Line { .. }) if format == Format::Lines => None,
                    Err(error) => return Err(error),
                };
            }
            Err(CleanError::Line { .. }) if !certain && text::looks_binary(source)? => {
                return Err(CleanError::NotText {
                    kind: "binary data",
                    remedy: "For raw numbers, give input.datatype.",
                });
            }
            done => return done,
        }
    }
}

/// How the rows of one file are read.
struct Reading {
    coding: Coding,
    /// `None` for lines.
    table: Option<sniff::Table>,
    skip_lines: u64,
    decimals: Vec<decimal::Change>,
}

fn clean_as<R: Read + Seek, W: Write>(
    source: &mut R,
    mut coding: Coding,
    format: Format,
    overrides: &Overrides,
    create: &mut impl FnMut() -> io::Result<W>,
) -> Result<Cleaned<W>, CleanError> {
    let mut sample = Text::open(source, coding)?.sample()?;
    coding.cr_ends = sniff::ends_lines_with_cr(&sample.bytes, format);
    if coding.cr_ends {
        sample = Text::open(source, coding)?.sample()?;
    }
    let mut reading = Reading {
        coding,
        table: None,
        skip_lines: overrides.skip_lines.unwrap_or(0),
        decimals: Vec::new(),
    };
    let mut detected = Detected {
        encoding: coding.encoding.map_or("plain bytes", Encoding::name).into(),
        bom: coding.bom > 0,
        carriage_returns: coding.cr_ends,
        ..Detected::default()
    };
    if format == Format::Csv {
        if let Some(skip) = overrides.skip_lines {
            let mut text = Text::open(source, coding)?;
            text.skip_lines(skip)?;
            sample = text.sample()?;
        }
        let table = sniff::table(&sample, overrides)?;
        reading.skip_lines += table.header_line;
        reading.table = Some(table);
        if overrides
            .decimal
            .map_or(table.delimiter != b',', |decimal| decimal == ',')
        {
            let mut survey = decimal::Survey::new(table);
            each_row(source, &reading, &mut Detected::default(), |row| {
                survey.add(row);
                Ok(())
            })?;
            reading.decimals = survey.decide(overrides.decimal.is_some())?;
        }
        if table.fields > 1 {
            detected.delimiter = table.delimiter.into();
        }
        if !reading.decimals.is_empty() {
            detected.decimal = ',';
        }
    }
    detected.skipped_lines = reading.skip_lines;

    let as_saved = coding.is_plain()
        && reading.skip_lines == 0
        && reading.decimals.is_empty()
        && detected.delimiter == ',';
    if as_saved && let Some(index) = index_in_place(source, format, &reading)? {
        return Ok(Cleaned {
            detected,
            index,
            copy: None,
        });
    }
    let mut copy = BufWriter::with_capacity(1 << 20, create()?);
    let mut index = RowIndex::new(format);
    let mut rewriter = Rewriter::new(reading.table, &reading.decimals);
    each_row(source, &reading, &mut detected, |row| {
        let body = rewriter.rewrite(row);
        index.push(body.len() + 1);
        copy.write_all(body)?;
        Ok(copy.write_all(b"\n")?)
    })?;
    let copy = copy.into_inner().map_err(io::IntoInnerError::into_error)?;
    Ok(Cleaned {
        detected,
        index,
        copy: Some(copy),
    })
}

/// The index of a source that needs no change; `None` at the first sign that it does.
fn index_in_place<R: Read + Seek>(
    source: &mut R,
    format: Format,
    reading: &Reading,
) -> Result<Option<RowIndex>, CleanError> {
    if source.seek(SeekFrom::End(0))? > 0 {
        let mut last = [0];
        source.seek(SeekFrom::End(-1))?;
        source.read_exact(&mut last)?;
        if last != *b"\n" {
            return Ok(None);
        }
    }
    let mut index = RowIndex::new(format);
    // One column is read with a semicolon, so that a decimal comma stays in its cell.
    let bare_commas = reading.table.is_some_and(|table| table.delimiter != b',');
    let finished = Text::open(source, reading.coding)?.rows(reading.table, |row| {
        if row.crlf || !is_kept(row, reading.table)? || (bare_commas && row.body.contains(&b',')) {
            return Err(Stop::Early);
        }
        index.push(row.body.len() + 1);
        Ok(())
    })?;
    Ok(finished.then_some(index))
}

/// Passes on the header and every row that is not empty, and notes what it dropped.
fn each_row<R: Read + Seek>(
    source: &mut R,
    reading: &Reading,
    detected: &mut Detected,
    mut each: impl FnMut(&Row) -> Result<(), Stop>,
) -> Result<(), CleanError> {
    let mut text = Text::open(source, reading.coding)?;
    text.skip_lines(reading.skip_lines)?;
    text.rows(reading.table, |row| {
        detected.carriage_returns |= row.crlf;
        detected.final_newline_added |= !row.ended;
        if is_kept(row, reading.table)? {
            return each(row);
        }
        detected.empty_rows += 1;
        Ok(())
    })?;
    Ok(())
}

/// False for an empty row of a table, and an error for a ragged one.
#[inline]
fn is_kept(row: &Row, table: Option<sniff::Table>) -> Result<bool, Stop> {
    let Some(table) = table else { return Ok(true) };
    if sniff::is_empty_row(row.body, table.delimiter) {
        return Ok(false);
    }
    if row.fields != table.fields {
        let problem = Problem::Ragged {
            fields: row.fields,
            expected: table.fields,
            delimiter: table.delimiter.into(),
            text: excerpt(row.body),
        };
        return Err(Stop::Error(Box::new(CleanError::Line {
            line: row.line(),
            problem,
        })));
    }
    Ok(true)
}
