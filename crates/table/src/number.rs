//! Reads a text cell as a number, where it is one.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Whole(i64),
    Real(f64),
    /// Empty, or a word such as `NaN` or `NA`.
    Missing,
    /// Also `007` and whole numbers past 64 bits, which are names and would lose digits.
    Text,
}

const TENS: [f64; 19] = {
    let mut tens = [1.0; 19];
    let mut at = 1;
    while at < tens.len() {
        tens[at] = tens[at - 1] * 10.0;
        at += 1;
    }
    tens
};

#[inline]
pub(crate) fn read(cell: &[u8]) -> Number {
    let (negative, digits) = match cell {
        [b'-', digits @ ..] => (true, digits),
        _ => (false, cell),
    };
    match digits {
        [b'0', b'0'..=b'9', ..] => return Number::Text,
        [b'0'..=b'9', ..] if digits.len() <= 16 => {}
        _ => return read_any(cell),
    }
    let (mut mantissa, mut point) = (0i64, None);
    for (at, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => mantissa = mantissa * 10 + i64::from(byte - b'0'),
            b'.' if point.is_none() => point = Some(at),
            _ => return read_any(cell),
        }
    }
    match point {
        None => Number::Whole(if negative { -mantissa } else { mantissa }),
        // Fifteen digits and a power of ten are both exact, so their quotient is correctly rounded.
        Some(point) => {
            let size = mantissa as f64 / TENS[digits.len() - 1 - point];
            Number::Real(if negative { -size } else { size })
        }
    }
}

fn read_any(cell: &[u8]) -> Number {
    let cell = cell.trim_ascii();
    match cell {
        [] | b"NA" | b"N/A" | b"n/a" | b"null" | b"NULL" | b"None" => return Number::Missing,
        [b'0'..=b'9' | b'-' | b'+' | b'.', ..]
        | [b'i' | b'I', b'n' | b'N', ..]
        | [b'n' | b'N', _, _] => {}
        _ => return Number::Text,
    }
    let Ok(text) = str::from_utf8(cell) else {
        return Number::Text;
    };
    let digits = text.trim_start_matches(['+', '-']).as_bytes();
    if matches!(digits, [b'0', b'0'..=b'9', ..]) {
        Number::Text
    } else if digits.iter().all(u8::is_ascii_digit) {
        text.parse().map_or(Number::Text, Number::Whole)
    } else {
        match text.parse::<f64>() {
            Ok(value) if value.is_nan() => Number::Missing,
            Ok(value) => Number::Real(value),
            Err(_) => Number::Text,
        }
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
