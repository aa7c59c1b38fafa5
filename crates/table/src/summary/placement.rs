//! Which positions of a result were written, and by which ranks, in a bounded number of stretches.

use serde::{Deserialize, Serialize};

use crate::{element::Value, records, schema::Schema};

/// The position that `row` gives in `column`, or else the text that stands in its place.
pub fn position(schema: &Schema, column: usize, row: &[u8]) -> Result<u64, Vec<u8>> {
    let text = match schema {
        Schema::Binary(element) => match element.columns[column].value(row) {
            Value::Unsigned(position) => return Ok(position),
            Value::Signed(position @ 0..) => return Ok(position.cast_unsigned()),
            other => {
                let mut text = Vec::new();
                other.write(&mut text);
                text.into()
            }
        },
        _ => records::cells(row).nth(column).unwrap_or_default(),
    };
    let digits = str::from_utf8(&text).ok().map(str::trim);
    let digits = digits.map(|text| text.strip_suffix(".0").unwrap_or(text));
    let position = digits.and_then(|digits| digits.parse().ok());
    position.ok_or_else(|| text.into_owned())
}

/// Positions from `start` up to `end`, of which the first and the last were written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stretch {
    pub start: u64,
    pub end: u64,
    /// How many of them were written.
    pub written: u64,
    /// The lowest and the highest rank that wrote here.
    pub ranks: [u32; 2],
    /// Its rows in the result: the first, and the one after the last.
    pub rows: [u64; 2],
}

impl Stretch {
    /// `count` rows of one rank from row `row`, at the positions from `start`.
    pub fn block(start: u64, count: u64, rank: u32, row: u64) -> Self {
        Self {
            start,
            end: start + count,
            written: count,
            ranks: [rank; 2],
            rows: [row, row + count],
        }
    }

    pub fn has_gaps(&self) -> bool {
        self.written < self.end - self.start
    }

    /// Whether one rank wrote all of it, so that a closer look would show no more.
    pub fn is_block(&self) -> bool {
        !self.has_gaps() && self.ranks[0] == self.ranks[1]
    }

    fn continues_into(&self, next: &Self) -> bool {
        self.is_block() && next.is_block() && self.ranks == next.ranks && self.end >= next.start
    }

    /// Rows are in order of position, so the two share at most one.
    fn join(&mut self, next: &Self) {
        self.written += next.written - u64::from(next.start < self.end);
        self.ranks = [
            self.ranks[0].min(next.ranks[0]),
            self.ranks[1].max(next.ranks[1]),
        ];
        (self.end, self.rows[1]) = (next.end, next.rows[1]);
    }
}

/// Takes stretches in order of position. When there are too many it joins close neighbours, so a
/// block or a gap is lost only if it is narrow beside the whole.
pub struct Placement {
    most: usize,
    /// Neighbours are joined if together they are no wider than this.
    grain: u64,
    stretches: Vec<Stretch>,
    /// The last one, while it may still grow.
    open: Option<Stretch>,
}

impl Placement {
    pub fn new(most: usize) -> Self {
        Self {
            most: most.max(1),
            grain: 0,
            stretches: Vec::new(),
            open: None,
        }
    }

    pub fn add(&mut self, next: Stretch) {
        match &mut self.open {
            Some(open) if open.continues_into(&next) => open.join(&next),
            _ => {
                self.close();
                self.open = Some(next);
            }
        }
    }

    fn close(&mut self) {
        let mut waiting = Vec::new();
        if let Some(open) = self.open.take() {
            self.push(open);
        }
        while self.stretches.len() > self.most {
            self.grain = self.grain.saturating_mul(2).max(2);
            std::mem::swap(&mut waiting, &mut self.stretches);
            waiting.drain(..).for_each(|stretch| self.push(stretch));
        }
    }

    fn push(&mut self, next: Stretch) {
        match self.stretches.last_mut() {
            Some(last) if next.end - last.start <= self.grain => last.join(&next),
            _ => self.stretches.push(next),
        }
    }

    pub fn finish(mut self) -> Vec<Stretch> {
        self.close();
        self.stretches
    }
}
