//! Parts a pasted line of C, C++, Fortran, Python or Rust into its value and the size that it declares.

use mpi_model::{LayoutError, quoted};

use super::parse_number;

/// An array's sizes as its language lists them. One that is not a number, such as `N`, is `None`.
pub(super) enum Declared {
    Nothing,
    C(Vec<Option<usize>>),
    Fortran(Vec<Option<usize>>),
}

pub(super) struct Statement {
    /// Numbers in brackets. Every language's way to repeat one is written as Python's, `[value]*times`.
    pub value: String,
    pub declared: Declared,
}

/// The `13` of `size_t buffer_len = 13;`. Text with no `=` is its own value.
pub(super) fn assigned_value(text: &str) -> Result<String, LayoutError> {
    let text = without_comments(text);
    Ok(assignment(&text)?.1.to_owned())
}

impl Statement {
    pub fn of_array(text: &str) -> Result<Self, LayoutError> {
        let is_rust = text.contains("vec!") || text.trim_start().starts_with("let ");
        let text = without_comments(&text.replace("vec!", ""));
        let text = text.replace("(/", "[").replace("/)", "]");
        if let Some(statement) = fortran_data(&text) {
            return Ok(statement);
        }
        let (name, value) = assignment(&text)?;
        let (constructor, value) = before_brackets(value);
        let (name, value) = match (name, constructor) {
            ("", "") => ("", without_label(value)),
            (name, "") => (name, value),
            (_, constructor) => (constructor, value),
        };
        let within = |open: char, close: char| value.strip_prefix(open)?.strip_suffix(close);
        let repeat = match (within('(', ')'), within('[', ']')) {
            (Some(arguments), _) if constructor.contains("vector") && !arguments.contains('{') => {
                let (times, value) = arguments.split_once(',').unwrap_or((arguments, "0"));
                Some((value, times))
            }
            (_, Some(inside)) if is_rust => inside.rsplit_once(';'),
            _ => None,
        };
        Ok(match repeat {
            Some((value, times)) => Self {
                value: format!("[{value}]*{}", times.trim()),
                declared: Declared::Nothing,
            },
            None if value.starts_with('{') => Self {
                value: format!("{{{}", value[1..].trim_start()),
                declared: c_sizes(name)?,
            },
            None => Self {
                value: value.to_owned(),
                declared: fortran_sizes(name),
            },
        })
    }
}

fn without_comments(text: &str) -> String {
    let mut parts = text.split("/*");
    let mut kept = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        kept.push(' ');
        kept.push_str(part.split_once("*/").map_or("", |(_, after)| after));
    }
    let code = kept.lines().map(|line| {
        line.split(['#', '!'])
            .next()
            .and_then(|line| line.split("//").next())
            .unwrap_or_default()
    });
    code.collect::<Vec<_>>().join("\n")
}

/// The characters that no bracket encloses, the outermost opening brackets among them.
fn outside_brackets(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut depth = 0i64;
    text.char_indices().filter(move |&(_, c)| {
        let is_outside = depth == 0;
        depth += i64::from("([{<".contains(c)) - i64::from(")]}>".contains(c));
        is_outside
    })
}

/// What stands before the `=`, if there is one, and what after.
fn assignment(text: &str) -> Result<(&str, &str), LayoutError> {
    let mut signs = outside_brackets(text).filter(|&(_, c)| c == '=');
    let (name, value) = match (signs.next(), signs.next()) {
        (None, _) => ("", text),
        (Some((at, _)), None) => (&text[..at], &text[at + 1..]),
        (Some(_), Some((at, _))) => {
            let second = text[..at].lines().last().unwrap_or_default();
            let second = quoted(second.rsplit(';').next().unwrap_or(second).trim());
            let message = format!("This also sets {second}. Paste each value in its own field.");
            return Err(LayoutError::invalid("", message));
        }
    };
    Ok((name.trim(), value.trim().trim_end_matches(';').trim_end()))
}

/// What follows a label such as `counts:`.
fn without_label(text: &str) -> &str {
    match outside_brackets(text).find(|&(_, c)| c == ':') {
        Some((at, _)) if !text.starts_with(|c: char| c.is_ascii_digit()) => &text[at + 1..],
        _ => text,
    }
}

/// Splits C++'s `std::vector<int> c{1, 2}`, `new int[2]{1, 2}` and `vector<int>(2, 5)` at the values.
fn before_brackets(text: &str) -> (&str, &str) {
    let opens = |c| c == '{' || c == '(' && text.contains("vector<");
    let mut previous = ' ';
    for (at, c) in outside_brackets(text) {
        if opens(c) && text.starts_with(|c: char| c.is_alphabetic()) {
            return text.split_at(at);
        }
        // A number outside all brackets is a value, so this is no declaration.
        if c.is_ascii_digit() && !(previous.is_alphanumeric() || previous == '_') {
            break;
        }
        previous = c;
    }
    ("", text)
}

fn size(text: &str) -> Option<usize> {
    parse_number(text).ok()?.try_into().ok()
}

/// From `int counts[2][4]` or `std::array<int, 4> counts`.
fn c_sizes(name: &str) -> Result<Declared, LayoutError> {
    let name = name.rsplit([';', '\n']).next().unwrap_or(name);
    let in_brackets = name
        .split('[')
        .skip(1)
        .filter_map(|rest| rest.split_once(']'));
    let mut sizes: Vec<&str> = in_brackets.map(|(size, _)| size).collect();
    if name.contains("array<") {
        sizes.extend(
            name.rsplit(',')
                .filter_map(|rest| Some(rest.split_once('>')?.0)),
        );
    }
    let is_arithmetic =
        |text: &&&str| text.contains(['*', '+', '-', '/']) && !text.contains(char::is_alphabetic);
    if let Some(text) = sizes.iter().find(is_arithmetic) {
        return Err(LayoutError::invalid(
            "",
            format!(
                "The size {} is an expression. Write it in digits.",
                quoted(text)
            ),
        ));
    }
    Ok(match sizes[..] {
        [] => Declared::Nothing,
        [only] if only.trim().is_empty() => Declared::Nothing,
        _ => Declared::C(sizes.into_iter().map(size).collect()),
    })
}

/// From `integer :: counts(0:3)`, `integer, dimension(4) :: counts` or the section `counts(1:4)`.
fn fortran_sizes(name: &str) -> Declared {
    fn in_parentheses(text: &str) -> Option<&str> {
        Some(text.split_once('(')?.1.split_once(')')?.0)
    }
    let name = name.lines().last().unwrap_or(name).to_ascii_lowercase();
    let bounds = match name.split_once("::") {
        Some((attributes, variable)) if attributes.trim_start().starts_with("integer") => {
            in_parentheses(variable)
                .or_else(|| in_parentheses(attributes.split_once("dimension")?.1))
        }
        _ => in_parentheses(&name).filter(|bounds| bounds.contains(':')),
    };
    let extent = |bounds: &str| match bounds.split_once(':') {
        Some((lower, upper)) => {
            let span = parse_number(upper)
                .ok()?
                .checked_sub(parse_number(lower).ok()?)?;
            usize::try_from(span).ok()?.checked_add(1)
        }
        None => size(bounds),
    };
    bounds.map_or(Declared::Nothing, |bounds| {
        Declared::Fortran(bounds.split(',').map(extent).collect())
    })
}

/// `DATA COUNTS /1, 3*2/`, where `3*2` is three twos.
fn fortran_data(text: &str) -> Option<Statement> {
    let (name, values) = text.trim().strip_suffix('/')?.split_once('/')?;
    let keyword = name.split(|c: char| !c.is_alphabetic()).next()?;
    if !["data", "integer"].contains(&keyword.to_ascii_lowercase().as_str()) {
        return None;
    }
    let lists = values.split(',').map(|item| {
        let (times, value) = item.split_once('*').unwrap_or(("1", item));
        format!(
            "[{value}]*{}",
            times.trim_matches(|c: char| c.is_whitespace() || c == '&')
        )
    });
    Some(Statement {
        value: lists.collect::<Vec<_>>().join("+"),
        declared: Declared::Nothing,
    })
}
