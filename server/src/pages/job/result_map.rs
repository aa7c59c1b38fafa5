//! The buffer map of a `run` job: where each rank's rows lie in the result.

use layout::{Finding, Rule, Severity, Span};
use table::split::Tile;
use wire::frame::{Contribution, SliceState};
use wire::spec::{Assembly, SplitBy};

use super::Context;
use super::head::noun;
use crate::error::Result;
use crate::pages::address::Choice;
use crate::pages::chart::map::{Mark, MarkKind, PIECES, Piece, Scene, Spotlight, Unit, length};
use crate::pages::figure::{Figure, Subject};
use crate::results;

fn span(start: u64, count: u64) -> Span {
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

    fn pieces(&self, rank: u32, window: Span, most: u64) -> Vec<Piece> {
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

fn failure(one: &Contribution, span: Span) -> Option<Mark> {
    (one.state == SliceState::Failed).then(|| Mark {
        kind: MarkKind::Failure,
        severity: Severity::Error,
        span,
        ranks: vec![one.rank],
        finding: None,
    })
}

/// Blocks end to end. While the job runs, this is where they would lie if it ended now.
fn in_order(all: &[Contribution], size: impl Fn(&Contribution) -> u64) -> Scene {
    let (mut scene, mut start) = (Scene::default(), 0);
    for one in all {
        let block = span(start, size(one));
        scene
            .pieces
            .extend((size(one) > 0).then(|| Piece::of(one.rank, block)));
        scene.marks.extend(failure(one, block));
        start += size(one);
    }
    scene
}

/// Of a result with too many slices to load: those in `window`, or stand-ins for them.
async fn sampled(context: &Context, window: Span) -> Result<Scene> {
    let job = &context.job;
    let sample = context
        .app
        .store
        .contributions_within(job.id, window.start..window.end, PIECES as u32 / 2)
        .await?;
    let start = |one: &Contribution| one.displacement.unwrap_or(0).cast_unsigned();
    let mut scene = Scene::default();
    let whole = sample.len() < PIECES / 4;
    for (index, one) in sample.iter().enumerate() {
        let mut piece = Piece::of(one.rank, span(start(one), one.count));
        scene.marks.extend(failure(one, piece.span));
        let next = sample.get(index + 1);
        let end = next.map_or(
            if whole || !job.state.has_ended() {
                piece.span.end
            } else {
                window.end
            },
            |next| start(next) as i64,
        );
        if end > piece.span.end {
            piece.span.end = end;
            (piece.first_rank, piece.last_rank) = match job.spec.split().by {
                SplitBy::Block => (
                    one.rank,
                    next.map_or(job.ranks, |next| next.rank).saturating_sub(1),
                ),
                _ => (0, job.ranks - 1),
            };
        }
        scene.pieces.push(piece);
    }
    Ok(scene)
}

/// Of a result whose rows can lie anywhere: who wrote each, once the window is small enough to ask.
async fn scattered(context: &Context, window: Span) -> Result<Scene> {
    let (app, job) = (&context.app, &context.job);
    if length(window) > PIECES as i128 {
        let all = Piece {
            last_rank: job.ranks - 1,
            woven: true,
            ..Piece::of(0, window)
        };
        return Ok(Scene::of(vec![all]));
    }
    let page = results::page(
        &app.store,
        job,
        window.start.cast_unsigned(),
        length(window) as usize,
    )
    .await?;
    let runs = page.rows.chunk_by(|a, b| a.rank == b.rank);
    let piece = |run: &[results::Row]| {
        Some(Piece::of(
            run[0].rank?,
            span(run[0].index, run.len() as u64),
        ))
    };
    Ok(Scene::of(runs.filter_map(piece).collect()))
}

/// A finding about positions in the result, as opposed to one about a round's buffer.
pub fn is_drawable(finding: &Finding) -> bool {
    matches!(finding.rule, Rule::Gap | Rule::WriteOverlap) && finding.elements.is_some()
}

fn mark((index, finding): (usize, &Finding)) -> Option<Mark> {
    Some(Mark {
        kind: if finding.rule == Rule::Gap {
            MarkKind::Gap
        } else {
            MarkKind::Overlap
        },
        severity: finding.severity,
        span: finding.elements.filter(|_| is_drawable(finding))?,
        ranks: finding.ranks.clone(),
        finding: Some(index),
    })
}

/// `all` is every contribution in result order, where there are few enough.
pub async fn figure(
    context: &Context,
    all: Option<&[Contribution]>,
    findings: &[Finding],
) -> Result<Option<Figure>> {
    let (job, address) = (&context.job, &context.frame.address);
    let assembly = job.spec.assembly().filter(|_| job.assembled);
    let can_count_bytes = all.is_some() && assembly.is_none();
    let in_bytes = can_count_bytes && address.text("buffer") == "bytes";
    let size = |one: &Contribution| if in_bytes { one.bytes } else { one.count };
    let total = match all.filter(|_| assembly.is_none()) {
        Some(all) => all.iter().map(size).sum(),
        None => job.result_rows,
    };
    if total == 0 {
        return Ok(None);
    }
    let marks: Vec<Mark> = findings
        .iter()
        .enumerate()
        .filter_map(mark)
        .filter(|_| !in_bytes)
        .collect();
    let spotlight = |mark: &Mark| {
        Some(Spotlight {
            finding: mark.finding?,
            span: mark.span,
            ranks: mark.ranks.clone(),
        })
    };
    let axis = |(value, label): (&str, String)| Choice {
        label,
        href: address.with(&[("buffer", value), ("from", ""), ("to", "")]),
        current: in_bytes == (value == "bytes"),
    };
    let axes = [("", format!("{}s", noun(job))), ("bytes", "bytes".into())];
    let subject = Subject {
        caption: match assembly {
            Some(Assembly::Tiles) => "The tiles, as they interleave in the array.",
            Some(Assembly::Reduce(_)) => "Every rank's array goes into every element.",
            Some(Assembly::Place { .. }) => "Each row, at the position that its sender gave.",
            None if job.state.has_ended() => {
                "Each rank's block, at its displacement in the result."
            }
            None => "Blocks move right as earlier ones grow.",
        }
        .into(),
        room_name: if job.state.has_ended() {
            "Result"
        } else {
            "So far"
        }
        .into(),
        whole: span(0, total),
        units: vec![if in_bytes {
            Unit::BYTE
        } else {
            Unit {
                size: 1,
                noun: noun(job),
            }
        }],
        ranks: job.ranks,
        spotlights: marks.iter().filter_map(spotlight).collect(),
        buffers: axes
            .into_iter()
            .filter(|_| can_count_bytes && address.is_live())
            .map(axis)
            .collect(),
        rank_pages: context.rank_pages(),
    };
    let window = subject.window(address);
    let shape = job.input.as_ref().and_then(|input| input.shape.as_deref());
    let mut scene = match (assembly, all, shape) {
        (None, Some(all), _) => in_order(all, size),
        (None, None, _) => sampled(context, window).await?,
        (Some(Assembly::Tiles), Some(all), Some(shape)) => {
            let most = (PIECES / all.len().max(1)) as u64;
            let pieces = |one: &Contribution| {
                Some(
                    Runs {
                        tile: one.tile.as_ref()?,
                        shape,
                    }
                    .pieces(one.rank, window, most),
                )
            };
            Scene::of(all.iter().filter_map(pieces).flatten().collect())
        }
        (Some(Assembly::Reduce(_)), ..) => {
            let mut ranks: Vec<u32> = all
                .unwrap_or_default()
                .iter()
                .filter(|one| one.count > 0)
                .map(|one| one.rank)
                .collect();
            ranks.sort_unstable();
            ranks.dedup();
            let pieces = match ranks.len() {
                1..=16 => ranks
                    .iter()
                    .map(|&rank| Piece::of(rank, subject.whole))
                    .collect(),
                _ => vec![Piece {
                    last_rank: job.ranks - 1,
                    ..Piece::of(0, subject.whole)
                }],
            };
            Scene {
                stacked: true,
                ..Scene::of(pieces)
            }
        }
        _ => scattered(context, window).await?,
    };
    (scene.window, scene.room) = (window, Some(subject.whole));
    scene.marks.extend(marks);
    let closer = |window| {
        Some(Scene {
            window,
            ..scene.clone()
        })
    };
    Ok(Some(subject.figure(address, &scene, closer)))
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
