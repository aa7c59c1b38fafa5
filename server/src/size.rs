//! Sizes in bytes, as people write and read them.

const UNITS: [&str; 5] = ["B", "KiB", "MiB", "GiB", "TiB"];

/// Reads `4096`, `500MiB` or `2G`.
pub fn parse(text: &str) -> Result<u64, String> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.to_ascii_uppercase();
    let power = UNITS
        .iter()
        .position(|name| [name.to_ascii_uppercase().as_str(), &name[..1]].contains(&unit.as_str()));
    let size = number
        .trim()
        .parse::<u64>()
        .ok()
        .zip(power.or(unit.is_empty().then_some(0)));
    size.and_then(|(number, power)| number.checked_mul(1 << (10 * power)))
        .ok_or_else(|| "give a whole number of bytes, KiB, MiB, GiB or TiB, such as 500MiB".into())
}

pub fn text(bytes: u64) -> String {
    let power = (0..UNITS.len())
        .rfind(|power| bytes >> (10 * power) > 0)
        .unwrap_or(0);
    let number = format!("{:.1}", bytes as f64 / (1u64 << (10 * power)) as f64);
    format!("{} {}", number.trim_end_matches(".0"), UNITS[power])
}

#[cfg(test)]
mod tests {
    #[test]
    fn sizes_read_and_write() {
        for (written, bytes, shown) in [
            ("0", 0, "0 B"),
            ("1536", 1536, "1.5 KiB"),
            ("2g", 2 << 30, "2 GiB"),
            ("10 MiB", 10 << 20, "10 MiB"),
        ] {
            assert_eq!(super::parse(written), Ok(bytes));
            assert_eq!(super::text(bytes), shown);
        }
        assert!(
            ["", "1.5G", "3 apples", "99999999999TiB"]
                .iter()
                .all(|bad| super::parse(bad).is_err())
        );
    }
}
