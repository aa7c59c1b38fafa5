//! Cuts binary output, raw or `.npy`, into whole elements.

use mpi_model::Datatype;
use table::npy;
use table::split::{Span, Tile};
use wire::frame::Heading;
use wire::plan::{RunPlan, Slice};

use super::ready::{Ready, not_row_for_row};
use crate::run::protocol::Failure;

pub struct Binary {
    /// Taken from the spec and the input, unless the output starts with a `.npy` header.
    heading: Heading,
    begun: bool,
    may_be_npy: bool,
    /// Whether the rows are gathered as the spec's datatype, which a `.npy` must then hold.
    is_declared: bool,
    extent: usize,
    trimmed: Option<Span>,
    /// The part of the output to keep; None for all of it.
    window: Option<Tile>,
    /// The elements that a `.npy` header announced.
    announced: Option<u64>,
    seen: u64,
}

/// Rows of `width` elements, as a window on one axis.
fn rows_window(span: Span, width: u64) -> Tile {
    let axis = |rows: u64| vec![rows * width];
    Tile {
        start: axis(span.start),
        size: axis(span.count),
        before: axis(span.before),
        after: axis(span.after),
    }
}

impl Binary {
    pub fn new(plan: &RunPlan, slice: &Slice, trimmed: Option<Span>) -> Self {
        let of_input = plan.array.as_ref().map(|array| &array.datatype);
        let datatype = plan
            .spec
            .output
            .datatype
            .as_ref()
            .or(of_input)
            .cloned()
            .unwrap_or_else(Datatype::byte);
        let width = plan
            .array
            .as_ref()
            .map_or(1, |array| array.shape[1..].iter().product());
        let reads_npy = plan.array.as_ref().is_some_and(|array| array.npy);
        let declared = plan.spec.output.datatype.as_ref().filter(|_| !reads_npy);
        Self {
            extent: table::element::Element::new(&datatype).map_or(1, |element| element.extent),
            heading: Heading {
                datatype: Some(datatype),
                ..Heading::default()
            },
            begun: false,
            may_be_npy: declared != Some(&Datatype::byte()),
            is_declared: declared.is_some(),
            trimmed,
            window: slice
                .tile
                .clone()
                .or(trimmed.map(|span| rows_window(span, width))),
            announced: None,
            seen: 0,
        }
    }

    /// Reads the `.npy` header that starts `bytes`, and gives its length; None if more must come.
    fn npy_header(&mut self, bytes: &[u8], eof: bool) -> Result<Option<usize>, Failure> {
        let bad = |why: String| Failure::new("wrote a .npy that cannot be used", why);
        // A header takes at most 64 KiB, unless its dtype has thousands of fields.
        let header = match npy::read_header(&mut &bytes[..]) {
            Ok(header) => header,
            Err(_) if !eof && bytes.len() < 1 << 20 => return Ok(None),
            Err(error) => return Err(bad(error.to_string().trim_end_matches('.').into())),
        };
        if !header.is_plain() {
            return Err(bad("it is in Fortran order or big-endian; save numpy.ascontiguousarray(a) in the machine's byte order".into()));
        }
        if let Some(declared) = self.heading.datatype.as_ref().filter(|_| self.is_declared) {
            let [holds, wanted] = [&header.datatype, declared]
                .map(|datatype| npy::dtype_name(datatype).unwrap_or_else(|_| datatype.to_string()));
            if holds != wanted || header.item_bytes != self.extent as u64 {
                let [holds, wanted] = [holds, wanted].map(|name| table::excerpt(name.as_bytes()));
                return Err(bad(format!(
                    "it holds `{holds}`, but the job's output is `{wanted}`; set output.datatype (--output-datatype) to match"
                )));
            }
        }
        if let Some(span) = self.trimmed {
            self.window = Some(rows_window(span, header.shape.iter().skip(1).product()));
        } else if let Some(read) = self
            .window
            .as_ref()
            .map(Tile::size_with_halo)
            .filter(|read| *read != header.shape)
        {
            return Err(bad(format!(
                "its shape is {:?}, but the tile that it read, halo included, has {read:?}",
                header.shape
            )));
        }
        (self.extent, self.announced) = (
            header.item_bytes.max(1) as usize,
            Some(header.shape.iter().product()),
        );
        self.heading = Heading {
            csv: None,
            datatype: Some(header.datatype),
            shape: Some(header.shape),
            npy: true,
        };
        Ok(Some(header.data_offset as usize))
    }

    /// Whether the next elements are kept or dropped as halo, and how many that applies to.
    fn next_run(&self) -> (bool, u64) {
        let Some(window) = &self.window else {
            return (true, u64::MAX);
        };
        let last = window.size.len() - 1;
        let length =
            |axis: usize| (window.before[axis] + window.size[axis] + window.after[axis]).max(1);
        let (column, mut line, mut inside) =
            (self.seen % length(last), self.seen / length(last), true);
        for axis in (0..last).rev() {
            inside &= (window.before[axis]..window.before[axis] + window.size[axis])
                .contains(&(line % length(axis)));
            line /= length(axis);
        }
        let (from, to) = (window.before[last], window.before[last] + window.size[last]);
        match column {
            _ if line > 0 => (false, u64::MAX),
            _ if inside && column < from => (false, from - column),
            _ if inside && column < to => (true, to - column),
            _ => (false, length(last) - column),
        }
    }

    pub fn take(&mut self, bytes: &[u8], eof: bool, ready: &mut Ready) -> Result<usize, Failure> {
        let mut taken = 0;
        if !self.begun && !bytes.is_empty() {
            if self.may_be_npy
                && (bytes.starts_with(npy::MAGIC) || (!eof && npy::MAGIC.starts_with(bytes)))
            {
                let Some(len) = self.npy_header(bytes, eof)? else {
                    return Ok(0);
                };
                taken = len;
            }
            self.begun = true;
            ready.heading = Some(self.heading.clone());
        }
        while let whole @ 1.. = ((bytes.len() - taken) / self.extent) as u64 {
            let (keep, most) = self.next_run();
            let elements = whole.min(most);
            let end = taken + elements as usize * self.extent;
            if keep {
                ready.keep(&bytes[taken..end], elements);
            }
            (taken, self.seen) = (end, self.seen + elements);
        }
        if eof {
            self.finish(bytes.len() - taken)?;
        }
        Ok(taken)
    }

    fn finish(&self, stray: usize) -> Result<(), Failure> {
        if stray > 0 {
            let more = format!(
                "{stray} bytes are left after {} elements of {} bytes; check output.datatype, and that nothing else is printed",
                self.seen, self.extent
            );
            return Err(Failure::new("wrote part of an element", more));
        }
        if let Some(announced) = self.announced.filter(|&announced| announced != self.seen) {
            return Err(Failure::new(
                "wrote a .npy that cannot be used",
                format!(
                    "its header announces {announced} elements, but {} follow",
                    self.seen
                ),
            ));
        }
        match self
            .window
            .as_ref()
            .map(|window| window.size_with_halo().iter().product())
        {
            Some(read) if self.seen != read => Err(not_row_for_row(self.seen, read, "element")),
            _ => Ok(()),
        }
    }
}
