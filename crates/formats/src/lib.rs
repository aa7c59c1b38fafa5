//! Other programs' file formats, each by its own library. A compressed file is unpacked, and Parquet
//! or a workbook becomes CSV, so that `table` reads them all alike. Results can leave as Parquet.
//!
//! This is a crate of its own so that the worker, which uses `table`, links none of these libraries.

#![forbid(unsafe_code)]

pub mod compressed;
mod error;
pub mod parquet;
pub mod workbook;

use std::{
    fs::File,
    io::{self, Read, Write},
    path::Path,
};

pub use self::{compressed::Codec, error::ReadError};

/// A file that is not read as it lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    Compressed(Codec),
    Parquet,
    /// Or any other zip archive, which only opening it tells apart.
    Workbook,
}

impl Container {
    /// Goes by the file's signature, whatever its name.
    pub fn of(path: &Path) -> io::Result<Option<Self>> {
        let mut start = Vec::new();
        File::open(path)?.take(5).read_to_end(&mut start)?;
        Ok(match start[..] {
            [0x1F, 0x8B, 8, ..] => Some(Self::Compressed(Codec::Gzip)),
            // `pzstd` starts with a skippable frame.
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50, 0x2A, 0x4D, 0x18, ..] => {
                Some(Self::Compressed(Codec::Zstd))
            }
            // The fifth byte tells it from a table whose first column is named PAR1.
            [b'P', b'A', b'R', b'1', ..=0x08 | 0x0E..=0x1F] => Some(Self::Parquet),
            [b'P', b'K', 3, 4, ..] => Some(Self::Workbook),
            _ => None,
        })
    }
}

fn is_blank(cell: &impl AsRef<[u8]>) -> bool {
    cell.as_ref().trim_ascii().is_empty()
}

/// Writes records of text as CSV, up to a limit.
struct CsvWriter<W> {
    out: W,
    limit: u64,
    keeps_blank_rows: bool,
    written: u64,
    record: Vec<u8>,
}

impl<W: Write> CsvWriter<W> {
    fn new(out: W, limit: u64) -> Self {
        Self {
            out,
            limit,
            keeps_blank_rows: false,
            written: 0,
            record: Vec::new(),
        }
    }

    fn write(&mut self, cells: &[impl AsRef<[u8]>]) -> Result<(), ReadError> {
        self.record.clear();
        match cells {
            [] => self.record.push(b'\n'),
            // A row of bare commas would be dropped as empty, but a row of nulls is a row.
            _ if self.keeps_blank_rows && cells.iter().all(is_blank) => {
                let quoted = cells
                    .iter()
                    .map(|cell| [b"\"", cell.as_ref(), b"\""].concat());
                self.record = Vec::from_iter(quoted).join(&b',');
                self.record.push(b'\n');
            }
            _ => table::write::csv::record(cells, true, &mut self.record),
        }
        self.written += self.record.len() as u64;
        if self.written > self.limit {
            return Err(ReadError::TooLarge);
        }
        Ok(self.out.write_all(&self.record)?)
    }
}
