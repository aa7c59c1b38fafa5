//! Warns when a program's output shows that it ignored stdin, lost the header or printed text for
//! binary. Every byte then arrives whole, and yet the result is not the serial one.

use rules::{Finding, PrintedNumbers, SplitSign, Starts};
use table::element::{Column, Element, Scalar};
use table::{Format, records};
use wire::Checksum;
use wire::frame::Heading;
use wire::plan::RunPlan;
use wire::spec::{Assembly, Reduce};
use wire::valid::Split;

use super::protocol::Outcome;

/// What the slices' outputs have had in common so far.
#[derive(Default)]
pub struct OutputChecks {
    slices: u64,
    /// How many slices wrote one row fewer than they read, as many, one more, and none.
    one_fewer: u64,
    as_many: u64,
    one_more: u64,
    no_rows: u64,
    /// The start of binary output that reads as printed numbers.
    printed: Option<String>,
    header_is_also_a_row: bool,
    first_line: Option<Vec<u8>>,
    same_first_lines: u64,
    first_checksum: Option<Checksum>,
    /// How many slices read nothing, and wrote the same rows as the first.
    copies: u64,
    /// The programs' time, and the part of it before they first read their input.
    elapsed_ms: u64,
    startup_ms: u64,
}

impl OutputChecks {
    /// Looks at the start of one slice's rows.
    pub fn begin(&mut self, format: Format, heading: Option<&Heading>, rows: &[u8]) {
        if format == Format::Binary {
            let start = &rows[..rows.len().min(4096)];
            if heading.is_some_and(holds_numbers) && is_printed(start) {
                let line = start.split(|&byte| byte == b'\n').next();
                self.printed = line.map(table::excerpt);
            }
            return;
        }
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
        self.elapsed_ms += outcome.elapsed_ms.saturating_sub(outcome.waited_ms);
        self.startup_ms += outcome.startup_ms;
        self.one_fewer += u64::from(read == Some(written + 1));
        self.as_many += u64::from(read == Some(written));
        self.no_rows += u64::from(written == 0);
        self.one_more += u64::from(read.is_some_and(|read| read + 1 == written));
    }

    pub fn startup_note(&self, plan: &RunPlan) -> Option<Finding> {
        let starts = Starts {
            count: self.slices,
            ranks: plan.spec.program.ranks.into(),
            elapsed_ms: self.elapsed_ms,
            startup_ms: self.startup_ms,
            could_stream: plan.array.is_none() && plan.spec.output.format != Format::Binary,
        };
        let is_dynamic = matches!(plan.spec.split, Split::Dynamic { .. });
        starts.finding().filter(|_| is_dynamic)
    }

    pub fn type_warning(&self, heading: &Heading) -> Option<Finding> {
        let text = PrintedNumbers {
            datatype: heading.datatype.as_ref()?,
            line: self.printed.as_ref()?,
        };
        Some(text.finding())
    }

    /// Whether a first line of numbers in the input may have been counted once for each slice.
    fn may_repeat_a_row(&self, plan: &RunPlan) -> bool {
        let (spec, names) = (&plan.spec, &plan.columns);
        // pandas names its columns so when they have no names.
        let are_labels = names.len() > 1 && (0..).zip(names).all(|(n, name)| name.parse() == Ok(n));
        spec.reads_csv()
            && are_numbers(names)
            && !are_labels
            && !spec.verify
            && match spec.output.assembly {
                Some(Assembly::Reduce(op)) => op == Reduce::Sum,
                _ if spec.output.format == Format::Csv => self.one_more == self.slices,
                _ => self.as_many < self.slices && self.no_rows < self.slices,
            }
    }

    pub fn split_warning(&self, plan: &RunPlan, heading: &Heading) -> Option<Finding> {
        let all = |slices: u64| slices == self.slices;
        let names = records::column_names(heading.csv.as_deref().unwrap_or_default());
        let sign = match (&heading.csv, &self.first_line) {
            _ if self.slices < 2 => return None,
            _ if all(self.copies) => SplitSign::UnreadStdin {
                slices: self.slices,
            },
            (Some(header), _)
                if plan.spec.output.format == Format::Csv
                    && (all(self.one_fewer)
                        && (self.header_is_also_a_row || are_numbers(&names))
                        || all(self.no_rows) && are_numbers(&names) && names != plan.columns) =>
            {
                SplitSign::OutputRowAsHeader(table::excerpt(header))
            }
            (_, Some(line))
                if plan.spec.reads_csv() && all(self.one_more) && all(self.same_first_lines) =>
            {
                SplitSign::RepeatedHeader(table::excerpt(line))
            }
            _ if self.may_repeat_a_row(plan) => SplitSign::InputRowAsHeader {
                line: table::excerpt(plan.columns.join(",").as_bytes()),
                slices: self.slices,
            },
            _ => return None,
        };
        Some(sign.finding())
    }
}

/// Spaces may separate them, as in a file from `numpy.savetxt`, which is read as one column.
fn are_numbers(names: &[String]) -> bool {
    let is_number = |word: &str| word.parse::<f64>().is_ok_and(f64::is_finite);
    let is_numbers = |name: &String| {
        // A long name is cut short.
        let mut words = name.split_whitespace().filter(|word| !word.ends_with('…'));
        words.next().is_some_and(is_number) && words.all(is_number)
    };
    !names.is_empty() && names.iter().all(is_numbers)
}

/// Whether the output is raw numbers of several bytes each. Single bytes may well be text.
fn holds_numbers(heading: &Heading) -> bool {
    let element = heading
        .datatype
        .as_ref()
        .and_then(|datatype| Element::new(datatype).ok());
    let is_wide = |column: &Column| column.size > 1 && column.scalar != Scalar::Text;
    !heading.npy && element.is_some_and(|element| element.columns.iter().any(is_wide))
}

fn is_printed(bytes: &[u8]) -> bool {
    bytes.len() >= 8
        && bytes.contains(&b'\n')
        && bytes.iter().any(u8::is_ascii_digit)
        && bytes
            .iter()
            .all(|byte| b"0123456789+-.eE,;[] \t\r\nnaif".contains(byte))
}
