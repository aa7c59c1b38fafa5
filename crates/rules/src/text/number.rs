//! Reads a whole number as C, Fortran or Python writes it.

use mpi_model::{LayoutError, quoted};

/// A whole number, as in `12`, `-3`, `1_000_000`, `5LL`, `5_8`, `2.0` or `3e9`.
pub fn parse_number(text: &str) -> Result<i64, LayoutError> {
    let word = text.trim();
    let wrong = |why: &str| LayoutError::invalid("", format!("{} {why}", quoted(word)));
    let negative = word.starts_with(['-', '−']);
    let mut digits = word
        .strip_prefix(['-', '−', '+'])
        .unwrap_or(word)
        .trim_end_matches(['l', 'L', 'u', 'U']);
    // Python groups digits in threes; anything else after an underscore is a Fortran kind.
    if let Some((number, suffix)) = digits.split_once('_')
        && (matches!(suffix, "4" | "8") || suffix.starts_with(|c: char| c.is_ascii_alphabetic()))
    {
        digits = number;
    }
    let digits = digits.replace(['_', '\''], "");
    let (mantissa, exponent) = digits.split_once(['e', 'E']).unwrap_or((&digits, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let numeric = !whole.is_empty()
        && whole
            .bytes()
            .chain(fraction.bytes())
            .all(|byte| byte.is_ascii_digit());
    let Some(exponent) = exponent.parse::<i16>().ok().filter(|_| numeric) else {
        return Err(wrong("is not a whole number. Write its value in digits."));
    };
    if whole.len() > 1 && whole.starts_with('0') || fraction == "000" && exponent == 0 {
        return Err(wrong(
            "looks like part of a number with thousands separators. Leave them out.",
        ));
    }
    let fraction = fraction.trim_end_matches('0');
    let Ok(scale) = u32::try_from(i64::from(exponent) - fraction.len() as i64) else {
        return Err(wrong(
            "is not a whole number. Counts and displacements have no fractions.",
        ));
    };
    let value = format!("{whole}{fraction}")
        .parse::<i128>()
        .ok()
        .and_then(|value| value.checked_mul(10i128.checked_pow(scale)?));
    let value = value.and_then(|value| i64::try_from(if negative { -value } else { value }).ok());
    value.ok_or_else(|| wrong("does not fit 64 bits. Look for an uninitialised value."))
}
