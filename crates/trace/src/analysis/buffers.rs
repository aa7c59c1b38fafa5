//! Judges one rank's own buffers: whether the call fits them, and what is not known of them.

use mpi_model::function::{Kind, Pattern};
use mpi_model::memory::{Memory, Region, Unknown};
use rules::{Cause, Finding, Rule, Severity, Span};

use super::arrays;
use super::declared::{has_typed_values, misreduced, mistyped};
use super::findings::{Aspect, Findings};
use super::layouts::Said;
use super::meeting::Attendee;
use super::model::{Buffer, Made, Site, capital};

/// Separate stretches of bytes searched for an overlap in one buffer.
const MAX_PIECES: usize = 1 << 18;

pub const TOO_INTRICATE: &str = "The datatypes of {} are too intricate to search for overlaps.";

/// A layout has one datatype for all blocks, so the receive buffer of MPI_Alltoallw is searched here.
pub fn judge_per_peer_overlap(made: &Made, buffer: &Buffer, findings: &mut Findings) {
    let mut pieces = Vec::new();
    let walked = buffer.filled().try_for_each(|block| {
        let own = buffer
            .side
            .block(block)
            .pieces()?
            .take(MAX_PIECES - pieces.len());
        pieces.extend(own.map(|piece| (piece.start, piece.end, block)));
        (pieces.len() < MAX_PIECES).then_some(())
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
    } else if walked.is_none() {
        findings.skip(&[Rule::WriteOverlap], &made.site, TOO_INTRICATE);
    }
}

pub fn judge(attendee: Attendee, rank: usize, said: &Said, findings: &mut Findings) {
    let made = attendee.made;
    for buffer in made.buffers() {
        if buffer.array_order().is_some() || made.site.is_python() {
            arrays::note_limits(made, buffer, findings);
        } else if buffer.element.is_none() && has_typed_values(buffer) {
            let reason = "The buffers of {} have no declared type in sight, so their datatypes were compared only across ranks; \
                          build with -g, keep the source, and pass a typed variable or member without a cast.";
            findings.skip(&[Rule::TypeMismatch], &made.site, reason);
        }
        let region = match &buffer.side.memory {
            Memory::Untouched => continue,
            Memory::Unknown(why) => {
                findings.skip(&[Rule::BufferOverrun], &made.site, advice(*why, made));
                continue;
            }
            Memory::Known(region) => region,
        };
        let overrun = (region.overrun && !said.overruns.contains(&(attendee.index, buffer.writes)))
            .then(|| overrun(made, buffer, region));
        let past_size = (!region.overrun).then(|| past_size(made, buffer, region));
        let mistyped = buffer.element.as_ref().map(|element| {
            mistyped(made, buffer, region, element).or_else(|| misreduced(made, buffer, element))
        });
        for mut finding in [mistyped, overrun, past_size]
            .into_iter()
            .flatten()
            .flatten()
        {
            let is_hub = buffer.side.blocks > 1;
            finding.buffer = Some(if is_hub {
                rules::Buffer::Root(rank as u32)
            } else {
                rules::Buffer::Rank(rank as u32)
            });
            findings.add(
                &made.site,
                // A broadcast has one buffer, which the root reads and the others write.
                if buffer.writes && made.site.pattern() != Some(Pattern::Bcast) {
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

/// Notes a site whose buffers the probe does not look at.
pub fn note_unexamined(site: &Site, findings: &mut Findings) {
    let reason = match site.function.kind {
        // A probe has no buffer.
        Kind::PointToPoint if site.function.has_buffer() => {
            "The buffers of point-to-point calls are not checked: {}."
        }
        Kind::NeighborCollective => "The buffers of neighbourhood collectives are not checked: {}.",
        Kind::Collective(_) if site.function.is_persistent() => {
            "The buffers of persistent collectives are not checked: {}."
        }
        _ => return,
    };
    findings.skip(&[Rule::BufferOverrun, Rule::TypeMismatch], site, reason);
}

/// Why a size is unknown, and how to make it known.
fn advice(why: Unknown, made: &Made) -> &'static str {
    match why {
        _ if made.site.is_python() => {
            "A buffer of {} is mpi4py's own, as in its lowercase methods, or lies in memory of unknown size, such as a GPU's."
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

pub fn span(start: i128, end: i128) -> Option<Span> {
    Some(Span {
        start: start.try_into().ok()?,
        end: end.try_into().ok()?,
    })
}

fn overrun(made: &Made, buffer: &Buffer, region: &Region) -> Option<Finding> {
    let (low, high) = (
        -i128::from(region.offset.0),
        i128::from(region.bytes.0) - i128::from(region.offset.0),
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
        let datatype = buffer.datatype(block);
        let items = match &datatype.name {
            Some(name) if needed % i128::from(datatype.measure.extent.max(1)) == 0 => {
                format!(
                    " ({} × {name})",
                    needed / i128::from(datatype.measure.extent.max(1))
                )
            }
            _ => String::new(),
        };
        finding.message = format!(
            "{deed}, which holds {} bytes. Allocate {needed} bytes{items}, or pass a smaller count.",
            region.bytes.0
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

/// Only a warning, since a vector's spare capacity, or what follows a view, is sometimes used on purpose.
fn past_size(made: &Made, buffer: &Buffer, region: &Region) -> Option<Finding> {
    let (used, offset) = (i128::from(buffer.used?), i128::from(region.offset.0));
    let end = buffer.filled().map(|block| buffer.reach(block).1).max()? + offset;
    (end > used).then_some(())?;
    let fault = match buffer.array_order() {
        None => {
            "the vector's size, in its spare capacity. Call resize() first, not reserve(), or pass a smaller count"
        }
        Some(_) if buffer.is_solid() => {
            "its end, in the memory that it is a view of. Pass a longer view, or a smaller count"
        }
        Some(_) => return None,
    };
    let message = format!(
        "{} {} bytes {used} to {} of {}, which lie past {fault}.",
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
