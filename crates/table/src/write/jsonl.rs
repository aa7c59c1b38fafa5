//! JSON Lines: an object for each row.

use super::{Options, Run};
use crate::{
    element::Value,
    number::{self, Number},
    records::{raw_cells, trim_end, unquote},
    schema::Schema,
};

pub struct Writer {
    options: Options,
    /// Each with the punctuation around it.
    keys: Vec<Vec<u8>>,
}

impl Writer {
    pub fn new(schema: &Schema, options: Options) -> Self {
        let key = |(at, name): (usize, &String)| {
            let mut key = vec![if at == 0 { b'{' } else { b',' }];
            string(name.as_bytes(), &mut key);
            key.push(b':');
            key
        };
        Self {
            options,
            keys: options
                .distinct_names(schema)
                .iter()
                .enumerate()
                .map(key)
                .collect(),
        }
    }

    pub fn rows(&self, schema: &Schema, run: Run, out: &mut Vec<u8>) {
        let Self { options, keys } = self;
        let (first, keys) = keys.split_at(if options.provenance { 2 } else { 0 });
        let rank = run.rank.map_or("null".into(), |rank| rank.to_string());
        for (row, index) in schema.rows(run.bytes).zip(run.index..) {
            if let [rank_key, index_key] = first {
                for part in [
                    rank_key,
                    rank.as_bytes(),
                    index_key,
                    itoa::Buffer::new().format(index).as_bytes(),
                ] {
                    out.extend_from_slice(part);
                }
            }
            match schema {
                Schema::Binary(element) => {
                    for (key, column) in keys.iter().zip(&element.columns) {
                        out.extend_from_slice(key);
                        value(&column.value(row), options.exact, out);
                    }
                }
                Schema::Lines => {
                    out.extend_from_slice(&keys[0]);
                    string(trim_end(row), out);
                }
                Schema::Csv(_) => {
                    for (key, cell) in keys.iter().zip(raw_cells(trim_end(row), b',')) {
                        out.extend_from_slice(key);
                        match cell {
                            [] if !options.exact => out.extend_from_slice(b"null"),
                            _ if !options.exact && is_json_number(cell) => {
                                out.extend_from_slice(cell)
                            }
                            _ => string(&unquote(cell), out),
                        }
                    }
                }
            }
            out.extend_from_slice(b"}\n");
        }
    }
}

/// JSON has no NaN or infinity: they are null, or strings if `exact`.
fn value(value: &Value, exact: bool, out: &mut Vec<u8>) {
    let finite = match value {
        Value::Text(text) => return string(text.as_bytes(), out),
        Value::Double(value) => value.is_finite(),
        Value::Single(value) => value.is_finite(),
        _ => true,
    };
    if finite {
        value.write(out);
    } else if exact {
        out.push(b'"');
        value.write(out);
        out.push(b'"');
    } else {
        out.extend_from_slice(b"null");
    }
}

/// JSON is stricter than a float parser: no `+1`, `.5`, `5.` or `inf`.
fn is_json_number(cell: &[u8]) -> bool {
    let digits = cell.strip_prefix(b"-").unwrap_or(cell);
    let digit_at = |at: usize| digits.get(at).is_some_and(u8::is_ascii_digit);
    digit_at(0)
        && digit_at(digits.len() - 1)
        && digits
            .iter()
            .position(|&byte| byte == b'.')
            .is_none_or(|point| digit_at(point + 1))
        && match number::read(cell) {
            Number::Whole(_) => true,
            Number::Real(value) => value.is_finite(),
            Number::Missing | Number::Text => false,
        }
}

fn string(text: &[u8], out: &mut Vec<u8>) {
    serde_json::to_writer(out, &String::from_utf8_lossy(text)).expect("a Vec takes any write");
}
