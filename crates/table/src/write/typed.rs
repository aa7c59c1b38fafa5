//! Text rows as fixed-size records for `.npy`. A first pass finds each column's type.

use std::borrow::Cow;

use mpi_model::{Datatype, Field, Primitive};

use super::distinct;
use crate::{
    number::{self, Number},
    records::{cells, trim_end},
    schema::Schema,
};

/// The narrowest of `int64`, `float64` and text that holds every cell of a column.
#[derive(Clone, Copy, Debug, Default)]
struct Seen {
    text: bool,
    real: bool,
    /// A whole number that `float64` would round.
    huge: bool,
    chars: usize,
}

impl Seen {
    fn is_text(&self) -> bool {
        self.text || (self.real && self.huge)
    }

    fn size(&self) -> usize {
        if self.is_text() {
            4 * self.chars.max(1)
        } else {
            8
        }
    }
}

#[derive(Clone, Debug)]
pub struct Types {
    schema: Schema,
    columns: Vec<Seen>,
}

impl Types {
    /// `schema` is of `csv` or `lines`.
    pub fn new(schema: Schema) -> Self {
        Self {
            columns: vec![Seen::default(); schema.names().len()],
            schema,
        }
    }

    /// Widens the types to hold these rows.
    pub fn see(&mut self, bytes: &[u8]) {
        for row in self.schema.rows(bytes) {
            for (seen, cell) in self.columns.iter_mut().zip(text_cells(&self.schema, row)) {
                match number::read(&cell) {
                    Number::Whole(value) => seen.huge |= value.unsigned_abs() > 1 << 53,
                    Number::Real(_) | Number::Missing => seen.real = true,
                    Number::Text => seen.text = true,
                }
                if cell.len() > seen.chars {
                    seen.chars = seen
                        .chars
                        .max(String::from_utf8_lossy(&cell).chars().count());
                }
            }
        }
    }

    pub fn record_bytes(&self) -> usize {
        self.columns.iter().map(Seen::size).sum()
    }

    /// A packed struct with a field for each column; for `lines`, the one value.
    pub fn datatype(&self) -> Datatype {
        let of = |seen: &Seen| match seen {
            _ if seen.is_text() => Datatype::Contiguous {
                count: seen.size() as i64 / 4,
                of: Box::new(Primitive::Wchar.into()),
            },
            Seen { real: true, .. } => Primitive::Double.into(),
            _ => Primitive::Int64.into(),
        };
        if self.schema == Schema::Lines {
            return of(&self.columns[0]);
        }
        let mut extent = 0;
        let fields = distinct(self.schema.names())
            .into_iter()
            .zip(&self.columns)
            .map(|(name, seen)| {
                let offset = extent;
                extent += seen.size() as i64;
                Field {
                    name,
                    offset,
                    count: 1,
                    of: of(seen),
                }
            });
        let of = Box::new(Datatype::Struct {
            fields: fields.collect(),
        });
        Datatype::Resized { lb: 0, extent, of }
    }

    /// Appends the record for one row that [`Self::see`] has seen.
    pub fn write(&self, row: &[u8], out: &mut Vec<u8>) {
        let mut end = out.len();
        for (seen, cell) in self.columns.iter().zip(text_cells(&self.schema, row)) {
            end += seen.size();
            if seen.is_text() {
                out.extend(
                    String::from_utf8_lossy(&cell)
                        .chars()
                        .flat_map(|c| u32::from(c).to_le_bytes()),
                );
                out.resize(end, 0);
                continue;
            }
            out.extend(match number::read(&cell) {
                Number::Whole(value) if !seen.real => value.to_le_bytes(),
                Number::Whole(value) => (value as f64).to_le_bytes(),
                Number::Real(value) => value.to_le_bytes(),
                Number::Missing | Number::Text => f64::NAN.to_le_bytes(),
            });
        }
    }
}

fn text_cells<'a>(schema: &Schema, row: &'a [u8]) -> impl Iterator<Item = Cow<'a, [u8]>> + use<'a> {
    let line = matches!(schema, Schema::Lines).then(|| Cow::Borrowed(trim_end(row)));
    let record = line.is_none().then(|| cells(row));
    line.into_iter().chain(record.into_iter().flatten())
}
