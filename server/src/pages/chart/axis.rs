//! Axes with round ticks, whose labels thin out as the canvas narrows.

use super::{Canvas, fits_from};
use crate::pages::words;

pub struct Tick {
    /// From 0 to 1 along the axis.
    pub at: f64,
    pub label: String,
}

/// The smallest of 1, 2 or 5 times a power of ten that is at least `rough`.
fn round_step(rough: f64) -> f64 {
    let power = 10f64.powf(rough.log10().floor());
    let mut steps = [1.0, 2.0, 5.0].map(|factor| factor * power).into_iter();
    steps.find(|&step| step >= rough).unwrap_or(10.0 * power)
}

/// Ticks at whole units of `size` positions. Integers throughout: a window of ten bytes can lie past 2^53.
pub fn whole_ticks(from: i64, to: i64, size: i64) -> Vec<Tick> {
    let (from, to, size) = (i128::from(from), i128::from(to), i128::from(size));
    let step = round_step(((to - from) as f64 / size as f64 / 14.0).max(1.0)).round() as i128;
    let first = (from + step * size - 1).div_euclid(step * size);
    let last = to.div_euclid(step * size);
    let largest = (first * step).abs().max((last * step).abs());
    let tick = |index| Tick {
        at: (index * step * size - from) as f64 / (to - from) as f64,
        label: abbreviated(index * step, step, largest),
    };
    (first..=last).map(tick).collect()
}

/// `1.2G`, where that loses no digit which tells one tick from the next.
fn abbreviated(value: i128, step: i128, largest: i128) -> String {
    for (power, suffix) in [(18, 'E'), (15, 'P'), (12, 'T'), (9, 'G'), (6, 'M')] {
        let unit = 10i128.pow(power);
        if value != 0 && (unit..10_000 * unit).contains(&largest) && step * 100 >= unit {
            return format!("{}{suffix}", words::real(value as f64 / unit as f64));
        }
    }
    words::number(value)
}

/// About `wanted` ticks between two finite values. `label` is given the value and the step.
pub fn real_ticks(low: f64, high: f64, wanted: f64, label: fn(f64, f64) -> String) -> Vec<Tick> {
    // A finer step than doubles can take would repeat a tick.
    let finest = low.abs().max(high.abs()) * f64::EPSILON * 2.0;
    let step = round_step((high / wanted - low / wanted).max(finest));
    if !step.is_normal() {
        return Vec::new();
    }
    let first = (low / step).ceil();
    (0..=wanted as u32)
        .map(|index| (first + f64::from(index)) * step)
        .take_while(|&value| value <= high)
        .map(|value| Tick {
            at: fraction(value, low, high),
            label: label(value, step),
        })
        .collect()
}

/// Halved first, so that values near the largest double do not overflow.
pub fn fraction(value: f64, low: f64, high: f64) -> f64 {
    (value / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0)
}

pub fn value_label(value: f64, step: f64) -> String {
    if step >= 1e4
        && (1e6..1e21).contains(&value.abs())
        && (value.abs() < 1e15 || value.abs() < step * 100.0)
    {
        let value = value.round() as i128;
        abbreviated(value, step as i128, value.abs())
    } else {
        words::real_to(value, step)
    }
}

pub fn time_label(value: f64, step: f64) -> String {
    match step {
        _ if value == 0.0 => "0".into(),
        ..0.1 => format!("{} ms", words::real(value * 1e3)),
        _ => format!("{} s", words::real(value)),
    }
}

/// Draws the axis at `y`, with `title` in the gutter and grid lines up to `grid_top`, behind all else.
pub fn draw(canvas: &mut Canvas, ticks: &[Tick], title: &str, grid_top: f64, y: f64) {
    let mut behind = Canvas::default();
    behind.horizontal((0.0, 1.0), y + 0.5, "rule");
    let spacing = match ticks {
        [first, second, ..] => second.at - first.at,
        _ => 1.0,
    };
    let longest = ticks.iter().map(|tick| &tick.label).max_by_key(|l| l.len());
    let longest = longest.map_or("", String::as_str);
    for (index, tick) in ticks.iter().enumerate() {
        behind.vertical(tick.at, (grid_top, y + 5.0), "grid");
        let every = f64::from(1 << index.trailing_zeros().min(4));
        let Some(step) = fits_from(longest, spacing * every) else {
            continue;
        };
        let anchor = match tick.at {
            ..0.03 if tick.label.len() > 2 => "",
            0.97.. if tick.label.len() > 6 => "end",
            _ => "mid",
        };
        behind.text(tick.at, y + 18.0, format!("{anchor} w{step}"), &tick.label);
    }
    behind.text(0.0, y + 18.0, "gutter", title);
    canvas.shapes.splice(0..0, behind.shapes);
    canvas.height = y + 24.0;
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(ticks: Vec<Tick>) -> Vec<String> {
        ticks.into_iter().map(|tick| tick.label).collect()
    }

    #[test]
    fn ticks_fall_on_whole_elements() {
        assert_eq!(labels(whole_ticks(-6, 9, 4)), ["−1", "0", "1", "2"]);
    }

    #[test]
    fn a_small_window_far_out_keeps_every_digit() {
        let ticks = labels(whole_ticks(i64::MAX - 1, i64::MAX, 1));
        assert_eq!(
            ticks,
            ["9,223,372,036,854,775,806", "9,223,372,036,854,775,807"]
        );
    }

    #[test]
    fn billions_are_abbreviated() {
        assert_eq!(
            labels(whole_ticks(0, 1_200_000_000, 1))[11..],
            ["1.1G", "1.2G"]
        );
    }

    #[test]
    fn no_two_ticks_read_alike() {
        for low in [1.0, -7.3, 1e6, 1.7e9, 1.7e12, 1.7e15, 1.7e18, 3e-20, 1e300] {
            for power in 0..17 {
                let high = low + f64::abs(low) * 3.0 / 10f64.powi(power);
                let labels = labels(real_ticks(low, high, 7.0, value_label));
                assert!(labels.is_sorted_by(|a, b| a != b), "{labels:?}");
            }
        }
        let labels = labels(real_ticks(1.7e12, 1.7e12 + 6e4, 7.0, value_label));
        assert_eq!(labels[..2], ["1,700,000,000,000", "1,700,000,010,000"]);
    }

    #[test]
    fn extreme_ranges_stay_on_the_axis() {
        let ticks = real_ticks(f64::MIN, f64::MAX, 5.0, value_label);
        assert!(!ticks.is_empty() && ticks.iter().all(|tick| (0.0..=1.0).contains(&tick.at)));
        assert!(whole_ticks(i64::MIN, i64::MAX, 1).len() <= 15);
    }
}
