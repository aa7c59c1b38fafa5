//! A set of positions in a result whose rows are placed by a column, as findings name it.

use std::ops::Range;

use mpi_model::{Elements, Rank};

use crate::{ElementSpan, Finding, Rule};

/// How many ranges a finding names.
const NAMED: usize = 5;

/// Positions of one kind: how many, and the first few ranges.
#[derive(Default)]
pub struct Positions {
    pub count: u64,
    ranges: Vec<Range<u64>>,
}

impl Positions {
    pub fn add(&mut self, range: Range<u64>) {
        self.count = self
            .count
            .saturating_add(range.end.saturating_sub(range.start));
        let is_full = self.ranges.len() == NAMED;
        match self.ranges.last_mut() {
            _ if range.is_empty() => {}
            Some(last) if last.end >= range.start => last.end = range.end,
            _ if is_full => {}
            _ => self.ranges.push(range),
        }
    }

    pub(super) fn finding(
        &self,
        rule: Rule,
        ranks: Vec<Rank>,
        message: impl FnOnce(String) -> String,
    ) -> Option<Finding> {
        let first = self.ranges.first()?;
        let name = |range: &Range<u64>| match range.end - range.start {
            1 => range.start.to_string(),
            _ => format!("{} to {}", range.start, range.end - 1),
        };
        let mut list = self.ranges.iter().map(name).collect::<Vec<_>>().join(", ");
        if let more @ 1.. = self.count.saturating_sub(
            self.ranges
                .iter()
                .map(|range| range.end - range.start)
                .sum(),
        ) {
            list += &format!(" and {more} more");
        }
        let clamp = |position: u64| Elements(i64::try_from(position).unwrap_or(i64::MAX));
        let elements = Some(ElementSpan {
            start: clamp(first.start),
            end: clamp(first.end),
        });
        let noun = if first.end - first.start == 1 && self.ranges.len() == 1 {
            "position"
        } else {
            "positions"
        };
        Some(Finding {
            elements,
            ..Finding::new(rule, ranks, message(format!("{noun} {list}")))
        })
    }
}
