//! An array's element type, from its format in Python's buffer protocol (PEP 3118).

use mpi_model::memory::{Class, DeclaredType, Values};
use mpi_model::{Bytes, Kind};

/// `None` for what cannot be compared with a datatype: objects, half floats, the other byte order, nested records.
pub fn element(format: &str, item_bytes: i64) -> Option<DeclaredType> {
    let record = format
        .strip_prefix("T{")
        .and_then(|fields| fields.strip_suffix('}'));
    let mut reader = Reader {
        rest: record.unwrap_or(format),
        mode: '@',
    };
    let (mut fields, mut end, mut last) = (Vec::new(), 0, None);
    while !reader.rest.is_empty() {
        let count = reader.count()?;
        if reader.skip("x") {
            end += count;
            continue;
        }
        let (parts, width, class) = reader.value()?;
        // NumPy spells out the padding. A format that leaves it to the compiler is not read.
        (reader.mode != '@' || end % width == 0).then_some(())?;
        last = Some((numpy_type(parts, width, class), count));
        // As in C, arrays of bytes are the usual storage for anything.
        let class = if width == 1 && class != Class::Logical {
            Class::Raw
        } else {
            class
        };
        fields.push(Values {
            offset: end,
            count: count.checked_mul(parts)?,
            width,
            class,
        });
        end = fields.last()?.end();
        if reader.skip(":") {
            reader.rest = reader.rest.split_once(':')?.1;
        }
    }
    // Before Python 3.12, ctypes leaves all padding out, and it marks each field's byte order.
    let padded = record.is_some() && end < item_bytes && !format.contains('<');
    let ((name, kind), count) = last.filter(|_| end == item_bytes || padded)?;
    Some(DeclaredType {
        is_struct: false,
        name: (fields.len() == 1).then_some(name),
        scalar: (fields.len() == 1 && count == 1).then_some(kind),
        bytes: Bytes(item_bytes),
        fields,
        is_pointer: false,
        is_fortran: false,
    })
}

fn numpy_type(parts: i64, width: i64, class: Class) -> (String, Kind) {
    let bits = 8 * parts * width;
    match class {
        Class::Float if parts == 2 => (format!("complex{bits}"), Kind::Complex),
        Class::Float => (format!("float{bits}"), Kind::Float),
        Class::Signed => (format!("int{bits}"), Kind::Signed),
        Class::Unsigned => (format!("uint{bits}"), Kind::Unsigned),
        Class::Logical => ("bool".into(), Kind::Bool),
        _ => ("bytes".into(), Kind::Byte),
    }
}

struct Reader<'a> {
    rest: &'a str,
    /// The latest mark of byte order and alignment.
    mode: char,
}

impl Reader<'_> {
    fn skip(&mut self, text: &str) -> bool {
        let rest = self.rest.strip_prefix(text);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn letter(&mut self) -> Option<char> {
        let letter = self.rest.chars().next()?;
        self.rest = &self.rest[letter.len_utf8()..];
        Some(letter)
    }

    /// Reads up to a field's letter, and multiplies its shape and its repeat count, as in `(2,3)=4s`.
    fn count(&mut self) -> Option<i64> {
        let mut count: i64 = 1;
        loop {
            let digits = self.rest.find(|letter: char| !letter.is_ascii_digit())?;
            if digits > 0 {
                count = count.checked_mul(self.rest[..digits].parse().ok()?)?;
                self.rest = &self.rest[digits..];
            } else if self.rest.starts_with(['@', '=', '^', '<']) {
                self.mode = self.letter()?;
            } else if self.rest.starts_with(['(', ',', ')']) {
                self.letter();
            } else {
                return Some(count);
            }
        }
    }

    /// How many parts one value has, their width and their class.
    fn value(&mut self) -> Option<(i64, i64, Class)> {
        let parts = if self.skip("Z") { 2 } else { 1 };
        let letter = self.letter()?;
        let width = match letter {
            '?' => return Some((1, 1, Class::Logical)),
            'c' | 's' => return Some((1, 1, Class::Raw)),
            'w' => return Some((4, 1, Class::Raw)),
            'b' | 'B' => 1,
            'h' | 'H' => 2,
            'i' | 'I' | 'f' => 4,
            'l' | 'L' if matches!(self.mode, '=' | '<') => 4,
            'l' | 'L' | 'q' | 'Q' | 'n' | 'N' | 'd' => 8,
            'g' => 16,
            _ => return None,
        };
        let class = match letter {
            'f' | 'd' | 'g' => Class::Float,
            'a'..='z' => Class::Signed,
            _ => Class::Unsigned,
        };
        Some((parts, width, class))
    }
}
