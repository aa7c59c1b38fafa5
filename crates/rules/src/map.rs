//! What a picture of one buffer needs, at a size that does not grow with the layout.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::geometry::{Budget, Exhausted, Range, collisions};
use crate::model::{Model, Side, span};
use crate::{Buffer, Layout, Rule, Span};
use mpi_model::{Element, LayoutError, Rank};

/// What to draw. The default is the whole of the root's buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MapRequest {
    pub buffer: Option<Buffer>,
    /// The bytes to show. A smaller window resolves what a larger one folds.
    pub window: Option<Span>,
    /// The most pieces to return, and the most marks of each rule.
    pub budget: usize,
}

impl Default for MapRequest {
    fn default() -> Self {
        Self {
            buffer: None,
            window: None,
            budget: 1500,
        }
    }
}

/// All positions are in bytes from the pointer passed to MPI.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct BufferMap {
    pub buffer: Buffer,
    /// The call writes this buffer, rather than reads it.
    pub written: bool,
    /// Ranks in the call.
    pub ranks: u32,
    /// None for a mixed struct.
    pub element: Option<Element>,
    /// The buffer's real ends, if known.
    pub allocation: Option<Span>,
    /// The allocation, the pointer and every block.
    pub whole: Span,
    pub window: Span,
    /// By start, cut to the window.
    pub pieces: Vec<Piece>,
    pub marks: Vec<Mark>,
    /// Some pieces stand for several runs or several ranks.
    pub folded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = MapPiece)]
pub struct Piece {
    pub bytes: Span,
    /// The lowest and highest rank in it. In an `alltoallv` buffer, they are the ranks at the other end.
    pub first_rank: u32,
    pub last_rank: u32,
    /// Every byte is covered; otherwise it has holes, which other pieces may fill.
    pub solid: bool,
}

/// Bytes to call out. The rule is `gap`, `buffer-overrun`, `write-overlap` or `read-overlap`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = MapMark)]
pub struct Mark {
    pub rule: Rule,
    pub bytes: Span,
    /// The lowest and highest rank involved; none for a gap.
    pub ranks: Option<[u32; 2]>,
}

/// Lays out one buffer for drawing. A layout whose arrays differ in length is an error.
pub fn buffer_map(layout: &Layout, request: &MapRequest) -> Result<BufferMap, LayoutError> {
    let model = Model::new(layout)?;
    if let Some(wrong) = model.wrong_lengths.first() {
        let message = format!(
            "It has {} entries for {} ranks, so the buffer cannot be drawn. Give one per rank.",
            wrong.len, wrong.expected
        );
        return Err(LayoutError::invalid(&wrong.field, message));
    }
    let mut side = match request.buffer.unwrap_or(Buffer::Root(Rank(0))) {
        Buffer::Root(_) if model.roots == 1 => model.root_side(0),
        Buffer::Root(rank) if rank.index() < model.roots => model.root_side(rank.index()),
        Buffer::Rank(rank) if rank.index() < model.ranks => model.rank_side(rank.index()),
        Buffer::Root(rank) | Buffer::Rank(rank) => {
            return Err(LayoutError::invalid(
                "rank",
                format!("There is no rank {rank}. Ranks count from 0."),
            ));
        }
    };
    if side.len() > 1 {
        side.owner = None;
    }
    let whole = [side.hull(), side.allocation]
        .into_iter()
        .flatten()
        .fold((0, 0), |a: Range, b| (a.0.min(b.0), a.1.max(b.1)));
    let window = request.window.map_or(whole, |window| {
        (window.start.into(), window.end.max(window.start).into())
    });
    let budget = request.budget.max(1);
    let exact = exact_pieces(&side, window, budget).ok();
    let mut marks = overruns(&side, window);
    if let Some(pieces) = &exact {
        marks.extend(coverage(
            &side,
            pieces,
            clip(side.allocation.unwrap_or(whole), window).unwrap_or_default(),
        ));
    } else {
        marks.extend(folded_marks(&side, window));
    }
    let overlap_matters =
        side.written || side.is_root() && layout.collective != mpi_model::Collective::Bcast;
    marks.retain(|mark| overlap_matters || mark.rule != Rule::ReadOverlap);
    Ok(BufferMap {
        buffer: side.buffer,
        written: side.written,
        ranks: model.ranks as u32,
        element: side.shape.element.clone(),
        allocation: side.allocation.map(span),
        whole: span(whole),
        window: span(window),
        folded: exact.is_none(),
        pieces: exact.unwrap_or_else(|| folded_pieces(&side, window, budget)),
        marks: merged(marks, window, budget),
    })
}

fn clip(bytes: Range, window: Range) -> Option<Range> {
    Some((bytes.0.max(window.0), bytes.1.min(window.1))).filter(|cut| cut.0 < cut.1)
}

fn piece(bytes: Range, rank: u32, solid: bool) -> Piece {
    Piece {
        bytes: span(bytes),
        first_rank: rank,
        last_rank: rank,
        solid,
    }
}

fn overlap_rule(side: &Side) -> Rule {
    if side.written {
        Rule::WriteOverlap
    } else {
        Rule::ReadOverlap
    }
}

/// Every run in the window, if there are no more than `most`.
fn exact_pieces(side: &Side, window: Range, most: usize) -> Result<Vec<Piece>, Exhausted> {
    let mut pieces = Vec::new();
    let lattices = &mut Budget::for_blocks(0);
    let steps = &mut Budget::new(
        most.saturating_mul(16)
            .saturating_add(2 * (side.len() + side.shape.footprint.len())),
    );
    for block in side
        .filled()
        .filter(|&block| clip(side.reach(block), window).is_some())
    {
        for lattice in side.shape.lattices(block) {
            lattices.spend(1)?;
            lattice.runs_in(window, steps, &mut |run| {
                pieces.push(piece(run, side.rank_of(block.index).0, true))
            })?;
            if pieces.len() > most {
                return Err(Exhausted);
            }
        }
    }
    pieces.sort_by_key(|piece| (piece.bytes.start, piece.first_rank));
    Ok(pieces)
}

/// Gaps and overlaps, from pieces that are exact and sorted.
fn coverage(side: &Side, pieces: &[Piece], (from, to): Range) -> Vec<Mark> {
    let mut marks = Vec::new();
    let mut gap = |bytes| {
        marks.extend(clip(bytes, (from, to)).map(|bytes| Mark {
            rule: Rule::Gap,
            bytes: span(bytes),
            ranks: None,
        }))
    };
    let mut covered = from;
    for piece in pieces {
        gap((covered, piece.bytes.start.into()));
        covered = covered.max(piece.bytes.end.into());
    }
    gap((covered, to));
    let mut furthest: Option<&Piece> = None;
    for piece in pieces {
        if let Some(before) = furthest.filter(|before| before.bytes.end > piece.bytes.start) {
            let bytes = Span {
                start: piece.bytes.start,
                end: piece.bytes.end.min(before.bytes.end),
            };
            let ranks = [
                before.first_rank.min(piece.first_rank),
                before.first_rank.max(piece.first_rank),
            ];
            marks.push(Mark {
                rule: overlap_rule(side),
                bytes,
                ranks: Some(ranks),
            });
        }
        furthest = furthest
            .filter(|before| before.bytes.end >= piece.bytes.end)
            .or(Some(piece));
    }
    marks
}

fn overruns(side: &Side, window: Range) -> Vec<Mark> {
    let Some((start, end)) = side.allocation else {
        return Vec::new();
    };
    let outside = side.filled().flat_map(|block| {
        let parts = [
            (window.0, start.min(window.1)),
            (end.max(window.0), window.1),
        ];
        let mark = move |bytes| Mark {
            rule: Rule::BufferOverrun,
            bytes: span(bytes),
            ranks: Some([side.rank_of(block.index).0; 2]),
        };
        parts
            .into_iter()
            .filter_map(move |part| clip(side.reach(block), part))
            .map(mark)
    });
    outside.collect()
}

fn folded_marks(side: &Side, window: Range) -> Vec<Mark> {
    let found = collisions(side, &mut Budget::for_blocks(side.len())).unwrap_or_default();
    let overlaps = found.iter().map(|c| {
        (
            overlap_rule(side),
            c.bytes,
            Some(c.blocks.map(|block| side.rank_of(block).0)),
        )
    });
    let spare = side
        .allocation
        .zip(side.hull())
        .map(|(allocation, hull)| (hull.1, allocation.1));
    let gaps = crate::rules::gaps(side)
        .into_iter()
        .map(|gap| gap.0)
        .chain(spare);
    let gaps = gaps
        .filter_map(|gap| clip(gap, side.allocation.unwrap_or(gap)))
        .map(|gap| (Rule::Gap, gap, None));
    let visible = |(rule, bytes, ranks)| {
        clip(bytes, window).map(|bytes| Mark {
            rule,
            bytes: span(bytes),
            ranks,
        })
    };
    overlaps.chain(gaps).filter_map(visible).collect()
}

/// Which of `cells` equal parts of the window a byte is in.
fn cell(byte: i64, window: Range, cells: usize) -> i128 {
    (i128::from(byte) - window.0)
        / crate::geometry::div_ceil((window.1 - window.0).max(1), cells as i128)
}

/// A piece per block or, if that is still too many, per cell of the window.
fn folded_pieces(side: &Side, window: Range, budget: usize) -> Vec<Piece> {
    let visible = |block| {
        clip(side.reach(block), window)
            .map(|bytes| piece(bytes, side.rank_of(block.index).0, side.shape.is_dense()))
    };
    let mut pieces: Vec<Piece> = side.filled().filter_map(visible).collect();
    pieces.sort_unstable_by_key(|piece| (piece.bytes.start, piece.first_rank));
    if pieces.len() > budget {
        pieces.dedup_by(|next, kept| {
            let joins =
                cell(next.bytes.start, window, budget) == cell(kept.bytes.start, window, budget);
            if joins {
                kept.solid &= next.bytes.start <= kept.bytes.end;
                kept.bytes.end = kept.bytes.end.max(next.bytes.end);
                (kept.first_rank, kept.last_rank) = (
                    kept.first_rank.min(next.first_rank),
                    kept.last_rank.max(next.last_rank),
                );
            }
            joins
        });
    }
    pieces
}

/// Joins the marks of a rule that has too many, cell by cell, so that none is lost.
fn merged(mut marks: Vec<Mark>, window: Range, budget: usize) -> Vec<Mark> {
    marks.sort_unstable_by_key(|mark| (mark.rule, mark.bytes.start, mark.ranks));
    let crowded: Vec<Rule> = marks
        .chunk_by(|a, b| a.rule == b.rule)
        .filter(|same| same.len() > budget)
        .map(|same| same[0].rule)
        .collect();
    marks.dedup_by(|next, kept| {
        let near =
            || cell(next.bytes.start, window, budget) == cell(kept.bytes.start, window, budget);
        let joins = next.rule == kept.rule && crowded.contains(&kept.rule) && near();
        if joins {
            kept.bytes.end = kept.bytes.end.max(next.bytes.end);
            kept.ranks = kept
                .ranks
                .zip(next.ranks)
                .map(|(a, b)| [a[0].min(b[0]), a[1].max(b[1])]);
        }
        joins
    });
    marks
}
