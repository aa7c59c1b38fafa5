//! Maps NumPy's dtypes to MPI datatypes and back.

use mpi_model::{Datatype, Field, Kind, Primitive};

use super::{NpyError, literal::Literal};
use crate::{
    element::{Column, Element, Scalar},
    excerpt,
    write::distinct,
};

const NUMBERS: [(&str, Primitive); 16] = [
    ("b1", Primitive::CBool),
    ("i1", Primitive::Int8),
    ("i2", Primitive::Int16),
    ("i4", Primitive::Int32),
    ("i8", Primitive::Int64),
    ("u1", Primitive::Uint8),
    ("u2", Primitive::Uint16),
    ("u4", Primitive::Uint32),
    ("u8", Primitive::Uint64),
    ("f2", Primitive::Real2),
    ("f4", Primitive::Float),
    ("f8", Primitive::Double),
    ("f16", Primitive::LongDouble),
    ("c8", Primitive::CFloatComplex),
    ("c16", Primitive::CDoubleComplex),
    ("c32", Primitive::CLongDoubleComplex),
];

/// The datatype, and whether it is big-endian.
pub(super) fn read(descr: &Literal) -> Result<(Datatype, bool), NpyError> {
    let mut big_endian = None;
    Ok((read_type(descr, &mut big_endian)?, big_endian == Some(true)))
}

fn read_type(descr: &Literal, big_endian: &mut Option<bool>) -> Result<Datatype, NpyError> {
    const BAD_FIELD: NpyError = NpyError::Damaged("a field of `descr` is not valid");
    let members = match descr {
        Literal::Text(code) => return read_code(code, big_endian),
        Literal::List(members) => members,
        _ => return Err(BAD_FIELD),
    };
    let (mut fields, mut offset) = (Vec::new(), 0i64);
    for member in members {
        let Literal::Tuple(parts) = member else {
            return Err(BAD_FIELD);
        };
        let (name, descr, shape) = match &parts[..] {
            [name, descr] => (name, descr, Vec::new()),
            [name, descr, shape] => (name, descr, shape.as_shape().ok_or(BAD_FIELD)?),
            _ => return Err(BAD_FIELD),
        };
        // A field with a title is `((title, name), ...)`.
        let name = if let Literal::Tuple(both) = name {
            both.last()
        } else {
            Some(name)
        };
        let Some(Literal::Text(name)) = name else {
            return Err(BAD_FIELD);
        };
        if shape.len() > 32 {
            return Err(BAD_FIELD);
        }
        let mut of = read_type(descr, big_endian)?;
        for &length in shape.iter().rev() {
            of = Datatype::Contiguous {
                count: length.try_into().map_err(|_| BAD_FIELD)?,
                of: Box::new(of),
            };
        }
        let size = of.measure()?.extent;
        if !name.is_empty() {
            fields.push(Field {
                name: name.clone(),
                offset,
                count: 1,
                of,
            });
        }
        offset = offset.checked_add(size).ok_or(BAD_FIELD)?;
    }
    let record = Datatype::Struct { fields };
    let measure = record.measure()?;
    Ok(if (measure.lb, measure.extent) == (0, offset) {
        record
    } else {
        Datatype::Resized {
            lb: 0,
            extent: offset,
            of: Box::new(record),
        }
    })
}

fn read_code(code: &str, big_endian: &mut Option<bool>) -> Result<Datatype, NpyError> {
    let unknown = || NpyError::Dtype(excerpt(code.as_bytes()));
    let bare = code.trim_start_matches(['<', '>', '|', '=']);
    let (primitive, count) = match bare.split_at_checked(1).ok_or_else(unknown)? {
        ("O", _) => return Err(NpyError::Objects),
        ("S", count) => (Primitive::Char, Some(count)),
        ("U", count) => (Primitive::Wchar, Some(count)),
        ("V", count) => (Primitive::Byte, Some(count)),
        _ => (
            NUMBERS
                .iter()
                .find(|(name, _)| *name == bare)
                .ok_or_else(unknown)?
                .1,
            None,
        ),
    };
    let big = code.starts_with('>');
    if primitive.size() > 1 && *big_endian.get_or_insert(big) != big {
        return Err(NpyError::MixedByteOrder);
    }
    Ok(match count {
        Some(count) => Datatype::Contiguous {
            count: count.parse().map_err(|_| unknown())?,
            of: Box::new(primitive.into()),
        },
        None => primitive.into(),
    })
}

/// The `descr`, and the axes of an element that is an array.
pub(super) fn write(datatype: &Datatype) -> Result<(Literal, Vec<u64>), NpyError> {
    let measure = datatype.measure()?;
    let record = |fields: &[Field]| {
        let members = fields
            .iter()
            .enumerate()
            .filter(|(_, field)| field.count > 0)
            .map(|(place, field)| {
                let name = if field.name.is_empty() {
                    format!("f{place}")
                } else {
                    field.name.clone()
                };
                let inner = field.of.measure()?;
                let (descr, shape) = if field.count == 1 {
                    write(&field.of)?
                } else {
                    array(field.count, &field.of)?
                };
                let offset =
                    i128::from(field.offset) + i128::from(inner.lb) - i128::from(measure.lb);
                Ok(Member {
                    name,
                    offset,
                    size: i128::from(inner.extent) * i128::from(field.count),
                    descr,
                    shape,
                })
            });
        padded(members.collect::<Result<_, NpyError>>()?, measure.extent)
    };
    match datatype {
        Datatype::Primitive(primitive) => Ok((code(*primitive, 1)?, Vec::new())),
        Datatype::Contiguous { count, of } => array(*count, of),
        Datatype::Struct { fields } => record(fields),
        Datatype::Resized { of, .. } if let Datatype::Struct { fields } = &**of => record(fields),
        _ => {
            let columns = Element::new(datatype)?.columns;
            padded(
                columns
                    .into_iter()
                    .map(Member::of_column)
                    .collect::<Result<_, _>>()?,
                measure.extent,
            )
        }
    }
}

fn array(count: i64, of: &Datatype) -> Result<(Literal, Vec<u64>), NpyError> {
    match of.as_primitive() {
        Some(text) if text.kind() == Kind::Char => Ok((code(text, count)?, Vec::new())),
        _ => write(of).map(|(descr, inner)| (descr, [&[count as u64], &inner[..]].concat())),
    }
}

fn code(primitive: Primitive, chars: i64) -> Result<Literal, NpyError> {
    let size = primitive.size();
    let order = if size == 1 { '|' } else { '<' };
    let letter = match primitive.kind() {
        Kind::Char => {
            return Ok(Literal::Text(format!(
                "{order}{}{chars}",
                if size == 1 { 'S' } else { 'U' }
            )));
        }
        Kind::Bool if size == 1 => 'b',
        Kind::Signed | Kind::Bool => 'i',
        Kind::Unsigned | Kind::Byte => 'u',
        Kind::Float => 'f',
        Kind::Complex => 'c',
    };
    let code = format!("{letter}{size}");
    // NumPy's 16-byte float is C's long double, not Fortran's quadruple precision.
    let quadruple = matches!(primitive, Primitive::Real16 | Primitive::Complex32);
    if quadruple || !NUMBERS.iter().any(|(name, _)| *name == code) {
        return Err(NpyError::NoDtype(primitive.name().into()));
    }
    Ok(Literal::Text(format!("{order}{code}")))
}

struct Member {
    name: String,
    offset: i128,
    size: i128,
    descr: Literal,
    shape: Vec<u64>,
}

impl Member {
    fn of_column(
        Column {
            name,
            offset,
            size,
            scalar,
        }: Column,
    ) -> Result<Self, NpyError> {
        let code = match (scalar, size) {
            (Scalar::Text, _) => format!("|S{size}"),
            (Scalar::WideText, _) => format!("<U{}", size / 4),
            (Scalar::Bool, 1) => "|b1".into(),
            (Scalar::Unsigned, _) => format!("<u{size}"),
            (Scalar::Signed | Scalar::Bool, ..16) => format!("<i{size}"),
            (Scalar::Float, ..16) | (Scalar::Extended, _) => format!("<f{size}"),
            _ => return Err(NpyError::NoDtype("128-bit numbers".into())),
        };
        Ok(Self {
            name,
            offset: offset as i128,
            size: size as i128,
            descr: Literal::Text(code),
            shape: Vec::new(),
        })
    }
}

/// A header lists fields in the order of their bytes, with a nameless one for each gap.
fn padded(mut members: Vec<Member>, extent: i64) -> Result<(Literal, Vec<u64>), NpyError> {
    members.sort_by_key(|member| member.offset);
    let names = distinct(members.iter().map(|member| member.name.as_str()));
    let mut list = Vec::new();
    let pad = |list: &mut Vec<Literal>, bytes: i128| {
        if bytes > 0 {
            list.push(Literal::Tuple(vec![
                Literal::Text(String::new()),
                Literal::Text(format!("|V{bytes}")),
            ]));
        }
        if bytes < 0 {
            Err(NpyError::NoDtype("fields that overlap".into()))
        } else {
            Ok(())
        }
    };
    let mut end = 0;
    for (member, name) in members.into_iter().zip(names) {
        pad(&mut list, member.offset - end)?;
        end = member.offset + member.size;
        let shape = (!member.shape.is_empty()).then(|| Literal::from_shape(&member.shape));
        list.push(Literal::Tuple(
            [Literal::Text(name), member.descr]
                .into_iter()
                .chain(shape)
                .collect(),
        ));
    }
    pad(&mut list, i128::from(extent) - end)?;
    Ok((Literal::List(list), Vec::new()))
}
