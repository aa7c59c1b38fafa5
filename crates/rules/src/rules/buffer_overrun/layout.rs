//! The overruns of a described layout.

use super::blocks::{Edge, Overrun, Overruns};
use crate::geometry::div_ceil;
use crate::model::{Block, Blocks, Model, Names, Side, Unit, place};
use crate::rules::positions::Positions;
use crate::rules::{Judgement, Rule};
use crate::words::capital;
use crate::{Check, Finding};
use mpi_model::{Collective, Rank};

pub(crate) fn check(model: &Model, out: &mut Judgement) {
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

pub(super) fn find<'a>(sides: impl Iterator<Item = Side<'a>>) -> Overruns<(Side<'a>, Block)> {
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
pub(super) fn find_wrapped<'a>(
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
    pub(super) fn of_blocks(self, names: &dyn Names) -> Finding {
        let (side, block) = self.block;
        self.of_side(&names.ranks(&[side.rank_of(block.index)]), names)
            .blaming(self.ranks, 1)
    }

    pub(super) fn of_side(&self, subject: &str, names: &dyn Names) -> Finding {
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

impl Positions {
    /// The finding, if `rank` wrote these in a result of `length` rows.
    pub fn past_the_end(&self, rank: Rank, length: u64) -> Option<Finding> {
        self.finding(Rule::BufferOverrun, vec![rank], |list| {
            format!("Rank {rank} writes {list}, but the result holds {length}. Count positions from 0, or raise output.length.")
        })
    }
}
