//! Where the ranks' data lies in a result that is not their blocks end to end.

use rules::{Severity, Span};
use table::split::Tile;
use wire::frame::Contribution;

use super::Context;
use crate::error::Result;
use crate::pages::chart::map::{Mark, MarkKind, PIECES, Piece, Scene, length};
use crate::results;

pub fn span(start: u64, count: u64) -> Span {
    Span {
        start: start as i64,
        end: (start + count) as i64,
    }
}

/// The rows of a tile along the array's last axis, which are the parts of it that lie together.
pub struct Runs<'a> {
    pub tile: &'a Tile,
    pub shape: &'a [u64],
}

impl Runs<'_> {
    pub fn length(&self) -> u64 {
        self.tile.size.last().copied().unwrap_or(0)
    }

    pub fn count(&self) -> u64 {
        self.tile.elements().checked_div(self.length()).unwrap_or(0)
    }

    /// Where element `index` of the tile is in the array.
    pub fn place(&self, mut index: u64) -> u64 {
        let (mut place, mut stride) = (0, 1);
        for ((start, size), length) in self
            .tile
            .start
            .iter()
            .zip(&self.tile.size)
            .zip(self.shape)
            .rev()
        {
            place += (start + index % size) * stride;
            (index, stride) = (index / size, stride * length);
        }
        place
    }

    fn run(&self, index: u64) -> Span {
        span(self.place(index * self.length()), self.length())
    }

    /// The first run that ends after `position`.
    fn first_after(&self, position: i64) -> u64 {
        let (mut low, mut high) = (0, self.count());
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if self.run(middle).end > position {
                (low, middle)
            } else {
                (middle + 1, high)
            };
        }
        low
    }

    pub fn pieces(&self, rank: u32, window: Span, most: u64) -> Vec<Piece> {
        let (first, end) = (
            self.first_after(window.start),
            (self.first_after(window.end) + 1).min(self.count()),
        );
        if end.saturating_sub(first) <= most {
            return (first..end)
                .map(|index| Piece::of(rank, self.run(index)))
                .collect();
        }
        let hull = Span {
            start: self.run(first).start,
            end: self.run(end - 1).end,
        };
        vec![Piece {
            woven: true,
            ..Piece::of(rank, hull)
        }]
    }
}

/// Every rank that gave an array, over the whole result.
pub fn reduced(all: &[Contribution], ranks: u32, whole: Span) -> Scene {
    let givers = all.iter().filter(|one| one.count > 0);
    let givers: std::collections::BTreeSet<u32> = givers.map(|one| one.rank).collect();
    let pieces = match givers.len() {
        1..=16 => givers.iter().map(|&rank| Piece::of(rank, whole)).collect(),
        _ => vec![Piece {
            last_rank: ranks - 1,
            ..Piece::of(0, whole)
        }],
    };
    Scene {
        stacked: true,
        ..Scene::of(pieces)
    }
}

/// A result whose rows can lie anywhere. Unwritten positions have no row, so a row that was placed
/// by index tells its position by that column.
pub struct Scattered<'a> {
    pub context: &'a Context,
    pub index: Option<&'a str>,
}

impl Scattered<'_> {
    /// The position and the rank of each of some rows.
    async fn rows(&self, from: u64, limit: usize) -> Result<Vec<(i64, Option<u32>)>> {
        let page = results::page(&self.context.app.store, &self.context.job, from, limit).await?;
        let column = page
            .columns
            .iter()
            .position(|name| Some(name.as_str()) == self.index);
        let place = |row: &results::Row| {
            let given = column.and_then(|at| row.cells.get(at)?.trim().parse::<f64>().ok());
            (
                given.map_or(row.index.cast_signed(), |at| at as i64),
                row.rank,
            )
        };
        Ok(page.rows.iter().map(place).collect())
    }

    pub async fn end(&self) -> Result<u64> {
        let last = self
            .rows(self.context.job.result_rows.saturating_sub(1), 1)
            .await?;
        Ok(last
            .first()
            .map_or(0, |row| row.0.saturating_add(1).cast_unsigned()))
    }

    /// Who wrote each position, once the window is small enough to ask.
    pub async fn scene(&self, window: Span) -> Result<Scene> {
        let job = &self.context.job;
        if length(window) > PIECES as i128 {
            let all = Piece {
                last_rank: job.ranks - 1,
                woven: true,
                ..Piece::of(0, window)
            };
            return Ok(Scene::of(vec![all]));
        }
        let (mut low, mut high) = (0, job.result_rows);
        while high - low > PIECES as u64 {
            let middle = low.midpoint(high);
            let before = self
                .rows(middle, 1)
                .await?
                .first()
                .is_some_and(|row| row.0 < window.start);
            (low, high) = if before {
                (middle, high)
            } else {
                (low, middle)
            };
        }
        let rows = self.rows(low, 2 * PIECES + PIECES / 2).await?;
        let inside = |row: &(i64, _)| (window.start..window.end).contains(&row.0);
        let rows: Vec<_> = rows.into_iter().filter(inside).collect();
        let runs = rows.chunk_by(|a, b| a.1 == b.1 && a.0 + 1 == b.0);
        let piece = |run: &[(i64, Option<u32>)]| {
            Some(Piece::of(
                run[0].1?,
                span(run[0].0.cast_unsigned(), run.len() as u64),
            ))
        };
        let mut scene = Scene::of(runs.filter_map(piece).collect());
        let mut start = window.start;
        for end in rows.iter().map(|row| row.0).chain([window.end]) {
            scene.marks.extend((start < end).then(|| Mark {
                kind: MarkKind::Gap,
                severity: Severity::Note,
                span: Span { start, end },
                ranks: Vec::new(),
                finding: None,
            }));
            start = end.saturating_add(1);
        }
        Ok(scene)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_runs_of_uneven_tiles_cover_the_array_once() {
        let shape = [3, 7, 5];
        let mut covered = Vec::new();
        for tile in &table::split::tiles(&shape, &[2, 3, 2], 1).unwrap() {
            let pieces = Runs {
                tile,
                shape: &shape,
            }
            .pieces(0, span(0, 105), 100);
            covered.extend(
                pieces
                    .iter()
                    .flat_map(|piece| piece.span.start..piece.span.end),
            );
        }
        covered.sort_unstable();
        assert_eq!(covered, Vec::from_iter(0..105));
    }
}
