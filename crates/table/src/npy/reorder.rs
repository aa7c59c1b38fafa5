//! Rewrites a Fortran-order or big-endian array as programs expect it, a block at a time.

use std::{
    io::{BufReader, Read, Seek, SeekFrom, Write},
    ops::Range,
};

use super::{Header, NpyError};
use crate::element::{Element, Scalar};

const BLOCK_BYTES: u64 = 8 << 20;

/// Writes the array's data alone, little-endian and in C order, from the start of `target`.
pub fn copy_in_c_order(
    header: &Header,
    source: &mut (impl Read + Seek),
    target: &mut (impl Write + Seek),
) -> Result<(), NpyError> {
    if header.data_bytes == 0 {
        return Ok(());
    }
    let swaps = if header.big_endian {
        words(&Element::new(&header.datatype)?)
    } else {
        Vec::new()
    };
    let item = header.item_bytes as usize;
    // The array is treated as a matrix: its first axis by all the others. Only Fortran order is transposed.
    let (height, others) = match &header.shape[..] {
        [height, others @ ..] if header.is_transposed() => (*height, others),
        _ => (header.data_bytes / header.item_bytes, &[][..]),
    };
    let width: u64 = others.iter().product();
    let items = (BLOCK_BYTES / header.item_bytes).max(1);
    let block_height = height.min(items.isqrt().max(items / width));
    let block_width = width.min(items / block_height);
    let mut source = BufReader::new(source);
    let mut place = source.stream_position()?;
    let (mut strip, mut block) = (Vec::new(), Vec::new());
    for top in (0..height).step_by(block_height as usize) {
        let rows = block_height.min(height - top) as usize;
        strip.resize(rows * item, 0);
        for left in (0..width).step_by(block_width as usize) {
            let columns = block_width.min(width - left) as usize;
            block.resize(rows * columns * item, 0);
            for column in 0..columns {
                let start = fortran_place(left + column as u64, others) * height + top;
                let start = header.data_offset + start * header.item_bytes;
                source.seek_relative(start as i64 - place as i64)?;
                source.read_exact(&mut strip)?;
                place = start + strip.len() as u64;
                for (row, bytes) in strip.chunks_exact_mut(item).enumerate() {
                    swaps.iter().for_each(|word| bytes[word.clone()].reverse());
                    block[(row * columns + column) * item..][..item].copy_from_slice(bytes);
                }
            }
            let run = if columns as u64 == width {
                block.len()
            } else {
                columns * item
            };
            for (bytes, row) in block.chunks(run).zip(top..) {
                target.seek(SeekFrom::Start((row * width + left) * header.item_bytes))?;
                target.write_all(bytes)?;
            }
        }
    }
    Ok(())
}

/// Where the item that is `place`th in C order comes in Fortran order.
fn fortran_place(mut place: u64, shape: &[u64]) -> u64 {
    shape.iter().rev().fold(0, |turned, &length| {
        let index = place % length;
        place /= length;
        turned * length + index
    })
}

/// The bytes of each value that has a byte order.
fn words(element: &Element) -> Vec<Range<usize>> {
    let columns = element
        .columns
        .iter()
        .filter(|column| column.scalar != Scalar::Text);
    columns
        .flat_map(|column| {
            let size = if column.scalar == Scalar::WideText {
                4
            } else {
                column.size
            };
            (column.offset..column.offset + column.size)
                .step_by(size)
                .map(move |start| start..start + size)
        })
        .collect()
}
