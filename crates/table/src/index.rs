//! Finds any row of a clean file by reading only the stretch around it.

use std::{
    io::{self, Read, Seek, SeekFrom},
    ops::ControlFlow,
};

use memchr::memchr_iter;
use serde::{Deserialize, Serialize};

use crate::{Format, walk::Walker};

const STRETCH: u64 = 256 << 10;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowIndex {
    format: Format,
    /// Zero for `lines`.
    pub header_bytes: u64,
    /// Not counting the header.
    pub rows: u64,
    pub bytes: u64,
    /// The row and offset at which each stretch starts.
    marks: Vec<(u64, u64)>,
    next_mark: u64,
}

impl RowIndex {
    pub(crate) fn new(format: Format) -> Self {
        Self {
            format,
            header_bytes: 0,
            rows: 0,
            bytes: 0,
            marks: Vec::new(),
            next_mark: 0,
        }
    }

    /// Adds the next record; for CSV the first is the header.
    #[inline]
    pub(crate) fn push(&mut self, length: usize) {
        if self.bytes == 0 && self.format == Format::Csv {
            self.header_bytes = length as u64;
        } else {
            if self.bytes >= self.next_mark {
                self.marks.push((self.rows, self.bytes));
                self.next_mark = self.bytes + STRETCH;
            }
            self.rows += 1;
        }
        self.bytes += length as u64;
    }

    /// Adds the rows of `rest`, which has no header.
    pub(crate) fn followed_by(mut self, rest: Self) -> Self {
        let (rows, bytes) = (self.rows, self.bytes);
        let shifted = |(row, offset)| (rows + row, bytes + offset);
        self.marks.extend(rest.marks.into_iter().map(shifted));
        self.next_mark = bytes + rest.next_mark;
        (self.rows, self.bytes) = (rows + rest.rows, bytes + rest.bytes);
        self
    }

    /// Where each of `rows` starts in `file`; a row past the last gives the file's length.
    /// Each stretch is read at most once.
    pub fn offsets(&self, file: &mut (impl Read + Seek), rows: &[u64]) -> io::Result<Vec<u64>> {
        let mut order: Vec<usize> = (0..rows.len()).filter(|&at| rows[at] < self.rows).collect();
        order.sort_unstable_by_key(|&at| rows[at]);
        let mut offsets = vec![self.bytes; rows.len()];
        let (mut loaded, mut starts) = (None, Vec::new());
        for at in order {
            let mark = self.marks.partition_point(|&(row, _)| row <= rows[at]) - 1;
            let (first_row, offset) = self.marks[mark];
            if loaded.replace(mark) != Some(mark) {
                starts = self.row_starts(file, mark)?;
            }
            let start = starts.get((rows[at] - first_row) as usize).ok_or_else(|| {
                io::Error::other("the file has changed since its rows were counted")
            })?;
            offsets[at] = offset + *start as u64;
        }
        Ok(offsets)
    }

    fn row_starts(&self, file: &mut (impl Read + Seek), mark: usize) -> io::Result<Vec<usize>> {
        let start = self.marks[mark].1;
        let end = self
            .marks
            .get(mark + 1)
            .map_or(self.bytes, |&(_, offset)| offset);
        let mut stretch = vec![0; (end - start) as usize];
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(&mut stretch)?;
        let mut starts = vec![0];
        if self.format == Format::Csv {
            let _ = Walker::new(b',').walk(&stretch, |record, _| {
                starts.push(record.end);
                ControlFlow::<()>::Continue(())
            });
        } else {
            starts.extend(memchr_iter(b'\n', &stretch).map(|at| at + 1));
        }
        Ok(starts)
    }
}
