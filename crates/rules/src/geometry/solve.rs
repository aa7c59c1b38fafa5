//! Finds whole multiples of strides, each within bounds, whose sum falls in a range.

use super::{Budget, Exhausted};

/// `stride` times any whole number from `min` to `max`.
#[derive(Clone, Copy)]
pub(super) struct Term {
    pub stride: i128,
    pub min: i128,
    pub max: i128,
}

/// A sum of the terms from `low` to `high`, as what its positive terms add and its negative ones
/// take away. Strides are positive, largest first.
pub(super) fn solve(
    terms: &[Term],
    low: i128,
    high: i128,
    budget: &mut Budget,
) -> Result<Option<(i128, i128)>, Exhausted> {
    budget.spend(1 + terms.len())?;
    let Some((term, rest)) = terms.split_first() else {
        return Ok((low <= 0 && 0 <= high).then_some((0, 0)));
    };
    let least: i128 = rest.iter().map(|t| t.stride * t.min).sum();
    let most: i128 = rest.iter().map(|t| t.stride * t.max).sum();
    let mut first = div_ceil(low - most, term.stride).max(term.min);
    let last = (high - least).div_euclid(term.stride).min(term.max);
    while first <= last {
        // The rest can only make multiples of their common divisor: skip to where one is in range.
        let divisor = rest.iter().fold(0, |all, t| gcd(all, t.stride));
        if divisor > 0 {
            match first_multiple(term.stride, high - first * term.stride, high - low, divisor) {
                Some(skip) if first + skip <= last => first += skip,
                _ => break,
            }
        }
        let part = first * term.stride;
        if let Some((added, taken)) = solve(rest, low - part, high - part, budget)? {
            return Ok(Some((added + part.max(0), taken - part.min(0))));
        }
        first += 1;
    }
    Ok(None)
}

pub fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// The least `n` for which a multiple of `modulus` lies at most `width` below `top - n × stride`.
fn first_multiple(stride: i128, top: i128, width: i128, modulus: i128) -> Option<i128> {
    let above = top.rem_euclid(modulus);
    if above <= width {
        return Some(0);
    }
    first_residue(stride % modulus, modulus, above - width, above)
}

/// The least `n` with `n × step mod modulus` from `low` to `high`, where `0 < low ≤ high < modulus`.
/// It descends as Euclid's algorithm does.
fn first_residue(step: i128, modulus: i128, low: i128, high: i128) -> Option<i128> {
    if step == 0 {
        return None;
    }
    let direct = div_ceil(low, step);
    if direct * step <= high {
        return Some(direct);
    }
    let laps = first_residue(modulus % step, step, step - high % step, step - low % step)?;
    Some(div_ceil(low + laps * modulus, step))
}

/// The first byte of a range, and the one after its last.
pub type Range = (i128, i128);

pub fn div_ceil(value: i128, divisor: i128) -> i128 {
    -(-value).div_euclid(divisor)
}
