//! Notices output that suggests a program which does not keep to its side of the bargain. Every
//! byte then arrives whole, and yet the result is not the serial one.

use layout::{Finding, Rule, Severity};
use table::{Format, records};
use wire::Checksum;
use wire::frame::Heading;
use wire::plan::Plan;

use super::protocol::Outcome;

/// What the slices' outputs have had in common so far.
#[derive(Default)]
pub struct Symptoms {
    slices: u64,
    /// How many slices wrote one row fewer than they read, and one more.
    one_fewer: u64,
    one_more: u64,
    header_is_also_a_row: bool,
    first_line: Option<Vec<u8>>,
    same_first_lines: u64,
    first_checksum: Option<Checksum>,
    /// How many slices read nothing, and wrote the same rows as the first.
    copies: u64,
}

impl Symptoms {
    /// Looks at the start of one slice's rows.
    pub fn begin(&mut self, format: Format, heading: Option<&Heading>, rows: &[u8]) {
        let mut rows = records::iter(format, rows).map(records::trim_end);
        match (format, heading.and_then(|heading| heading.csv.as_deref())) {
            (Format::Csv, Some(header)) => {
                self.header_is_also_a_row |=
                    rows.take(1000).any(|row| row == records::trim_end(header))
            }
            (Format::Lines, _) => {
                let line = rows.next().unwrap_or_default();
                self.same_first_lines +=
                    u64::from(self.first_line.get_or_insert_with(|| line.to_vec()) == line);
            }
            _ => {}
        }
    }

    pub fn end(&mut self, read: Option<u64>, outcome: &Outcome) {
        let written = outcome.rows;
        let is_same = *self.first_checksum.get_or_insert(outcome.checksum) == outcome.checksum;
        self.copies += u64::from(read.is_some() && outcome.ignored_stdin && written > 0 && is_same);
        self.slices += 1;
        self.one_fewer += u64::from(read == Some(written + 1));
        self.one_more += u64::from(read.is_some_and(|read| read + 1 == written));
    }

    pub fn warning(&self, plan: &Plan, heading: &Heading) -> Option<Finding> {
        let all = |slices: u64| slices == self.slices;
        let is_number = |name: &String| name.trim().parse::<f64>().is_ok_and(f64::is_finite);
        let message = match (&heading.csv, &self.first_line) {
            _ if self.slices < 2 => return None,
            _ if all(self.copies) => format!(
                "No rank's program read its stdin, and all wrote the same, so the result is {} copies of it. \
                 Make the program read its slice from stdin, or give it /dev/stdin as its file.",
                self.slices
            ),
            (Some(header), _)
                if all(self.one_fewer)
                    && (self.header_is_also_a_row
                        || records::column_names(header).iter().all(is_number)) =>
            {
                format!(
                    "Each slice's first line, `{}`, was taken for its header and kept once, but it looks like a row. \
                 If the program prints no header, rows are missing: {TAKE_LINES}.",
                    table::excerpt(header)
                )
            }
            (_, Some(line))
                if plan.spec.input_format() == Some(Format::Csv)
                    && all(self.one_more)
                    && all(self.same_first_lines) =>
            {
                format!(
                    "Each slice's output starts with `{}`. Every slice reads the header, and lines output keeps every line, \
                 so it is repeated. Take the output as csv, or the input as lines.",
                    table::excerpt(line)
                )
            }
            _ => return None,
        };
        Some(Finding {
            severity: Severity::Warning,
            ..Finding::new(Rule::SplitMismatch, Vec::new(), message)
        })
    }
}

pub const TAKE_LINES: &str = "take its output as lines (--output-format lines)";
