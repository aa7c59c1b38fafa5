//! Reads arrays as they are written in C, Fortran and Python, or printed by a program or a debugger.

use crate::Counts;
use crate::limits::MAX_ENTRIES;
use mpi_model::LayoutError;
use mpi_model::quoted;

const MAX_BRACKETS: usize = 8;

fn invalid(message: impl Into<String>) -> LayoutError {
    LayoutError::invalid("", message)
}

/// A whole number, as in `12`, `-3`, `1_000_000`, `5LL`, `5_8`, `2.0` or `3e9`.
pub fn parse_number(text: &str) -> Result<i64, LayoutError> {
    let word = text.trim();
    let wrong = |why: &str| invalid(format!("{} {why}", quoted(word)));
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

/// An array such as `{1,2}`, `[1, 2]`, `(/1,2/)`, `array([1, 2])` or `1 2`, with or without the
/// declaration before it; or an array of such arrays.
pub fn parse_array(text: &str) -> Result<Counts, LayoutError> {
    let text = without_comments(text).replace("(/", "[").replace("/)", "]");
    let mut reader = Reader {
        rest: after_assignment(&text),
        numbers: 0,
    };
    Ok(match reader.list(None, 0)? {
        Counts::PerRank(mut rows) if rows.len() == 1 => Counts::Flat(rows.remove(0)),
        all => all,
    })
}

fn without_comments(text: &str) -> String {
    let mut parts = text.split("/*");
    let mut kept = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        kept.push(' ');
        kept.push_str(part.split_once("*/").map_or("", |(_, after)| after));
    }
    let kept = kept.replace("vec!", "");
    let code = kept.lines().map(|line| {
        line.split(['#', '!'])
            .next()
            .and_then(|line| line.split("//").next())
            .unwrap_or_default()
    });
    code.collect::<Vec<_>>().join("\n")
}

/// What follows `int counts[4] =`, `$1 =` or `counts:`.
fn after_assignment(text: &str) -> &str {
    let (mut depth, mut start) = (0i64, 0);
    for (at, c) in text.char_indices() {
        match c {
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth -= 1,
            '=' if depth == 0 => return &text[at + 1..],
            ':' if depth == 0
                && start == 0
                && !text.trim_start().starts_with(|c: char| c.is_ascii_digit()) =>
            {
                start = at + 1
            }
            _ => {}
        }
    }
    &text[start..]
}

struct Reader<'a> {
    rest: &'a str,
    numbers: usize,
}

impl<'a> Reader<'a> {
    /// Reads up to the bracket `close`, or to the end.
    fn list(&mut self, close: Option<char>, depth: usize) -> Result<Counts, LayoutError> {
        if depth > MAX_BRACKETS {
            return Err(invalid(
                "There are too many brackets. Give numbers, or one array of numbers per rank.",
            ));
        }
        let (mut numbers, mut rows) = (Vec::new(), Vec::new());
        let mut name = "";
        loop {
            self.rest = self
                .rest
                .trim_start_matches(|c: char| c.is_whitespace() || ",;&\\\u{feff}".contains(c));
            let next = self.rest.chars().next();
            match next {
                Some(open @ ('(' | '[' | '{')) => {
                    self.rest = &self.rest[1..];
                    let closer = if open == '(' {
                        ')'
                    } else {
                        (open as u8 + 2) as char
                    };
                    match (
                        self.list(Some(closer), depth + 1)?,
                        std::mem::take(&mut name),
                    ) {
                        // np.int64(3)
                        (Counts::Flat(one), name) if one.len() == 1 && name.contains("int") => {
                            numbers.extend(one)
                        }
                        (Counts::Flat(row), _) => rows.push(row),
                        // array([1, 2])
                        (Counts::PerRank(mut inner), _) if inner.len() == 1 => {
                            rows.append(&mut inner)
                        }
                        (Counts::PerRank(inner), _) if rows.is_empty() => rows = inner,
                        _ => {
                            return Err(invalid(
                                "The arrays nest too deep. Give one array of numbers per rank.",
                            ));
                        }
                    }
                }
                None | Some(')' | ']' | '}') if next == close => break,
                None | Some(')' | ']' | '}') => {
                    return Err(invalid("The brackets do not match. Paste the whole array."));
                }
                Some(_) => name = self.word(&mut numbers, close)?,
            }
        }
        self.rest = self.rest.get(1..).unwrap_or_default();
        match (numbers.is_empty(), rows.is_empty()) {
            (_, true) => Ok(numbers.into()),
            (true, _) => Ok(rows.into()),
            _ => Err(invalid(
                "There are numbers both inside and outside the brackets. Paste the array alone.",
            )),
        }
    }

    /// Reads a number, or skips what a language puts around numbers. Returns the name of a function being called.
    fn word(
        &mut self,
        numbers: &mut Vec<i64>,
        close: Option<char>,
    ) -> Result<&'a str, LayoutError> {
        if let Some((times, rest)) = self
            .rest
            .strip_prefix("<repeats ")
            .and_then(|rest| rest.split_once(" times>"))
        {
            let more = usize::try_from(parse_number(times)?)
                .unwrap_or(0)
                .saturating_sub(1);
            self.count(more)?;
            numbers.extend(numbers.last().copied().into_iter().cycle().take(more));
            self.rest = rest;
            return Ok("");
        }
        let end = self
            .rest
            .find(|c: char| c.is_whitespace() || ",;&\\()[]{}".contains(c))
            .unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(end);
        self.rest = rest;
        let function = word.rsplit('.').next().unwrap_or(word);
        let known = ["array", "asarray", "tensor", "list", "tuple", "c"].contains(&function)
            || function.trim_start_matches('u').starts_with("int");
        if known && rest.starts_with('(') {
            return Ok(function);
        }
        if ["dtype=", "shape=", "device="]
            .iter()
            .any(|keyword| word.starts_with(keyword))
            && close == Some(')')
        {
            let mut depth = 0;
            let closes = |c| {
                depth += i64::from(c == '(') - i64::from(c == ')');
                depth < 0
            };
            self.rest = &rest[rest.find(closes).unwrap_or(rest.len())..];
        } else if word.contains("...") || word.contains('…') {
            return Err(invalid(
                "The array was printed with its middle left out. Print it whole, for example with .tolist().",
            ));
        } else if !["'i'", "'l'", "'q'", "integer", "::", "integer::"].contains(&word) {
            self.count(1)?;
            numbers.push(parse_number(word)?);
        }
        Ok("")
    }

    fn count(&mut self, more: usize) -> Result<(), LayoutError> {
        self.numbers = self.numbers.saturating_add(more);
        if self.numbers > MAX_ENTRIES {
            return Err(LayoutError::too_large(
                "",
                format!("An array may hold {MAX_ENTRIES} numbers. Try fewer ranks."),
            ));
        }
        Ok(())
    }
}
