//! Turns a job's input file into slices, and reads out what each slice's program gets on stdin.
//!
//! Everything here blocks. The first call for an upload reads all of it; later ones find the work
//! done.

mod cache;
mod each;
mod error;
mod finding;
pub mod folder;
mod hash;
mod lines;
mod source;
mod stdin;
mod unpack;

use std::{
    fs::File,
    io::{self, Read},
    ops::Range,
    path::Path,
};

use table::{
    Format, npy,
    split::{self, Span},
};
use wire::{
    limits::MAX_SLICES,
    plan::{Array, Header, InputFile, Slice},
    spec::JobSpec,
    valid::{self, RunSpec, Split},
};

pub use self::{
    cache::remove_derived,
    each::settle_list,
    error::InputError,
    hash::{has_hash, remember_hash},
    source::About,
    unpack::Upload,
};
use self::{
    error::refuse,
    source::{Rows, Source},
    stdin::{Runs, tile_runs},
};

/// A compromise for dynamic splits. More slices start the program more often; with fewer, a costly
/// last slice keeps one rank busy long after the others have finished.
const SLICES_PER_RANK: u64 = 16;
/// Where the command runs for each row, a slice starts no program of its own, so there can be more.
const EACH_SLICES_PER_RANK: u64 = 64;
/// Progress is shown, and kept if a rank is lost, a slice at a time.
const MOST_EACH_ROWS: u64 = 1000;

pub struct Input {
    pub about: About,
    pub slices: Vec<Slice>,
    pub array: Option<Array>,
    pub header: Header,
    source: Source,
    /// Where each slice's rows and halo lie in the file; empty for tiles.
    ranges: Vec<Range<u64>>,
}

/// Where the spec gives no format: a `.npy` upload is binary, and a verbatim one is lines.
pub fn settle_format(upload: &Path, spec: &mut JobSpec) -> io::Result<()> {
    if let Some(input) = &mut spec.input
        && input.format.is_none()
    {
        if source::is_npy(upload)? {
            input.format = Some(Format::Binary);
        } else if input
            .dialect
            .as_ref()
            .is_some_and(|dialect| dialect.verbatim)
        {
            input.format = Some(Format::Lines);
        }
    }
    Ok(())
}

/// Checks and cleans `upload`, and cuts it as `spec` says.
fn open(upload: &Path, reading: &valid::Input, spec: &RunSpec) -> Result<Input, InputError> {
    let (source, mut about) = match reading {
        valid::Input::Text(format, dialect) => Source::text(upload, *format, dialect)?,
        valid::Input::Array(given) => Source::array(upload, given)?,
    };
    let array = match &source.rows {
        Rows::Array { array, .. } => Some(array.clone()),
        Rows::Text(_) => None,
    };
    let (header, header_lines) = match (&source.rows, &spec.records.header_prefix) {
        (Rows::Text(_), Some(prefix)) => lines::header(&source.path, prefix)?,
        (Rows::Text(index), None) => (
            Header {
                bytes: index.header_bytes,
                ..Header::default()
            },
            0,
        ),
        (Rows::Array { .. }, _) => Default::default(),
    };
    let (each, total) = (spec.records.lines, about.rows);
    about.rows = lines::rows(&source, total, header_lines, spec)?;
    if spec.is_each() && spec.reads_csv() {
        let mut names = Vec::new();
        File::open(&source.path)?
            .take(header.bytes)
            .read_to_end(&mut names)?;
        each::check_columns(&spec.program.command, &table::records::column_names(&names))?;
    }
    let mut input = Input {
        header,
        about,
        slices: Vec::new(),
        array,
        source,
        ranges: Vec::new(),
    };
    if let Split::Tiles { grid } = &spec.split {
        let shape = input.about.shape.as_deref().unwrap_or_default();
        let tiles = split::tiles(shape, grid, spec.halo).map_err(|error| match error {
            split::GridError::Axes(1) if input.array.as_ref().is_some_and(|array| !array.npy) => {
                refuse(
                    "input.shape",
                    "Tiles need the shape of a raw file, such as [61, 81].",
                )
            }
            _ => refuse("split.grid", error),
        })?;
        input.slices = tiles
            .into_iter()
            .map(|tile| Slice {
                tile: Some(tile),
                ..Slice::default()
            })
            .collect();
    } else {
        let spans = spans(spec, input.about.rows)?;
        let in_file = |span: &Span| {
            let rows = span.with_halo();
            let edge = |row| match row == input.about.rows {
                true => total,
                false => header_lines + row * each,
            };
            edge(rows.start)..edge(rows.end)
        };
        input.ranges = input.source.ranges(spans.iter().map(in_file))?;
        input.slices = spans
            .into_iter()
            .map(|span| Slice {
                span: Some(span),
                ..Slice::default()
            })
            .collect();
    }
    for slice in 0..input.slices.len() {
        input.slices[slice].stdin_bytes = input.stdin_bytes(slice)?;
    }
    Ok(input)
}

fn spans(spec: &RunSpec, rows: u64) -> Result<Vec<Span>, InputError> {
    let ranks = u64::from(spec.program.ranks);
    let Split::Dynamic { rows: asked } = spec.split else {
        return Ok(split::block(rows, ranks, spec.halo).collect());
    };
    if rows == 0 {
        return Ok(vec![Span::default()]);
    }
    let least = rows.div_ceil(MAX_SLICES);
    let usual = match spec.is_each() {
        true => (rows / (ranks * EACH_SLICES_PER_RANK)).min(MOST_EACH_ROWS),
        false => rows / (ranks * SLICES_PER_RANK),
    };
    let each = asked.unwrap_or(usual.max(least));
    if each < least {
        let message =
            format!("{rows} rows would make more than {MAX_SLICES} slices. Give at least {least}.");
        return Err(refuse("split.rows", message));
    }
    Ok(split::fixed(rows, each, spec.halo).collect())
}

impl Input {
    /// Whether programs read a converted copy of the upload.
    pub fn is_rewritten(&self) -> bool {
        !self.source.changes.is_empty()
    }

    /// Warns of a well-known kind of file that the job cuts in the wrong places.
    pub fn misread_warning(&self, spec: &RunSpec) -> io::Result<Option<rules::Finding>> {
        let is_cut =
            spec.is_each() || self.slices.iter().filter(|slice| !slice.is_empty()).count() > 1;
        match is_cut && self.array.is_none() {
            true => lines::misread_warning(&self.source.path, spec),
            false => Ok(None),
        }
    }

    /// All that the program of `slice` reads: its `stdin_bytes`.
    pub fn stdin(&self, slice: usize) -> io::Result<impl Read + Send + use<>> {
        let tile = &self.slices.get(slice).ok_or(io::ErrorKind::NotFound)?.tile;
        let runs: Box<dyn Iterator<Item = Range<u64>> + Send> = match (&self.source.rows, tile) {
            (
                Rows::Array {
                    array,
                    offset,
                    item_bytes,
                },
                Some(tile),
            ) => Box::new(tile_runs(&array.shape, tile, *offset, *item_bytes)),
            (Rows::Text(_), _) => {
                Box::new([0..self.header.bytes, self.ranges[slice].clone()].into_iter())
            }
            _ => Box::new(std::iter::once(self.ranges[slice].clone())),
        };
        let data = Runs::new(File::open(&self.source.path)?, runs);
        Ok(io::Cursor::new(self.npy_header(slice)?).chain(data))
    }

    /// Where the slices lie, if each is the header and one run of the file.
    pub fn file(&self) -> Option<InputFile> {
        let is_npy = self.array.as_ref().is_some_and(|array| array.npy);
        let path = std::path::absolute(&self.source.path).ok()?;
        (!is_npy && !self.ranges.is_empty()).then_some(InputFile {
            path: path.into_os_string().into_string().ok()?,
            ranges: self.ranges.clone(),
        })
    }

    fn stdin_bytes(&self, slice: usize) -> io::Result<u64> {
        let range = || self.ranges[slice].end - self.ranges[slice].start;
        let data = match (&self.source.rows, &self.slices[slice].tile) {
            (Rows::Array { item_bytes, .. }, Some(tile)) => {
                tile.size_with_halo().iter().product::<u64>() * item_bytes
            }
            (Rows::Text(_), _) => self.header.bytes + range(),
            _ => range(),
        };
        Ok(self.npy_header(slice)?.len() as u64 + data)
    }

    /// Empty unless the input is a `.npy` file.
    fn npy_header(&self, slice: usize) -> io::Result<Vec<u8>> {
        let Some(array) = self.array.as_ref().filter(|array| array.npy) else {
            return Ok(Vec::new());
        };
        let Slice { span, tile, .. } = &self.slices[slice];
        let shape = match tile {
            Some(tile) => tile.size_with_halo(),
            None => {
                let rows = span.unwrap_or_default().with_halo();
                [&[rows.end - rows.start], &array.shape[1..]].concat()
            }
        };
        npy::header(&array.datatype, &shape).map_err(io::Error::other)
    }
}
