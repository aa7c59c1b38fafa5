//! CSV in UTF-8, with RFC 4180 quoting and LF line ends, safe to open in a spreadsheet.

use super::{Options, Run};
use crate::{
    Format,
    element::{Column, Scalar, Value},
    records::{self, cells, trim_end},
    schema::Schema,
};

pub fn header(schema: &Schema, options: Options, out: &mut Vec<u8>) {
    let names = options.names(schema.names());
    if !names.is_empty() {
        record(names, options.exact, out);
    }
}

/// One record of text cells.
pub fn record(cells: impl IntoIterator<Item = impl AsRef<[u8]>>, exact: bool, out: &mut Vec<u8>) {
    let start = out.len();
    for text in cells {
        cell(text.as_ref(), exact, out);
        out.push(b',');
    }
    end_record(start, out);
}

pub fn rows(schema: &Schema, options: Options, run: Run, out: &mut Vec<u8>) {
    let mut prefix = options.provenance.then(|| Prefix::new(run));
    let begin = |prefix: &mut Option<Prefix>, out: &mut Vec<u8>| {
        let start = out.len();
        if let Some(prefix) = prefix {
            out.extend_from_slice(&[0; PREFIX_BYTES]);
            let len = prefix.write_and_count(&mut out[start..]);
            out.truncate(start + len);
        }
        start
    };
    match schema {
        Schema::Binary(element) => {
            let rows = run.bytes.chunks_exact(element.extent);
            out.reserve(
                rows.len() * (element.columns.len() * 20 + usize::from(options.provenance) * 14),
            );
            if let (
                [
                    Column {
                        scalar: Scalar::Float,
                        size: 8,
                        ..
                    },
                ],
                8,
            ) = (&element.columns[..], element.extent)
            {
                return doubles(run.bytes, prefix, out);
            }
            for row in rows {
                let start = begin(&mut prefix, out);
                for column in &element.columns {
                    match column.value(row) {
                        Value::Text(text) => cell(text.as_bytes(), options.exact, out),
                        number => number.write(out),
                    }
                    out.push(b',');
                }
                end_record(start, out);
            }
        }
        Schema::Lines => {
            for line in records::iter(Format::Lines, run.bytes) {
                let start = begin(&mut prefix, out);
                cell(trim_end(line), options.exact, out);
                out.push(b',');
                end_record(start, out);
            }
        }
        Schema::Csv(names) => {
            out.reserve(run.bytes.len());
            for row in records::rows(Format::Csv, names.len(), run.bytes) {
                let start = begin(&mut prefix, out);
                for text in cells(row) {
                    cell(&text, options.exact, out);
                    out.push(b',');
                }
                end_record(start, out);
            }
        }
    }
}

/// The commonest large result, with no choice to make for each value.
fn doubles(bytes: &[u8], mut prefix: Option<Prefix>, out: &mut Vec<u8>) {
    const GROUP: usize = 8;
    // Formatting a group before copying it lets the processor overlap the values' arithmetic.
    let mut buffers = [(); GROUP].map(|()| zmij::Buffer::new());
    let mut lines = [0; GROUP * 64];
    for group in bytes.as_chunks::<8>().0.chunks(GROUP) {
        let mut texts = [""; GROUP];
        for ((text, buffer), value) in texts.iter_mut().zip(&mut buffers).zip(group) {
            *text = buffer.format(f64::from_le_bytes(*value));
        }
        let mut end = 0;
        for text in &texts[..group.len()] {
            if let Some(prefix) = &mut prefix {
                end += prefix.write_and_count(&mut lines[end..]);
            }
            copy_number(text.as_bytes(), &mut lines[end..][..text.len()]);
            lines[end + text.len()] = b'\n';
            end += text.len() + 1;
        }
        out.extend_from_slice(&lines[..end]);
    }
}

/// Copies of fixed length need no call. Two that overlap cover a double with all its digits.
#[inline]
fn copy_number(text: &[u8], out: &mut [u8]) {
    fn copy<const N: usize>(from: &[u8], to: &mut [u8]) {
        to.as_chunks_mut::<N>().0[0] = from.as_chunks().0[0];
    }
    match text.len() {
        len @ 16..=24 => {
            copy::<16>(text, out);
            copy::<8>(&text[len - 8..], &mut out[len - 8..]);
        }
        _ => out.copy_from_slice(text),
    }
}

/// Takes back the last comma. A lone empty cell is quoted, since readers skip blank lines.
#[inline]
fn end_record(start: usize, out: &mut Vec<u8>) {
    out.pop();
    if out.len() == start {
        out.extend_from_slice(b"\"\"");
    }
    out.push(b'\n');
}

/// Room for the greatest rank and index.
const PREFIX_BYTES: usize = 32;

/// `rank,index,` as text, counted up in place, which is cheaper than formatting it for each row.
struct Prefix {
    text: [u8; PREFIX_BYTES],
    len: usize,
    /// The index's last digit, which is not kept up in `text`: a processor is slow to copy bytes
    /// of which one has just been changed.
    last_digit: u8,
}

impl Prefix {
    fn new(run: Run) -> Self {
        let rank = run.rank.map(|rank| rank.to_string()).unwrap_or_default();
        let first = format!("{rank},{},", run.index);
        let mut text = [0; PREFIX_BYTES];
        text[..first.len()].copy_from_slice(first.as_bytes());
        Self {
            text,
            len: first.len(),
            last_digit: text[first.len() - 2],
        }
    }

    /// Overwrites [`PREFIX_BYTES`] of `out`, and says how many of them are the prefix.
    #[inline]
    fn write_and_count(&mut self, out: &mut [u8]) -> usize {
        let len = self.len;
        out[..PREFIX_BYTES].copy_from_slice(&self.text);
        out[len - 2] = self.last_digit;
        match self.last_digit {
            b'9' => self.carry(),
            _ => self.last_digit += 1,
        }
        len
    }

    fn carry(&mut self) {
        self.last_digit = b'0';
        let mut at = self.len - 3;
        while self.text[at] == b'9' {
            self.text[at] = b'0';
            at -= 1;
        }
        if self.text[at] == b',' {
            self.text.copy_within(at + 1..self.len, at + 2);
            self.text[at + 1] = b'1';
            self.len += 1;
        } else {
            self.text[at] += 1;
        }
    }
}

/// Bytes that are not UTF-8 become U+FFFD, and unless `exact` a formula gets a leading `'`.
#[inline]
fn cell(text: &[u8], exact: bool, out: &mut Vec<u8>) {
    let formula = !exact && is_formula(text);
    if !formula
        && text
            .iter()
            .all(|&byte| matches!(byte, b' ' | b'!' | b'#'..=b'+' | b'-'..0x80))
    {
        return out.extend_from_slice(text);
    }
    let mut text = String::from_utf8_lossy(text);
    if formula {
        text.to_mut().insert(0, '\'');
    }
    if text.contains([',', '"', '\r', '\n']) {
        quote(text.as_bytes(), out);
    } else {
        out.extend_from_slice(text.as_bytes());
    }
}

#[inline]
fn is_formula(text: &[u8]) -> bool {
    // Some spreadsheets trim a cell before they look at it.
    match text.trim_ascii() {
        [b'=' | b'@', ..] => true,
        signed @ [b'+' | b'-', _, ..] => {
            !str::from_utf8(signed).is_ok_and(|text| text.parse::<f64>().is_ok())
        }
        _ => false,
    }
}

pub(crate) fn quote(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for piece in text.split_inclusive(|&byte| byte == b'"') {
        out.extend_from_slice(piece);
        if piece.ends_with(b"\"") {
            out.push(b'"');
        }
    }
    out.push(b'"');
}
