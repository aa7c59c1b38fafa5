//! Compares a buffer's datatype with its declared type: a C or Fortran variable's, or a Python array's dtype.

use mpi_model::memory::{Class, DeclaredType, PythonClass, Values};
use mpi_model::{Bytes, DecodedType, Kind, Primitive, ReduceOp};

use super::pointer_member;
use crate::model::span;
use crate::traced::{Aspect, CallBuffer, Findings, Found, MatchedCollective, TracedCall};
use crate::{Cause, Finding, Rule};

/// Values compared in one buffer. A mismatch shows within the first few items.
const MAX_VALUES: usize = 4096;

/// The first value of a buffer that does not land on a field of its own kind.
pub struct Misfit<'a> {
    call: &'a TracedCall,
    buffer: &'a CallBuffer,
    declared: &'a DeclaredType,
    datatype: &'a DecodedType,
    /// From the start of the allocation.
    at: Bytes,
    /// The value's type in the datatype.
    primitive: Primitive,
    sent: Values,
    /// What the variable has there. `None` for padding.
    field: Option<Values>,
    mistake: Mistake,
}

#[derive(Clone, Copy, PartialEq)]
enum Mistake {
    /// The field holds an address.
    Pointer,
    /// The datatype's extent is less than the element's size.
    Extent,
    /// The value starts in the middle of one of the same kind.
    Offset,
    /// The variable holds numbers of one other type.
    Type,
    /// The datatype and the struct differ in their fields.
    Fields,
    /// The values move intact, but a reduction computes with them as the wrong type.
    Arithmetic(ReduceOp),
}

/// One finding for each pair of datatype and declared type, however many buffers and ranks have it.
pub fn check_declared_types(matched: &MatchedCollective, findings: &mut Findings) -> Vec<Found> {
    let (mut misfits, mut found) = (Vec::new(), Vec::new());
    for call in matched.participants.iter().map(|one| one.call) {
        for buffer in call.buffers() {
            note_limits(call, buffer, findings);
            misfits.extend(Misfit::find(call, buffer));
            found.extend(pointer_member::find(call, buffer));
        }
    }
    while let Some(aspect) = misfits.first().map(Misfit::aspect) {
        let alike: Vec<Misfit> = misfits
            .extract_if(.., |misfit| misfit.aspect() == aspect)
            .collect();
        let (first, call) = (&alike[0], alike[0].call);
        let holder = matched
            .participants
            .iter()
            .find(|one| one.call.process == call.process);
        let finding = Finding {
            buffer: holder.map(|&holder| matched.buffer_in_layout(holder, first.buffer)),
            ..first.finding(&alike)
        };
        let group = found.push_mut(Found::new(&call.site, [call.process], finding).about(aspect));
        if alike.iter().any(Misfit::explains_overrun) {
            group.consequences.insert(Rule::BufferOverrun);
        }
        for other in alike
            .iter()
            .filter(|other| other.call.process != call.process)
        {
            group.alike.insert(other.call.process);
            group.relate_call("called", other.call);
        }
    }
    found
}

fn note_limits(call: &TracedCall, buffer: &CallBuffer, findings: &mut Findings) {
    use Primitive::*;
    let is_typed = |block| {
        let primitive = buffer
            .datatype(block)
            .description
            .as_ref()
            .and_then(|datatype| datatype.as_primitive());
        !matches!(primitive, Some(Byte | Char | Character | Packed))
    };
    let place = &call.site.place;
    let (reason, advice) = match buffer.python_array() {
        None if buffer.is_bare_address(&call.site) => (
            "The datatypes of {} were not compared with the arrays' dtypes",
            Some("name no datatype, and mpi4py picks the right one"),
        ),
        _ if buffer.declared.is_some() || !buffer.filled().any(is_typed) => return,
        None if call.site.is_python() => return,
        Some(_) => (
            "An array of {} has a dtype that matches no datatype, such as dates, half floats, nested records or \
             the other byte order, so its datatype was compared only across ranks.",
            None,
        ),
        None => (
            "The buffers of {} have no declared type in sight, so their datatypes were compared only across ranks",
            Some(match place.location {
                None => "build that code with -g",
                Some(_) if place.statement.is_empty() => {
                    "keep the source file where it was compiled"
                }
                Some(_) => "pass a typed variable or member without a cast, or build with -O0",
            }),
        ),
    };
    findings.skip_with_advice(&[Rule::TypeMismatch], &call.site, reason, advice);
}

fn is_same_kind(declared: Class, sent: Class) -> bool {
    use Class::*;
    let is_integer = |class| matches!(class, Signed | Unsigned | Integer | Logical | Pointer);
    let has_sign = |class| matches!(class, Signed | Unsigned);
    declared == sent
        || (is_integer(declared) && is_integer(sent) && !(has_sign(declared) && has_sign(sent)))
}

/// Such as `4-byte float`, or `two 4-byte floats` for a complex number.
fn kind(values: Values, is_complex: bool) -> String {
    let kind = match values.class {
        Class::Signed | Class::Integer => "integer",
        Class::Unsigned => "unsigned integer",
        Class::Logical => "logical",
        Class::Float => "float",
        Class::Pointer => "pointer",
        Class::Raw => "value",
    };
    match is_complex {
        true => format!("two {}-byte {kind}s", values.width),
        false => format!("{}-byte {kind}", values.width),
    }
}

impl<'a> Misfit<'a> {
    pub fn find(call: &'a TracedCall, buffer: &'a CallBuffer) -> Option<Self> {
        let declared = buffer
            .declared
            .as_ref()
            .filter(|declared| declared.bytes > Bytes(0))?;
        let misfit = Self::find_misplaced(call, buffer, declared)
            .or_else(|| Self::find_misreduced(call, buffer, declared))?;
        // A pointer that is too short for the data is reported as an overrun, with the same fix.
        (misfit.mistake != Mistake::Pointer || !buffer.overruns()).then_some(misfit)
    }

    fn find_misplaced(
        call: &'a TracedCall,
        buffer: &'a CallBuffer,
        declared: &'a DeclaredType,
    ) -> Option<Self> {
        let (region, size) = (buffer.region()?, declared.bytes.0);
        let blocks = buffer.filled().map(|block| buffer.block(block));
        let runs = blocks.flat_map(|items| {
            items
                .runs()
                .into_iter()
                .flatten()
                .map(move |run| (items.datatype, run))
        });
        let values = runs.flat_map(|(datatype, run)| {
            let sent = Values::from(run);
            // Within a run, the pattern repeats after at most this many values.
            let count = if sent.class == Class::Raw {
                1
            } else {
                sent.count.min(size)
            };
            let start = sent.offset.wrapping_add(region.offset.0);
            (0..count).map(move |value| {
                (
                    datatype,
                    run.primitive,
                    sent,
                    start.wrapping_add(value * sent.width),
                )
            })
        });
        values
            .take(MAX_VALUES)
            .find_map(|(datatype, primitive, sent, at)| {
                let within = at.rem_euclid(size);
                let field = (declared.fields.iter().copied())
                    .find(|field| (field.offset..field.end()).contains(&within));
                let is_alike = |field: Values| {
                    field.width == sent.width && is_same_kind(field.class, sent.class)
                };
                let mistake = match field {
                    _ if sent.class == Class::Raw || !(0..region.bytes.0).contains(&at) => {
                        return None;
                    }
                    // Bytes may hold anything, but a lone `char` member cannot hold a wider value.
                    Some(field)
                        if field.class == Class::Raw
                            && (!declared.is_struct
                                || declared.fields.len() == 1
                                || within + sent.width <= field.end()) =>
                    {
                        return None;
                    }
                    Some(field)
                        if is_alike(field) && (within - field.offset) % field.width == 0 =>
                    {
                        return None;
                    }
                    Some(field) if field.class == Class::Pointer => Mistake::Pointer,
                    _ if !datatype.is_predefined()
                        && (..size).contains(&datatype.measure.extent)
                        && at - region.offset.0 >= datatype.measure.extent =>
                    {
                        Mistake::Extent
                    }
                    Some(field) if is_alike(field) => Mistake::Offset,
                    Some(_) if declared.fields.len() == 1 => Mistake::Type,
                    _ => Mistake::Fields,
                };
                Some(Self {
                    call,
                    buffer,
                    declared,
                    datatype,
                    at: Bytes(at),
                    primitive,
                    sent,
                    field,
                    mistake,
                })
            })
    }

    /// Bytes may be moved as any type, and a complex number as two floats, but arithmetic on them gives other values.
    fn find_misreduced(
        call: &'a TracedCall,
        buffer: &'a CallBuffer,
        declared: &'a DeclaredType,
    ) -> Option<Self> {
        use ReduceOp::*;
        let (op, datatype) = (call.arguments.op?, &**buffer.datatype(0));
        let (primitive, &[field]) = (
            datatype.description.as_ref()?.as_primitive()?,
            &declared.fields[..],
        ) else {
            return None;
        };
        // In C an array of char may stand for anything, but in NumPy it holds small integers.
        let is_numpy = buffer
            .python_array()
            .is_some_and(|array| array.class == PythonClass::NumPy);
        let holds_small_integers = is_numpy
            && declared.bytes == Bytes(1)
            && matches!(declared.scalar, Some(Kind::Signed | Kind::Unsigned));
        let differs = match op {
            Prod if declared.scalar == Some(Kind::Complex) && primitive.kind() != Kind::Complex => {
                true
            }
            Sum | Prod | Min | Max if primitive.size() == 1 => field.width > 1,
            Sum | Prod | Min | Max => holds_small_integers,
            _ => false,
        };
        let (at, mistake) = (buffer.region()?.offset, Mistake::Arithmetic(op));
        let sent = mpi_model::Run {
            offset: 0,
            primitive,
            values: 1,
        }
        .into();
        differs.then_some(Self {
            call,
            buffer,
            declared,
            datatype,
            at,
            primitive,
            sent,
            field: Some(field),
            mistake,
        })
    }

    pub(crate) fn aspect(&self) -> Aspect {
        match self.mistake {
            Mistake::Pointer => Aspect::Pointer,
            _ => Aspect::Declared(self.primitive, self.declared.bytes),
        }
    }

    /// The datatype to pass for a buffer that is passed as the wrong predefined one.
    pub fn fitting(call: &TracedCall, buffer: &CallBuffer) -> Option<Primitive> {
        Misfit::find(call, buffer)
            .filter(|misfit| misfit.datatype.is_predefined())?
            .fitting_primitive()
    }

    fn fitting_primitive(&self) -> Option<Primitive> {
        use Primitive::*;
        let by_language: &[Primitive] = match self.declared.is_fortran {
            true => &[
                Real,
                DoublePrecision,
                Complex,
                DoubleComplex,
                Integer,
                Integer2,
                Integer8,
                Logical,
                Logical1,
                Logical2,
                Logical8,
            ],
            false if self.call.site.is_cxx() => &[CxxBool, CxxFloatComplex, CxxDoubleComplex],
            false => &[CBool, CFloatComplex, CDoubleComplex],
        };
        let numbers = [
            Float,
            Double,
            Short,
            Int,
            Long,
            UnsignedShort,
            Unsigned,
            UnsignedLong,
        ];
        let fits = |primitive: &&Primitive| {
            Some(primitive.kind()) == self.declared.scalar
                && Bytes(primitive.size() as i64) == self.declared.bytes
        };
        let is_pair = matches!(
            self.call.arguments.op,
            Some(ReduceOp::Minloc | ReduceOp::Maxloc)
        );
        (self.mistake == Mistake::Type && !is_pair)
            .then(|| by_language.iter().chain(&numbers).find(fits).copied())?
    }

    /// Whether the call runs past the buffer's end only because its datatype is wider than the variable's type.
    pub fn explains_overrun(&self) -> bool {
        let (Some((start, end)), Some(field)) = (self.buffer.allocation(), self.field) else {
            return false;
        };
        let held = match self.declared.scalar {
            Some(_) => self.declared.bytes.0,
            None => field.width,
        };
        let end = self
            .buffer
            .used
            .map_or(end, |used| start + i128::from(used.0));
        let span = self.buffer.span_at(0);
        let narrowed = |at: i128| (at / self.primitive.size() as i128).saturating_mul(held.into());
        matches!(self.mistake, Mistake::Type | Mistake::Arithmetic(_))
            && span.end > end
            && (narrowed(span.start) >= start && narrowed(span.end) <= end)
    }

    /// `alike` are all of the call's misfits with the same two types.
    fn finding(&self, alike: &[Self]) -> Finding {
        let Self {
            buffer, at, sent, ..
        } = *self;
        let (subject, verb, variable) = (self.call.subject(), buffer.verb(), &buffer.description);
        let name = self
            .datatype
            .name
            .as_deref()
            .unwrap_or(self.primitive.name());
        let unnamed = if buffer.python_array().is_some() {
            "the record"
        } else {
            "the struct"
        };
        let declared = self.declared.name.as_deref().unwrap_or(unnamed);
        let sent_kind = kind(sent, self.primitive.kind() == Kind::Complex);
        let (mut message, fix) = match (self.mistake, &buffer.pointer, self.field) {
            (Mistake::Pointer, Some(pointer), _) => (
                format!("{subject} {verb} {variable} as {name}, but that is a pointer and holds only an address."),
                format!("Pass `{pointer}`, not `&{pointer}`."),
            ),
            (Mistake::Pointer, ..) => (
                format!("{subject} {verb} {variable} as {name}, but at byte {at} it holds a pointer, which means nothing to another rank."),
                "Pass the values that it points to: a vector's data(), or rows that lie in one block.".into(),
            ),
            (Mistake::Extent, ..) => (
                format!(
                    "{subject} {verb} {variable}, whose elements ({declared}) take {} bytes, with a datatype whose extent is {}. \
                     Every item after the first is misplaced.",
                    self.declared.bytes, self.datatype.measure.extent
                ),
                "Give it that extent with MPI_Type_create_resized.".into(),
            ),
            (Mistake::Offset, ..) => (
                format!("{subject} {verb} {variable} with {name} at byte {at}, which is in the middle of one of its values."),
                match buffer.has_datatype_per_peer() {
                    true => "Give offsets and this call's displacements in bytes, not in elements.".into(),
                    false => "Give offsets in bytes, not in elements.".into(),
                },
            ),
            (Mistake::Arithmetic(op), ..) => (
                format!("{subject} applies {op} to {variable} as {name}, but it holds {declared}, so the result is not that of its values."),
                format!("Pass the datatype of {declared}."),
            ),
            (Mistake::Type, _, Some(field)) => (
                format!(
                    "{subject} {verb} {variable} as {name} ({sent_kind}), but it holds {declared} ({}).",
                    kind(field, self.declared.scalar == Some(Kind::Complex))
                ),
                self.type_fix(),
            ),
            (.., field) => (
                format!(
                    "{subject} {verb} {variable} with {name} ({sent_kind}) at byte {at}, where {declared} has {}.",
                    field.map_or("padding".into(), |field| format!("the {} at offset {}", kind(field, false), field.offset))
                ),
                "Build the datatype from the fields' own types and offsets.".into(),
            ),
        };
        let is_bcast = self.call.site.pattern() == Some(mpi_model::function::Pattern::Bcast);
        if let Some(other) = alike
            .iter()
            .find(|other| other.buffer.side != buffer.side && !is_bcast)
        {
            let side = if other.buffer.is_written() {
                "receive"
            } else {
                "send"
            };
            message += &format!(
                " The same goes for the {side} buffer, {}.",
                other.buffer.description
            );
        }
        let start = i128::from(at.0) + buffer.allocation().unwrap_or_default().0;
        Finding {
            cause: (self.mistake == Mistake::Extent).then_some(Cause::NotResized),
            bytes: Some(span((start, start + i128::from(sent.width)))),
            ..Rule::TypeMismatch.finding(message, fix)
        }
    }

    fn type_fix(&self) -> String {
        let is_python = self.buffer.python_array().is_some();
        let verb = if self.datatype.is_predefined() {
            "Pass"
        } else {
            "Build the datatype from"
        };
        match self.fitting_primitive().map(Primitive::name) {
            _ if matches!(
                self.call.arguments.op,
                Some(ReduceOp::Minloc | ReduceOp::Maxloc)
            ) =>
            {
                "Pass records of a value and an int.".into()
            }
            Some(name) if is_python => format!(
                "{verb} {}, or change the dtype.",
                name.replacen('_', ".", 1)
            ),
            Some(name) => format!("{verb} {name}, or change the declaration."),
            None if is_python => "Name no datatype, and mpi4py picks the right one.".into(),
            None => "Make the two agree.".into(),
        }
    }
}
