//! The few Python literals that a `.npy` header is made of.

use std::fmt::{self, Write};

const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Literal {
    Text(String),
    Number(u64),
    Bool(bool),
    Tuple(Vec<Literal>),
    List(Vec<Literal>),
    /// Keys and values, alternating.
    Dict(Vec<Literal>),
}

impl Literal {
    pub fn parse(mut text: &str) -> Option<Self> {
        let literal = next(&mut text, 0)?;
        text.trim().is_empty().then_some(literal)
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        let Self::Dict(items) = self else { return None };
        let is_key = |item: &Self| matches!(item, Self::Text(text) if text == key);
        items
            .as_chunks::<2>()
            .0
            .iter()
            .find(|[name, _]| is_key(name))
            .map(|[_, value]| value)
    }

    pub fn as_shape(&self) -> Option<Vec<u64>> {
        let Self::Tuple(items) = self else {
            return None;
        };
        items
            .iter()
            .map(|item| {
                if let Self::Number(length) = item {
                    Some(*length)
                } else {
                    None
                }
            })
            .collect()
    }

    pub fn from_shape(shape: &[u64]) -> Self {
        Self::Tuple(shape.iter().copied().map(Self::Number).collect())
    }
}

fn eat(text: &mut &str, token: &str) -> bool {
    text.trim_start()
        .strip_prefix(token)
        .map(|rest| *text = rest)
        .is_some()
}

fn next(text: &mut &str, depth: usize) -> Option<Literal> {
    let items = |text: &mut &str, close: &str| {
        let mut items = Vec::new();
        while !eat(text, close) {
            items.push(next(text, (depth < MAX_DEPTH).then_some(depth + 1)?)?);
            let more = eat(text, ",") || (close == "}" && eat(text, ":"));
            if !more {
                return eat(text, close).then_some(items);
            }
        }
        Some(items)
    };
    if eat(text, "(") {
        items(text, ")").map(Literal::Tuple)
    } else if eat(text, "[") {
        items(text, "]").map(Literal::List)
    } else if eat(text, "{") {
        items(text, "}").map(Literal::Dict)
    } else if eat(text, "True") {
        Some(Literal::Bool(true))
    } else if eat(text, "False") {
        Some(Literal::Bool(false))
    } else if eat(text, "'") || eat(text, "u'") {
        string(text, '\'')
    } else if eat(text, "\"") {
        string(text, '"')
    } else {
        let start = text.trim_start();
        let digits;
        (digits, *text) = start.split_at(start.find(|c: char| !c.is_ascii_digit())?);
        // Python 2 marked long integers.
        eat(text, "L");
        digits.parse().ok().map(Literal::Number)
    }
}

fn string(text: &mut &str, quote: char) -> Option<Literal> {
    let (mut chars, mut value) = (text.chars(), String::new());
    loop {
        value.push(match chars.next()? {
            '\\' => match chars.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                kind @ ('x' | 'u' | 'U') => {
                    let length = if kind == 'x' {
                        2
                    } else if kind == 'u' {
                        4
                    } else {
                        8
                    };
                    let digits: String = chars.by_ref().take(length).collect();
                    char::from_u32(u32::from_str_radix(&digits, 16).ok()?)?
                }
                other => other,
            },
            c if c == quote => break,
            c => c,
        });
    }
    *text = chars.as_str();
    Some(Literal::Text(value))
}

/// As Python's `repr`.
impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined = |items: &[Self]| {
            items
                .iter()
                .map(Self::to_string)
                .collect::<Vec<_>>()
                .join(", ")
        };
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Bool(value) => f.write_str(if *value { "True" } else { "False" }),
            Self::Tuple(items) if items.len() == 1 => write!(f, "({},)", items[0]),
            Self::Tuple(items) => write!(f, "({})", joined(items)),
            Self::List(items) => write!(f, "[{}]", joined(items)),
            Self::Dict(items) => write!(f, "{{{}}}", joined(items)),
            Self::Text(text) => {
                let quote = if text.contains('\'') && !text.contains('"') {
                    '"'
                } else {
                    '\''
                };
                f.write_char(quote)?;
                for c in text.chars() {
                    match c {
                        '\\' | '\n' | '\r' | '\t' => write!(f, "{}", c.escape_default())?,
                        '\0'..' ' | '\x7f'..='\u{a0}' | '\u{ad}' => {
                            write!(f, "\\x{:02x}", u32::from(c))?
                        }
                        _ if c == quote => write!(f, "\\{c}")?,
                        _ => f.write_char(c)?,
                    }
                }
                f.write_char(quote)
            }
        }
    }
}
