//! Spells one row as the clean file would.

use memchr::{memchr, memchr2, memchr3};

use super::{
    decimal::{self, Conversion},
    rows::{Row, Table},
};
use crate::{
    records::{raw_cells, unquote},
    write::csv::quote,
};

pub(super) struct Rewriter<'a> {
    table: Option<Table>,
    decimals: &'a [Conversion],
    past_header: bool,
    out: Vec<u8>,
}

impl<'a> Rewriter<'a> {
    pub fn new(table: Option<Table>, decimals: &'a [Conversion]) -> Self {
        Self {
            table,
            decimals,
            past_header: false,
            out: Vec::new(),
        }
    }

    /// The row without its line end.
    #[inline]
    pub fn rewrite<'b>(&'b mut self, row: &Row<'b>) -> &'b [u8] {
        let Some(Table { delimiter, .. }) = self.table else {
            return row.body;
        };
        let decimals = if std::mem::replace(&mut self.past_header, true) {
            self.decimals
        } else {
            &[]
        };
        // Whatever turned the line ends into CRLF did the same inside cells.
        let inner_crlf = row.crlf && memchr(b'\r', row.body).is_some();
        if delimiter == b',' && decimals.is_empty() && !inner_crlf {
            return row.body;
        }
        self.out.clear();
        if decimals.is_empty() && memchr2(b',', b'"', row.body).is_none() {
            self.out.extend(
                row.body
                    .iter()
                    .map(|&byte| if byte == delimiter { b',' } else { byte }),
            );
        } else {
            for (column, cell) in raw_cells(row.body, delimiter).enumerate() {
                if column > 0 {
                    self.out.push(b',');
                }
                let conversion = decimals.get(column).copied().unwrap_or(Conversion::Nothing);
                write_cell(cell, delimiter, conversion, &mut self.out);
            }
        }
        if inner_crlf {
            self.out.dedup_by(|next, kept| {
                let pair = (*kept, *next) == (b'\r', b'\n');
                if pair {
                    *kept = b'\n';
                }
                pair
            });
        }
        &self.out
    }
}

fn write_cell(cell: &[u8], delimiter: u8, conversion: Conversion, out: &mut Vec<u8>) {
    let text = unquote(cell);
    if conversion.applies_to(&text) {
        return decimal::convert(&text, out);
    }
    let quoted = cell.starts_with(b"\"");
    if delimiter == b',' {
        out.extend_from_slice(cell);
    } else if text.contains(&b',') {
        quote(&text, out);
    } else if quoted && text.contains(&delimiter) && memchr3(b'"', b'\r', b'\n', &text).is_none() {
        // The quotes were there for the old delimiter alone.
        out.extend_from_slice(&text);
    } else {
        out.extend_from_slice(cell);
    }
}
