//! Notices a `"` that is read as a quote but may be text. Many tab-separated files quote nothing.

use memchr::memchr;

use super::rows::{Row, Table};
use crate::records::{raw_cells, trim_end};

pub(super) enum Doubt {
    /// A ditto mark, alone in its cell; or the row fits the table only if the `"` is text.
    LikelyText,
    /// The row fits both ways, but the quote joins lines, or closes in the middle of its cell.
    PossiblyText,
}

#[inline]
pub(super) fn doubt(row: &Row, table: Table) -> Option<Doubt> {
    memchr(b'"', row.body)?;
    let is_ragged = row.fields != table.fields;
    let closes_early =
        |cell: &[u8]| cell.starts_with(b"\"") && !cell.trim_ascii_end().ends_with(b"\"");
    if !is_ragged
        && !row.body.contains(&b'\n')
        && !raw_cells(row.body, table.delimiter).any(closes_early)
    {
        return None;
    }
    // The row's lines and their cells, if the `"` is text.
    let lines = || {
        let lines = row.body.split_inclusive(|&byte| byte == b'\n');
        lines.map(trim_end).filter(|line| !line.is_empty())
    };
    let is_delimiter = |&byte: &u8| byte == table.delimiter;
    if lines().any(|line| line.split(is_delimiter).count() != table.fields) {
        return None;
    }
    let mut first_cells = lines().next()?.split(is_delimiter);
    Some(
        match is_ragged || first_cells.any(|cell| cell.trim_ascii() == b"\"") {
            true => Doubt::LikelyText,
            false => Doubt::PossiblyText,
        },
    )
}
