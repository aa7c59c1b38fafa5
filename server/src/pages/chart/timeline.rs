//! A lane per rank that separates computing from waiting.

use super::{Canvas, Rect, axis, colour, fits_from, lane_name};
use crate::pages::words;

/// A time of computing, in seconds from the job's start.
#[derive(Clone, Debug)]
pub struct Stint {
    pub start: f64,
    pub end: f64,
    pub failed: bool,
    pub what: String,
}

#[derive(Clone, Debug)]
pub struct Lane {
    pub rank: u32,
    pub computing: f64,
    /// The rank is waiting whenever it is in no stint, up to here.
    pub end: f64,
    pub stints: Vec<Stint>,
}

/// Work that differs by less than this, in seconds, is start-up noise.
const NOISE: f64 = 0.2;

/// The rank that computed clearly longer than the others, and the median of their times.
pub fn straggler(computing: &[(u32, f64)]) -> Option<(u32, f64, f64)> {
    let mut sorted = computing.to_vec();
    sorted.sort_by(|a, b| a.1.total_cmp(&b.1));
    let (rank, longest) = sorted.pop()?;
    let upper = sorted.get(sorted.len() / 2)?.1;
    let typical = upper.midpoint(sorted[(sorted.len() - 1) / 2].1);
    (longest > typical * 1.25 && longest - typical > NOISE).then_some((rank, longest, typical))
}

pub fn sentence(computing: &[(u32, f64)]) -> String {
    match straggler(computing) {
        Some((rank, longest, typical)) => format!(
            "Rank {rank} is the straggler: it computed for {}; the median of the others is {}.",
            words::seconds(longest),
            words::seconds(typical)
        ),
        None if computing.len() > 1 => {
            "No straggler: no rank computed much longer than the rest.".into()
        }
        None => String::new(),
    }
}

pub fn draw(lanes: &[Lane], straggler: Option<u32>) -> Canvas {
    let ends = lanes.iter().flat_map(|lane| {
        let stints = lane.stints.iter().map(|stint| stint.end);
        stints.chain([lane.end])
    });
    let total = ends.fold(1e-6, f64::max);
    let (pitch, height) = if lanes.len() > 12 {
        (18.0, 13.0)
    } else {
        (28.0, 20.0)
    };
    let mut canvas = Canvas {
        label: "Time that each rank spent computing and waiting.".into(),
        ..Canvas::default()
    };
    for (index, lane) in lanes.iter().enumerate() {
        let y = 4.0 + index as f64 * pitch;
        let baseline = y + height / 2.0 + 4.0;
        let class = if straggler == Some(lane.rank) {
            "gutter strong"
        } else {
            "gutter"
        };
        canvas.text(0.0, baseline, class, lane_name(lane.rank));
        let waited = words::seconds(lane.end - lane.computing);
        canvas.rect(Rect {
            rank: Some(lane.rank),
            tip: format!("Rank {}\nwaited {waited} in all", lane.rank),
            ..Rect::new((0.0, lane.end / total), y, height, "waiting")
        });
        for stint in &lane.stints {
            let across = (stint.start.max(0.0) / total, stint.end / total);
            let took = words::seconds(stint.end - stint.start);
            let fit = if across.1 - across.0 > 0.012 {
                "apart"
            } else {
                "sliver"
            };
            let colour = colour(lane.rank);
            canvas.rect(Rect {
                rank: Some(lane.rank),
                tip: format!("Rank {}\n{} {took}", lane.rank, stint.what),
                ..Rect::new(across, y, height, format!("piece {colour} {fit}"))
            });
            if stint.failed {
                canvas.rect(Rect::new(across, y, height, "mark failure error texture"));
            } else if let Some(step) =
                fits_from(&took, across.1 - across.0).filter(|_| height > 15.0)
            {
                let class = format!("on-piece second {colour} w{step}");
                canvas.text((across.0 + across.1) / 2.0, baseline, class, took);
            }
        }
    }
    let ticks = axis::real_ticks(0.0, total, 10.0, axis::time_label);
    axis::draw(
        &mut canvas,
        &ticks,
        "time",
        0.0,
        4.0 + lanes.len() as f64 * pitch,
    );
    canvas
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clear_laggard_is_named() {
        assert_eq!(
            straggler(&[(0, 1.0), (1, 3.0), (2, 1.1)]),
            Some((1, 3.0, 1.05))
        );
        assert_eq!(
            straggler(&[(0, 1.0), (1, 5.0), (2, 6.0)]),
            Some((2, 6.0, 3.0))
        );
        assert_eq!(straggler(&[(0, 1.0), (1, 5.0), (2, 6.0), (3, 5.0)]), None);
        assert_eq!(straggler(&[(0, 1.0), (1, 1.2)]), None);
        assert_eq!(straggler(&[(0, 0.001), (1, 0.02)]), None);
        assert_eq!(straggler(&[(0, 9.0)]), None);
    }
}
