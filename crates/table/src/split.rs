//! The geometry of slices: blocks of rows, and tiles of an array, each with its halo.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A run of rows, and how many of its neighbours' rows come with it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Span {
    pub start: u64,
    pub count: u64,
    pub before: u64,
    pub after: u64,
}

impl Span {
    /// The halo is clipped at the ends of the `total` rows. An empty span has none.
    pub fn new(start: u64, count: u64, halo: u64, total: u64) -> Self {
        let halo = if count == 0 { 0 } else { halo };
        Self {
            start,
            count,
            before: halo.min(start),
            after: halo.min(total - start - count),
        }
    }

    /// The rows to read, halo included.
    pub fn with_halo(&self) -> std::ops::Range<u64> {
        self.start - self.before..self.start + self.count + self.after
    }
}

/// `parts` spans that cover `rows`; the first `rows mod parts` get one more.
pub fn block(rows: u64, parts: u64, halo: u64) -> impl Iterator<Item = Span> {
    (0..parts).map(move |part| {
        let (each, extra) = (rows / parts, rows % parts);
        Span::new(
            part * each + part.min(extra),
            each + u64::from(part < extra),
            halo,
            rows,
        )
    })
}

/// Spans of `each` rows (at least one), the last shorter.
pub fn fixed(rows: u64, each: u64, halo: u64) -> impl Iterator<Item = Span> {
    let each = each.max(1);
    (0..rows.div_ceil(each))
        .map(move |part| Span::new(part * each, each.min(rows - part * each), halo, rows))
}

/// A box of an array, with a number for each axis, slowest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Tile {
    pub start: Vec<u64>,
    pub size: Vec<u64>,
    pub before: Vec<u64>,
    pub after: Vec<u64>,
}

impl Tile {
    /// Without the halo.
    pub fn elements(&self) -> u64 {
        self.size.iter().product()
    }

    pub fn start_with_halo(&self) -> Vec<u64> {
        self.start
            .iter()
            .zip(&self.before)
            .map(|(start, before)| start - before)
            .collect()
    }

    pub fn size_with_halo(&self) -> Vec<u64> {
        (0..self.size.len())
            .map(|axis| self.before[axis] + self.size[axis] + self.after[axis])
            .collect()
    }
}

/// The most tiles in one grid.
pub const MAX_TILES: u64 = 1 << 20;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum GridError {
    #[error("Tiles need an array of 2 or 3 axes, but this one has {0}. Split it by block instead.")]
    Axes(usize),
    #[error(
        "The grid has {grid} numbers, but the array has {shape} axes. Give a number for each axis; 1 leaves an axis whole."
    )]
    Mismatch { grid: usize, shape: usize },
    #[error("The grid must have from 1 to {MAX_TILES} tiles.")]
    Count,
}

/// The tiles of `shape` on `grid`, the last axis changing fastest. An axis shorter than its grid
/// number gives empty tiles.
pub fn tiles(shape: &[u64], grid: &[u64], halo: u64) -> Result<Vec<Tile>, GridError> {
    if !(2..=3).contains(&shape.len()) {
        return Err(GridError::Axes(shape.len()));
    }
    if grid.len() != shape.len() {
        return Err(GridError::Mismatch {
            grid: grid.len(),
            shape: shape.len(),
        });
    }
    let count = grid
        .iter()
        .fold(1u64, |count, &parts| count.saturating_mul(parts));
    if !(1..=MAX_TILES).contains(&count) {
        return Err(GridError::Count);
    }
    let mut tiles = vec![Tile::default()];
    for (&length, &parts) in shape.iter().zip(grid) {
        let extend = |tile: &Tile, span: Span| {
            let mut tile = tile.clone();
            tile.start.push(span.start);
            tile.size.push(span.count);
            tile.before.push(span.before);
            tile.after.push(span.after);
            tile
        };
        tiles = tiles
            .iter()
            .flat_map(|tile| block(length, parts, halo).map(move |span| extend(tile, span)))
            .collect();
    }
    Ok(tiles)
}
