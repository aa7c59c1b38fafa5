//! Why a file cannot be read, and what settles it.

use std::io;

use crate::{
    MAX_ROW_BYTES,
    dialect::{BadOverride, delimiter_name},
};
use mpi_model::counted;

#[derive(Debug, thiserror::Error)]
pub enum CleanError {
    #[error("Line {line} {problem}")]
    Line { line: u64, problem: Problem },
    #[error("The file has no header: it is empty, or all of its lines are blank or skipped.")]
    Empty,
    #[error("The file is {kind}, not a text table. {remedy}")]
    NotText {
        kind: &'static str,
        remedy: &'static str,
    },
    #[error(transparent)]
    Override(#[from] BadOverride),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Each message completes a sentence that starts with "Line 7 ".
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error(
        "has {}, but the header has {expected} (with {} between cells): `{text}`. Mend the row, or set `input.dialect.skip_lines` or `input.dialect.delimiter` if the header was misjudged. A file with no header is format `lines`.",
        counted(*.fields as u64, "field"), delimiter_name(*.delimiter)
    )]
    Ragged {
        fields: usize,
        expected: usize,
        delimiter: char,
        text: String,
    },
    #[error(
        "opens a quote that is never closed: `{text}`. Close it, or set `input.dialect.quotes` to `false` if it is text, such as a ditto mark."
    )]
    UnclosedQuote { text: String },
    #[error(
        "starts a row longer than the limit of {} MiB: `{text}`. Look for a quote that is never closed; data without rows is format `binary`.",
        MAX_ROW_BYTES >> 20
    )]
    TooLong { text: String },
    #[error(
        "is not valid {encoding}: `{text}`. Set `input.dialect.encoding` to the file's encoding."
    )]
    Undecodable {
        encoding: &'static str,
        text: String,
    },
    #[error(
        "is not UTF-8, but line {utf8_line} is: `{text}`. Save the whole file as UTF-8, or set `input.dialect.encoding` to read all of it in one encoding."
    )]
    TwoEncodings { utf8_line: u64, text: String },
    #[error(
        "holds a zero byte, and the file is not UTF-8. For raw numbers, give input.datatype. For text, set `input.dialect.encoding`, such as to `utf-16le`."
    )]
    ZeroByte,
    #[error(
        "has a `\"` that could be text, such as a ditto mark, or could open a quoted cell: `{text}`. Set `input.dialect.quotes` to `false` if it is text, or to `true`."
    )]
    QuoteOrText { text: String },
    #[error(
        "could have {} or {} between its cells, and so could the rows below it: `{text}`. Set `input.dialect.delimiter`.",
        delimiter_name(*.one), delimiter_name(*.other)
    )]
    TwoDelimiters {
        one: char,
        other: char,
        text: String,
    },
    #[error(
        "could be the header, or a title above the header: `{text}`. Set `input.dialect.skip_lines` to the number of lines above the header, even if that is 0."
    )]
    TitleOrHeader { text: String },
    #[error(
        "has `{text}`, whose mark could start the decimals or group the thousands. Set `input.dialect.decimal` to `,` if the file has decimal commas, or to `.` to leave its numbers as they are."
    )]
    DecimalOrThousands { text: String },
    #[error(
        "has `{text}` with a decimal point, but line {comma_line} has `{comma_text}`, which could have a decimal comma or be a list. Set `input.dialect.decimal` to `,` to turn such commas into points, or to `.` to leave them."
    )]
    BothMarks {
        text: String,
        comma_line: u64,
        comma_text: String,
    },
    #[error(
        "has `{text}` in a column of mostly whole numbers, so it could have a decimal comma or be a list. Set `input.dialect.decimal` to `,` to turn such commas into points, or to `.` to leave them."
    )]
    RareComma { text: String },
}
