//! The overruns of a running program's buffers.

use super::blocks::{Edge, Overrun, Overruns};
use super::layout::find;
use crate::geometry::Range;
use crate::model::span;
use crate::rules::Rule;
use crate::rules::parameter::name;
use crate::traced::{
    Aspect, BufferView, CallBuffer, Findings, Found, MatchedCollective, Participant, Site,
    TracedCall,
};
use crate::{Cause, Finding, Language, Severity};
use mpi_model::function::{self, Kind, Role};
use mpi_model::memory::{Memory, Unknown};
use mpi_model::{Bytes, Rank};

/// The probe has found the same overrun, and stopped the program before the call.
pub(crate) fn check_traced<'a>(
    matched: &'a MatchedCollective<'a>,
    holder: Participant<'a>,
    buffer: &'a CallBuffer,
) -> Option<Found> {
    let (call, allocation) = (holder.call, buffer.allocation()?);
    let in_layout = matched.buffer_in_layout(holder, buffer);
    let is_root_side = matches!(in_layout, crate::Buffer::Root(_));
    let mut finding = if !buffer.overruns() {
        past_used_part(call, buffer, allocation)?
    } else if is_root_side
        && (buffer.blocks > 1 && buffer.pointer.is_none() && allocation.0 <= 0)
        && let Some(view) = BufferView::new(matched, holder, buffer)
    {
        let overrun = find([view.side()].into_iter()).found().next()?;
        return Some(view.found(overrun.of_blocks(&view)));
    } else {
        let mut overruns = Overruns::NONE;
        for block in buffer.filled() {
            overruns.check_block(Rank::at(block), buffer.reach(block), allocation, || block);
        }
        overruns
            .found()
            .next()?
            .of_variable(matched, holder, buffer)
    };
    finding.buffer = Some(in_layout);
    let aspect = match buffer.pointer {
        Some(_) => Aspect::Pointer,
        None => Aspect::side(call, buffer),
    };
    Some(Found::new(&call.site, [call.process], finding).about(aspect))
}

/// A broadcast or reduction has one count for all of its buffers, so those that end at the same byte are one finding.
pub(crate) fn fold_shared_count(matched: &MatchedCollective, found: &mut Vec<Found>) {
    let function = matched.participants[0].call.site.function;
    if !function
        .parameters
        .iter()
        .any(|own| own.role == Role::Count(function::Side::Both))
    {
        return;
    }
    let is_overrun = |found: &Found| {
        found.finding.rule == Rule::BufferOverrun && found.aspect != Aspect::Pointer
    };
    let is_alike = |a: &Found, b: &Found| {
        (a.finding.bytes, a.finding.severity) == (b.finding.bytes, b.finding.severity)
    };
    for next in std::mem::take(found) {
        match found
            .iter_mut()
            .find(|first| is_overrun(first) && is_overrun(&next) && is_alike(first, &next))
        {
            Some(first) => {
                if first.aspect != next.aspect {
                    first.postscript =
                        Some("The send and receive buffers are equally short.".into());
                }
                first.absorb(next);
            }
            None => found.push(next),
        }
    }
}

/// In the terms of the variable that one process passes.
impl Overrun<usize> {
    fn of_variable(
        &self,
        matched: &MatchedCollective,
        holder: Participant,
        buffer: &CallBuffer,
    ) -> Finding {
        let (start, end) = self.allocation;
        let (verb, peer_word, towards) = match buffer.is_written() {
            _ if matches!(
                holder.call.site.function.kind,
                Kind::WindowCreate | Kind::WindowAttach
            ) =>
            {
                ("makes a window of", "", "from")
            }
            true => ("writes", "from", "into"),
            false => ("reads", "for", "from"),
        };
        let peer = match buffer.blocks > 1 {
            true => format!(
                " {peer_word} {}",
                matched
                    .comm
                    .peers_of(holder.index)
                    .name(&[holder.call.peer_of(buffer, self.block)])
            ),
            false => String::new(),
        };
        let needed = self.reach.1.saturating_sub(start);
        let access = format!(
            "{} {verb} {}{peer} {towards} bytes {} to {} of {}",
            holder.call.subject(),
            buffer.amount(self.block),
            self.reach.0.saturating_sub(start),
            needed - 1,
            buffer.description
        );
        let datatype = buffer.datatype(self.block);
        let extent = i128::from(datatype.measure.extent.max(1));
        let items = match datatype.is_predefined() && needed % extent == 0 {
            true => format!(" ({} × {datatype})", needed / extent),
            false => String::new(),
        };
        let allocate = format!("Allocate {needed} bytes{items}, or pass a smaller count.");
        let finding = match (self.edge, &buffer.pointer) {
            (Edge::End, Some(name)) => Rule::BufferOverrun.finding(
                format!("{access}, which is a pointer and holds only an address."),
                format!("Pass `{name}`, not `&{name}`."),
            ),
            (Edge::End, None) => self.finding(
                format!("{access}, which holds {} bytes.", end - start),
                allocate,
            ),
            (Edge::Start, _) => {
                self.finding(format!("{access}, which starts at byte 0."), allocate)
            }
        };
        Finding {
            bytes: Some(span(self.outside())),
            ..finding
        }
    }
}

pub(crate) fn unmapped(subject: &str, role: Role, offset: Bytes) -> Finding {
    let (place, fix) = match offset.0 {
        0 => (
            "lies".into(),
            "Look for a pointer that was never set, or whose memory has been freed.",
        ),
        _ => (
            format!("reaches {offset} bytes from its pointer,"),
            "Look at the displacements: an address needs an MPI_Aint, and each offset is a distance from the buffer's own address.",
        ),
    };
    let message = format!(
        "On {}, the {} {place} where the process has no memory.",
        subject.to_lowercase(),
        name(role)
    );
    Rule::BufferOverrun.finding(message, fix)
}

pub(crate) fn short_status(
    subject: &str,
    site: &Site,
    variable: Option<&str>,
    bytes: Bytes,
    needed: Bytes,
) -> Finding {
    let variable = variable.map_or("a heap block".into(), |name| format!("`{name}`"));
    let fix = match (site.language(), site.function.has(Role::Statuses)) {
        (Some(Language::Fortran), false) => "Declare it as integer, dimension(MPI_STATUS_SIZE).",
        (Some(Language::Fortran), true) => {
            "Declare it as integer, dimension(MPI_STATUS_SIZE, count)."
        }
        (_, false) => "Pass an MPI_Status, or MPI_STATUS_IGNORE.",
        (_, true) => "Pass a status for each request, or MPI_STATUSES_IGNORE.",
    };
    let message = format!(
        "{subject} passes {variable} for the status, where MPI writes {needed} bytes, but it has room for {bytes}."
    );
    Finding {
        cause: Some(Cause::BufferTooSmall),
        bytes: Some(span((bytes.0.into(), needed.0.into()))),
        ..Rule::BufferOverrun.finding(message, fix)
    }
}

/// Only a warning, since a vector's spare capacity, or what follows a view, is sometimes used on purpose.
fn past_used_part(call: &TracedCall, buffer: &CallBuffer, (start, _): Range) -> Option<Finding> {
    let (used, end) = (i128::from(buffer.used?.0), buffer.span_at(0).end - start);
    let (bound, fix) = match buffer.python_array() {
        _ if end <= used => return None,
        None => (
            "the vector's size, in its spare capacity",
            "Call resize() first, not reserve(), or pass a smaller count.",
        ),
        Some(_) if buffer.has_contiguous_datatypes() => (
            "its end, in the memory that it is a view of",
            "Pass a longer view, or a smaller count.",
        ),
        // A datatype with gaps may step outside a view on purpose.
        Some(_) => return None,
    };
    let message = format!(
        "{} {} bytes {used} to {} of {}, which lie past {bound}.",
        call.subject(),
        if buffer.is_written() {
            "writes"
        } else {
            "reads"
        },
        end - 1,
        buffer.description
    );
    Some(Finding {
        severity: Severity::Warning,
        cause: Some(Cause::BufferTooSmall),
        bytes: Some(span((used + start, end + start))),
        ..Rule::BufferOverrun.finding(message, fix)
    })
}

/// Says why a buffer's bounds were not checked in full, and how to have them checked.
pub(crate) fn note_limits(call: &TracedCall, buffer: &CallBuffer, findings: &mut Findings) {
    let span = buffer.span_at(0);
    let has_debug_info = call.site.place.location.is_some();
    let (reason, advice) = match &buffer.memory {
        Memory::Unknown(_) if call.site.is_python() => (
            "A buffer of {} is mpi4py's own, as in its lowercase methods, or lies in memory of unknown size, such as a GPU's",
            Some("pass a NumPy array to the method with a capital letter"),
        ),
        Memory::Unknown(Unknown::StackWithoutDebugInfo) if has_debug_info => (
            "A buffer of {} is on the stack, in a function that has no debug information",
            Some("declare the buffer in a file that has debug information"),
        ),
        Memory::Unknown(Unknown::StackWithoutDebugInfo) => (
            "A buffer of {} is on the stack, and its size is not known",
            Some("build that code with -g"),
        ),
        Memory::Unknown(Unknown::UnnamedStack) => (
            "A buffer of {} is on the stack, but in no variable that the debug information places",
            Some("pass a named variable, or build with -O0"),
        ),
        Memory::Unknown(Unknown::NoSymbol) => (
            "A buffer of {} is static, but has no symbol",
            Some("pass a named variable, and do not strip the program"),
        ),
        Memory::Unknown(Unknown::Scattered) => (
            "The datatype of {} reaches several variables by their addresses, so no one size applies",
            Some("keep the variables in one struct"),
        ),
        Memory::Unknown(Unknown::Elsewhere) => (
            "A buffer of {} is in no live heap block, nor on this thread's stack, nor static, so its size is not known. \
             It may have been freed, or be mapped or on another thread's stack",
            Some("allocate the buffer with malloc"),
        ),
        Memory::Known(region)
            if buffer.python_array().is_some()
                && buffer.used.is_some_and(|used| used < region.bytes) =>
        {
            (
                "The datatype of {} reaches outside the view that was passed, so only the whole array's ends were checked.",
                None,
            )
        }
        Memory::Known(region)
            if buffer.is_bare_address(&call.site)
                && span.end - span.start < region.bytes.0.into() =>
        {
            (
                "A buffer of {} is part of a larger array. If it is a view, only the whole array's ends were checked.",
                None,
            )
        }
        Memory::Known(_) | Memory::Untouched => return,
    };
    findings.skip_with_advice(&[Rule::BufferOverrun], &call.site, reason, advice);
}
