//! Reads a text cell as a number, where it is one.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Whole(i64),
    Real(f64),
    /// Empty, or a word such as `NaN` or `NA`.
    Missing,
    /// Also `007` and whole numbers past 64 bits, which are names and would lose digits.
    Text,
}

#[inline]
pub fn read(cell: &[u8]) -> Number {
    let cell = cell.trim_ascii();
    let digits = match cell {
        [] | b"NA" | b"N/A" | b"n/a" | b"null" | b"NULL" | b"None" => return Number::Missing,
        [b'-' | b'+', digits @ ..] => digits,
        _ => cell,
    };
    match digits {
        [b'0', b'0'..=b'9', ..] | [b'A'..=u8::MAX, _, _, _, ..]
            if !digits.eq_ignore_ascii_case(b"infinity") =>
        {
            Number::Text
        }
        _ if digits.iter().all(u8::is_ascii_digit) => {
            let whole = str::from_utf8(cell).ok().and_then(|text| text.parse().ok());
            whole.map_or(Number::Text, Number::Whole)
        }
        _ => match fast_float2::parse::<f64, _>(cell) {
            Ok(value) if value.is_nan() => Number::Missing,
            Ok(value) => Number::Real(value),
            Err(_) => Number::Text,
        },
    }
}

/// The value and length of the first cell of `record`, if that is plainly a number. This finds
/// the cell's end and parses it in one pass.
#[inline]
pub(crate) fn leading(record: &[u8]) -> Option<(f64, usize)> {
    match record.strip_prefix(b"-").unwrap_or(record) {
        [b'0', b'0'..=b'9', ..] => None,
        [b'0'..=b'9', ..] => {
            fast_float2::parse_partial::<f64, _>(record)
                .ok()
                .filter(|&(value, end)| {
                    value.abs() < 1e18 && record.get(end).is_none_or(|&next| next == b',')
                })
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_names_and_gaps_are_told_apart() {
        for (cell, expected) in [
            ("0", Number::Whole(0)),
            (" -12 ", Number::Whole(-12)),
            ("9007199254740993", Number::Whole(9_007_199_254_740_993)),
            ("0.1", Number::Real(0.1)),
            ("-123456.789012345", Number::Real(-123_456.789_012_345)),
            ("0.30000000000000004", Number::Real(0.1 + 0.2)),
            ("1e-3", Number::Real(0.001)),
            ("-inf", Number::Real(f64::NEG_INFINITY)),
            ("", Number::Missing),
            ("NaN", Number::Missing),
            ("007", Number::Text),
            ("-", Number::Text),
            ("1.2.3", Number::Text),
            ("123456789012345678901", Number::Text),
        ] {
            assert_eq!(read(cell.as_bytes()), expected, "{cell}");
        }
    }
}
