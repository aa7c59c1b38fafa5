//! One column of a result, coloured by rank: a line over the rows, or a histogram.

use std::collections::BTreeMap;
use std::fmt::Write;

use table::summary::{Histogram, Point};

use super::{Canvas, Rect, Shape, axis, colour};
use crate::pages::words;

const TOP: f64 = 8.0;
const BOTTOM: f64 = 240.0;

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

/// `points` are in row order and finite.
pub fn line(column: &str, points: &[Point], rows: u64) -> Canvas {
    let (low, high) = range(points);
    let (from, to) = (words::real(low), words::real(high));
    let mut canvas = Canvas {
        label: format!("Line plot of {column}, which runs from {from} to {to}."),
        ..Canvas::default()
    };
    let height = scale(&mut canvas, low, high);
    let last = rows.saturating_sub(1).max(1);
    let across = |point: &Point| point.index as f64 / last as f64;
    // One path for each colour, however many ranks and slices share it.
    let mut paths: BTreeMap<String, String> = BTreeMap::new();
    let mut previous: Option<(f64, f64)> = None;
    for point in points {
        let x = across(point) * 1000.0;
        let (mut near, mut far) = (height(point.min), height(point.max));
        let (from_x, from_y) = previous.unwrap_or((x, near));
        if (far - from_y).abs() < (near - from_y).abs() {
            (near, far) = (far, near);
        }
        let path = paths.entry(tint(point.rank)).or_default();
        let _ = write!(path, "M{from_x:.1} {from_y:.1}L{x:.1} {near:.1}V{far:.1}");
        previous = Some((x, far));
        if points.len() <= 60 {
            canvas.shapes.push(Shape::Path {
                points: format!("M{x:.1} {far:.1}v0"),
                class: format!("plot-line dots {}", tint(point.rank)),
            });
        }
    }
    for (colour, points) in paths {
        let class = format!("plot-line {colour}");
        canvas.shapes.push(Shape::Path { points, class });
    }
    let groups: Vec<&[Point]> = points.chunks(points.len().div_ceil(120).max(1)).collect();
    for (index, group) in groups.iter().enumerate() {
        let edge = |a: &[Point], b: &[Point]| (across(&a[a.len() - 1]) + across(&b[0])) / 2.0;
        let left = index
            .checked_sub(1)
            .map_or(0.0, |before| edge(groups[before], group));
        let next = groups.get(index + 1);
        canvas.rect(Rect {
            tip: summary(group),
            ..Rect::new(
                (left, next.map_or(1.0, |next| edge(group, next))),
                TOP,
                BOTTOM - TOP,
                "probe",
            )
        });
    }
    let ticks = axis::whole_ticks(0, last as i64, 1);
    axis::draw(&mut canvas, &ticks, "row", BOTTOM + 6.0, BOTTOM + 6.0);
    canvas
}

fn summary(group: &[Point]) -> String {
    let last = group[group.len() - 1];
    let last_row = (last.index + last.rows).saturating_sub(1);
    let (low, high) = range(group);
    let mut ranks: Vec<u32> = group.iter().filter_map(|point| point.rank).collect();
    ranks.sort_unstable();
    ranks.dedup();
    let values = match low < high {
        true => format!("{} to {}", words::real(low), words::real(high)),
        false => words::real(low),
    };
    let rows = match group[0].index {
        first if first < last_row => format!(
            "rows {} to {}",
            words::number(first),
            words::number(last_row)
        ),
        only => format!("row {}", words::number(only)),
    };
    format!(
        "{values}\n{rows}\n{}",
        words::rank_list(&ranks, ranks.len())
    )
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
    let mut canvas = Canvas {
        label: format!(
            "Histogram of {column}, from {} to {}.",
            words::real(low),
            words::real(high)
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
        let (from, to) = (words::real(edge(bin)), words::real(edge(bin + 1)));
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
