//! Cuts a program's stdout into whole rows, less its header and its halo.

mod binary;
mod header_lines;
mod ready;
mod text;

use table::Format;
use table::split::Span;
use wire::frame::Heading;
use wire::plan::{RunPlan, Slice};

use self::binary::Binary;
use self::ready::Ready;
use self::text::Text;
pub use self::text::rows_for_each;
use super::protocol::Failure;

enum Rows {
    Text(Box<Text>),
    Binary(Box<Binary>),
}

pub struct Cutter {
    rows: Rows,
    ready: Ready,
}

impl Cutter {
    pub fn new(plan: &RunPlan, slice: usize) -> Self {
        let is_last = plan.slices[slice + 1..].iter().all(Slice::is_empty);
        let slice = &plan.slices[slice];
        let trimmed = slice.span.filter(|_| plan.spec.halo > 0);
        Self::of(plan, slice, trimmed, is_last)
    }

    /// For a program that is not started on one slice: it is streamed, or runs for one row.
    pub fn without_slice(plan: &RunPlan) -> Self {
        Self::of(plan, &Slice::default(), None, false)
    }

    fn of(plan: &RunPlan, slice: &Slice, trimmed: Option<Span>, is_last: bool) -> Self {
        let rows = match plan.spec.output.format {
            Format::Binary => Rows::Binary(Box::new(Binary::new(plan, slice, trimmed))),
            _ => Rows::Text(Box::new(Text::new(plan, trimmed, is_last))),
        };
        Self {
            rows,
            ready: Ready::default(),
        }
    }

    /// Takes no more than this many rows of text, counted from the start of the output.
    pub fn stop_after(&mut self, rows: u64) {
        if let Rows::Text(text) = &mut self.rows {
            text.limit = rows;
        }
    }

    /// Takes the whole rows at the start of `bytes`, and says how many bytes that was. The next
    /// call must start with the rest.
    pub fn take(&mut self, bytes: &[u8], eof: bool) -> Result<usize, Failure> {
        match &mut self.rows {
            Rows::Text(text) => text.take(bytes, eof, &mut self.ready),
            Rows::Binary(binary) => binary.take(bytes, eof, &mut self.ready),
        }
    }

    pub fn take_heading(&mut self) -> Option<Heading> {
        self.ready.heading.take()
    }

    pub fn ready_bytes(&self) -> usize {
        self.ready.bytes.len()
    }

    pub fn ready_rows(&self) -> u64 {
        self.ready.rows
    }

    /// The bytes, and how many rows they are.
    pub fn take_ready(&mut self, spare: Option<Vec<u8>>) -> (Vec<u8>, u64) {
        let room = self.ready.bytes.capacity().min(2 * self.ready.bytes.len());
        let mut next = spare.unwrap_or_else(|| Vec::with_capacity(room));
        next.clear();
        (
            std::mem::replace(&mut self.ready.bytes, next),
            std::mem::take(&mut self.ready.rows),
        )
    }
}
