//! The float formats that Rust has no type for.

use crate::value::Value;

pub(crate) fn half(bits: u16) -> f32 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 31), f32::from(bits & 1023));
    let size = match exponent {
        0 => fraction * 2f32.powi(-24),
        31 if fraction == 0.0 => f32::INFINITY,
        31 => f32::NAN,
        _ => (1024.0 + fraction) * 2f32.powi(exponent - 25),
    };
    if bits >> 15 == 1 { -size } else { size }
}

/// The x87's format, whose leading bit is stored. The six bytes of padding hold anything.
pub(crate) fn extended(bits: u128) -> Value<'static> {
    wide((bits >> 64) as u16, u128::from(bits as u64), 63, 22)
}

/// IEEE 754 binary128.
pub(crate) fn quad(bits: u128) -> Value<'static> {
    let top = (bits >> 112) as u16;
    let leading = u128::from(top & 0x7fff != 0) << 112;
    wide(top, leading | bits & ((1 << 112) - 1), 112, 37)
}

/// The digits are truncated, not rounded, so `digits` is one more than the format would need.
fn wide(top: u16, mantissa: u128, fraction_bits: i32, digits: usize) -> Value<'static> {
    const LIMB: u64 = 1_000_000_000;
    let (sign, exponent) = (
        if top >> 15 == 1 { -1.0 } else { 1.0 },
        i32::from(top & 0x7fff),
    );
    if exponent == 0x7fff {
        let infinite = mantissa & ((1 << fraction_bits) - 1) == 0;
        return Value::Double(if infinite {
            sign * f64::INFINITY
        } else {
            f64::NAN
        });
    }
    if mantissa == 0 {
        return Value::Double(sign * 0.0);
    }
    // m × 2^-k is m × 5^k × 10^-k, so whole-number products give the exact digits.
    let power = exponent.max(1) - 16383 - fraction_bits;
    let mut limbs: Vec<u64> = (0..4)
        .map(|place| (mantissa / u128::from(LIMB).pow(place) % u128::from(LIMB)) as u64)
        .collect();
    let mut left = power.unsigned_abs();
    while left > 0 {
        let step = left.min(12);
        let factor = if power < 0 { 5u64 } else { 2 }.pow(step);
        let mut carry = 0;
        for limb in &mut limbs {
            carry += *limb * factor;
            (*limb, carry) = (carry % LIMB, carry / LIMB);
        }
        limbs.extend((carry > 0).then_some(carry));
        left -= step;
    }
    let all: String = limbs
        .iter()
        .rev()
        .map(|limb| format!("{limb:09}"))
        .collect();
    let all = all.trim_start_matches('0');
    let tens = all.len() as i32 - 1 + power.min(0);
    let (first, rest) = all[..all.len().min(digits)]
        .trim_end_matches('0')
        .split_at(1);
    let (minus, rest) = (
        if sign < 0.0 { "-" } else { "" },
        if rest.is_empty() { "0" } else { rest },
    );
    Value::Digits(format!("{minus}{first}.{rest}e{tens}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_bit_patterns_give_their_values() {
        assert_eq!(
            [0x3c00, 0xc000, 0x7bff, 1].map(half),
            [1.0, -2.0, 65504.0, 2f32.powi(-24)]
        );
        let digits = |text: &str| Value::Digits(text.into());
        assert_eq!(extended(0xdead_3fff_c000_0000_0000_0000), digits("1.5e0"));
        assert_eq!(
            extended(0x7ffe_ffff_ffff_ffff_ffff),
            digits("1.189731495357231765021e4932")
        );
        assert_eq!(quad(0xc000 << 112), digits("-2.0e0"));
        assert_eq!(quad(0x7fff << 112), Value::Double(f64::INFINITY));
    }
}
