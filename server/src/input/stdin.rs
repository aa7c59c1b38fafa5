//! Reads scattered runs of a file as one stream.

use std::{
    fs::File,
    io::{self, BufReader, Read},
    ops::Range,
};

use table::split::Tile;

pub(super) struct Runs<I> {
    /// The buffer serves the short runs of a narrow tile; long reads pass it by.
    file: BufReader<File>,
    runs: I,
    /// What is left of the current run. The file stands at its start.
    left: Range<u64>,
}

impl<I> Runs<I> {
    pub fn new(file: File, runs: I) -> Self {
        Self {
            file: BufReader::new(file),
            runs,
            left: 0..0,
        }
    }
}

impl<I: Iterator<Item = Range<u64>>> Read for Runs<I> {
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        while filled < buf.len() {
            if self.left.is_empty() {
                let Some(run) = self.runs.next() else { break };
                self.file
                    .seek_relative(run.start as i64 - self.left.start as i64)?;
                self.left = run;
            }
            let length = (self.left.end - self.left.start).min((buf.len() - filled) as u64);
            self.file
                .read_exact(&mut buf[filled..][..length as usize])?;
            self.left.start += length;
            filled += length as usize;
        }
        Ok(filled)
    }
}

/// The bytes of a tile and its halo, in a C-order array that starts at `offset`.
pub(super) fn tile_runs(
    shape: &[u64],
    tile: &Tile,
    offset: u64,
    item_bytes: u64,
) -> impl Iterator<Item = Range<u64>> + use<> {
    let (mut shape, mut start, mut size) = (
        shape.to_vec(),
        tile.start_with_halo(),
        tile.size_with_halo(),
    );
    let empty = size.contains(&0);
    // Last axes that the tile spans whole, such as an image's colours, are one item.
    let mut item_bytes = item_bytes;
    while shape.len() > 1 && size.last() == shape.last() {
        item_bytes *= shape.pop().unwrap_or(1);
        start.pop();
        size.pop();
    }
    let last = shape.len() - 1;
    let runs = if empty {
        0
    } else {
        size[..last].iter().product()
    };
    (0..runs).map(move |mut run| {
        let (mut first, mut stride) = (start[last], shape[last]);
        for axis in (0..last).rev() {
            first += (start[axis] + run % size[axis]) * stride;
            (run, stride) = (run / size[axis], stride * shape[axis]);
        }
        offset + first * item_bytes..offset + (first + size[last]) * item_bytes
    })
}
