//! Speed-up over the number of ranks, beside the line that perfect scaling would follow.

use std::fmt::Write;

use super::{Canvas, Rect, Shape, axis};
use crate::model::JobId;
use crate::pages::words;

const TOP: f64 = 10.0;
const BOTTOM: f64 = 170.0;

pub struct Run {
    pub job: JobId,
    pub ranks: u32,
    pub seconds: f64,
}

/// `runs` are two or more, with the fewest ranks first.
pub fn draw(runs: &[Run]) -> Canvas {
    let (Some(base), Some(last)) = (runs.first(), runs.last()) else {
        return Canvas::default();
    };
    let speed_up = |run: &Run| base.seconds / run.seconds;
    let ideal = f64::from(last.ranks) / f64::from(base.ranks);
    let high = runs.iter().map(speed_up).fold(ideal, f64::max);
    let across = |run: &Run| f64::from(run.ranks) / f64::from(last.ranks);
    let height = |value: f64| BOTTOM - value / high * (BOTTOM - TOP);
    let times = runs.iter().map(|run| {
        format!(
            "{} on {}",
            words::seconds(run.seconds),
            words::counted(run.ranks, "rank")
        )
    });
    let mut canvas = Canvas {
        label: format!("Speed-up plot: {}.", Vec::from_iter(times).join(", ")),
        ..Canvas::default()
    };
    for tick in axis::real_ticks(0.0, high, 5.0, axis::value_label) {
        let y = height(tick.at * high).round() + 0.5;
        canvas.horizontal((0.0, 1.0), y, "grid");
        canvas.text(0.0, y + 4.0, "gutter", tick.label + "×");
    }
    let (mut line, mut dots) = (String::new(), String::new());
    for run in runs {
        let (x, y) = (across(run) * 1000.0, height(speed_up(run)));
        let _ = write!(
            line,
            "{}{x:.1} {y:.1}",
            if line.is_empty() { 'M' } else { 'L' }
        );
        let _ = write!(dots, "M{x:.1} {y:.1}v0");
    }
    let perfect = format!(
        "M{:.1} {:.1}L1000 {:.1}",
        across(base) * 1000.0,
        height(1.0),
        height(ideal)
    );
    for (points, class) in [(perfect, "ideal"), (line, "r0"), (dots, "dots r0")] {
        let class = format!("plot-line {class}");
        canvas.shapes.push(Shape::Path { points, class });
    }
    for run in runs {
        let (ranks, took) = (
            words::counted(run.ranks, "rank"),
            words::seconds(run.seconds),
        );
        let around = (across(run) - 0.015, across(run) + 0.015);
        canvas.rect(Rect {
            tip: format!(
                "{:.2}× on {ranks}\njob {} took {took}",
                speed_up(run),
                run.job
            ),
            ..Rect::new(around, TOP, BOTTOM - TOP, "probe")
        });
    }
    let ticks = axis::whole_ticks(0, last.ranks.into(), 1);
    axis::draw(&mut canvas, &ticks, "ranks", BOTTOM + 4.0, BOTTOM + 4.0);
    canvas
}
