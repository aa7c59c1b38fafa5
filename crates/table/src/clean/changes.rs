//! Tells the user each way in which a file was rewritten, with the first place where it happened.

use mpi_model::counted;
use serde::{Deserialize, Serialize};

use super::{
    decimal::{Decimals, convert},
    encoding::OtherReading,
    rows::{Decoding, Row, Table},
};
use crate::{
    dialect::{Detected, delimiter_name},
    excerpt,
    records::{raw_cells, unquote},
};

/// One way in which a file was rewritten.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// Whole sentences: what was done, where first, and the option that governs it.
    pub message: String,
    /// Whether the file could also have been meant in another way.
    pub is_doubtful: bool,
}

impl Change {
    pub fn certain(message: String) -> Self {
        Self {
            message,
            is_doubtful: false,
        }
    }

    fn doubtful(message: String) -> Self {
        Self {
            message,
            is_doubtful: true,
        }
    }
}

/// A cell or a row that was rewritten.
struct Example {
    line: u64,
    before: String,
    after: String,
}

impl Example {
    fn new(row: &Row, before: &[u8], after: &[u8]) -> Self {
        Self {
            line: row.line(),
            before: excerpt(before),
            after: excerpt(after),
        }
    }
}

impl std::fmt::Display for Example {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            line,
            before,
            after,
        } = self;
        write!(f, "on line {line}, `{before}` became `{after}`")
    }
}

/// How one file is read, and what is in doubt about that.
pub(super) struct Reading {
    pub decoding: Decoding,
    /// Whether the encoding is Windows-1252 only because the file is not UTF-8.
    pub is_default_encoding: bool,
    pub other_encoding: Option<OtherReading>,
    /// `None` for lines.
    pub table: Option<Table>,
    pub skip_lines: u64,
    /// The number and text of the first skipped line that holds something.
    pub first_skipped: Option<(u64, String)>,
    /// Whether that line could also be the header.
    pub is_header_unsure: bool,
    pub decimals: Decimals,
}

/// The first place at which each kind of change was made.
#[derive(Default)]
pub(super) struct ChangeLog {
    decoded: Option<(u64, String)>,
    carriage_return: Option<u64>,
    final_newline: Option<u64>,
    empty_row: Option<(u64, String)>,
    empty_rows: u64,
    delimiter: Option<Example>,
    decimal: Option<Example>,
    /// A quote that is text, in a cell that was quoted to keep it.
    kept_quote: Option<Example>,
    /// A row that fits the table whether its `"` is a quote or text, and reads differently.
    pub doubtful_quote: Option<(u64, String)>,
    rows: u64,
}

impl ChangeLog {
    #[inline]
    pub fn note_line_end(&mut self, row: &Row) {
        if row.crlf && self.carriage_return.is_none() {
            self.carriage_return = Some(row.line());
        }
        if !row.ended {
            self.final_newline = Some(row.line());
        }
    }

    pub fn note_empty_row(&mut self, row: &Row) {
        self.empty_rows += 1;
        self.empty_row
            .get_or_insert_with(|| (row.line(), excerpt(row.body)));
    }

    /// Notes a row that is kept, and is written as `clean`.
    #[inline]
    pub fn note_row(&mut self, row: &Row, clean: &[u8], reading: &Reading) {
        self.rows += 1;
        let delimiter = reading.table.map_or(b'\n', |table| table.delimiter);
        let cells = || raw_cells(row.body, delimiter).map(unquote);
        if self.decoded.is_none() && reading.decoding.converts() && !row.body.is_ascii() {
            let cell = cells().find(|cell| !cell.is_ascii());
            self.decoded = cell.map(|cell| (row.line(), excerpt(&cell)));
        }
        let Some(table) = reading.table else { return };
        if self.delimiter.is_none() && delimiter != b',' && table.fields > 1 {
            self.delimiter = Some(Example::new(row, row.raw, clean));
        }
        if self.kept_quote.is_none() && !table.quotes {
            let cell = raw_cells(row.body, delimiter).find(|cell| cell.starts_with(b"\""));
            self.kept_quote = cell.map(|cell| Example::new(row, &unquote(cell), cell));
        }
        if self.decimal.is_none() && self.rows > 1 && !reading.decimals.conversions.is_empty() {
            let mut columns = cells().zip(&reading.decimals.conversions);
            if let Some((cell, _)) = columns.find(|(cell, conversion)| conversion.applies_to(cell))
            {
                let mut converted = Vec::new();
                convert(&cell, &mut converted);
                self.decimal = Some(Example::new(row, &cell, &converted));
            }
        }
    }

    pub fn detected(&self, reading: &Reading) -> Detected {
        let Decoding {
            encoding,
            bom,
            cr_ends,
        } = reading.decoding;
        let table = reading.table.filter(|table| table.fields > 1);
        Detected {
            encoding: encoding
                .map_or("plain bytes", |encoding| encoding.name())
                .into(),
            bom,
            delimiter: table.map_or(',', |table| table.delimiter.into()),
            decimal: if reading.decimals.conversions.is_empty() {
                '.'
            } else {
                ','
            },
            carriage_returns: cr_ends || self.carriage_return.is_some(),
            skipped_lines: reading.skip_lines,
            empty_rows: self.empty_rows,
            final_newline_added: self.final_newline.is_some(),
            quotes_are_text: self.kept_quote.is_some(),
        }
    }

    /// The doubtful changes come first.
    pub fn changes(&self, reading: &Reading) -> Vec<Change> {
        let certain = |message: Option<String>| message.map(Change::certain);
        let delimiter = reading.table.map_or(',', |table| table.delimiter.into());
        let carriage_return = self
            .carriage_return
            .or(reading.decoding.cr_ends.then_some(1));
        let changes = [
            self.encoding_change(reading),
            certain(reading.decoding.bom.then(|| "The byte-order mark was dropped.".into())),
            skipped_lines(reading),
            certain(self.delimiter.as_ref().map(|example| {
                format!("Commas replaced the {} between cells: {example}.", delimiter_name(delimiter))
            })),
            self.doubtful_quote.as_ref().map(|(line, text)| {
                Change::doubtful(format!(
                    "On line {line}, `{text}`, a `\"` was taken to quote a cell, but it could be text. Give `--quotes false` if it is, or `--quotes true`."
                ))
            }),
            certain(self.kept_quote.as_ref().map(|example| {
                format!("Cells that start with `\"` were quoted, to keep it: {example}.")
            })),
            self.decimal_change(reading),
            certain(self.empty_row.as_ref().map(|(line, text)| {
                let shown = if text.is_empty() { String::new() } else { format!(", `{text}`") };
                format!("Dropped {}, first line {line}{shown}.", counted(self.empty_rows, "empty row"))
            })),
            certain(carriage_return.map(|line| {
                format!("CRLF or CR line ends became LF, first on line {line}.")
            })),
            certain(self.final_newline.map(|line| format!("A newline was added to end line {line}."))),
        ];
        let mut changes: Vec<Change> = changes.into_iter().flatten().collect();
        changes.sort_by_key(|change| !change.is_doubtful);
        changes
    }

    fn encoding_change(&self, reading: &Reading) -> Option<Change> {
        let encoding = reading
            .decoding
            .encoding
            .filter(|_| reading.decoding.converts())?
            .name();
        let first = self.decoded.as_ref().map_or(String::new(), |(line, text)| {
            format!(": on line {line}, the first cell affected reads `{text}`")
        });
        let done = format!("It was converted from {encoding} to UTF-8{first}.");
        Some(match &reading.other_encoding {
            Some(OtherReading {
                encoding: other,
                line,
                as_read,
                as_guessed,
            }) => {
                let other = other.name();
                Change::doubtful(format!(
                    "{done} It may be {other} instead, in which `{as_read}` on line {line} reads `{as_guessed}`. Give `--encoding {other}` or `--encoding {encoding}`."
                ))
            }
            None if reading.is_default_encoding => Change::certain(format!(
                "{done} If that is wrong, name the file's encoding with `--encoding`."
            )),
            None => Change::certain(done),
        })
    }

    fn decimal_change(&self, reading: &Reading) -> Option<Change> {
        let done = format!("Decimal commas became points: {}.", self.decimal.as_ref()?);
        if let Some((line, text)) = &reading.decimals.rare_comma {
            return Some(Change::doubtful(format!(
                "{done} But `{text}` on line {line} stands among whole numbers, and could be a list. Give `--decimal .` to leave every comma, or `--decimal ,` if it is a number."
            )));
        }
        // Semicolons are what spreadsheets write where the comma is the decimal mark.
        let has_semicolons = reading
            .table
            .is_some_and(|table| table.delimiter == b';' && table.fields > 1);
        Some(match reading.decimals.could_be_lists && !has_semicolons {
            true => Change::doubtful(format!(
                "{done} They could also be lists. Give `--decimal .` to leave them, or `--decimal ,` if they are numbers."
            )),
            false => Change::certain(format!("{done} `--decimal .` leaves them.")),
        })
    }
}

fn skipped_lines(reading: &Reading) -> Option<Change> {
    let lines = reading.skip_lines;
    let done = format!("Skipped {} at the top", counted(lines, "line"));
    let Some((line, text)) = &reading.first_skipped else {
        return (lines > 0).then(|| Change::certain(format!("{done}.")));
    };
    let done = format!("{done}: line {line} was `{text}`.");
    Some(if reading.is_header_unsure {
        Change::doubtful(format!(
            "{done} It could also be the header. Give `--skip-lines 0` if it is, or `--skip-lines {lines}`."
        ))
    } else if text.starts_with("##") {
        Change::doubtful(format!(
            "{done} In formats such as VCF and GFF, programs need these lines. If yours does not, give `--skip-lines {lines}`."
        ))
    } else {
        Change::certain(format!("{done} `--skip-lines` sets how many."))
    })
}
