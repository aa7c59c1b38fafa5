//! The columns of a captured result, from the datatype that the root received.

use mpi_model::{Datatype, DecodedType, Field};

use crate::Row;

/// An item with more values, such as a tile of an array, is not one row: each of its values is.
const MAX_COLUMNS: i64 = 1024;

pub fn row_of(datatype: &DecodedType) -> Row {
    let described = || {
        let whole = datatype.description.as_ref()?;
        let is_wide =
            |of: &Datatype| size(of).is_some_and(|one| datatype.measure.size / one > MAX_COLUMNS);
        let value = whole.element().map(|element| element.datatype);
        packed(&value.filter(is_wide).unwrap_or_else(|| whole.clone()))
    };
    let datatype = described().unwrap_or(Datatype::byte());
    Row {
        bytes: size(&datatype).unwrap_or(1) as u64,
        datatype,
    }
}

/// `None` unless it is above 0.
fn size(datatype: &Datatype) -> Option<i64> {
    Some(datatype.measure().ok()?.size).filter(|&size| size > 0)
}

/// The same values in the same order, side by side. `None` if there are none.
fn packed(datatype: &Datatype) -> Option<Datatype> {
    Some(match datatype {
        Datatype::Primitive(_) => datatype.clone(),
        Datatype::Pair(pair) => {
            let members = ["value", "index"].into_iter().zip(pair.parts());
            record(members.map(|(name, of)| (name.into(), 1, of.into())))?
        }
        Datatype::Struct { fields } => {
            let filled = fields.iter().filter(|field| field.count > 0);
            record(filled.filter_map(|one| Some((one.name.clone(), one.count, packed(&one.of)?))))?
        }
        _ => {
            let of = packed(datatype.children().next()?)?;
            match size(datatype)? / size(&of)? {
                1 => of,
                count => Datatype::Contiguous {
                    count,
                    of: Box::new(of),
                },
            }
        }
    })
}

/// A struct with no padding. Each member is a name, a count and a packed datatype.
fn record(members: impl Iterator<Item = (String, i64, Datatype)>) -> Option<Datatype> {
    let (mut fields, mut extent) = (Vec::new(), 0);
    for (name, count, of) in members {
        let offset = extent;
        extent += count * size(&of)?;
        fields.push(Field {
            name,
            offset,
            count,
            of,
        });
    }
    (extent > 0).then(|| Datatype::Resized {
        lb: 0,
        extent,
        of: Box::new(Datatype::Struct { fields }),
    })
}
