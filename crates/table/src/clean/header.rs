//! Judges from a file's first records what its delimiter is and where its header is.

use std::{cmp::Reverse, collections::BTreeMap, ops::ControlFlow};

use memchr::memchr2;

use super::{
    decimal::{Spelling, spelling},
    error::{CleanError, Problem},
    rows::{Sample, Table, is_empty_row, newlines},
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

/// Where a table starts, and how its rows are cut.
pub(super) struct Header {
    pub table: Table,
    /// The lines of the sample that lie above the header.
    pub lines_above: u64,
    /// Whether the first of them could also be the header.
    pub is_unsure: bool,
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

pub(super) fn find(sample: &Sample, overrides: &Overrides) -> Result<Header, CleanError> {
    let quotes = overrides.quotes != Some(false);
    // Where quotes are text, another mark stands in for them, so that they join nothing.
    let unquoted = |&byte: &u8| if byte == b'"' && !quotes { b'\'' } else { byte };
    let sample = &Sample {
        bytes: sample.bytes.iter().map(unquoted).collect(),
        ..*sample
    };
    let named = overrides.delimiter.map(|delimiter| delimiter as u8);
    let (declared, from) = sep_line(&sample.bytes).unzip();
    let given = named.or(declared);
    let may_skip = overrides.skip_lines.is_none();
    let candidates: Vec<Candidate> = given
        .as_ref()
        .map_or(&DELIMITERS[..], std::slice::from_ref)
        .iter()
        .map(|&delimiter| Candidate::new(sample, from.unwrap_or(0), delimiter))
        .collect();
    if candidates
        .iter()
        .any(|candidate| candidate.records.is_empty())
    {
        if sample.whole && candidates.iter().any(|candidate| !candidate.cut_short) {
            return Err(CleanError::Empty);
        }
        // The pass over the rows says what is wrong with the first record.
        return Ok(Header {
            table: Table {
                delimiter: candidates[0].delimiter,
                fields: 1,
                quotes,
            },
            lines_above: u64::from(from.is_some()),
            is_unsure: false,
        });
    }
    let refuse = |record: &Record, problem| CleanError::Line {
        line: sample.first_line + newlines(&sample.bytes[..record.start]),
        problem,
    };
    let table = |candidate: &Candidate, header: usize| {
        let (first, record) = (&candidate.records[0], &candidate.records[header]);
        let is_marked_off = header == 0 || record.after_empty || first.body.starts_with(b"#");
        // A line such as `name,,` is a whole header as it stands.
        let is_full_width = first.fields == record.fields;
        let has_several_cells = first.filled > 1 && !candidate.is_prose(first);
        let is_header_clear = candidate.is_names_above_numbers(header);
        let is_unsure = !is_marked_off && (is_full_width || has_several_cells || !is_header_clear);
        if is_unsure && is_full_width && !is_header_clear {
            let text = excerpt(first.body);
            return Err(refuse(first, Problem::TitleOrHeader { text }));
        }
        Ok(Header {
            table: Table {
                delimiter: candidate.delimiter,
                fields: record.fields,
                quotes,
            },
            lines_above: newlines(&sample.bytes[..record.start]),
            is_unsure,
        })
    };

    if given.is_none() && overrides.decimal != Some('.') {
        let candidate = &candidates[1];
        if let Some(header) = candidate.column_of_decimal_commas(may_skip) {
            return table(candidate, header);
        }
    }
    let mut readings: Vec<(&Candidate, usize)> = candidates
        .iter()
        .map(|candidate| (candidate, if may_skip { candidate.header() } else { 0 }))
        .filter(|(candidate, header)| candidate.records[*header].fields > 1)
        .collect();
    // A reading that fits every line beats one that must skip some.
    let score = |candidate: &Candidate, header: usize| {
        let whole = header == 0 && candidate.records.len() > 1 && candidate.is_regular(0);
        (
            whole,
            candidate.agreement(header),
            Reverse(candidate.records[header].start),
        )
    };
    readings.sort_by_key(|&(candidate, header)| Reverse(score(candidate, header)));
    // One column, perhaps below a title that happens to hold a delimiter.
    let single = (
        &candidates[0],
        if may_skip { candidates[0].header() } else { 0 },
    );
    if single.1 > 0
        && readings
            .first()
            .is_none_or(|(candidate, at)| score(candidate, *at) < score(single.0, single.1))
    {
        return table(single.0, single.1);
    }
    match readings[..] {
        [(one, header), (other, other_header), ..]
            if score(one, header) == score(other, other_header)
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
        [(candidate, header), ..] => table(candidate, header),
        [] => {
            let titled = |candidate: &Candidate| {
                matches!(candidate.delimiter, b';' | b'\t')
                    && candidate.records.len() > 2
                    && candidate.records[1].fields > 1
                    && candidate.is_regular(1)
            };
            let first = &candidates[0].records[0];
            if may_skip
                && ((given.is_none() && candidates.iter().any(titled))
                    || candidates[0].has_two_names())
            {
                return Err(refuse(
                    first,
                    Problem::TitleOrHeader {
                        text: excerpt(first.body),
                    },
                ));
            }
            table(&candidates[0], 0)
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

/// The sample's non-empty records, as one candidate delimiter cuts them.
struct Candidate<'a> {
    delimiter: u8,
    records: Vec<Record<'a>>,
    /// Whether the sample ends inside quotes.
    cut_short: bool,
}

impl<'a> Candidate<'a> {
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

    /// How many records from `header` on have its number of fields, minus how many do not.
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

    /// Whether a space follows a delimiter, as it follows a comma in a sentence.
    fn is_prose(&self, record: &Record) -> bool {
        raw_cells(record.body, self.delimiter).any(|cell| cell.starts_with(b" "))
    }

    /// Whether record `header` has no numbers, and has a name above a column that does.
    fn is_names_above_numbers(&self, header: usize) -> bool {
        let names: Vec<Spelling> = raw_cells(self.records[header].body, self.delimiter)
            .map(|cell| spelling(&unquote(cell)))
            .collect();
        let has_named_number = |record| {
            let mut cells = self.numbers(record).into_iter().zip(&names);
            cells.any(|(is_number, &name)| is_number && name == Spelling::Text)
        };
        !names.iter().any(|name| name.is_number())
            && self.records[header + 1..]
                .iter()
                .take(5)
                .any(has_named_number)
    }

    /// Lines are skipped only on evidence; without it the first record is the header, and rows
    /// that do not fit it are refused.
    fn header(&self) -> usize {
        let fields = commonest(self.records.iter().map(|record| record.fields));
        let comments = self
            .records
            .iter()
            .take_while(|record| record.body.starts_with(b"# "))
            .count();
        if let [header, first, ..] = &self.records[comments..]
            && comments > 0
            && header.fields == fields
            && self.is_names_above_numbers(comments)
            && self.numbers(first).contains(&true)
        {
            return comments;
        }
        if fields == 1 {
            // An empty row of one column is saved as `""`.
            let set_off = |at: usize| {
                self.records[at].after_empty || (at > 1 && self.records[at - 1].filled == 0)
            };
            let titled = |&at: &usize| {
                self.records[at].filled > 0 && set_off(at) && self.is_names_above_numbers(at)
            };
            let before_numbers = |&at: &usize| !self.numbers(&self.records[at]).contains(&true);
            return (1..self.records.len())
                .take_while(before_numbers)
                .find(titled)
                .unwrap_or(0);
        }
        let full = self.records.iter().filter(|record| record.fields == fields);
        let filled = commonest(full.map(|record| record.filled));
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
        let reads_as_title = if padded {
            fields > 2
        } else {
            self.delimiter == b','
                || (fields > 2 && above.iter().any(|record| record.body.contains(&b' ')))
        };
        let evidence = (header.after_empty
            && (only_names || (only_titles && numbers.contains(&false))))
            || (self.is_names_above_numbers(at) && (only_titles || !padded))
            || (only_titles && only_names && !self.is_prose(header) && reads_as_title);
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
fn commonest(values: impl Iterator<Item = usize>) -> usize {
    let mut weights = BTreeMap::new();
    for (at, value) in values.enumerate() {
        *weights.entry(value).or_insert(0) += at + 1;
    }
    weights
        .into_iter()
        .max_by_key(|&(_, weight)| weight)
        .map_or(0, |(value, _)| value)
}
