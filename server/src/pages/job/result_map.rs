//! The buffer map of a `run` job: where each rank's rows lie in the result.

use rules::{Finding, Rule, Severity, Span};
use wire::frame::{Contribution, SliceState};
use wire::spec::{Assembly, SplitBy};

use super::Context;
use super::assembled::{Runs, end_of_placed, reduced, scattered, span};
use super::contributions::is_faulty;
use super::head::{has_capture, noun};
use crate::error::Result;
use crate::pages::address::Choice;
use crate::pages::chart::map::{Mark, MarkKind, PIECES, Piece, Scene, Spotlight, Unit};
use crate::pages::figure::{Figure, Subject};

pub fn failure(one: &Contribution, span: Span) -> Option<Mark> {
    let is_altered = one.round.is_some() && is_faulty(one);
    (one.state == SliceState::Failed || is_altered).then(|| Mark {
        kind: if is_altered {
            MarkKind::Altered
        } else {
            MarkKind::Failure
        },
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
                SplitBy::Block if one.round.is_none() => (
                    one.rank,
                    next.map_or(job.ranks, |next| next.rank).saturating_sub(1),
                ),
                _ => (0, context.ranks() - 1),
            };
        }
        scene.pieces.push(piece);
    }
    Ok(scene)
}

/// A finding about positions in the result, as opposed to one about a round's buffer.
pub fn is_drawable(finding: &Finding) -> bool {
    matches!(
        finding.rule,
        Rule::Gap | Rule::WriteOverlap | Rule::SplitMismatch
    ) && finding.elements.is_some()
}

fn mark((index, finding): (usize, &Finding)) -> Option<Mark> {
    let elements = finding.elements.filter(|_| is_drawable(finding))?;
    Some(Mark {
        kind: if finding.rule == Rule::Gap {
            MarkKind::Gap
        } else {
            MarkKind::Overlap
        },
        severity: finding.severity,
        span: Span {
            start: elements.start.0,
            end: elements.end.0,
        },
        ranks: finding.ranks.iter().map(|rank| rank.0).collect(),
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
    let assembly = job.spec.output().assembly.filter(|_| job.assembled);
    let can_count_bytes = all.is_some() && assembly.is_none();
    let in_bytes = can_count_bytes && address.text("buffer") == "bytes";
    let size = |one: &Contribution| if in_bytes { one.bytes } else { one.count };
    let (index, length) = match &assembly {
        Some(Assembly::Place { index, length }) => (Some(index.as_str()), *length),
        _ => (None, None),
    };
    let total = match all.filter(|_| assembly.is_none()) {
        Some(all) => all.iter().map(size).sum(),
        None if index.is_some() => end_of_placed(context).await?.max(length.unwrap_or(0)),
        None => job.result_rows,
    };
    let total = total.min(i64::MAX.cast_unsigned());
    let room = span(0, length.unwrap_or(total).min(total));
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
            None if has_capture(job) => "Each rank's block in the result, call after call.",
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
                noun: if index.is_some() {
                    "position"
                } else {
                    noun(job)
                },
            }
        }],
        ranks: context.ranks(),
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
    let mut scene = match (&assembly, all, shape) {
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
            reduced(all.unwrap_or_default(), job.ranks, subject.whole)
        }
        _ => scattered(context, window, room.end).await?,
    };
    (scene.window, scene.room) = (window, Some(room));
    if index.is_some() {
        scene
            .marks
            .retain(|found| marks.iter().all(|mark| mark.span != found.span));
        scene.marks.extend(marks);
    }
    let closer = |window| {
        Some(Scene {
            window,
            ..scene.clone()
        })
    };
    let figure = subject.figure(address, &scene, closer);
    Ok(Some(match index {
        Some(_) => figure.with_unwritten_holes(),
        None => figure,
    }))
}
