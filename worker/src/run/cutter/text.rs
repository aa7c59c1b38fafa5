//! Cuts `csv` and `lines` output.

use table::Format;
use table::records::Splitter;
use table::split::Span;
use wire::frame::Heading;
use wire::plan::RunPlan;

use super::header_lines::HeaderLines;
use super::ready::{Ready, not_row_for_row};
use crate::run::protocol::Failure;

pub struct Text {
    splitter: Splitter,
    wants_header: bool,
    /// Until the header of `lines` has ended.
    header_lines: Option<HeaderLines>,
    pub limit: u64,
    /// The slice, if its halo is to be trimmed.
    trimmed: Option<Span>,
    seen: u64,
    /// Blank lines after the last row, as `print(df.to_csv())` writes, come once in the serial answer.
    keeps_closing_blanks: bool,
}

/// The rows that a program writes for each row read, if it keeps step with its input.
pub fn rows_for_each(plan: &RunPlan) -> u64 {
    match plan.spec.output.format {
        Format::Lines => plan.spec.records.lines,
        _ => 1,
    }
}

impl Text {
    pub fn new(plan: &RunPlan, trimmed: Option<Span>, is_last: bool) -> Self {
        let (format, lines) = (plan.spec.output.format, rows_for_each(plan));
        let trimmed = trimmed.map(|span| Span {
            before: span.before * lines,
            count: span.count * lines,
            after: span.after * lines,
            ..span
        });
        let has_header = format == Format::Lines && !plan.spec.is_each();
        Self {
            header_lines: HeaderLines::new(&plan.header).filter(|_| has_header),
            limit: u64::MAX,
            splitter: Splitter::new(format),
            wants_header: format == Format::Csv,
            trimmed,
            seen: 0,
            keeps_closing_blanks: is_last,
        }
    }

    /// Whether the next rows are kept or dropped as halo, and how many rows that applies to.
    fn next_run(&self) -> (bool, u64) {
        match self.trimmed {
            _ if self.wants_header => (false, 1),
            Some(span) if self.seen < span.before => (false, span.before - self.seen),
            Some(span) if self.seen < span.before + span.count => {
                (true, span.before + span.count - self.seen)
            }
            Some(_) => (false, u64::MAX),
            None => (true, self.limit - self.seen),
        }
    }

    pub fn take(&mut self, bytes: &[u8], eof: bool, ready: &mut Ready) -> Result<usize, Failure> {
        let mut taken = 0;
        if let Some(header) = &mut self.header_lines {
            taken = header.take(bytes, eof, ready)?;
            if !header.has_ended {
                return Ok(taken);
            }
            self.header_lines = None;
        }
        while let (keep, most @ 1..) = self.next_run() {
            let scanned = self.splitter.scan(&bytes[taken..], most, eof);
            let good = scanned
                .as_ref()
                .map_or_else(|malformed| malformed.good, |good| *good);
            let run = &bytes[taken..taken + good.bytes];
            taken += good.bytes;
            if self.wants_header && good.rows == 1 {
                self.wants_header = false;
                ready.heading = Some(Heading {
                    csv: Some(run.to_vec()),
                    ..Heading::default()
                });
            } else {
                self.seen += good.rows;
                if (keep && good.rows > 0) || (good.rows == 0 && self.keeps_closing_blanks) {
                    ready.keep(run, good.rows);
                }
            }
            if let Err(malformed) = scanned {
                return Err(Failure::new(
                    "printed a malformed row",
                    format!(
                        "in its output, {malformed}; mend the program, or take its output as lines"
                    ),
                ));
            }
            if good.rows < most {
                break;
            }
        }
        match self
            .trimmed
            .map(|span| span.before + span.count + span.after)
        {
            Some(read) if eof && self.seen != read => Err(not_row_for_row(self.seen, read, "row")),
            _ => Ok(taken),
        }
    }
}
