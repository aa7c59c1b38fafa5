//! Where the ranks' data lies in a result that is not their blocks end to end.

use rules::{Severity, Span};
use table::split::Tile;
use table::summary::Stretch;
use wire::frame::Contribution;

use super::Context;
use crate::error::Result;
use crate::pages::chart::map::{Mark, MarkKind, PIECES, Piece, Scene};
use crate::results;

pub fn span(start: u64, count: u64) -> Span {
    Span {
        start: start as i64,
        end: (start + count) as i64,
    }
}

/// The parts of a tile that lie together in the array.
pub struct Runs<'a> {
    pub tile: &'a Tile,
    pub shape: &'a [u64],
}

impl Runs<'_> {
    pub fn length(&self) -> u64 {
        // Along the last axis, and on into each axis before one that the tile spans whole.
        let mut axes = self.tile.size.iter().zip(self.shape);
        let cut = axes.rposition(|(size, length)| size < length).unwrap_or(0);
        self.tile.size[cut..].iter().product()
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

/// The position after the last that was written.
pub async fn end_of_placed(context: &Context) -> Result<u64> {
    let all = results::placement(&context.app.store, &context.job, 0..u64::MAX, 1).await?;
    Ok(all.last().map_or(0, |last| last.end))
}

/// Who wrote each position in `window`, of a result whose rows can lie anywhere and that has room
/// for `length`.
pub async fn scattered(context: &Context, window: Span, length: i64) -> Result<Scene> {
    let positions = window.start.cast_unsigned()..window.end.cast_unsigned();
    let found = results::placement(&context.app.store, &context.job, positions, PIECES).await?;
    let piece = |one: &Stretch| Piece {
        last_rank: one.ranks[1],
        woven: one.has_gaps(),
        ..Piece::of(one.ranks[0], span(one.start, one.end - one.start))
    };
    let mut scene = Scene::of(found.iter().map(piece).collect());
    let mark = |kind, severity, (start, end), ranks| {
        (start < end).then_some(Mark {
            kind,
            severity,
            span: Span { start, end },
            ranks,
            finding: None,
        })
    };
    let spans = || scene.pieces.iter().map(|piece| piece.span);
    let starts = [window.start]
        .into_iter()
        .chain(spans().map(|span| span.end));
    let ends = spans().map(|span| span.start).chain([window.end]);
    let gap = |(start, end): (i64, i64)| {
        mark(
            MarkKind::Gap,
            Severity::Note,
            (start, end.min(length)),
            Vec::new(),
        )
    };
    let overrun = |piece: &Piece| {
        let beyond = (piece.span.start.max(length), piece.span.end);
        let ranks = (piece.first_rank == piece.last_rank).then_some(piece.first_rank);
        mark(
            MarkKind::Overrun,
            Severity::Error,
            beyond,
            Vec::from_iter(ranks),
        )
    };
    let mut marks: Vec<Mark> = starts.zip(ends).filter_map(gap).collect();
    // A map draws only so many marks.
    marks.sort_by_key(|mark| mark.span.start - mark.span.end);
    marks.extend(scene.pieces.iter().filter_map(overrun));
    scene.marks = marks;
    Ok(scene)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tile_of_whole_rows_is_one_block() {
        let shape = [1000, 7, 5];
        let tile = &table::split::tiles(&shape, &[2, 1, 1], 0).unwrap()[1];
        let pieces = Runs {
            tile,
            shape: &shape,
        }
        .pieces(1, span(0, 35_000), 100);
        assert!(matches!(pieces[..], [Piece { woven: false, .. }]));
        assert_eq!(pieces[0].span, span(17_500, 17_500));
    }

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
