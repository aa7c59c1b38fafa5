//! The rows of a slice whose command runs for each of them, and the words that each row makes.

use std::borrow::Cow;
use std::ffi::OsString;
use std::io::{self, BufRead, Read};
use std::os::unix::ffi::OsStringExt;

use table::Format;
use table::records::{Splitter, cells, column_names, trim_end};
use wire::plan::RunPlan;
use wire::template::{self, Part};

/// The name of the one column that lines have, as in their exports.
const LINE: &str = "line";
/// How many of its cells name a row that failed.
const NAMING_CELLS: usize = 12;

pub struct Rows<R> {
    input: R,
    splitter: Splitter,
    /// The lines in each row of `lines`; 1 for CSV.
    records: u64,
    /// As it is spelled in CSV, without its line end.
    header: Vec<u8>,
    /// None for `lines`.
    columns: Option<Vec<String>>,
    template: Vec<Vec<Part>>,
    /// The current row, with its line end.
    row: Vec<u8>,
}

impl<R: BufRead> Rows<R> {
    /// Reads the header. `words` were checked when the job was submitted.
    pub fn new(plan: &RunPlan, words: &[String], mut input: R) -> io::Result<Self> {
        let mut header = Vec::new();
        input
            .by_ref()
            .take(plan.header.bytes)
            .read_to_end(&mut header)?;
        let columns = plan.spec.reads_csv().then(|| column_names(&header));
        let template = words.iter().map(|word| template::parse(word));
        Ok(Self {
            input,
            splitter: match &columns {
                Some(names) => Splitter::below_header(names.len()),
                None => Splitter::new(Format::Lines),
            },
            records: plan.spec.records.lines,
            header: if columns.is_some() {
                trim_end(&header)
            } else {
                LINE.as_bytes()
            }
            .to_vec(),
            columns,
            template: template
                .collect::<Result<_, _>>()
                .map_err(io::Error::other)?,
            row: Vec::new(),
        })
    }

    /// Goes on to the next row, which must be there.
    pub fn advance(&mut self) -> io::Result<()> {
        self.row.clear();
        let (mut records, mut scanned) = (0, 0);
        while records < self.records {
            let eof = self.input.read_until(b'\n', &mut self.row)? == 0;
            let found = self
                .splitter
                .scan(&self.row[scanned..], 1, eof)
                .map_err(io::Error::other)?;
            if eof && found.rows == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            (records, scanned) = (records + found.rows, scanned + found.bytes);
        }
        Ok(())
    }

    /// What `{}` stands for. The quotes around the only cell of a row are no part of it.
    fn whole(&self) -> Cow<'_, [u8]> {
        match self.columns.as_deref() {
            Some([_]) => cells(&self.row).next().unwrap_or_default(),
            _ => self.row.strip_suffix(b"\n").unwrap_or(&self.row).into(),
        }
    }

    fn cell(&self, name: &str) -> Cow<'_, [u8]> {
        let place = self
            .columns
            .iter()
            .flatten()
            .position(|column| column == name);
        place
            .and_then(|place| cells(&self.row).nth(place))
            .unwrap_or_default()
    }

    pub fn words(&self) -> Vec<OsString> {
        let word = |parts: &Vec<Part>| {
            let mut word = Vec::new();
            for part in parts {
                word.extend_from_slice(&match part {
                    Part::Text(text) => text.as_bytes().into(),
                    Part::Row => self.whole(),
                    Part::Column(name) => self.cell(name),
                });
            }
            OsString::from_vec(word)
        };
        self.template.iter().map(word).collect()
    }

    /// The input's columns, to stand before those of the output.
    pub fn header_tag(&self) -> Vec<u8> {
        [&self.header, &b","[..]].concat()
    }

    /// The row as CSV, to stand before each row that it gave.
    pub fn tag(&self) -> Vec<u8> {
        let mut line = Vec::new();
        let record = match self.columns {
            Some(_) => &self.row,
            None => {
                table::write::csv::record([self.whole()], true, &mut line);
                &line
            }
        };
        [trim_end(record), b","].concat()
    }

    /// Such as `alpha=0.5, steps=100`.
    pub fn name(&self) -> String {
        let Some(columns) = &self.columns else {
            return shown(&self.whole());
        };
        let pair = |(name, cell): (&String, Cow<'_, [u8]>)| {
            format!("{}={}", table::excerpt(name.as_bytes()), shown(&cell))
        };
        let pairs = columns
            .iter()
            .zip(cells(&self.row))
            .take(NAMING_CELLS)
            .map(pair);
        let more = (columns.len() > NAMING_CELLS).then(|| "…".to_owned());
        Vec::from_iter(pairs.chain(more)).join(", ")
    }
}

/// The start of a cell, and the end of a long one, which is what tells two paths apart.
fn shown(cell: &[u8]) -> String {
    let text = String::from_utf8_lossy(cell);
    match text
        .char_indices()
        .nth_back(59)
        .filter(|_| text.chars().count() > 120)
    {
        Some((end, _)) => table::excerpt(cell) + &table::excerpt(text[end..].as_bytes()),
        None => text.replace(char::is_control, " "),
    }
}
