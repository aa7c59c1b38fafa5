//! How far two sums of floats may differ because their terms were added in another order.

use futures_util::TryStreamExt;
use table::element::{Column, Element, Scalar};

use crate::error::Result;
use crate::model::JobId;
use crate::results;
use crate::store::{ChunkEntry, Store};

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Same,
    Rounded,
    /// Rounding only if terms cancel inside a slice, where they cannot be seen.
    Faint,
    Different,
}

/// For each cell of one chunk of a sum, the sum of the magnitudes of what the slices gave for it.
#[derive(Default)]
pub struct Terms {
    magnitudes: Vec<f64>,
    largest: f64,
}

impl Terms {
    /// `addends` are the slices' own chunks.
    pub async fn of(
        (store, id): (&Store, JobId),
        element: &Element,
        addends: &[ChunkEntry],
        sum: ChunkEntry,
    ) -> Result<Self> {
        let (width, rows) = (element.columns.len(), sum.index..sum.index + sum.rows);
        let overlaps =
            |one: &&ChunkEntry| one.index < rows.end && one.index + one.rows > rows.start;
        let wanted = addends.iter().filter(overlaps).copied().collect();
        let mut magnitudes = vec![0.0; sum.rows as usize * width];
        let mut chunks = std::pin::pin!(results::chunks(store, id, wanted));
        while let Some(chunk) = chunks.try_next().await? {
            let given = (chunk.entry.index..).zip(chunk.data.chunks_exact(element.extent));
            for (index, row) in given.filter(|(index, _)| rows.contains(index)) {
                let cells = &mut magnitudes[(index - rows.start) as usize * width..];
                for (cell, column) in cells.iter_mut().zip(&element.columns) {
                    *cell += float(column, row).map_or(0.0, f64::abs);
                }
            }
        }
        let largest = magnitudes.iter().copied().fold(0.0, f64::max);
        Ok(Self {
            magnitudes,
            largest,
        })
    }
}

/// The cell's value, if it is a finite float.
fn float(column: &Column, row: &[u8]) -> Option<f64> {
    let value = column.value(row).as_f64();
    value.filter(|value| column.scalar == Scalar::Float && value.is_finite())
}

/// One run's value for a cell.
pub struct Cell<'a> {
    pub row: &'a [u8],
    pub terms: &'a Terms,
    /// Its place among the cells of `terms`.
    pub at: usize,
}

/// Of two cells of a sum whose bytes differ.
pub fn likeness(column: &Column, [a, b]: [Cell<'_>; 2]) -> Likeness {
    let Some((x, y)) = float(column, a.row).zip(float(column, b.row)) else {
        return Likeness::Different;
    };
    let (of_own, of_largest) = match column.size {
        4 => (1e-4, 1e-6),
        _ => (1e-10, 1e-13),
    };
    let own = a.terms.magnitudes[a.at].max(b.terms.magnitudes[b.at]);
    match (x - y).abs() {
        gap if gap <= of_own * own => Likeness::Rounded,
        gap if gap <= of_largest * a.terms.largest.max(b.terms.largest) => Likeness::Faint,
        _ => Likeness::Different,
    }
}
