//! What a result's rows are, whatever its format.

use crate::{
    Format,
    element::{Column, Element, Scalar},
    records::{self, Splitter, cells, trim_end},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Schema {
    /// The column names.
    Csv(Vec<String>),
    Lines,
    Binary(Element),
}

impl Schema {
    pub fn names(&self) -> Vec<&str> {
        match self {
            Self::Csv(names) => names.iter().map(String::as_str).collect(),
            Self::Lines => vec!["line"],
            Self::Binary(element) => element
                .columns
                .iter()
                .map(|column| column.name.as_str())
                .collect(),
        }
    }

    /// Whether a column is a float of 16 bytes, one of which can take milliseconds to write as text.
    pub fn has_wide_floats(&self) -> bool {
        let is_wide = |column: &Column| {
            matches!(column.scalar, Scalar::Float | Scalar::Extended) && column.size == 16
        };
        matches!(self, Self::Binary(element) if element.columns.iter().any(is_wide))
    }

    /// The rows in a run of whole rows.
    pub fn rows<'a>(&self, bytes: &'a [u8]) -> Box<dyn Iterator<Item = &'a [u8]> + 'a> {
        match self {
            Self::Csv(names) => Box::new(records::rows(Format::Csv, names.len(), bytes)),
            Self::Lines => Box::new(records::iter(Format::Lines, bytes)),
            Self::Binary(element) => Box::new(bytes.chunks_exact(element.extent)),
        }
    }

    /// The bytes that the first `rows` rows of `bytes` take.
    pub fn length_of(&self, bytes: &[u8], rows: u64) -> usize {
        let mut splitter = match self {
            Self::Binary(element) => {
                return bytes
                    .len()
                    .min(element.extent.saturating_mul(rows as usize));
            }
            Self::Csv(names) => Splitter::below_header(names.len()),
            Self::Lines => Splitter::new(Format::Lines),
        };
        splitter
            .scan(bytes, rows, true)
            .unwrap_or_else(|malformed| malformed.good)
            .bytes
    }

    /// The first `columns` cells of a row, for showing.
    pub fn texts(&self, row: &[u8], columns: usize) -> Vec<String> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        match self {
            Self::Csv(_) => cells(row).take(columns).map(|cell| text(&cell)).collect(),
            Self::Lines => vec![text(trim_end(row))],
            Self::Binary(element) => {
                let written = element.columns.iter().take(columns).map(|column| {
                    let mut out = Vec::new();
                    column.value(row).write(&mut out);
                    text(&out)
                });
                written.collect()
            }
        }
    }
}
