//! `buffer-overrun`

use super::{ALL_NAMED, Example, Judgement, Rule, RuleDoc};
use crate::geometry::{Range, div_ceil};
use crate::model::{Block, Blocks, Model, Side, place};
use crate::{Cause, Check};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "A block outside its buffer",
    what: "A rank's block reaches past the end of the allocation, or before its start.",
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

/// The blocks that cross one edge, and the one that goes furthest.
#[derive(Default)]
struct Crossing<'a> {
    ranks: Vec<u32>,
    worst: Option<(i128, Side<'a>, Block, Range)>,
}

pub(super) fn check(model: &Model, out: &mut Judgement) {
    let root_known = model.root_side(0).allocation.is_some();
    let layout = model.layout;
    let ranks_known = layout.rank_buffer_lens.is_some() || layout.rank_buffer_bytes.is_some();
    if root_known {
        inspect(model, model.root_sides(), out);
    } else {
        let start = -i128::from(layout.buffer_offset_bytes);
        wrapped(model, model.root_sides(), start, out);
    }
    if ranks_known {
        inspect(model, model.rank_sides(), out);
    } else if layout.rank_displs.is_some() {
        wrapped(model, model.rank_sides(), 0, out);
    }
    let rule = Rule::BufferOverrun;
    let name = model.name(model.root_side(0).buffer);
    out.close(if !root_known {
        let early = model
            .root_sides()
            .filter_map(|side| side.hull())
            .any(|hull| hull.0 < -i128::from(layout.buffer_offset_bytes));
        let hint = if early {
            " A block starts before the pointer, so give buffer_offset_bytes too."
        } else {
            ""
        };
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

fn inspect<'a>(model: &Model, sides: impl Iterator<Item = Side<'a>>, out: &mut Judgement) {
    let (mut before, mut after) = (Crossing::default(), Crossing::default());
    for side in sides {
        let Some(allocation) = side.allocation else {
            continue;
        };
        for block in side.filled() {
            let reach = side.reach(block);
            for (crossing, excess) in [
                (&mut before, allocation.0 - reach.0),
                (&mut after, reach.1 - allocation.1),
            ] {
                if excess > 0 {
                    crossing.ranks.push(side.rank_of(block.index));
                    if crossing.worst.is_none_or(|worst| excess > worst.0) {
                        crossing.worst = Some((excess, side, block, allocation));
                    }
                }
            }
        }
    }
    report(model, after, Edge::End, out);
    report(model, before, Edge::Start, out);
}

/// A negative displacement is legal, but one that is the sum of the counts before it, cut to 32
/// bits, is no accident. That takes no size to see.
fn wrapped<'a>(
    model: &Model,
    sides: impl Iterator<Item = Side<'a>>,
    start: i128,
    out: &mut Judgement,
) {
    let mut before = Crossing::default();
    for side in sides.filter(|side| matches!(side.blocks, Blocks::Listed { .. })) {
        let mut sum = 0;
        for block in side.filled() {
            let has_wrapped = block.displ < 0 && block.displ == i128::from(sum as i32);
            if has_wrapped && side.reach(block).0 < start {
                before.ranks.push(side.rank_of(block.index));
                before.worst.get_or_insert((0, side, block, (start, 0)));
            }
            sum += block.count;
        }
    }
    report(model, before, Edge::Start, out);
}

fn report(model: &Model, crossing: Crossing, edge: Edge, out: &mut Judgement) {
    let Some((_, side, block, (start, end))) = crossing.worst else {
        return;
    };
    let (reach, rank) = (side.reach(block), side.rank_of(block.index));
    let unit = side.unit_for(&[reach.0, reach.1, start, end]);
    let amount = |bytes: i128| match unit {
        (_, "byte") => format!("{bytes} bytes"),
        (size, _) => div_ceil(bytes, size).to_string(),
    };
    let verb = if side.written { "writes" } else { "reads" };
    let everyone = side.is_root() && model.layout.collective == mpi_model::Collective::Allreduce;
    let (subject, ranks, named) = match side.owner {
        _ if everyone => (
            "Every rank".into(),
            (0..model.ranks as u32).collect(),
            ALL_NAMED,
        ),
        _ => (format!("Rank {rank}"), crossing.ranks, 1),
    };
    let access = format!(
        "{subject} {verb} {}, but {}",
        place(reach, unit),
        model.name(side.buffer)
    );
    let (message, remedy, outside) = if edge == Edge::End {
        let pointer = if start < 0 {
            format!(", with the pointer {} in", amount(-start))
        } else {
            String::new()
        };
        let message = format!("{access} holds {}{pointer}.", amount(end - start));
        (
            message,
            format!("Allocate {}.", amount(reach.1 - start)),
            (reach.0.max(end), reach.1),
        )
    } else {
        let message = format!("{access} starts at {}.", place((start, start + 1), unit));
        let remedy = "Raise the displacements or the type's offsets, or pass a pointer further into the allocation.";
        (message, remedy.into(), (reach.0, reach.1.min(start)))
    };
    let finding = out.find(Rule::BufferOverrun, ranks, named, message, remedy);
    side.mark(finding, outside);
    finding.cause = (edge == Edge::End).then_some(Cause::BufferTooSmall);
}
