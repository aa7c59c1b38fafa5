//! Decides, column by column and from the whole file, which commas are decimal commas.

use super::{CleanError, Problem, sniff::Table, text::Row};
use crate::{
    excerpt,
    records::{raw_cells, unquote},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Spelling {
    Text,
    /// Empty, `n/a` and the like.
    Missing,
    Whole,
    /// `1,5`, or `1 234,5`.
    Comma,
    /// `1.234,5`.
    PointsAndComma,
    /// `1,234`.
    CommaOrThousands,
    /// `1.5`, or `1,234.5`.
    Point,
    /// `1.234`.
    PointOrThousands,
    /// `1.234.567` or `1 234`.
    Grouped,
    /// `1,2,3`.
    List,
}

impl Spelling {
    pub fn is_number(self) -> bool {
        !matches!(self, Self::Text | Self::Missing | Self::List)
    }

    pub fn has_comma(self) -> bool {
        matches!(
            self,
            Self::Comma | Self::PointsAndComma | Self::CommaOrThousands
        )
    }
}

const SPACES: [&str; 3] = [" ", "\u{a0}", "\u{202f}"];
const MISSING: [&str; 10] = [
    "", "-", "na", "n/a", "nan", "null", "none", "inf", "-inf", "?",
];

fn digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(
        text.iter()
            .position(|byte| !byte.is_ascii_digit())
            .unwrap_or(text.len()),
    )
}

fn unsigned(text: &[u8]) -> &[u8] {
    match text {
        [b'+' | b'-', rest @ ..] => rest,
        _ => text,
    }
}

/// What is left after groups of three digits that each follow `mark`.
fn after_groups<'a>(mut text: &'a [u8], mark: &str) -> &'a [u8] {
    while let Some((group, rest)) = text.strip_prefix(mark.as_bytes()).map(digits)
        && group.len() == 3
    {
        text = rest;
    }
    text
}

/// Whether `text` is `mark`, digits and perhaps an exponent.
fn is_fraction(text: &[u8], mark: u8) -> bool {
    let Some((decimals, rest)) = text.strip_prefix(&[mark]).map(digits) else {
        return false;
    };
    !decimals.is_empty()
        && match rest {
            [] => true,
            [b'e' | b'E', exponent @ ..] => matches!(digits(unsigned(exponent)), ([_, ..], [])),
            _ => false,
        }
}

pub(super) fn spelling(cell: &[u8]) -> Spelling {
    let cell = cell.trim_ascii();
    let (whole, rest) = digits(unsigned(cell));
    if whole.is_empty() {
        let missing = MISSING
            .iter()
            .any(|word| cell.eq_ignore_ascii_case(word.as_bytes()));
        return match rest {
            _ if missing || cell.starts_with(b"#") => Spelling::Missing,
            _ if is_fraction(rest, b',') => Spelling::Comma,
            _ if is_fraction(rest, b'.') => Spelling::Point,
            _ => Spelling::Text,
        };
    }
    let can_group = whole.len() <= 3 && whole[0] != b'0';
    let unsure = can_group && rest.len() == 4 && digits(&rest[1..]).1.is_empty();
    match rest {
        [] => return Spelling::Whole,
        _ if is_fraction(rest, b',') => {
            return if unsure {
                Spelling::CommaOrThousands
            } else {
                Spelling::Comma
            };
        }
        _ if is_fraction(rest, b'.') => {
            return if unsure {
                Spelling::PointOrThousands
            } else {
                Spelling::Point
            };
        }
        _ => {}
    }
    if can_group {
        for mark in ["."].into_iter().chain(SPACES) {
            match after_groups(rest, mark) {
                [] => return Spelling::Grouped,
                tail if is_fraction(tail, b',') && mark == "." => return Spelling::PointsAndComma,
                tail if is_fraction(tail, b',') => return Spelling::Comma,
                _ => {}
            }
        }
        if is_fraction(after_groups(rest, ","), b'.') {
            return Spelling::Point;
        }
    }
    if rest
        .iter()
        .all(|&byte| byte == b',' || byte.is_ascii_digit())
    {
        Spelling::List
    } else {
        Spelling::Text
    }
}

/// What is done to the numbers of one column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Change {
    Nothing,
    Commas,
    /// A point can only group thousands here.
    CommasAndGroups,
}

impl Change {
    pub fn applies_to(self, cell: &[u8]) -> bool {
        match self {
            Self::Nothing => false,
            Self::Commas => spelling(cell).has_comma(),
            Self::CommasAndGroups => {
                let spelling = spelling(cell);
                spelling.has_comma()
                    || matches!(spelling, Spelling::PointOrThousands | Spelling::Grouped)
            }
        }
    }
}

/// Writes a number with a decimal point and no grouping, keeping the spaces around it.
pub(super) fn convert(cell: &[u8], out: &mut Vec<u8>) {
    let start = cell.len() - cell.trim_ascii_start().len();
    let end = cell.trim_ascii_end().len();
    out.extend_from_slice(&cell[..start]);
    out.extend(cell[start..end].iter().filter_map(|&byte| match byte {
        b',' => Some(b'.'),
        b'.' | b' ' | 0x80.. => None,
        _ => Some(byte),
    }));
    out.extend_from_slice(&cell[end..]);
}

#[derive(Clone, Default)]
struct Column {
    counts: [u64; Spelling::List as usize + 1],
    /// The line and text of the first cell in each spelling that may have to be asked about.
    examples: Vec<(Spelling, u64, String)>,
}

impl Column {
    fn has(&self, spelling: Spelling) -> bool {
        self.counts[spelling as usize] > 0
    }

    fn has_sure_comma(&self) -> bool {
        self.has(Spelling::Comma) || self.has(Spelling::PointsAndComma)
    }

    fn is_numeric(&self) -> bool {
        let numbers: u64 = self.counts[Spelling::Whole as usize..Spelling::List as usize]
            .iter()
            .sum();
        numbers > self.counts[Spelling::Text as usize] && !self.has(Spelling::List)
    }

    fn refuse(&self, spelling: Spelling) -> Result<(), CleanError> {
        let Some((_, line, text)) = self
            .examples
            .iter()
            .find(|example| example.0 == spelling)
            .cloned()
        else {
            return Ok(());
        };
        let problem = match spelling {
            Spelling::Point => Problem::MixedDecimals { text },
            _ => Problem::DecimalOrThousands { text },
        };
        Err(CleanError::Line { line, problem })
    }
}

pub(super) struct Survey {
    delimiter: u8,
    columns: Vec<Column>,
    past_header: bool,
}

impl Survey {
    pub fn new(table: Table) -> Self {
        Self {
            delimiter: table.delimiter,
            columns: vec![Column::default(); table.fields],
            past_header: false,
        }
    }

    pub fn add(&mut self, row: &Row) {
        if !std::mem::replace(&mut self.past_header, true) {
            return;
        }
        for (column, cell) in self
            .columns
            .iter_mut()
            .zip(raw_cells(row.body, self.delimiter))
        {
            let cell = unquote(cell);
            let spelling = spelling(&cell);
            let doubtful = matches!(
                spelling,
                Spelling::CommaOrThousands | Spelling::PointOrThousands | Spelling::Point
            );
            if doubtful && !column.has(spelling) {
                column.examples.push((spelling, row.line(), excerpt(&cell)));
            }
            column.counts[spelling as usize] += 1;
        }
    }

    /// A change for each column, or none at all. `told` is whether the spec says that the file
    /// has decimal commas.
    pub fn decide(&self, told: bool) -> Result<Vec<Change>, CleanError> {
        let numeric = || self.columns.iter().filter(|column| column.is_numeric());
        if !told && !numeric().any(Column::has_sure_comma) {
            if !numeric().any(|column| column.has(Spelling::Point)) {
                numeric().try_for_each(|column| column.refuse(Spelling::CommaOrThousands))?;
            }
            return Ok(Vec::new());
        }
        let points_group = told || numeric().any(|column| column.has(Spelling::PointsAndComma));
        let change = |column: &Column| {
            let (numeric, points) = (column.is_numeric(), column.has(Spelling::Point));
            let commas = column.has_sure_comma() || column.has(Spelling::CommaOrThousands);
            match (numeric, points) {
                (false, _) | (_, true) if told => Ok(Change::Commas),
                (false, _) => Ok(Change::Nothing),
                (true, true) if column.has_sure_comma() => {
                    column.refuse(Spelling::Point).map(|()| Change::Nothing)
                }
                (true, true) => Ok(Change::Nothing),
                (true, false) => {
                    if !points_group {
                        column.refuse(Spelling::PointOrThousands)?;
                    }
                    // Alone, `192.168.100.200` and `555 123 456` are as likely names as numbers.
                    let amounts = commas || column.has(Spelling::PointOrThousands);
                    Ok(if amounts {
                        Change::CommasAndGroups
                    } else {
                        Change::Nothing
                    })
                }
            }
        };
        self.columns.iter().map(change).collect()
    }
}
