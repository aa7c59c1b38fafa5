//! Sorts rows by position in bounded memory: sorted runs go to temporary files, and are merged.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::ops::Range;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Row {
    pub position: u64,
    /// Ties keep the order in which they were added.
    run: usize,
    pub rank: u32,
    pub bytes: Vec<u8>,
}

pub struct Sorter {
    run_bytes: usize,
    keys: Vec<(u64, u32, Range<usize>)>,
    bytes: Vec<u8>,
    runs: Vec<BufReader<File>>,
}

impl Sorter {
    pub fn new(run_bytes: usize) -> Self {
        Self {
            run_bytes,
            keys: Vec::new(),
            bytes: Vec::new(),
            runs: Vec::new(),
        }
    }

    pub fn add(&mut self, position: u64, rank: u32, row: &[u8]) -> io::Result<()> {
        self.keys.push((
            position,
            rank,
            self.bytes.len()..self.bytes.len() + row.len(),
        ));
        self.bytes.extend_from_slice(row);
        if self.bytes.len() + size_of_val(self.keys.as_slice()) >= self.run_bytes {
            self.spill()?;
        }
        Ok(())
    }

    fn spill(&mut self) -> io::Result<()> {
        self.keys.sort_by_key(|key| key.0);
        let mut run = BufWriter::new(tempfile::tempfile()?);
        for (position, rank, range) in self.keys.drain(..) {
            for word in [position, rank.into(), range.len() as u64] {
                run.write_all(&word.to_le_bytes())?;
            }
            run.write_all(&self.bytes[range])?;
        }
        self.bytes.clear();
        let mut run = run.into_inner()?;
        run.rewind()?;
        self.runs.push(BufReader::new(run));
        Ok(())
    }

    fn next_of(&mut self, run: usize) -> io::Result<Option<Reverse<Row>>> {
        let source = &mut self.runs[run];
        if source.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let mut words = [[0; 8]; 3];
        source.read_exact(words.as_flattened_mut())?;
        let [position, rank, len] = words.map(u64::from_le_bytes);
        let mut bytes = vec![0; len as usize];
        source.read_exact(&mut bytes)?;
        Ok(Some(Reverse(Row {
            position,
            run,
            rank: rank as u32,
            bytes,
        })))
    }

    pub fn for_each(mut self, mut visit: impl FnMut(Row)) -> io::Result<()> {
        self.spill()?;
        let mut heads = BinaryHeap::new();
        for run in 0..self.runs.len() {
            heads.extend(self.next_of(run)?);
        }
        while let Some(Reverse(row)) = heads.pop() {
            heads.extend(self.next_of(row.run)?);
            visit(row);
        }
        Ok(())
    }
}
