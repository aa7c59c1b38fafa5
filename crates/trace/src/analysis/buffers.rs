//! Judges one rank's own buffers: whether the call fits them, and whether their C or Fortran type is MPI's.

use std::ops::ControlFlow;

use layout::{Cause, Finding, Rule, Severity, Span};
use record::functions::{Kind, form};
use record::{Class, Element, Memory, Region, Run, Unknown};

use super::findings::{Aspect, Findings};
use super::layouts::Said;
use super::meeting::Attendee;
use super::model::{Buffer, Made, Site, capital};

/// Values compared with a variable's type in one buffer. A mismatch shows within the first few items.
const MAX_VALUES: usize = 4096;

/// Separate stretches of bytes searched for an overlap in one buffer.
const MAX_PIECES: usize = 1 << 18;

pub const TOO_INTRICATE: &str = "The datatypes of {} are too intricate to search for overlaps.";

/// A layout has one datatype for all blocks, so the receive buffer of MPI_Alltoallw is searched here.
pub fn judge_per_peer_overlap(made: &Made, buffer: &Buffer, findings: &mut Findings) {
    let mut pieces = Vec::new();
    let walked = buffer.filled().try_for_each(|block| {
        buffer.datatype(block).decoded.walk(
            buffer.offset(block) as i64,
            buffer.side.count(block),
            &mut |run, _| {
                pieces.push((run.offset, run.end(), block));
                if pieces.len() < MAX_PIECES {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            },
        )
    });
    pieces.sort_unstable();
    if let Some(&[(_, end, first), (start, other_end, second)]) =
        pieces.array_windows().find(|[a, b]| b.0 < a.1)
    {
        let message = format!(
            "{} receives the blocks of ranks {first} and {second} both into bytes {start} to {} of {}. \
             Start each block where the one before it ends; this call's displacements are in bytes.",
            capital(made.who),
            end.min(other_end) - 1,
            buffer.description
        );
        findings.error(&made.site, Rule::WriteOverlap, [made.who], message);
    } else if walked.is_break() {
        findings.skip(&[Rule::WriteOverlap], &made.site, TOO_INTRICATE);
    }
}

pub fn judge(attendee: Attendee, rank: usize, said: &Said, findings: &mut Findings) {
    let made = attendee.made;
    for buffer in made.buffers() {
        if is_python(made) {
            note_array_limits(made, buffer, findings);
        } else if buffer.element.is_none() && has_typed_values(buffer) {
            let reason = "The buffers of {} have no declared type in sight, so their datatypes were compared only across ranks; \
                          build with -g, keep the source, and pass a typed variable or member without a cast.";
            findings.skip(&[Rule::TypeMismatch], &made.site, reason);
        }
        let region = match &buffer.side.memory {
            Memory::Untouched => continue,
            Memory::Unknown { why } => {
                findings.skip(&[Rule::BufferOverrun], &made.site, advice(*why, made));
                continue;
            }
            Memory::Known { region } => region,
        };
        let overrun = (region.overrun && !said.overruns.contains(&(attendee.index, buffer.writes)))
            .then(|| overrun(made, buffer, region));
        let past_size = (!region.overrun).then(|| past_size(made, buffer, region));
        let mistyped = buffer
            .element
            .as_ref()
            .map(|element| mistyped(made, buffer, region, element));
        for mut finding in [mistyped, overrun, past_size]
            .into_iter()
            .flatten()
            .flatten()
        {
            let is_hub = buffer.side.blocks > 1;
            finding.buffer = Some(if is_hub {
                layout::Buffer::Root(rank as u32)
            } else {
                layout::Buffer::Rank(rank as u32)
            });
            findings.add(
                &made.site,
                if buffer.writes {
                    Aspect::Receive
                } else {
                    Aspect::Send
                },
                [made.who],
                finding,
            );
        }
    }
}

/// Bytes fit a variable of any type.
fn has_typed_values(buffer: &Buffer) -> bool {
    buffer.filled().any(|block| {
        let name = buffer.datatype(block).decoded.name();
        !matches!(
            name,
            Some("MPI_BYTE" | "MPI_CHAR" | "MPI_CHARACTER" | "MPI_PACKED")
        )
    })
}

fn is_python(made: &Made) -> bool {
    let location = made.site.spot.location.as_ref();
    location.is_some_and(|location| location.file.ends_with(".py"))
}

/// MPI gets only an array's address, so its dtype and the ends of a view are out of sight.
fn note_array_limits(made: &Made, buffer: &Buffer, findings: &mut Findings) {
    // Pickled objects travel as bytes, and their lengths in mpi4py's own variables.
    let Some(region) = buffer.side.region() else {
        return;
    };
    if buffer.datatype(0).decoded.name() == Some("MPI_BYTE") {
        return;
    }
    let reason = "The datatypes of {} were not compared with the arrays' dtypes. Name no datatype, and mpi4py picks the right one.";
    findings.skip(&[Rule::TypeMismatch], &made.site, reason);
    let reaches = buffer.filled().map(|block| buffer.reach(block));
    if let Some((start, end)) = reaches.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
        && end - start < i128::from(region.bytes)
    {
        let reason = "A buffer of {} is part of a larger array. If it is a view, only the whole array's ends were checked.";
        findings.skip(&[Rule::BufferOverrun], &made.site, reason);
    }
}

/// Notes a site whose buffers the probe does not look at.
pub fn note_unexamined(site: &Site, findings: &mut Findings) {
    let reason = match site.function.kind {
        // A probe has no buffer.
        Kind::PointToPoint if site.function.arguments.contains(['s', 'r']) => {
            "The buffers of point-to-point calls are not checked: {}."
        }
        Kind::Neighbor => "The buffers of neighbourhood collectives are not checked: {}.",
        Kind::Collective(_) if site.form & form::PERSISTENT != 0 => {
            "The buffers of persistent collectives are not checked: {}."
        }
        _ => return,
    };
    findings.skip(&[Rule::BufferOverrun, Rule::TypeMismatch], site, reason);
}

/// Why a size is unknown, and how to make it known.
fn advice(why: Unknown, made: &Made) -> &'static str {
    match why {
        _ if is_python(made) => {
            "A buffer of {} is Python's or mpi4py's own, so its size is not known. Pass NumPy arrays to the capitalised \
             methods; for other buffers, set PYTHONMALLOC=malloc."
        }
        Unknown::StackWithoutDebugInfo => {
            "A buffer of {} is on the stack, and its size is not known. Build the program with -g."
        }
        Unknown::UnnamedStack => {
            "A buffer of {} is on the stack, but in no variable that the debug information places. \
             Pass a named variable, or build with -g -O0."
        }
        Unknown::NoSymbol => {
            "A buffer of {} is static, but has no symbol. Pass a named variable, and build with -g, without stripping."
        }
        Unknown::Scattered => {
            "The datatype of {} reaches several variables by their addresses, so no one size applies. Keep them in one struct to have it checked."
        }
        Unknown::Elsewhere => {
            "A buffer of {} is in no live heap block, nor on this thread's stack, nor static, so its size is not known. \
             It may have been freed. If it is mapped or on another thread's stack, allocate it with malloc to have it checked."
        }
    }
}

fn span(start: i128, end: i128) -> Option<Span> {
    Some(Span {
        start: start.try_into().ok()?,
        end: end.try_into().ok()?,
    })
}

fn overrun(made: &Made, buffer: &Buffer, region: &Region) -> Option<Finding> {
    let (low, high) = (
        -i128::from(region.offset),
        i128::from(region.bytes) - i128::from(region.offset),
    );
    let excess = |&block: &usize| {
        let (start, end) = buffer.reach(block);
        (low - start).max(end - high)
    };
    let block = buffer.filled().max_by_key(excess)?;
    let (start, end) = buffer.reach(block);
    let (verb, towards, peer) = if buffer.writes {
        ("writes", "into", "from")
    } else {
        ("reads", "from", "for")
    };
    let peer = if buffer.side.blocks > 1 {
        format!(" {peer} rank {block}")
    } else {
        String::new()
    };
    let deed = format!(
        "{} {verb} {}{peer} {towards} bytes {} to {} of {}",
        capital(made.who),
        buffer.amount(block),
        start - low,
        end - low - 1,
        buffer.description
    );
    let mut finding = Finding::new(Rule::BufferOverrun, Vec::new(), "");
    if let Some(name) = buffer.pointer.as_ref().filter(|_| end > high) {
        finding.message = format!(
            "{deed}, which is a pointer and holds only an address. Pass `{name}`, not `&{name}`."
        );
        finding.bytes = span(start.max(high), end);
    } else if end > high {
        let needed = end - low;
        let datatype = &buffer.datatype(block).decoded;
        let items = match datatype.name() {
            Some(name) if needed % i128::from(datatype.extent.max(1)) == 0 => {
                format!(
                    " ({} × {name})",
                    needed / i128::from(datatype.extent.max(1))
                )
            }
            _ => String::new(),
        };
        finding.message = format!(
            "{deed}, which holds {} bytes. Allocate {needed} bytes{items}, or pass a smaller count.",
            region.bytes
        );
        (finding.cause, finding.bytes) = (Some(Cause::BufferTooSmall), span(start.max(high), end));
    } else {
        finding.message = format!(
            "{deed}, which starts at byte 0. Raise the displacements, or pass a pointer further in."
        );
        finding.bytes = span(start, end.min(low));
    }
    Some(finding)
}

/// Only a warning, since a vector's spare capacity is sometimes used as a buffer on purpose.
fn past_size(made: &Made, buffer: &Buffer, region: &Region) -> Option<Finding> {
    let (used, offset) = (i128::from(buffer.used?), i128::from(region.offset));
    let end = buffer.filled().map(|block| buffer.reach(block).1).max()? + offset;
    (end > used).then_some(())?;
    let message = format!(
        "{} {} bytes {used} to {} of {}, which lie past the vector's size, in its spare capacity. \
         Call resize() first, not reserve(), or pass a smaller count.",
        capital(made.who),
        if buffer.writes { "writes" } else { "reads" },
        end - 1,
        buffer.description
    );
    Some(Finding {
        severity: Severity::Warning,
        cause: Some(Cause::BufferTooSmall),
        bytes: span(used - offset, end - offset),
        ..Finding::new(Rule::BufferOverrun, Vec::new(), message)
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
    sent: Run,
    name: String,
    field: Option<Run>,
}

fn misfit(buffer: &Buffer, region: &Region, element: &Element) -> Option<(usize, Misfit)> {
    let mut budget = MAX_VALUES;
    buffer.filled().find_map(|block| {
        let start = i64::try_from(buffer.offset(block) + i128::from(region.offset)).ok()?;
        let mut found = None;
        let _ = buffer.datatype(block).decoded.walk(
            start,
            buffer.side.count(block),
            &mut |sent, name| {
                // Within a run, the pattern repeats after one element's worth of bytes.
                let values = if sent.class == Class::Raw {
                    0
                } else {
                    sent.count.min(element.bytes)
                };
                for at in (0..values)
                    .map(|value| sent.offset.wrapping_add(value * sent.width))
                    .take(budget)
                {
                    let within = at.rem_euclid(element.bytes);
                    let field = element
                        .fields
                        .iter()
                        .copied()
                        .find(|field| (field.offset..field.end()).contains(&within));
                    let fits = |field: Run| {
                        field.class == Class::Raw
                            || (field.width == sent.width
                                && (within - field.offset) % field.width == 0
                                && is_same_kind(field.class, sent.class))
                    };
                    if (0..region.bytes).contains(&at) && !field.is_some_and(fits) {
                        found = Some((
                            block,
                            Misfit {
                                at,
                                sent,
                                name: name.to_owned(),
                                field,
                            },
                        ));
                        return ControlFlow::Break(());
                    }
                }
                budget = budget.saturating_sub(values.max(1) as usize);
                if budget == 0 {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            },
        );
        found
    })
}

fn kind(run: Run) -> String {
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

fn suggestion(element: &Element) -> Option<&'static str> {
    let [only] = element.fields[..] else {
        return None;
    };
    let is_fortran = element.name.contains("kind=");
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

fn mistyped(made: &Made, buffer: &Buffer, region: &Region, element: &Element) -> Option<Finding> {
    (element.bytes > 0).then_some(())?;
    let (
        block,
        Misfit {
            at,
            sent,
            name,
            field,
        },
    ) = misfit(buffer, region, element)?;
    let (datatype, verb) = (
        &buffer.datatype(block).decoded,
        if buffer.writes {
            "receives into"
        } else {
            "sends"
        },
    );
    let (subject, place, declared) = (capital(made.who), &buffer.description, &element.name);
    let mut finding = Finding::new(Rule::TypeMismatch, Vec::new(), "");
    finding.bytes = span(
        (at - region.offset).into(),
        (at - region.offset + sent.width).into(),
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
        _ if datatype.name().is_none()
            && datatype.extent < element.bytes
            && at - region.offset >= datatype.extent =>
        {
            finding.cause = Some(Cause::NotResized);
            format!(
                "{subject} {verb} {place}, whose elements ({declared}) take {} bytes, with a datatype whose extent is {}. \
                 Every item after the first is misplaced. Give it that extent with MPI_Type_create_resized.",
                element.bytes, datatype.extent
            )
        }
        Some(field) if field.width == sent.width && is_same_kind(field.class, sent.class) => {
            format!(
                "{subject} {verb} {place} with {name} at byte {at}, which is in the middle of one of its values. \
             Give offsets{} in bytes, not in elements.",
                if buffer.per_peer {
                    " and this call's displacements"
                } else {
                    ""
                }
            )
        }
        Some(field) if element.fields.len() == 1 => format!(
            "{subject} {verb} {place} as {name} ({}), but it holds {declared} ({}). {}",
            kind(sent),
            kind(field),
            suggestion(element).map_or("Make the two agree.".into(), |fitting| format!(
                "Pass {fitting}, or change the declaration."
            ))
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
