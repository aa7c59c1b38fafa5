//! Numbers, sizes and times as people read them.

/// `1234567` as `1,234,567`.
pub fn number(value: impl Into<i128>) -> String {
    let value = value.into();
    let digits = value.unsigned_abs().to_string();
    let mut text = String::from(if value < 0 { "−" } else { "" });
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index) % 3 == 0 {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// `1 row`, `2,000 rows`.
pub fn counted(count: impl Into<i128>, noun: &str) -> String {
    let count = count.into();
    format!("{} {noun}{}", number(count), rules::words::plural(count))
}

pub fn bytes(count: impl Into<i128>) -> String {
    let count = count.into();
    if count.abs() < 1024 {
        return format!("{} B", number(count));
    }
    let mut size = count as f64;
    for unit in ["KiB", "MiB", "GiB", "TiB", "PiB"] {
        size /= 1024.0;
        if size.abs() < 1023.95 {
            return format!("{size:.1} {unit}");
        }
    }
    format!("{:.1} EiB", size / 1024.0)
}

pub fn seconds(seconds: f64) -> String {
    let whole = seconds.round() as u64;
    match seconds {
        ..=0.0 => "0 s".into(),
        ..0.000_999_5 => format!("{:.0} µs", seconds * 1e6),
        ..0.009_95 => format!("{:.1} ms", seconds * 1e3),
        ..0.9995 => format!("{:.0} ms", seconds * 1e3),
        ..9.995 => format!("{seconds:.2} s"),
        ..59.95 => format!("{seconds:.1} s"),
        ..3599.5 => format!("{} min {} s", whole / 60, whole % 60),
        _ => format!("{} h {} min", whole / 3600, whole % 3600 / 60),
    }
}

/// How long ago, to the nearest unit that matters.
pub fn ago(seconds: i64) -> String {
    match seconds {
        ..60 => "just now".into(),
        60..3600 => format!("{} min ago", seconds / 60),
        3600..86_400 => format!("{} h ago", seconds / 3600),
        _ => format!("{} ago", counted(seconds / 86_400, "day")),
    }
}

pub fn percent(fraction: f64) -> String {
    if fraction > 0.0 && fraction < 0.000_5 {
        return "<0.1%".into();
    }
    format!("{:.1}%", fraction * 100.0)
}

/// A measured value to six significant digits, but with all those before its point.
pub fn real(value: f64) -> String {
    real_to(value, 0.0)
}

/// One of several values that lie within `spread`, with the digits that tell them apart.
pub fn real_among(value: f64, spread: f64) -> String {
    real_to(value, spread / 100.0)
}

/// As [`real`], and with every digit down to the first of `step`.
pub fn real_to(value: f64, step: f64) -> String {
    /// Up to here a double holds every whole number.
    const WHOLE: f64 = (1u64 << 53) as f64;
    let size = value.abs();
    if !value.is_finite() {
        return value.to_string();
    } else if value.fract() == 0.0 && size <= WHOLE {
        return number(value as i64);
    }
    let power = |value: f64| value.log10().floor();
    let mut decimals = 5f64;
    if size < WHOLE {
        decimals = decimals.max(power(size));
    }
    if step > 0.0 {
        decimals = decimals.max(power(size) - power(step));
    }
    let decimals = decimals.min(16.0) as usize;
    let rounded = format!("{value:.decimals$e}").parse().ok();
    let rounded = rounded
        .filter(|rounded: &f64| rounded.is_finite())
        .unwrap_or(value);
    let text = match rounded.abs() {
        1e-4..1e6 => rounded.to_string(),
        1e6..WHOLE => {
            let digits = rounded.to_string();
            number(rounded as i64) + digits.find('.').map_or("", |point| &digits[point..])
        }
        _ => format!("{rounded:e}"),
    };
    text.replace('-', "−")
}

/// At most `limit` characters of `text`, with an ellipsis if there were more.
pub fn clipped(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A command as it would be typed in a shell.
pub fn command(words: &[String]) -> String {
    let quoted = shlex::try_join(words.iter().map(String::as_str));
    quoted.unwrap_or_else(|_| words.join(" "))
}

pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(letters).collect()
}

/// The stretches of `text`, and whether each stood between backticks.
pub fn code_spans(text: &str) -> impl Iterator<Item = (bool, &str)> {
    let paired = text.matches('`').count().is_multiple_of(2);
    let parts = text.split(move |letter| paired && letter == '`');
    parts
        .enumerate()
        .map(|(index, part)| (index % 2 == 1, part))
}

/// `rank 3`, `ranks 0 to 7`.
pub fn rank_range(first: u32, last: u32) -> String {
    if first == last {
        format!("rank {first}")
    } else {
        format!("ranks {first} to {last}")
    }
}

/// The first few of `total` ranks: `ranks 1, 2 and 5`, `ranks 0, 1, 2, 3 and 96 more`.
pub fn rank_list(ranks: &[u32], total: usize) -> String {
    let mut names: Vec<String> = ranks.iter().take(4).map(u32::to_string).collect();
    if total > names.len() {
        names.push(format!("{} more", number((total - names.len()) as u64)));
    }
    match names.split_last() {
        None => String::new(),
        Some((only, [])) => format!("rank {only}"),
        Some((last, others)) => format!("ranks {} and {last}", others.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_grouped_at_any_size() {
        assert_eq!(number(999), "999");
        assert_eq!(number(-1000), "−1,000");
        assert_eq!(number(u64::MAX), "18,446,744,073,709,551,615");
    }

    #[test]
    fn rounding_carries_into_the_next_unit() {
        assert_eq!(bytes(1024 * 1024 - 1), "1.0 MiB");
        assert_eq!(seconds(0.9999), "1.00 s");
        assert_eq!(seconds(59.99), "1 min 0 s");
        assert_eq!(seconds(3599.9), "1 h 0 min");
    }

    #[test]
    fn reals_keep_six_digits() {
        assert_eq!(real(0.1 + 0.2), "0.3");
        assert_eq!(real(-1.234_567_89e-7), "−1.23457e−7");
        assert_eq!(real(f64::NAN), "NaN");
    }

    #[test]
    fn close_values_keep_the_digits_that_differ() {
        assert_eq!(real(1_700_000_150_000.4), "1,700,000,150,000");
        assert_eq!(real_among(-1_700_000_000.256, 3.0), "−1,700,000,000.26");
        assert_eq!(real_among(1.000_000_12, 2e-7), "1.00000012");
        assert_eq!(real_among(1.700_000_15e18, 3e11), "1.70000015e18");
        assert_eq!(real_among(1.0 / 3.0, 1e9), "0.333333");
        assert_eq!(real_among(f64::MAX, f64::INFINITY), "1.79769e308");
    }

    #[test]
    fn clipping_counts_characters() {
        assert_eq!(clipped("日本語", 2), "日本…");
        assert_eq!(clipped("日本語", 3), "日本語");
    }

    #[test]
    fn long_rank_lists_say_how_many_are_left() {
        assert_eq!(rank_list(&[3], 1), "rank 3");
        assert_eq!(rank_list(&[1, 2, 5], 3), "ranks 1, 2 and 5");
        assert_eq!(
            rank_list(&[0, 1, 2, 3, 4], 100),
            "ranks 0, 1, 2, 3 and 96 more"
        );
    }
}
