//! Decides, column by column and from the whole file, which commas are decimal commas.

use super::{
    error::{CleanError, Problem},
    rows::{Row, Table},
};
use crate::{
    excerpt,
    records::{raw_cells, unquote},
};

/// How a cell writes a number, if it holds one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Spelling {
    Text,
    /// Empty, `n/a`, a bound such as `<0.01`, and the like.
    Missing,
    /// With no mark: `15`, or `1e-3`.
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
const MISSING: [&str; 11] = [
    "", "-", ".", "na", "n/a", "nan", "null", "none", "inf", "-inf", "?",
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
    !decimals.is_empty() && (rest.is_empty() || is_exponent(rest))
}

fn is_exponent(text: &[u8]) -> bool {
    matches!(text, [b'e' | b'E', exponent @ ..] if matches!(digits(unsigned(exponent)), ([_, ..], [])))
}

pub(super) fn spelling(cell: &[u8]) -> Spelling {
    let cell = cell.trim_ascii();
    let (whole, rest) = digits(unsigned(cell));
    if whole.is_empty() {
        let missing = MISSING
            .iter()
            .any(|word| cell.eq_ignore_ascii_case(word.as_bytes()));
        return match rest {
            [b'<' | b'>', b'0'..=b'9' | b'.', ..] => Spelling::Missing,
            _ if missing || cell.starts_with(b"#") => Spelling::Missing,
            _ if is_fraction(rest, b',') => Spelling::Comma,
            _ if is_fraction(rest, b'.') => Spelling::Point,
            _ => Spelling::Text,
        };
    }
    let can_group = whole.len() <= 3 && whole[0] != b'0';
    let unsure = can_group && rest.len() == 4 && digits(&rest[1..]).1.is_empty();
    match rest {
        _ if rest.is_empty() || is_exponent(rest) => return Spelling::Whole,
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
pub(super) enum Conversion {
    Nothing,
    Commas,
    /// A point can only group thousands here.
    CommasAndGroups,
}

impl Conversion {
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

/// A comma in fewer than one number of this many is too rare to be taken for a decimal mark.
const RARE: u64 = 20;

/// The spellings met in one column.
#[derive(Clone, Default)]
struct Column {
    counts: [u64; Spelling::List as usize + 1],
    /// The line and text of the first cell in each spelling that has a mark.
    examples: Vec<(Spelling, u64, String)>,
    /// Whether a cell such as `0,05` or `1,5E3` shows that its commas do not join whole numbers.
    has_plain_fraction: bool,
}

impl Column {
    fn count(&self, spelling: Spelling) -> u64 {
        self.counts[spelling as usize]
    }

    fn has(&self, spelling: Spelling) -> bool {
        self.count(spelling) > 0
    }

    fn numbers(&self) -> u64 {
        self.counts[Spelling::Whole as usize..Spelling::List as usize]
            .iter()
            .sum()
    }

    fn is_numeric(&self) -> bool {
        self.numbers() > self.count(Spelling::Text) && !self.has(Spelling::List)
    }

    fn commas(&self) -> u64 {
        self.count(Spelling::Comma)
            + self.count(Spelling::PointsAndComma)
            + self.count(Spelling::CommaOrThousands)
    }

    /// What is done to it in a file with decimal commas.
    fn conversion(&self) -> Conversion {
        if !self.is_numeric() || self.has(Spelling::Point) {
            Conversion::Commas
        } else if self.commas() > 0 || self.has(Spelling::PointOrThousands) {
            Conversion::CommasAndGroups
        } else {
            // Alone, `192.168.100.200` and `555 123 456` are as likely names as numbers.
            Conversion::Nothing
        }
    }
}

/// Whether a number with a comma could also be a list of two whole numbers, as `12,10` could.
fn could_be_list(cell: &[u8]) -> bool {
    let mut parts = cell.trim_ascii().split(|&byte| byte == b',');
    // Nobody writes 1.02 as `01,02`.
    matches!(cell.trim_ascii(), [b'0', b'0'..=b'9', ..])
        || parts.all(|part| matches!(digits(unsigned(part)), ([_] | [b'1'..=b'9', ..], [])))
}

/// What is done to a file's numbers.
#[derive(Default)]
pub(super) struct Decimals {
    /// One for each column, or empty if none changes.
    pub conversions: Vec<Conversion>,
    /// Whether every comma could also join two whole numbers.
    pub could_be_lists: bool,
    /// The line and text of a comma that could be a list, in a column of mostly whole numbers.
    pub rare_comma: Option<(u64, String)>,
}

/// Counts the spellings in each column, row by row.
pub(super) struct Counter {
    delimiter: u8,
    columns: Vec<Column>,
    past_header: bool,
}

impl Counter {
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
            let has_mark = spelling.is_number() && spelling != Spelling::Whole;
            if has_mark && !column.has(spelling) {
                column.examples.push((spelling, row.line(), excerpt(&cell)));
            }
            if !column.has_plain_fraction && spelling.has_comma() {
                column.has_plain_fraction = !could_be_list(&cell);
            }
            column.counts[spelling as usize] += 1;
        }
    }

    fn numeric(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| column.is_numeric())
    }

    /// The line and text of the first cell of a numeric column in one of these spellings.
    fn first(&self, spellings: &[Spelling]) -> Option<(u64, String)> {
        self.numeric()
            .flat_map(|column| &column.examples)
            .filter(|(spelling, ..)| spellings.contains(spelling))
            .map(|(_, line, text)| (*line, text.clone()))
            .min_by_key(|(line, _)| *line)
    }

    /// For a file that the user says has decimal commas.
    pub fn convert_all(&self) -> Decimals {
        Decimals {
            conversions: self.columns.iter().map(Column::conversion).collect(),
            ..Decimals::default()
        }
    }

    /// For a file whose decimal mark is not given. It is refused if it can be read in two ways.
    pub fn decide(&self) -> Result<Decimals, CleanError> {
        let refuse = |line, problem| Err(CleanError::Line { line, problem });
        let point = self.first(&[Spelling::Point]);
        let comma = self.first(&[Spelling::Comma, Spelling::PointsAndComma]);
        let Some((comma_line, comma_text)) = comma else {
            return match (point, self.first(&[Spelling::CommaOrThousands])) {
                (None, Some((line, text))) => refuse(line, Problem::DecimalOrThousands { text }),
                _ => Ok(Decimals::default()),
            };
        };
        if let Some((line, text)) = point {
            return refuse(
                line,
                Problem::BothMarks {
                    text,
                    comma_line,
                    comma_text,
                },
            );
        }
        let could_be_lists = !self.numeric().any(|column| column.has_plain_fraction);
        let is_rare = |column: &Column| column.commas() * RARE < column.numbers();
        if could_be_lists && self.numeric().all(is_rare) {
            return refuse(comma_line, Problem::RareComma { text: comma_text });
        }
        if self.first(&[Spelling::PointsAndComma]).is_none()
            && let Some((line, text)) = self.first(&[Spelling::PointOrThousands])
        {
            return refuse(line, Problem::DecimalOrThousands { text });
        }
        let conversion = |column: &Column| match column.is_numeric() {
            true => column.conversion(),
            false => Conversion::Nothing,
        };
        let doubtful = self
            .numeric()
            .filter(|column| is_rare(column) && !column.has_plain_fraction);
        let mut examples = doubtful.flat_map(|column| &column.examples);
        let rare_comma = examples.find(|(spelling, ..)| spelling.has_comma());
        Ok(Decimals {
            rare_comma: rare_comma.map(|(_, line, text)| (*line, text.clone())),
            conversions: self.columns.iter().map(conversion).collect(),
            could_be_lists,
        })
    }
}
