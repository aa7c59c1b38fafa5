//! Judges from a file's first records what its delimiter is and where its header is.

use std::{cmp::Reverse, collections::BTreeMap, ops::ControlFlow};

use memchr::memchr2;

use super::{
    CleanError, Problem,
    decimal::{Spelling, spelling},
    text::{Sample, newlines},
};
use crate::{
    Format,
    dialect::Overrides,
    excerpt,
    records::{raw_cells, unquote},
    walk::Walker,
};

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
const RECORDS: usize = 300;

#[derive(Clone, Copy, Debug)]
pub(super) struct Table {
    pub delimiter: u8,
    pub fields: usize,
    /// The lines of the sample that lie above the header.
    pub header_line: u64,
}

/// Whether lines end in a lone CR, as older Mac programs write them.
pub(super) fn ends_lines_with_cr(sample: &[u8], format: Format) -> bool {
    if format == Format::Lines {
        // A progress bar in a log also leaves lone CRs.
        return sample.contains(&b'\r') && !sample.contains(&b'\n');
    }
    let mut quoted = false;
    let unquoted_end = sample.iter().position(|&byte| {
        quoted ^= byte == b'"';
        !quoted && matches!(byte, b'\r' | b'\n')
    });
    unquoted_end
        .or_else(|| memchr2(b'\r', b'\n', sample))
        .is_some_and(|at| sample[at..].iter().find(|&&byte| byte != b'\r') != Some(&b'\n'))
}

/// Nothing but delimiters and white space (or DOS's end-of-file mark).
#[inline]
pub(super) fn is_empty_row(body: &[u8], delimiter: u8) -> bool {
    body.iter()
        .all(|&byte| byte == delimiter || matches!(byte, b' ' | b'\t' | b'\r' | 0x1A))
}

pub(super) fn table(sample: &Sample, overrides: &Overrides) -> Result<Table, CleanError> {
    let named = overrides.delimiter.map(|delimiter| delimiter as u8);
    let (declared, from) = sep_line(&sample.bytes).unzip();
    let given = named.or(declared);
    let may_skip = overrides.skip_lines.is_none();
    let views: Vec<View> = given
        .as_ref()
        .map_or(&DELIMITERS[..], std::slice::from_ref)
        .iter()
        .map(|&delimiter| View::new(sample, from.unwrap_or(0), delimiter))
        .collect();
    if views.iter().any(|view| view.records.is_empty()) {
        if sample.whole && views.iter().any(|view| !view.cut_short) {
            return Err(CleanError::Empty);
        }
        // The pass over the rows says what is wrong with the first record.
        let header_line = u64::from(from.is_some());
        return Ok(Table {
            delimiter: views[0].delimiter,
            fields: 1,
            header_line,
        });
    }
    let refuse = |record: &Record, problem| CleanError::Line {
        line: sample.first_line + newlines(&sample.bytes[..record.start]),
        problem,
    };
    let table = |view: &View, header: usize| Table {
        delimiter: view.delimiter,
        fields: view.records[header].fields,
        header_line: newlines(&sample.bytes[..view.records[header].start]),
    };

    if given.is_none() && overrides.decimal != Some('.') {
        let view = &views[1];
        if let Some(header) = view.column_of_decimal_commas(may_skip) {
            return Ok(table(view, header));
        }
    }
    let mut readings: Vec<(&View, usize)> = views
        .iter()
        .map(|view| (view, if may_skip { view.header() } else { 0 }))
        .filter(|(view, header)| view.records[*header].fields > 1)
        .collect();
    // A reading that fits every line beats one that must skip some.
    let merit = |view: &View, header: usize| {
        let whole = header == 0 && view.records.len() > 1 && view.is_regular(0);
        (
            whole,
            view.agreement(header),
            Reverse(view.records[header].start),
        )
    };
    readings.sort_by_key(|&(view, header)| Reverse(merit(view, header)));
    // One column, perhaps below a title that happens to hold a delimiter.
    let single = (&views[0], if may_skip { views[0].header() } else { 0 });
    if single.1 > 0
        && readings
            .first()
            .is_none_or(|(view, at)| merit(view, *at) < merit(single.0, single.1))
    {
        return Ok(table(single.0, single.1));
    }
    match readings[..] {
        [(one, header), (other, other_header), ..]
            if merit(one, header) == merit(other, other_header)
                && one.is_regular(header)
                && other.is_regular(other_header)
                && other.delimiter != b'|' =>
        {
            let record = &one.records[header];
            let (one, other) = (one.delimiter.into(), other.delimiter.into());
            Err(refuse(
                record,
                Problem::TwoDelimiters {
                    one,
                    other,
                    text: excerpt(record.body),
                },
            ))
        }
        [(view, header), ..] => Ok(table(view, header)),
        [] => {
            let titled = |view: &View| {
                matches!(view.delimiter, b';' | b'\t')
                    && view.records.len() > 2
                    && view.records[1].fields > 1
                    && view.is_regular(1)
            };
            let first = &views[0].records[0];
            if may_skip
                && ((given.is_none() && views.iter().any(titled)) || views[0].has_two_names())
            {
                return Err(refuse(
                    first,
                    Problem::TitleOrHeader {
                        text: excerpt(first.body),
                    },
                ));
            }
            Ok(table(&views[0], 0))
        }
    }
}

/// The delimiter that a first line such as `sep=;` gives, and that line's length.
fn sep_line(sample: &[u8]) -> Option<(u8, usize)> {
    let line = sample.split_inclusive(|&byte| byte == b'\n').next()?;
    let text = unquote(crate::records::trim_end(line));
    match text.split_at_checked(4)? {
        (key, &[delimiter])
            if key.eq_ignore_ascii_case(b"sep=")
                && crate::dialect::can_delimit(delimiter.into()) =>
        {
            Some((delimiter, line.len()))
        }
        _ => None,
    }
}

struct Record<'a> {
    start: usize,
    body: &'a [u8],
    fields: usize,
    /// The fields up to the last that holds something.
    filled: usize,
    after_empty: bool,
}

/// The sample's records that are not empty, if this is the delimiter.
struct View<'a> {
    delimiter: u8,
    records: Vec<Record<'a>>,
    /// Whether the sample ends inside quotes.
    cut_short: bool,
}

impl<'a> View<'a> {
    fn new(sample: &'a Sample, from: usize, delimiter: u8) -> Self {
        let bytes = &sample.bytes[from..];
        let (mut records, mut after_empty) = (Vec::new(), false);
        let mut add = |start: usize, end: usize, fields: usize| {
            let mut body = &bytes[start..end];
            while let [rest @ .., b'\r' | b'\n'] = body {
                body = rest;
            }
            if is_empty_row(body, delimiter) {
                after_empty = true;
            } else {
                let cells = raw_cells(body, delimiter).enumerate();
                let last = cells
                    .filter(|(_, cell)| !unquote(cell).trim_ascii().is_empty())
                    .last();
                let filled = last.map_or(0, |(at, _)| at + 1);
                records.push(Record {
                    start: from + start,
                    body,
                    fields,
                    filled,
                    after_empty,
                });
                after_empty = false;
            }
            if records.len() < RECORDS {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        };
        let mut walker = Walker::new(delimiter);
        let flow = walker.walk(bytes, |record, fields| {
            add(record.start, record.end, fields)
        });
        if flow.is_continue()
            && sample.whole
            && let Some(fields) = walker.unfinished_fields()
        {
            let _ = add(walker.start(), bytes.len(), fields);
        }
        Self {
            delimiter,
            records,
            cut_short: walker.unfinished_fields().is_none(),
        }
    }

    /// The records from `header` on that have its number of fields, less those that do not.
    fn agreement(&self, header: usize) -> isize {
        let fields = self.records[header].fields;
        self.records[header..]
            .iter()
            .map(|record| if record.fields == fields { 1 } else { -1 })
            .sum()
    }

    fn is_regular(&self, header: usize) -> bool {
        self.agreement(header) as usize == self.records.len() - header
    }

    fn numbers(&self, record: &Record) -> Vec<bool> {
        raw_cells(record.body, self.delimiter)
            .map(|cell| spelling(&unquote(cell)).is_number())
            .collect()
    }

    /// Whether `header` has only names, above a column that has numbers.
    fn names_numbers(&self, header: usize) -> bool {
        let below = &self.records[header + 1..];
        !self.numbers(&self.records[header]).contains(&true)
            && below
                .iter()
                .take(5)
                .any(|record| self.numbers(record).contains(&true))
    }

    /// Lines are skipped only on evidence; without it the first record is the header, and rows
    /// that do not fit it are refused.
    fn header(&self) -> usize {
        let fields = usual(self.records.iter().map(|record| record.fields));
        let comments = self
            .records
            .iter()
            .take_while(|record| record.body.starts_with(b"# "))
            .count();
        if let [header, first, ..] = &self.records[comments..]
            && comments > 0
            && header.fields == fields
            && self.names_numbers(comments)
            && self.numbers(first).contains(&true)
        {
            return comments;
        }
        if fields == 1 {
            // An empty row of one column is saved as `""`.
            let set_off = |at: usize| {
                self.records[at].after_empty || (at > 1 && self.records[at - 1].filled == 0)
            };
            let titled =
                |&at: &usize| self.records[at].filled > 0 && set_off(at) && self.names_numbers(at);
            let before_numbers = |&at: &usize| !self.numbers(&self.records[at]).contains(&true);
            return (1..self.records.len())
                .take_while(before_numbers)
                .find(titled)
                .unwrap_or(0);
        }
        let full = self.records.iter().filter(|record| record.fields == fields);
        let filled = usual(full.map(|record| record.filled));
        // A spreadsheet pads a title, or a key and its value, to the table's width.
        let is_padded = |record: &Record| record.filled < filled.min(3);
        let Some(at) = self
            .records
            .iter()
            .position(|record| record.fields == fields && !is_padded(record))
        else {
            return 0;
        };
        let (above, header) = (&self.records[..at], &self.records[at]);
        let numbers = self.numbers(header);
        let only_names = !numbers.contains(&true);
        let only_titles = above
            .iter()
            .all(|record| record.filled <= 1 || record.body.starts_with(b"#"));
        let padded = above.iter().any(|record| record.fields == fields);
        let is_prose = raw_cells(header.body, self.delimiter).any(|cell| cell.starts_with(b" "));
        let reads_as_title = if padded {
            fields > 2
        } else {
            self.delimiter == b','
                || (fields > 2 && above.iter().any(|record| record.body.contains(&b' ')))
        };
        let evidence = (header.after_empty
            && (only_names || (only_titles && numbers.contains(&false))))
            || (self.names_numbers(at) && (only_titles || !padded))
            || (only_titles && only_names && !is_prose && reads_as_title);
        if evidence { at } else { 0 }
    }

    /// Whether a lone column of numbers has a phrase and then a name above it, which could be a
    /// title and a header, or a header and a unit.
    fn has_two_names(&self) -> bool {
        matches!(&self.records[..], [phrase, name, numbers @ ..]
            if phrase.body.contains(&b' ')
                && spelling(name.body) == Spelling::Text
                && numbers.len() > 1
                && numbers.iter().all(|record| spelling(record.body).is_number()))
    }

    /// The header of a lone column such as `1,5`, which commas would cut in two.
    fn column_of_decimal_commas(&self, may_skip: bool) -> Option<usize> {
        let header = if may_skip { self.header() } else { 0 };
        let (name, rows) = self.records[header..].split_first()?;
        let quoted = name.body.starts_with(b"\"") && name.body.ends_with(b"\"");
        let one_name = name.fields == 1
            && !name.body.contains(&b'\t')
            && (!name.body.contains(&b',') || (quoted && raw_cells(name.body, b',').count() == 1));
        let numbers = rows
            .iter()
            .all(|row| spelling(&unquote(row.body)) != Spelling::Text);
        let commas = rows.iter().any(|row| spelling(row.body).has_comma());
        let lists = rows.iter().any(|row| spelling(row.body) == Spelling::List);
        (one_name && numbers && commas && !lists).then_some(header)
    }
}

/// The commonest value, later ones counting for more, since titles come first.
fn usual(values: impl Iterator<Item = usize>) -> usize {
    let mut weights = BTreeMap::new();
    for (at, value) in values.enumerate() {
        *weights.entry(value).or_insert(0) += at + 1;
    }
    weights
        .into_iter()
        .max_by_key(|&(_, weight)| weight)
        .map_or(0, |(value, _)| value)
}
