//! Finds `&record.pointer` passed as bytes, where `record.pointer` was meant.

use mpi_model::function::Role;
use mpi_model::memory::Class;

use crate::model::span;
use crate::traced::{Aspect, CallBuffer, Found, TracedCall};
use crate::{Finding, Rule, Severity};

/// Bytes may stand for anything, and whole structs are often sent so. But these start at a pointer, and run on
/// past the end of its struct.
pub(super) fn find(call: &TracedCall, buffer: &CallBuffer) -> Option<Found> {
    let (record, region) = (buffer.record.as_ref()?, buffer.region()?);
    let (size, bytes) = (record.bytes.0.max(1), buffer.bytes().0);
    let within = region.offset.0.rem_euclid(size);
    let field = record
        .fields
        .iter()
        .find(|field| (field.offset..field.end()).contains(&within))?;
    let is_whole_structs = (within == 0 && bytes % size == 0) || call.site.function.has(Role::Base);
    let is_suspect =
        field.class == Class::Pointer && within.saturating_add(bytes) > size && !is_whole_structs;
    (is_suspect
        && buffer.datatype(0).is_byte()
        && !region.overrun
        && call.site.place.statement.contains('&'))
    .then_some(())?;
    let message = format!(
        "{} {} {bytes} bytes of {} that start at a pointer in {}, and run on through the members and structs after it.",
        call.subject(),
        buffer.verb(),
        buffer.description,
        record.name.as_deref().unwrap_or("a struct")
    );
    let finding = Finding {
        severity: Severity::Warning,
        bytes: Some(span((0, bytes.into()))),
        ..Rule::TypeMismatch.finding(message, "Pass the pointer itself, without `&`.")
    };
    Some(Found::new(&call.site, [call.process], finding).about(Aspect::Pointer))
}
