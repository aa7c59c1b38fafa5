//! Histograms that merge exactly: a bin is a power of two wide and starts at a multiple of that,
//! so narrower bins always nest in wider ones.

use serde::{Deserialize, Serialize};

const BINS: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Bins {
    /// A bin's width is two to this power.
    pub power: i32,
    /// The first bin starts this many widths from zero.
    pub first: i64,
    pub counts: Vec<u64>,
}

#[inline]
fn floor(value: f64) -> i64 {
    let whole = value as i64;
    whole - i64::from(whole as f64 > value)
}

/// `floor(value) - start` for a whole `start` a little below, in steps that the compiler can
/// vectorise. Adding 2^52 rounds to a whole number, which is then the sum's low bits.
#[inline]
fn place_of(value: f64, start: f64) -> u64 {
    const WHOLE: f64 = (1u64 << 52) as f64;
    let nearest = value - start + WHOLE;
    nearest.to_bits() - WHOLE.to_bits() - u64::from(nearest - WHOLE + start > value)
}

impl Bins {
    /// `values` lie from `min` to `max`.
    pub fn new(min: f64, max: f64, values: &[f64]) -> Self {
        let log = |value: f64| value.log2().clamp(-1100.0, 1024.0) as i32;
        let mut power = (log(max - min) - 7)
            .max(log(min.abs().max(max.abs())) - 52)
            .max(-1000);
        let bin = |value: f64, power: i32| floor(value * 0.5f64.powi(power));
        while bin(max, power) - bin(min, power) >= BINS as i64 {
            power += 1;
        }
        let (first, scale) = (bin(min, power), 0.5f64.powi(power));
        let start = first as f64;
        // Four tallies, so that a run of equal values does not wait on one counter.
        let mut tallies = [[0; BINS]; 4];
        for values in values.chunks(256) {
            let mut places = [0; 256];
            for (place, value) in places.iter_mut().zip(values) {
                *place = place_of(value * scale, start);
            }
            for (at, &place) in places[..values.len()].iter().enumerate() {
                tallies[at % 4][place as usize % BINS] += 1;
            }
        }
        let count = |at: usize| tallies.iter().map(|tally| tally[at]).sum();
        Self {
            power,
            first,
            counts: (0..=(bin(max, power) - first) as usize)
                .map(count)
                .collect(),
        }
    }

    /// Where bin number `at` falls among bins of a greater `power`.
    fn wider(&self, at: usize, power: i32) -> i64 {
        (self.first + at as i64) >> (power - self.power).min(63)
    }

    /// Empty bins that span all of `parts`, at least `2^least_power` wide.
    pub fn spanning<'a>(parts: impl Iterator<Item = &'a Self> + Clone, least_power: i32) -> Self {
        let parts = parts.filter(|part| !part.counts.is_empty());
        let Some(narrowest) = parts.clone().map(|part| part.power).max() else {
            return Self::default();
        };
        let mut power = narrowest.max(least_power);
        loop {
            let first = parts
                .clone()
                .map(|part| part.wider(0, power))
                .fold(i64::MAX, i64::min);
            let last = parts
                .clone()
                .map(|part| part.wider(part.counts.len() - 1, power))
                .fold(first, i64::max);
            if last - first < BINS as i64 {
                return Self {
                    power,
                    first,
                    counts: vec![0; (last - first + 1) as usize],
                };
            }
            power += 1;
        }
    }

    /// `part` is one of those that these bins span.
    pub fn add(&mut self, part: &Self) {
        for (at, count) in part.counts.iter().enumerate() {
            self.counts[(part.wider(at, self.power) - self.first) as usize] += count;
        }
    }

    pub fn merge(&mut self, other: &Self) {
        let mut both = Self::spanning([&*self, other].into_iter(), i32::MIN);
        both.add(self);
        both.add(other);
        *self = both;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_beside_an_edge_falls_on_its_own_side() {
        for edge in [0.0, 1.0, -1.0, 63.0, 2f64.powi(52), -(2f64.powi(52)) - 99.0] {
            for value in [edge.next_down(), edge, edge.next_up(), edge + 0.5] {
                for below in [0, 1, 63] {
                    let start = (floor(value) - below) as f64;
                    assert_eq!(place_of(value, start), below as u64, "{value}");
                }
            }
        }
    }
}
