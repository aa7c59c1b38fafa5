//! Compares a buffer's datatype with its declared type: that of a C or Fortran variable, or a Python array's dtype.

use mpi_model::memory::{Class, DeclaredType, PythonClass, Region, Storage, Values};
use mpi_model::{Items, Kind, Primitive, ReduceOp};
use rules::{Cause, Finding, Rule};

use super::buffers::span;
use super::model::{Buffer, Made, capital, type_name};

/// Values compared with a variable's type in one buffer. A mismatch shows within the first few items.
const MAX_VALUES: usize = 4096;

/// Bytes fit a variable of any type.
pub fn has_typed_values(buffer: &Buffer) -> bool {
    buffer.filled().any(|block| {
        let name = buffer.datatype(block).name.as_deref();
        !matches!(
            name,
            Some("MPI_BYTE" | "MPI_CHAR" | "MPI_CHARACTER" | "MPI_PACKED")
        )
    })
}

fn is_same_kind(declared: Class, sent: Class) -> bool {
    let is_integer = |class| {
        matches!(
            class,
            Class::Signed | Class::Unsigned | Class::Integer | Class::Logical | Class::Pointer
        )
    };
    let has_sign = |class| matches!(class, Class::Signed | Class::Unsigned);
    declared == sent
        || (is_integer(declared) && is_integer(sent) && !(has_sign(declared) && has_sign(sent)))
}

/// The first value that does not land on a field of its own kind.
struct Misfit {
    /// In bytes from the start of the allocation.
    at: i64,
    sent: Values,
    primitive: Primitive,
    field: Option<Values>,
}

fn misfit(buffer: &Buffer, region: &Region, element: &DeclaredType) -> Option<(usize, Misfit)> {
    let mut budget = MAX_VALUES;
    buffer.filled().find_map(|block| {
        let items = buffer.side.block(block);
        let offset = items.offset + i128::from(region.offset.0);
        for run in (Items { offset, ..items }).runs()? {
            let sent = Values::from(run);
            // Within a run, the pattern repeats after one element's worth of bytes.
            let values = if sent.class == Class::Raw {
                0
            } else {
                sent.count.min(element.bytes.0)
            };
            for at in (0..values)
                .map(|value| sent.offset.wrapping_add(value * sent.width))
                .take(budget)
            {
                let within = at.rem_euclid(element.bytes.0);
                let field = element
                    .fields
                    .iter()
                    .copied()
                    .find(|field| (field.offset..field.end()).contains(&within));
                let fits = |field: Values| {
                    field.class == Class::Raw
                        || (field.width == sent.width
                            && (within - field.offset) % field.width == 0
                            && is_same_kind(field.class, sent.class))
                };
                if (0..region.bytes.0).contains(&at) && !field.is_some_and(fits) {
                    return Some((
                        block,
                        Misfit {
                            at,
                            sent,
                            primitive: run.primitive,
                            field,
                        },
                    ));
                }
            }
            budget = budget.saturating_sub(values.max(1) as usize);
            (budget > 0).then_some(())?;
        }
        None
    })
}

fn kind(run: Values) -> String {
    let kind = match run.class {
        Class::Signed | Class::Integer => "integer",
        Class::Unsigned => "unsigned integer",
        Class::Logical => "logical",
        Class::Float => "float",
        Class::Pointer => "pointer",
        Class::Raw => "value",
    };
    format!("{}-byte {kind}", run.width)
}

fn kind_of(scalar: Option<Kind>, run: Values) -> String {
    match scalar == Some(Kind::Complex) {
        true => format!("two {}s", kind(run)),
        false => kind(run),
    }
}

fn suggestion(element: &DeclaredType) -> Option<&'static str> {
    let [only] = element.fields[..] else {
        return None;
    };
    let is_fortran = element.is_fortran;
    (only.count == 1).then_some(())?;
    Some(match (only.class, only.width, is_fortran) {
        (Class::Float, 4, false) => "MPI_FLOAT",
        (Class::Float, 8, false) => "MPI_DOUBLE",
        (Class::Float, 4, true) => "MPI_REAL",
        (Class::Float, 8, true) => "MPI_DOUBLE_PRECISION",
        (Class::Signed, 4, true) => "MPI_INTEGER",
        (Class::Signed, 8, true) => "MPI_INTEGER8",
        (Class::Signed, 2, false) => "MPI_SHORT",
        (Class::Signed, 4, false) => "MPI_INT",
        (Class::Signed, 8, false) => "MPI_LONG",
        (Class::Unsigned, 4, false) => "MPI_UNSIGNED",
        (Class::Unsigned, 8, false) => "MPI_UNSIGNED_LONG",
        _ => return None,
    })
}

pub fn mistyped(
    made: &Made,
    buffer: &Buffer,
    region: &Region,
    element: &DeclaredType,
) -> Option<Finding> {
    (element.bytes.0 > 0).then_some(())?;
    let (
        block,
        Misfit {
            at,
            sent,
            primitive,
            field,
        },
    ) = misfit(buffer, region, element)?;
    let (datatype, verb) = (
        buffer.datatype(block),
        if buffer.writes {
            "receives into"
        } else {
            "sends"
        },
    );
    let (subject, place, declared) = (
        capital(made.who),
        &buffer.description,
        type_name(element, buffer),
    );
    let name = datatype.name.as_deref().unwrap_or(primitive.name());
    let mut finding = Finding::new(Rule::TypeMismatch, Vec::new(), "");
    finding.bytes = span(
        (at - region.offset.0).into(),
        (at - region.offset.0 + sent.width).into(),
    );
    let is_address = field.is_some_and(|field| field.class == Class::Pointer);
    finding.message = match field {
        // The overrun says it all.
        _ if is_address && region.overrun => return None,
        _ if is_address && let Some(pointer) = &buffer.pointer => format!(
            "{subject} {verb} {place} as {name}, but that is a pointer and holds only an address. Pass `{pointer}`, not `&{pointer}`."
        ),
        _ if is_address => format!(
            "{subject} {verb} {place} as {name}, but at byte {at} it holds a pointer, which means nothing to another rank. \
             Pass the values that it points to: a vector's data(), or rows that lie in one block."
        ),
        _ if !datatype.is_predefined()
            && datatype.measure.extent < element.bytes.0
            && at - region.offset.0 >= datatype.measure.extent =>
        {
            finding.cause = Some(Cause::NotResized);
            format!(
                "{subject} {verb} {place}, whose elements ({declared}) take {} bytes, with a datatype whose extent is {}. \
                 Every item after the first is misplaced. Give it that extent with MPI_Type_create_resized.",
                element.bytes.0, datatype.measure.extent
            )
        }
        Some(field) if field.width == sent.width && is_same_kind(field.class, sent.class) => {
            format!(
                "{subject} {verb} {place} with {name} at byte {at}, which is in the middle of one of its values. \
             Give offsets{} in bytes, not in elements.",
                if buffer.per_peer() {
                    " and this call's displacements"
                } else {
                    ""
                }
            )
        }
        Some(field) if element.fields.len() == 1 => format!(
            "{subject} {verb} {place} as {name} ({}), but it holds {declared} ({}). {}",
            kind_of(Some(primitive.kind()), sent),
            kind_of(element.scalar, field),
            match (suggestion(element), buffer.array_order()) {
                _ if matches!(made.call.op, Some(ReduceOp::Minloc | ReduceOp::Maxloc)) =>
                    "Pass records of a value and an int.".into(),
                (Some(fitting), None) => format!("Pass {fitting}, or change the declaration."),
                (None, None) => "Make the two agree.".into(),
                (Some(fitting), Some(_)) => format!(
                    "Pass {}, or change the dtype.",
                    fitting.replacen('_', ".", 1)
                ),
                (None, Some(_)) => "Name no datatype, and mpi4py picks the right one.".into(),
            }
        ),
        _ => format!(
            "{subject} {verb} {place} with {name} ({}) at byte {at}, where {declared} has {}. \
             Build the datatype from the fields' own types and offsets.",
            kind(sent),
            field.map_or("padding".into(), |field| format!(
                "the {} at offset {}",
                kind(field),
                field.offset
            ))
        ),
    };
    Some(finding)
}

/// Bytes may be moved as any type, and a complex number as two floats, but arithmetic on them gives other values.
pub fn misreduced(made: &Made, buffer: &Buffer, element: &DeclaredType) -> Option<Finding> {
    let op = made.call.op?;
    let (datatype, [field]) = (buffer.datatype(0), &element.fields[..]) else {
        return None;
    };
    let (name, declared) = (datatype.name.as_ref()?, type_name(element, buffer));
    let is_complex = datatype
        .description
        .as_ref()?
        .as_primitive()
        .is_some_and(|sent| sent.kind() == Kind::Complex);
    let is_narrow_array = matches!(&buffer.side.region()?.storage, Storage::Python(array) if array.class == PythonClass::NumPy)
        && element.bytes.0 == 1
        && matches!(element.scalar, Some(Kind::Signed | Kind::Unsigned));
    let differs = match op {
        ReduceOp::Prod if element.scalar == Some(Kind::Complex) && !is_complex => true,
        ReduceOp::Sum | ReduceOp::Prod | ReduceOp::Min | ReduceOp::Max => {
            match datatype.measure.size {
                1 => field.width > 1,
                _ => is_narrow_array,
            }
        }
        _ => false,
    };
    let message = format!(
        "{} applies {op} to {} as {name}, but it holds {declared}, so the result is not that of its values. \
         Pass the datatype of {declared}.",
        capital(made.who),
        buffer.description
    );
    differs.then(|| Finding::new(Rule::TypeMismatch, Vec::new(), message))
}
