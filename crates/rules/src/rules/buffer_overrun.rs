//! `buffer-overrun`

use mpi_model::function::{self, Kind, Role};
use mpi_model::memory::{Memory, Unknown};
use mpi_model::{ByteRange, Bytes, Collective, Rank};

use super::argument::name;
use super::type_mismatch::Misfit;
use super::{Example, Judgement, Rule, RuleDoc};
use crate::geometry::{Range, div_ceil};
use crate::model::{Block, Blocks, Model, Names, Side, Unit, place, span};
use crate::traced::{
    Aspect, BufferView, CallBuffer, Findings, Found, MatchedCollective, Participant, Site,
    TracedCall,
};
use crate::words::{self, capital};
use crate::{Cause, Check, Finding, Language, Severity};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "A block outside its buffer",
    what: "A rank's block reaches past the end of the allocation, or before its start. In a trace, also a one-sided call that reaches outside its target's window, and a status with too little room.",
    why: "MPI is given a pointer and never the size behind it, so it reads or writes whatever lies there. The call succeeds, and the program fails later and elsewhere, or not at all.",
    example: Example::Layout(
        r#"{"collective": "gatherv", "datatype": "MPI_INT",
 "counts": [1, 2, 4, 6], "displs": [0, 1, 3, 7], "buffer_len": 10}"#,
    ),
    remedy: "Allocate up to the largest displacement plus its count. If that is more than you meant, look at the finding's cause: the displacements, the counts or the type's extent may be what is wrong.",
    standard: "MPI 4.1, §6.5 Gather: a block lands at the pointer plus its displacement times the type's extent. §5.1.12 Correct Use of Addresses: it must stay within the same storage.",
};

#[derive(Clone, Copy, PartialEq)]
enum Edge {
    Start,
    End,
}

/// The block that goes furthest past one edge of its allocation. `B` identifies it.
struct Overrun<B> {
    edge: Edge,
    block: B,
    reach: Range,
    allocation: Range,
    /// Of every block that crosses this edge.
    ranks: Vec<Rank>,
}

impl Edge {
    fn excess(self, reach: Range, allocation: Range) -> i128 {
        match self {
            Self::Start => allocation.0.saturating_sub(reach.0),
            Self::End => reach.1.saturating_sub(allocation.1),
        }
    }
}

/// The overruns past the end and before the start.
struct Overruns<B>([Option<Overrun<B>>; 2]);

impl<B> Overruns<B> {
    const NONE: Self = Self([None, None]);

    fn check_block(&mut self, rank: Rank, reach: Range, allocation: Range, block: impl Fn() -> B) {
        for (edge, worst) in [Edge::End, Edge::Start].into_iter().zip(&mut self.0) {
            let excess = edge.excess(reach, allocation);
            if excess > 0 {
                let worst = worst.get_or_insert_with(|| Overrun {
                    edge,
                    block: block(),
                    reach,
                    allocation,
                    ranks: Vec::new(),
                });
                if excess > edge.excess(worst.reach, worst.allocation) {
                    (worst.block, worst.reach, worst.allocation) = (block(), reach, allocation);
                }
                worst.ranks.push(rank);
            }
        }
    }

    fn found(self) -> impl Iterator<Item = Overrun<B>> {
        self.0.into_iter().flatten()
    }
}

impl<B> Overrun<B> {
    /// The bytes outside the allocation.
    fn outside(&self) -> Range {
        match self.edge {
            Edge::End => (self.reach.0.max(self.allocation.1), self.reach.1),
            Edge::Start => (self.reach.0, self.reach.1.min(self.allocation.0)),
        }
    }

    /// `allocate` is the fix for a buffer that is too short.
    fn finding(&self, message: String, allocate: String) -> Finding {
        match self.edge {
            Edge::End => Finding { cause: Some(Cause::BufferTooSmall), ..Rule::BufferOverrun.finding(message, allocate) },
            Edge::Start => Rule::BufferOverrun.finding(
                message,
                "Raise the displacements or the type's offsets, or pass a pointer further into the allocation.",
            ),
        }
    }
}

pub(super) fn check(model: &Model, out: &mut Judgement) {
    let (layout, rule) = (model.layout, Rule::BufferOverrun);
    let start = -i128::from(layout.buffer_offset_bytes);
    let root_known = model.root_side(0).allocation.is_some();
    let ranks_known = layout.rank_buffer_lens.is_some() || layout.rank_buffer_bytes.is_some();
    let roots = match root_known {
        true => find(model.root_sides()),
        false => find_wrapped(model.root_sides(), start),
    };
    let own = match ranks_known {
        true => find(model.rank_sides()),
        false if layout.rank_displs.is_some() => find_wrapped(model.rank_sides(), 0),
        false => Overruns::NONE,
    };
    for overrun in roots.found().chain(own.found()) {
        out.add(
            match overrun.block.0.is_root() && layout.collective == Collective::Allreduce {
                true => overrun
                    .of_side("every rank", model)
                    .naming((0..model.ranks).map(Rank::at)),
                false => overrun.of_blocks(model),
            },
        );
    }
    out.close(if !root_known {
        let mut hulls = model.root_sides().filter_map(|side| side.hull());
        let hint = match hulls.any(|hull| hull.0 < start) {
            true => " A block starts before the pointer, so give buffer_offset_bytes too.",
            false => "",
        };
        let name = model.buffer(model.root_side(0).buffer);
        Check::unchecked(
            rule,
            format!("The size of {name} is not known. Give buffer_len or buffer_bytes.{hint}"),
        )
    } else if ranks_known || model.rank_sides().next().is_none() {
        Check::passed(rule)
    } else {
        let reason =
            "The ranks' own buffers were not checked. Give rank_buffer_lens to include them.";
        Check {
            reason: Some(reason.into()),
            ..Check::passed(rule)
        }
    });
}

fn find<'a>(sides: impl Iterator<Item = Side<'a>>) -> Overruns<(Side<'a>, Block)> {
    let mut overruns = Overruns::NONE;
    for side in sides {
        let Some(allocation) = side.allocation else {
            continue;
        };
        for block in side.filled() {
            overruns.check_block(
                side.rank_of(block.index),
                side.reach(block),
                allocation,
                || (side, block),
            );
        }
    }
    overruns
}

/// A negative displacement is legal, but one that is the sum of the counts before it, cut to 32
/// bits, has overflowed. That can be seen without the buffer's size.
fn find_wrapped<'a>(
    sides: impl Iterator<Item = Side<'a>>,
    start: i128,
) -> Overruns<(Side<'a>, Block)> {
    let mut overruns = Overruns::NONE;
    for side in sides.filter(|side| matches!(side.blocks, Blocks::Listed { .. })) {
        let mut sum = 0;
        for block in side.filled() {
            if block.displ < 0 && block.displ == i128::from(sum as i32) {
                let endless = (start, i64::MAX.into());
                overruns.check_block(
                    side.rank_of(block.index),
                    side.reach(block),
                    endless,
                    || (side, block),
                );
            }
            sum += block.count;
        }
    }
    overruns
}

/// In the terms of a buffer that is divided among ranks.
impl Overrun<(Side<'_>, Block)> {
    fn of_blocks(self, names: &dyn Names) -> Finding {
        let (side, block) = self.block;
        self.of_side(&names.ranks(&[side.rank_of(block.index)]), names)
            .blaming(self.ranks, 1)
    }

    fn of_side(&self, subject: &str, names: &dyn Names) -> Finding {
        let (side, reach, (start, end)) = (self.block.0, self.reach, self.allocation);
        let known_end = side.allocation.map_or(0, |_| end);
        let unit = side.unit_for(&[reach.0, reach.1, start, known_end]);
        let amount = |bytes: i128| match unit {
            Unit::Byte => format!("{bytes} bytes"),
            Unit::Element(size) => div_ceil(bytes, size).to_string(),
        };
        let bound = match self.edge {
            Edge::End if start < 0 => format!(
                "holds {}, with the pointer {} in",
                amount(end - start),
                amount(-start)
            ),
            Edge::End => format!("holds {}", amount(end - start)),
            Edge::Start => format!("starts at {}", place((start, start + 1), unit)),
        };
        let message = format!(
            "{} {} {}, but {} {bound}.",
            capital(subject),
            if side.written { "writes" } else { "reads" },
            place(reach, unit),
            names.buffer(side.buffer)
        );
        let finding = self.finding(message, format!("Allocate {}.", amount(reach.1 - start)));
        side.mark(finding, self.outside())
    }
}

/// The probe has found the same overrun, and stopped the program before the call.
pub(super) fn check_traced<'a>(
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
pub(super) fn fold_shared_count(matched: &MatchedCollective, found: &mut Vec<Found>) {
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

pub(super) fn unmapped(subject: &str, role: Role, offset: Bytes) -> Finding {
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

pub(super) fn short_status(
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

/// A one-sided call that reaches outside its target's window.
pub struct WindowOverrun<'a> {
    pub call: &'a TracedCall,
    /// The call by which the target made the window, with the size and displacement unit that it gave.
    pub window: &'a TracedCall,
    pub bytes: Bytes,
    pub disp_unit: Bytes,
    /// What the call touches, from the window's start.
    pub reach: ByteRange,
}

impl Findings {
    /// A call whose origin buffer or datatype is wrong overruns its target for the same reason.
    pub fn add_window_overrun(&mut self, overrun: WindowOverrun) {
        let call = overrun.call;
        match call
            .buffers()
            .any(|buffer| buffer.overruns() || Misfit::find(call, buffer).is_some())
        {
            true => self.add_consequence(overrun.into(), call.site.id),
            false => self.add(overrun),
        }
    }
}

impl From<WindowOverrun<'_>> for Found {
    fn from(
        WindowOverrun {
            call,
            window,
            bytes,
            disp_unit,
            reach,
        }: WindowOverrun,
    ) -> Self {
        let message = format!(
            "{} {} {} of the window on {}, which was made at {} with {} and a displacement unit of {disp_unit}.",
            call.subject(),
            if call.send.is_some() {
                "writes"
            } else {
                "reads"
            },
            words::range("byte", reach.start, reach.end),
            words::process(window.process),
            window.site.place.text,
            words::counted(bytes.0, "byte"),
        );
        let allocation = window.receive.as_ref().and_then(CallBuffer::allocation);
        let fix = match allocation.filter(|&(_, end)| end == (i128::from(bytes.0) * i128::from(disp_unit.0)) && reach.end <= end) {
            Some((_, end)) => format!("A window's size is in bytes, not in elements: pass {end}."),
            None => "Make the window larger, or pass a smaller count or displacement. A displacement is in the window's units.".into(),
        };
        let outside = if reach.start < 0 {
            (reach.start, reach.end.min(0))
        } else {
            (reach.start.max(bytes.0.into()), reach.end)
        };
        let finding = Finding {
            bytes: Some(span(outside)),
            ..Rule::BufferOverrun.finding(message, fix)
        };
        let mut found = Self::new(&call.site, [call.process], finding)
            .about(Aspect::Buffer(function::Side::Target));
        found.relate_call("the window is made", window);
        found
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
pub(super) fn note_limits(call: &TracedCall, buffer: &CallBuffer, findings: &mut Findings) {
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
