//! Text rows with types, for `.npy` and Parquet. A first pass finds each column's type.

use std::borrow::Cow;

use mpi_model::{Datatype, Field, Primitive};

use super::distinct;
use crate::{
    element::Value,
    number::{self, Number},
    records::{cells, trim_end},
    schema::Schema,
};

/// The type of a column in a format that has nulls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CellType {
    Bool,
    Whole,
    Real,
    Text,
}

impl CellType {
    /// The value of a cell in a column of this type; `None` for a gap among numbers or booleans.
    pub fn read(self, cell: &[u8]) -> Option<Value<'_>> {
        match self {
            Self::Bool => boolean(cell).map(Value::Bool),
            Self::Whole => match number::read(cell) {
                Number::Whole(value) => Some(Value::Signed(value)),
                _ => None,
            },
            Self::Real => float(cell).map(Value::Double),
            Self::Text => Some(Value::Text(String::from_utf8_lossy(cell))),
        }
    }
}

/// As C, Python and R write them.
fn boolean(cell: &[u8]) -> Option<bool> {
    match cell {
        b"true" | b"True" | b"TRUE" => Some(true),
        b"false" | b"False" | b"FALSE" => Some(false),
        _ => None,
    }
}

fn float(cell: &[u8]) -> Option<f64> {
    fast_float2::parse(cell.trim_ascii()).ok()
}

/// The kinds of cell that a column has.
#[derive(Clone, Copy, Debug, Default)]
struct Seen {
    text: bool,
    boolean: bool,
    whole: bool,
    /// NaN too.
    real: bool,
    /// An empty cell, or a word such as `NA`.
    gap: bool,
    /// A whole number that `float64` would round.
    huge: bool,
    chars: usize,
}

impl Seen {
    fn add(&mut self, cell: &[u8]) {
        match number::read(cell) {
            Number::Whole(value) => {
                self.whole = true;
                self.huge |= value.unsigned_abs() > 1 << 53;
            }
            // Such as the hash `12e45678`, which would become infinity.
            Number::Real(value) if value.is_infinite() && cell.iter().any(u8::is_ascii_digit) => {
                self.text = true;
            }
            Number::Real(_) => self.real = true,
            Number::Missing if float(cell).is_some() => self.real = true,
            Number::Missing => self.gap = true,
            Number::Text if boolean(cell).is_some() => self.boolean = true,
            Number::Text => self.text = true,
        }
        if cell.len() > self.chars {
            self.chars = self
                .chars
                .max(String::from_utf8_lossy(cell).chars().count());
        }
    }

    /// The narrowest type that holds every cell.
    fn cell_type(&self) -> CellType {
        match (self.text, self.boolean, self.whole, self.real) {
            (false, true, false, false) => CellType::Bool,
            (false, false, true, false) => CellType::Whole,
            (false, false, _, true) if !self.huge => CellType::Real,
            _ => CellType::Text,
        }
    }

    /// In `.npy`, which has no nulls, a gap is a NaN.
    fn is_float(&self) -> bool {
        self.real || self.gap
    }

    fn is_text(&self) -> bool {
        self.text || self.boolean || (self.is_float() && self.huge)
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
                seen.add(&cell);
            }
        }
    }

    pub fn cell_types(&self) -> Vec<CellType> {
        self.columns.iter().map(Seen::cell_type).collect()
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
            _ if seen.is_float() => Primitive::Double.into(),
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
                Number::Whole(value) if !seen.is_float() => value.to_le_bytes(),
                Number::Whole(value) => (value as f64).to_le_bytes(),
                Number::Real(value) => value.to_le_bytes(),
                Number::Missing | Number::Text => f64::NAN.to_le_bytes(),
            });
        }
    }
}

/// The cells of a row of `csv` or `lines`.
pub fn text_cells<'a>(
    schema: &Schema,
    row: &'a [u8],
) -> impl Iterator<Item = Cow<'a, [u8]>> + use<'a> {
    let line = matches!(schema, Schema::Lines).then(|| Cow::Borrowed(trim_end(row)));
    let record = line.is_none().then(|| cells(row));
    line.into_iter().chain(record.into_iter().flatten())
}
