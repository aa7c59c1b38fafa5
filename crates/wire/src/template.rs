//! A word of the command of a job that runs once for each row: `{NAME}` is a cell, `{}` the whole
//! row, and `{{` and `}}` are braces.

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Text(String),
    Row,
    Column(String),
}

/// An error says what to write instead.
pub fn parse(word: &str) -> Result<Vec<Part>, String> {
    let (mut parts, mut rest) = (Vec::new(), word);
    while let Some(at) = rest.find(['{', '}']) {
        let (text, brace, after) = (&rest[..at], &rest[at..=at], &rest[at + 1..]);
        if brace == "}" || after.starts_with('{') {
            parts.push(Part::Text(format!("{text}{brace}")));
            rest = after.strip_prefix(brace).unwrap_or(after);
            continue;
        }
        let (name, after) = after.split_once('}').ok_or_else(|| {
            let word = table::excerpt(word.as_bytes());
            format!("`{word}` opens a brace that is never closed. {FOR_A_BRACE}")
        })?;
        parts.push(Part::Text(text.into()));
        parts.push(match name {
            "" => Part::Row,
            _ => Part::Column(name.into()),
        });
        rest = after;
    }
    parts.push(Part::Text(rest.into()));
    Ok(parts)
}

pub const FOR_A_BRACE: &str = "For a brace itself, write {{ or }}.";

/// The columns that a command names.
pub fn columns(command: &[String]) -> impl Iterator<Item = String> {
    let parts = command.iter().flat_map(|word| parse(word)).flatten();
    parts.filter_map(|part| match part {
        Part::Column(name) => Some(name),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_are_doubled_as_in_python() {
        let shown = |word| {
            let show = |part| match part {
                Part::Text(text) => text,
                Part::Row => "<row>".into(),
                Part::Column(name) => format!("<{name}>"),
            };
            parse(word).map(|parts| parts.into_iter().map(show).collect::<String>())
        };
        assert_eq!(shown("a{}b{é x}").unwrap(), "a<row>b<é x>");
        assert_eq!(shown("{{print $1}}").unwrap(), "{print $1}");
        assert_eq!(shown("{{print $1}").unwrap(), "{print $1}");
        assert_eq!(shown("{{{x}}}").unwrap(), "{<x>}");
        assert!(shown("a{b").unwrap_err().contains("never closed"));
    }
}
