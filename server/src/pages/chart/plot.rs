//! One column of a result, coloured by rank: a line over the rows, or a histogram.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::ops::Range;

use table::summary::{Histogram, Point};

use super::{Canvas, Rect, Shape, axis, colour};
use crate::pages::words;

const TOP: f64 = 8.0;
const BOTTOM: f64 = 240.0;
/// About how many parts of a line plot have a tooltip of their own.
const PROBES: u64 = 120;
/// Up to this many points, each is drawn as a dot.
const DOTTED: usize = 60;

fn tint(rank: Option<u32>) -> String {
    rank.map_or_else(|| "many0".into(), colour)
}

/// The least and the greatest value among `points`.
fn range(points: &[Point]) -> (f64, f64) {
    let low = points.iter().map(|p| p.min).fold(f64::MAX, f64::min);
    (low, points.iter().map(|p| p.max).fold(f64::MIN, f64::max))
}

/// Draws the value axis for a range, and gives the height of a value on it.
fn scale(canvas: &mut Canvas, low: f64, high: f64) -> impl Fn(f64) -> f64 + use<> {
    let margin = if low < high {
        0.0
    } else {
        (low.abs() / 10.0).max(1.0)
    };
    let (low, high) = ((low - margin).max(f64::MIN), (high + margin).min(f64::MAX));
    let height = |fraction: f64| BOTTOM - fraction * (BOTTOM - TOP);
    for tick in axis::real_ticks(low, high, 7.0, axis::value_label) {
        let y = height(tick.at).round() + 0.5;
        canvas.horizontal((0.0, 1.0), y, "grid");
        // A label too long for the gutter goes inside, above its line.
        match tick.label.chars().count() {
            ..=9 => canvas.text(0.0, y + 4.0, "gutter", tick.label),
            _ => canvas.text(0.0, y - 4.0, "", tick.label),
        }
    }
    move |value| height(axis::fraction(value, low, high))
}

/// The rows before, between and after `points`, which hold no number.
pub fn gaps(points: &[Point], rows: u64) -> impl Iterator<Item = Range<u64>> {
    let starts = [0].into_iter().chain(points.iter().map(Point::end));
    let ends = points.iter().map(|point| point.index).chain([rows]);
    starts
        .zip(ends)
        .map(|(start, end)| start..end)
        .filter(|gap| !gap.is_empty())
}

/// `points` are in row order. `noun` is what the result calls its rows.
pub fn line(column: &str, points: &[Point], rows: u64, noun: &str) -> Canvas {
    let (low, high) = range(points);
    let [from, to] = [low, high].map(|value| words::real_among(value, high - low));
    let mut canvas = Canvas {
        label: format!("Line plot of {column}, which runs from {from} to {to}."),
        ..Canvas::default()
    };
    let height = scale(&mut canvas, low, high);
    let last = rows.saturating_sub(1).max(1);
    let across = |row: f64| (row / last as f64).clamp(0.0, 1.0);
    let extent = |rows: &Range<u64>| {
        (
            across(rows.start as f64 - 0.5),
            across(rows.end as f64 - 0.5),
        )
    };
    let middle =
        |point: &Point| across(point.index as f64 + (point.rows - 1) as f64 / 2.0) * 1000.0;
    strokes(&mut canvas, points, middle, height);
    let partly = points.iter().filter(|point| point.skipped > 0);
    let partly = partly.map(|point| (point.index..point.end(), "lacking some"));
    for (rows, class) in partly.chain(gaps(points, rows).map(|gap| (gap, "lacking"))) {
        let (left, right) = extent(&rows);
        let left = left.min(0.998);
        canvas.rect(Rect::new(
            (left, right.max(left + 0.002)),
            BOTTOM + 5.0,
            4.0,
            class,
        ));
    }
    for (rows, own) in probes(points, rows) {
        canvas.rect(Rect {
            tip: summary(&rows, own, high - low, noun),
            ..Rect::new(extent(&rows), TOP, BOTTOM + 10.0 - TOP, "probe")
        });
    }
    let ticks = axis::whole_ticks(0, last as i64, 1);
    axis::draw(&mut canvas, &ticks, noun, BOTTOM + 10.0, BOTTOM + 10.0);
    canvas
}

/// Draws each point's range, joined to the point before only if no row lies between them. Where
/// ranks share the rows, each has a line of its own.
fn strokes(
    canvas: &mut Canvas,
    points: &[Point],
    middle: impl Fn(&Point) -> f64,
    height: impl Fn(f64) -> f64,
) {
    // One path for each layer and look, however many ranks and slices share it.
    let mut paths: BTreeMap<(bool, String), String> = BTreeMap::new();
    // Where each rank's line stands after the point before.
    let mut pens: Vec<(Option<u32>, f64, f64)> = Vec::new();
    for (at, point) in points.iter().enumerate() {
        let (x, is_shared) = (middle(point), point.by_rank.len() > 1);
        let goes_on = points
            .get(at + 1)
            .is_some_and(|next| next.index == point.end());
        let before = std::mem::take(&mut pens);
        // Lines that coincide take turns on top, so that none is hidden.
        let on_top = (at * 64 / points.len()).checked_rem(point.by_rank.len());
        for (place, range) in point.ranges().enumerate() {
            let own = before.iter().find(|pen| pen.0 == range.rank);
            let pen = own.or(before.first().filter(|_| before.len() == 1 && !is_shared));
            let (mut near, mut far) = (height(range.min), height(range.max));
            let (from_x, from_y) = pen.map_or((x, near), |pen| (pen.1, pen.2));
            if (far - from_y).abs() < (near - from_y).abs() {
                (near, far) = (far, near);
            }
            let tint = tint(range.rank);
            let path = paths
                .entry((on_top == Some(place), format!("plot-line {tint}")))
                .or_default();
            let _ = write!(path, "M{from_x:.1} {from_y:.1}L{x:.1} {near:.1}V{far:.1}");
            if point.rows == 1 && (points.len() <= DOTTED || before.is_empty() && !goes_on) {
                let dots = paths
                    .entry((true, format!("plot-line dots {tint}")))
                    .or_default();
                let _ = write!(dots, "M{x:.1} {far:.1}v0");
            }
            pens.extend(goes_on.then_some((range.rank, x, far)));
        }
    }
    let path = |((_, class), points)| Shape::Path { points, class };
    canvas.shapes.extend(paths.into_iter().map(path));
}

/// Cuts the rows into parts to point at, each with its points. A wide gap is a part of its own.
fn probes(points: &[Point], rows: u64) -> Vec<(Range<u64>, &[Point])> {
    let width = rows.div_ceil(PROBES).max(1);
    let (mut parts, mut start, mut rest) = (Vec::new(), 0, points);
    while start < rows {
        let next = rest.first().map_or(rows, |point| point.index);
        let own;
        (own, rest) = rest.split_at(rest.partition_point(|point| point.index < start + width));
        let end = own.last().map_or(next, Point::end);
        parts.push((start..end, own));
        start = end;
    }
    parts
}

fn summary(rows: &Range<u64>, points: &[Point], spread: f64, noun: &str) -> String {
    let place = match rows.end - rows.start {
        1 => format!("{noun} {}", words::number(rows.start)),
        _ => format!(
            "{noun}s {} to {}",
            words::number(rows.start),
            words::number(rows.end - 1)
        ),
    };
    if points.is_empty() {
        return format!("No finite number\n{place}");
    }
    let (low, high) = range(points);
    let [from, to] = [low, high].map(|value| words::real_among(value, spread));
    let values = if from == to {
        from
    } else {
        format!("{from} to {to}")
    };
    let numbers: u64 = points.iter().map(|point| point.rows - point.skipped).sum();
    let lacking = match rows.end - rows.start - numbers {
        0 => String::new(),
        count => format!(", {} without a finite number", words::number(count)),
    };
    let ranks: Option<BTreeSet<u32>> = points
        .iter()
        .flat_map(Point::ranges)
        .map(|range| range.rank)
        .collect();
    let ranks = match ranks.map(Vec::from_iter) {
        Some(ranks) => words::rank_list(&ranks, ranks.len()),
        None => "several ranks".into(),
    };
    format!("{values}\n{place}{lacking}\n{ranks}")
}

pub fn histogram(column: &str, histogram: &Histogram) -> Canvas {
    let bins = histogram
        .series
        .first()
        .map_or(1, |series| series.counts.len().max(1));
    let total = |bin: usize| -> u64 {
        histogram
            .series
            .iter()
            .filter_map(|s| s.counts.get(bin))
            .sum()
    };
    let edge = |bin: usize| (histogram.start + histogram.width * bin as f64).min(f64::MAX);
    let (low, high) = (edge(0), edge(bins));
    let text = |value: f64| words::real_among(value, histogram.width);
    let mut canvas = Canvas {
        label: format!(
            "Histogram of {column}, from {} to {}.",
            text(low),
            text(high)
        ),
        ..Canvas::default()
    };
    let height = scale(
        &mut canvas,
        0.0,
        (0..bins).map(total).max().unwrap_or(0).max(7) as f64,
    );
    for bin in 0..bins {
        let bar = (
            bin as f64 / bins as f64 + 0.001,
            (bin + 1) as f64 / bins as f64 - 0.001,
        );
        let (from, to) = (text(edge(bin)), text(edge(bin + 1)));
        let mut tip = format!(
            "{}\nfrom {from} up to {to}",
            words::counted(total(bin), "value")
        );
        let mut below = 0;
        for (index, series) in histogram.series.iter().enumerate() {
            let Some(&count) = series.counts.get(bin).filter(|&&count| count > 0) else {
                continue;
            };
            let (bottom, top) = (height(below as f64), height((below + count) as f64));
            below += count;
            let class = match series.ranks {
                Some([first, last]) if first == last => colour(first),
                _ => format!("many{}", index % 2),
            };
            if let Some([first, last]) = series.ranks.filter(|_| histogram.series.len() <= 8) {
                let _ = write!(
                    tip,
                    "\n{}: {}",
                    words::rank_range(first, last),
                    words::number(count)
                );
            }
            let (top, height) = (top.min(BOTTOM - 1.0), (bottom - top).max(1.0));
            canvas.rect(Rect::new(bar, top, height, format!("piece {class}")));
        }
        canvas.rect(Rect {
            tip,
            ..Rect::new(bar, TOP, BOTTOM - TOP, "probe")
        });
    }
    let ticks = axis::real_ticks(low, high, 10.0, axis::value_label);
    axis::draw(&mut canvas, &ticks, "value", BOTTOM, BOTTOM);
    canvas
}
