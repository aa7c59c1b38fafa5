//! Reads arrays as they are written in C, Fortran and Python, or printed by a program or a debugger.

use mpi_model::LayoutError;

use super::parse_number;
use super::statement::{Declared, Statement};
use crate::Counts;
use crate::limits::MAX_ENTRIES;

const MAX_BRACKETS: usize = 8;

fn invalid(message: impl Into<String>) -> LayoutError {
    LayoutError::invalid("", message)
}

/// An array such as `{1,2}`, `[1, 2]`, `(/1,2/)`, `array([1, 2])` or `1 2`, with or without the
/// declaration before it; or an array of such arrays.
pub fn parse_array(text: &str) -> Result<Counts, LayoutError> {
    let Statement { value, declared } = Statement::of_array(text)?;
    let mut reader = Reader {
        rest: &value,
        numbers: 0,
    };
    let listed = match reader.list(None, 0)? {
        Counts::PerRank(mut rows) if rows.len() == 1 => Counts::Flat(rows.remove(0)),
        all => all,
    };
    match declared {
        Declared::Nothing => Ok(listed),
        Declared::C(sizes) => filled_with_zeros(listed, &sizes, value.starts_with("{{")),
        Declared::Fortran(sizes) if !value.starts_with('[') => {
            repeated_to_fill(listed, sizes.into_iter().rev().collect())
        }
        Declared::Fortran(sizes) => {
            let size: Option<usize> = sizes
                .into_iter()
                .try_fold(1usize, |all, size| all.checked_mul(size?));
            match (size, listed.rows().iter().map(Vec::len).sum()) {
                (Some(size), given) if size != given => Err(wrong_length(given, size)),
                _ => Ok(listed),
            }
        }
    }
}

fn wrong_length(given: usize, size: usize) -> LayoutError {
    invalid(format!(
        "The array is declared with {size} entries, but {given} are given. Make them agree."
    ))
}

fn unknown_size() -> LayoutError {
    invalid("One value fills the array, but its size is not a number. Write the size in digits.")
}

fn within_limit(numbers: usize) -> Result<usize, LayoutError> {
    if numbers > MAX_ENTRIES {
        let message = format!("An array may hold {MAX_ENTRIES} numbers. Try fewer ranks.");
        return Err(LayoutError::too_large("", message));
    }
    Ok(numbers)
}

fn padded<T: Clone>(mut given: Vec<T>, size: usize, rest: T) -> Result<Vec<T>, LayoutError> {
    if given.len() > size {
        return Err(wrong_length(given.len(), size));
    }
    given.resize(size, rest);
    Ok(given)
}

/// In C and C++, the entries that an initialiser leaves out are 0.
fn filled_with_zeros(
    listed: Counts,
    sizes: &[Option<usize>],
    has_inner_braces: bool,
) -> Result<Counts, LayoutError> {
    match (sizes, listed) {
        ([Some(size)], Counts::Flat(row)) => Ok(padded(row, within_limit(*size)?, 0)?.into()),
        ([height, Some(width @ 1..)], listed) => {
            let rows = match listed {
                Counts::Flat(all) if !has_inner_braces => {
                    all.chunks(*width).map(<[i64]>::to_vec).collect()
                }
                nested => nested.rows().to_vec(),
            };
            let height = height.unwrap_or(rows.len());
            within_limit(height.max(1).saturating_mul(*width))?;
            let rows = padded(rows, height, Vec::new())?.into_iter();
            let rows: Result<Vec<_>, _> = rows.map(|row| padded(row, *width, 0)).collect();
            Ok(rows?.into())
        }
        (_, Counts::Flat(row)) if matches!(row[..], [] | [0]) => Err(unknown_size()),
        (_, listed) => Ok(listed),
    }
}

/// In Fortran, a single value goes to every entry. `sizes` has the outer one first.
fn repeated_to_fill(listed: Counts, sizes: Option<Vec<usize>>) -> Result<Counts, LayoutError> {
    let Some(&[value]) = listed.flat() else {
        return Ok(listed);
    };
    match sizes.as_deref() {
        Some(&[size]) => Ok(vec![value; within_limit(size)?].into()),
        Some(&[height, width @ (1..)]) => {
            within_limit(height.max(1).saturating_mul(width))?;
            Ok(vec![vec![value; width]; height].into())
        }
        _ => Err(unknown_size()),
    }
}

/// Splits `3 * [` into `3` and what starts at the bracket.
fn factor_before_list(text: &str) -> Option<(&str, &str)> {
    let (factor, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    let list = rest.trim_start().strip_prefix('*')?.trim_start();
    (!factor.is_empty() && list.starts_with('[')).then_some((factor, list))
}

fn starts_list(text: &str) -> bool {
    text.starts_with('[') || factor_before_list(text).is_some()
}

/// Python repeats and joins lists where Fortran multiplies and adds their entries.
fn ambiguous_arithmetic() -> LayoutError {
    invalid(
        "`*` and `+` on this array mean one thing in Python and another in Fortran. Write the numbers out.",
    )
}

/// The rows of Fortran's `reshape(values, [width, height])`.
fn reshaped(arguments: &Counts) -> Result<Vec<Vec<i64>>, LayoutError> {
    if let [values, shape] = arguments.rows()
        && let &[width @ (1..), height] = &shape[..]
        && width.checked_mul(height) == Some(values.len() as i64)
    {
        return Ok(values.chunks(width as usize).map(<[i64]>::to_vec).collect());
    }
    Err(invalid(
        "reshape needs the values, then two sizes whose product is their number.",
    ))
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
                Some(open) if "({".contains(open) || starts_list(self.rest) => {
                    let inner = match open {
                        '(' => self.bracketed(')', depth)?,
                        '{' => self.bracketed('}', depth)?,
                        _ => self.joined_lists(depth)?,
                    };
                    match (inner, std::mem::take(&mut name)) {
                        (arguments, "reshape") => rows.extend(reshaped(&arguments)?),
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
                Some(_) => name = self.word(&mut numbers, close, !rows.is_empty())?,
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

    fn bracketed(&mut self, close: char, depth: usize) -> Result<Counts, LayoutError> {
        self.rest = &self.rest[1..];
        self.list(Some(close), depth + 1)
    }

    /// Reads `[1, 2]`, or Python's `[0] + [4] * 3`.
    fn joined_lists(&mut self, depth: usize) -> Result<Counts, LayoutError> {
        let (mut all, mut is_python) = self.repeated_list(depth)?;
        let mut joined = false;
        while let Some(rest) = self.rest.trim_start().strip_prefix('+')
            && starts_list(rest.trim_start())
        {
            self.rest = rest.trim_start();
            let (more, repeated) = self.repeated_list(depth)?;
            (joined, is_python) = (true, is_python || repeated);
            match (&mut all, more) {
                (Counts::Flat(all), Counts::Flat(more)) => all.extend(more),
                (Counts::PerRank(all), Counts::PerRank(more)) => all.extend(more),
                _ => return Err(ambiguous_arithmetic()),
            }
        }
        if joined && !is_python {
            return Err(ambiguous_arithmetic());
        }
        Ok(all)
    }

    /// Reads `[1, 2]`, `[4] * 3` or `3 * [4]`, and tells whether it was repeated.
    fn repeated_list(&mut self, depth: usize) -> Result<(Counts, bool), LayoutError> {
        let mut factor = None;
        if let Some((before, rest)) = factor_before_list(self.rest) {
            (factor, self.rest) = (Some(before), rest);
        }
        let list = self.bracketed(']', depth)?;
        if factor.is_none()
            && let Some(rest) = self.rest.trim_start().strip_prefix('*')
        {
            let rest = rest.trim_start();
            let end = rest.find(|c: char| c.is_whitespace() || ",;+)]}".contains(c));
            let (after, rest) = rest.split_at(end.unwrap_or(rest.len()));
            (factor, self.rest) = (Some(after), rest);
        }
        let Some(factor) = factor else {
            return Ok((list, false));
        };
        let times = usize::try_from(parse_number(factor)?).unwrap_or(0);
        let each = list.rows().first().map_or(1, |row| row.len().max(1));
        self.count(times.saturating_sub(1).saturating_mul(each))?;
        match list {
            Counts::Flat(one) if one.len() == 1 => Ok((one.repeat(times).into(), true)),
            Counts::PerRank(one) if one.len() == 1 => {
                Ok((vec![one[0].clone(); times].into(), true))
            }
            _ => Err(ambiguous_arithmetic()),
        }
    }

    /// Reads a number, or skips what a language puts around numbers. Returns the name of a function being called.
    fn word(
        &mut self,
        numbers: &mut Vec<i64>,
        close: Option<char>,
        follows_array: bool,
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
        let names_integer = function.trim_start_matches('u').starts_with("int");
        let known = names_integer
            || ["array", "asarray", "tensor", "list", "tuple", "c"].contains(&function);
        if known && rest.starts_with('(') {
            return Ok(function);
        }
        if word.eq_ignore_ascii_case("reshape") && rest.starts_with('(') {
            return Ok("reshape");
        }
        let is_keyword = ["dtype=", "shape=", "device="]
            .iter()
            .any(|keyword| word.starts_with(keyword));
        let is_dtype = follows_array && (names_integer || word.starts_with(['\'', '"']));
        if (is_keyword || is_dtype) && close == Some(')') {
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
        self.numbers = within_limit(self.numbers.saturating_add(more))?;
        Ok(())
    }
}
