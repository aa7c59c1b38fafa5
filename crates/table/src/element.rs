//! One element of a binary result as named columns, and the values in them.

pub use crate::value::Value;
use mpi_model::{Datatype, Kind, LayoutError, Order, Primitive};

/// The most columns that one element is shown as.
pub const MAX_COLUMNS: usize = 1 << 16;

#[derive(Debug, thiserror::Error)]
pub enum ElementError {
    #[error(transparent)]
    Invalid(#[from] LayoutError),
    #[error(
        "The datatype's data does not lie inside its extent, so elements cannot be told apart. Resize it to the length of one record."
    )]
    OutsideExtent,
    #[error(
        "One element holds more than {MAX_COLUMNS} values, which is too many for columns. Take the result as raw bytes or .npy."
    )]
    TooWide,
}

/// What one column's bytes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Signed,
    Unsigned,
    Float,
    /// The x87's 80 bits in 16 bytes.
    Extended,
    Bool,
    /// UTF-8, up to the first NUL.
    Text,
    /// UTF-32, up to the first NUL.
    WideText,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub offset: usize,
    pub size: usize,
    pub scalar: Scalar,
}

/// Elements lie `extent` bytes apart, as in a C array.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Element {
    pub extent: usize,
    pub columns: Vec<Column>,
}

impl Element {
    pub fn new(datatype: &Datatype) -> Result<Self, ElementError> {
        let measure = datatype.measure()?;
        let slack = i128::from(measure.true_lb) - i128::from(measure.lb);
        if measure.size == 0
            || slack < 0
            || slack + i128::from(measure.true_extent) > measure.extent.into()
        {
            return Err(ElementError::OutsideExtent);
        }
        let mut element = Self {
            extent: measure.extent as usize,
            columns: Vec::new(),
        };
        element.add(datatype, "", measure.lb.wrapping_neg())?;
        Ok(element)
    }

    /// Offsets wrap, because only their sums are known to lie inside the extent.
    fn add(&mut self, datatype: &Datatype, name: &str, at: i64) -> Result<(), ElementError> {
        let member = |part: &str| {
            if name.is_empty() {
                part.to_owned()
            } else {
                format!("{name}.{part}")
            }
        };
        let extent = |of: &Datatype| of.measure().map(|measure| measure.extent);
        match datatype {
            Datatype::Primitive(primitive) => self.add_primitive(*primitive, name, at, 1),
            Datatype::Pair(pair) => {
                let [value, index] = pair.parts();
                self.add_primitive(value, &member("value"), at, 1)?;
                self.add_primitive(
                    index,
                    &member("index"),
                    at.wrapping_add(pair.index_offset() as i64),
                    1,
                )
            }
            Datatype::Resized { of, .. } => self.add(of, name, at),
            Datatype::Struct { fields } => {
                fields.iter().enumerate().try_for_each(|(place, field)| {
                    let name = if field.name.is_empty() {
                        member(&format!("f{place}"))
                    } else {
                        member(&field.name)
                    };
                    self.add_array(&field.of, &name, at.wrapping_add(field.offset), field.count)
                })
            }
            Datatype::Contiguous { count, of } => self.add_array(of, name, at, *count),
            Datatype::Vector {
                count,
                blocklength,
                stride,
                of,
            } => {
                let step = stride.wrapping_mul(extent(of)?);
                self.add_blocks(of, name, at, strided(*count, *blocklength, step))
            }
            Datatype::Hvector {
                count,
                blocklength,
                stride_bytes,
                of,
            } => self.add_blocks(of, name, at, strided(*count, *blocklength, *stride_bytes)),
            Datatype::Indexed {
                blocklengths,
                displs,
                of,
            } => {
                let unit = extent(of)?;
                let offsets = displs.iter().map(|displ| displ.wrapping_mul(unit));
                self.add_blocks(of, name, at, offsets.zip(blocklengths.iter().copied()))
            }
            Datatype::Hindexed {
                blocklengths,
                offsets,
                of,
            } => self.add_blocks(
                of,
                name,
                at,
                offsets.iter().copied().zip(blocklengths.iter().copied()),
            ),
            Datatype::Subarray {
                sizes,
                subsizes,
                starts,
                order,
                of,
            } => {
                let unit = extent(of)?;
                let mut axes: Vec<usize> = (0..sizes.len()).collect();
                if *order == Order::C {
                    axes.reverse();
                }
                let count = subsizes
                    .iter()
                    .fold(1i64, |count, &size| count.saturating_mul(size));
                let offset = |mut place: i64| {
                    let (mut offset, mut step) = (0i64, unit);
                    for &axis in &axes {
                        offset = offset
                            .wrapping_add(step.wrapping_mul(starts[axis] + place % subsizes[axis]));
                        (place, step) = (place / subsizes[axis], step.wrapping_mul(sizes[axis]));
                    }
                    (offset, 1)
                };
                self.add_blocks(of, name, at, (0..count).map(offset))
            }
        }
    }

    fn add_array(
        &mut self,
        of: &Datatype,
        name: &str,
        at: i64,
        count: i64,
    ) -> Result<(), ElementError> {
        match of.as_primitive() {
            Some(text) if text.kind() == Kind::Char && count > 0 => {
                self.add_primitive(text, name, at, count as usize)
            }
            _ if count == 1 => self.add(of, name, at),
            _ => self.add_blocks(of, name, at, [(0, count)].into_iter()),
        }
    }

    /// Each block is an offset in bytes and a length in elements.
    fn add_blocks(
        &mut self,
        of: &Datatype,
        name: &str,
        at: i64,
        blocks: impl Iterator<Item = (i64, i64)>,
    ) -> Result<(), ElementError> {
        let measure = of.measure()?;
        if measure.size == 0 {
            return Ok(());
        }
        let name = if name.is_empty() { "value" } else { name };
        blocks
            .flat_map(|(offset, length)| {
                (0..length).map(move |item| offset.wrapping_add(item.wrapping_mul(measure.extent)))
            })
            .enumerate()
            .try_for_each(|(place, offset)| {
                self.add(of, &format!("{name}[{place}]"), at.wrapping_add(offset))
            })
    }

    fn add_primitive(
        &mut self,
        primitive: Primitive,
        name: &str,
        at: i64,
        count: usize,
    ) -> Result<(), ElementError> {
        if self.columns.len() >= MAX_COLUMNS {
            return Err(ElementError::TooWide);
        }
        let name = if name.is_empty() { "value" } else { name };
        let (offset, size) = (at as usize, primitive.size() * count);
        let scalar = match primitive.kind() {
            Kind::Signed => Scalar::Signed,
            Kind::Unsigned | Kind::Byte => Scalar::Unsigned,
            Kind::Bool => Scalar::Bool,
            Kind::Char if primitive.size() == 1 => Scalar::Text,
            Kind::Char => Scalar::WideText,
            _ if cfg!(target_arch = "x86_64") && primitive.name().contains("LONG_DOUBLE") => {
                Scalar::Extended
            }
            Kind::Float | Kind::Complex => Scalar::Float,
        };
        if primitive.kind() == Kind::Complex {
            let size = size / 2;
            self.columns.push(Column {
                name: format!("{name}.real"),
                offset,
                size,
                scalar,
            });
            self.columns.push(Column {
                name: format!("{name}.imag"),
                offset: offset + size,
                size,
                scalar,
            });
        } else {
            self.columns.push(Column {
                name: name.to_owned(),
                offset,
                size,
                scalar,
            });
        }
        Ok(())
    }
}

fn strided(count: i64, length: i64, step: i64) -> impl Iterator<Item = (i64, i64)> {
    (0..if length == 0 { 0 } else { count }).map(move |block| (block.wrapping_mul(step), length))
}

impl Column {
    /// This column's value in one element, which is little-endian.
    #[inline]
    pub fn value<'a>(&self, element: &'a [u8]) -> Value<'a> {
        let bytes = &element[self.offset..][..self.size];
        match (self.scalar, self.size) {
            (Scalar::Float, 8) => Value::Double(f64::from_le_bytes(array(bytes))),
            (Scalar::Float, 4) => Value::Single(f32::from_le_bytes(array(bytes))),
            (Scalar::Signed, 8) => Value::Signed(i64::from_le_bytes(array(bytes))),
            (Scalar::Signed, 4) => Value::Signed(i32::from_le_bytes(array(bytes)).into()),
            (Scalar::Signed, 2) => Value::Signed(i16::from_le_bytes(array(bytes)).into()),
            (Scalar::Signed, 1) => Value::Signed((bytes[0] as i8).into()),
            (Scalar::Unsigned, 8) => Value::Unsigned(u64::from_le_bytes(array(bytes))),
            (Scalar::Unsigned, 4) => Value::Unsigned(u32::from_le_bytes(array(bytes)).into()),
            (Scalar::Unsigned, 2) => Value::Unsigned(u16::from_le_bytes(array(bytes)).into()),
            (Scalar::Unsigned, _) => Value::Unsigned(bytes[0].into()),
            _ => self.rare_value(bytes),
        }
    }

    fn rare_value<'a>(&self, bytes: &'a [u8]) -> Value<'a> {
        match (self.scalar, self.size) {
            (Scalar::Bool, _) => Value::Bool(bytes.iter().any(|&byte| byte != 0)),
            (Scalar::Text, _) => Value::Text(String::from_utf8_lossy(
                &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())],
            )),
            (Scalar::WideText, _) => {
                let points = bytes
                    .as_chunks::<4>()
                    .0
                    .iter()
                    .map(|point| u32::from_le_bytes(*point));
                let chars = points.take_while(|&point| point != 0).map(char::from_u32);
                Value::Text(
                    chars
                        .map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER))
                        .collect(),
                )
            }
            (Scalar::Signed, _) => Value::Digits(i128::from_le_bytes(array(bytes)).to_string()),
            (Scalar::Float, 2) => {
                Value::Single(crate::float::half(u16::from_le_bytes(array(bytes))))
            }
            (Scalar::Extended, _) => crate::float::extended(u128::from_le_bytes(array(bytes))),
            _ => crate::float::quad(u128::from_le_bytes(array(bytes))),
        }
    }
}

#[inline]
fn array<const N: usize>(bytes: &[u8]) -> [u8; N] {
    *bytes
        .first_chunk()
        .expect("a column is as long as its scalar")
}
