//! A layout with its defaults filled in, seen as buffers and the transfers between them.

mod shape;
mod side;
mod validate;

use std::borrow::Cow;
use std::collections::HashMap;

use crate::geometry::{Budget, Range};
use crate::limits::{MAX_BYTES, MAX_TYPE_RUNS};
use crate::{Buffer, Counts, Finding, Layout};
use mpi_model::{Collective, LayoutError, Rank};
pub use shape::{Block, Shape};
pub use side::{Blocks, Side, Unit, place, span};
pub use validate::WrongLength;

/// Its buffers and transfers may be asked for only if `wrong_lengths` is empty.
pub struct Model<'a> {
    pub layout: &'a Layout,
    /// Ranks with a side of their own.
    pub ranks: usize,
    /// Buffers that `counts` describes: one, but in `alltoallv`.
    pub roots: usize,
    pub wrong_lengths: Vec<WrongLength>,
    /// The root's, then each other one that ranks use.
    pub shapes: Vec<Shape<'a>>,
    /// An index into `shapes` for each rank, or one for all.
    rank_shapes: Vec<usize>,
    /// What each rank sends in `alltoallv`.
    send_counts: Cow<'a, [Vec<i64>]>,
    send_displs: Cow<'a, [Vec<i64>]>,
}

/// What passes between one rank's own side and one block of a root's.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub rank: usize,
    pub root: usize,
    pub rank_count: i64,
    pub root_count: i64,
}

/// Displacements that put each block straight after the last.
pub fn packed(counts: &[i64]) -> Vec<i64> {
    let mut end = 0i64;
    let place = |&count: &i64| {
        let next = end.saturating_add(count.max(0));
        std::mem::replace(&mut end, next)
    };
    counts.iter().map(place).collect()
}

pub fn rows(array: &Option<Counts>) -> &[Vec<i64>] {
    array.as_ref().map_or(&[], Counts::rows)
}

pub fn transposed(rows: &[Vec<i64>]) -> Vec<Vec<i64>> {
    let columns = rows.first().map_or(0, Vec::len);
    (0..columns)
        .map(|column| rows.iter().map(|row| row[column]).collect())
        .collect()
}

impl<'a> Model<'a> {
    pub fn new(layout: &'a Layout) -> Result<Self, LayoutError> {
        let group = validate::validate(layout)?;
        let mut model = Self {
            layout,
            ranks: group.ranks,
            roots: group.roots,
            wrong_lengths: group.wrong_lengths,
            shapes: Vec::new(),
            rank_shapes: Vec::new(),
            send_counts: Cow::Borrowed(rows(&layout.rank_counts)),
            send_displs: Cow::Borrowed(rows(&layout.rank_displs)),
        };
        model.prepare_types()?;
        if !model.wrong_lengths.is_empty() {
            return Ok(model);
        }
        if layout.collective == Collective::Alltoallv {
            if layout.rank_counts.is_none() {
                model.send_counts = transposed(rows(&layout.counts)).into();
            }
            if layout.rank_displs.is_none() {
                model.send_displs = model.send_counts.iter().map(|row| packed(row)).collect();
            }
        }
        model
            .root_sides()
            .chain(model.rank_sides())
            .try_for_each(|side| model.addressable(&side))?;
        Ok(model)
    }

    fn prepare_types(&mut self) -> Result<(), LayoutError> {
        let layout = self.layout;
        let runs = &mut Budget::new(MAX_TYPE_RUNS);
        self.shapes
            .push(Shape::new(&layout.datatype, runs).map_err(|error| error.within("datatype"))?);
        let mut known = HashMap::new();
        let listed = layout.rank_datatypes.iter().flatten();
        for (rank, datatype) in layout.rank_datatype.iter().chain(listed).enumerate() {
            let next = self.shapes.len();
            let index = if *datatype == layout.datatype {
                0
            } else {
                *known.entry(datatype).or_insert(next)
            };
            if index == next {
                self.shapes
                    .push(Shape::new(datatype, runs).map_err(
                        |error| match layout.rank_datatype {
                            Some(_) => error.within("rank_datatype"),
                            None => error.within(&format!("rank_datatypes[{rank}]")),
                        },
                    )?);
            }
            self.rank_shapes.push(index);
        }
        if self.rank_shapes.is_empty() {
            self.rank_shapes.push(0);
        }
        let mixed = |&index: &usize| self.shapes[index].element.is_none();
        let (field, instead) = match layout {
            Layout {
                buffer_len: Some(_),
                ..
            } if mixed(&0) => ("buffer_len", "buffer_bytes"),
            Layout {
                buffer_lens: Some(_),
                ..
            } if mixed(&0) => ("buffer_lens", "buffer_bytes"),
            Layout {
                rank_buffer_lens: Some(_),
                ..
            } if self.rank_shapes.iter().any(mixed) => ("rank_buffer_lens", "rank_buffer_bytes"),
            _ => return Ok(()),
        };
        Err(LayoutError::invalid(
            field,
            format!("A struct of mixed types has no base element to count. Give `{instead}`."),
        ))
    }

    /// Keeps every later product within 128 bits, and every reported range within 64.
    fn addressable(&self, side: &Side) -> Result<(), LayoutError> {
        let far = |(low, high): Range| low < -i128::from(MAX_BYTES) || high > MAX_BYTES.into();
        let huge = |block: Block| far((0, block.count.saturating_mul(side.shape.size())));
        let layout = self.layout;
        let field = if side
            .filled()
            .any(|block| huge(block) || far(side.reach(Block { displ: 0, ..block })))
        {
            match (
                side.is_root() || layout.rank_counts.is_none(),
                layout.collective.is_v(),
            ) {
                (true, true) => "counts",
                (true, false) => "count",
                (false, _) => "rank_counts",
            }
        } else if side.hull().is_some_and(far) {
            match side.blocks {
                Blocks::Even { .. } => "count",
                Blocks::Listed { .. } if side.is_root() => "displs",
                Blocks::Listed { .. } => "rank_displs",
            }
        } else if side.allocation.is_some_and(far) {
            let sizes = [
                (
                    "buffer_offset_bytes",
                    side.is_root() && layout.buffer_offset_bytes > MAX_BYTES as u64,
                ),
                ("buffer_len", side.is_root() && layout.buffer_len.is_some()),
                (
                    "buffer_lens",
                    side.is_root() && layout.buffer_lens.is_some(),
                ),
                ("buffer_bytes", side.is_root()),
                ("rank_buffer_lens", layout.rank_buffer_lens.is_some()),
            ];
            sizes
                .into_iter()
                .find(|size| size.1)
                .map_or("rank_buffer_bytes", |size| size.0)
        } else {
            return Ok(());
        };
        Err(LayoutError::invalid(
            field,
            "It comes to more than 2⁶² bytes, which no address can reach. Look for an uninitialised or overflowed value.",
        ))
    }

    pub fn root_shape(&self) -> &Shape<'a> {
        &self.shapes[0]
    }

    pub fn rank_shape(&self, rank: usize) -> &Shape<'a> {
        &self.shapes[self.rank_shape_index(rank)]
    }

    fn rank_shape_index(&self, rank: usize) -> usize {
        *self.rank_shapes.get(rank).unwrap_or(&self.rank_shapes[0])
    }

    /// `MPI_IN_PLACE` stands for this rank's own side.
    pub fn in_place(&self, rank: usize) -> bool {
        let layout = self.layout;
        let allowed = !layout.inter && layout.collective != Collective::Bcast;
        layout.in_place
            && allowed
            && (!layout.collective.has_root() || rank == layout.root as usize)
    }

    pub fn root_side(&self, index: usize) -> Side<'_> {
        let (layout, shape) = (self.layout, self.root_shape());
        let collective = layout.collective;
        let single = collective.is_reduction() || collective == Collective::Bcast;
        let holder = if collective.has_root() {
            Rank(layout.root)
        } else {
            Rank::at(index)
        };
        let blocks = match layout.count {
            Some(count) => Blocks::Even {
                blocks: if single { 1 } else { self.ranks },
                count: count.into(),
            },
            None => Blocks::Listed {
                counts: &rows(&layout.counts)[index],
                displs: &rows(&layout.displs)[index],
            },
        };
        let len = layout
            .buffer_lens
            .as_ref()
            .map(|lens| lens[index])
            .or(layout.buffer_len);
        let offset = i128::from(layout.buffer_offset_bytes);
        Side {
            buffer: Buffer::Root(holder),
            shape,
            blocks,
            owner: single.then_some(holder),
            allocation: size(shape, len, layout.buffer_bytes).map(|size| (-offset, size - offset)),
            written: !collective.root_sends(),
        }
    }

    pub fn rank_side(&self, rank: usize) -> Side<'_> {
        let (layout, shape) = (self.layout, self.rank_shape(rank));
        let blocks = match layout.collective {
            Collective::Alltoallv => Blocks::Listed {
                counts: &self.send_counts[rank],
                displs: &self.send_displs[rank],
            },
            // Seen as one block, or a million ranks would have 10¹² between them.
            Collective::Alltoall => Blocks::Even {
                blocks: 1,
                count: i128::from(self.transfer(rank, 0).rank_count) * self.ranks as i128,
            },
            _ => Blocks::Even {
                blocks: 1,
                count: self.transfer(rank, 0).rank_count.into(),
            },
        };
        let own = |sizes: &Option<Vec<u64>>| sizes.as_ref().map(|sizes| sizes[rank]);
        Side {
            buffer: Buffer::Rank(Rank::at(rank)),
            shape,
            blocks,
            owner: Some(Rank::at(rank)),
            allocation: size(
                shape,
                own(&layout.rank_buffer_lens),
                own(&layout.rank_buffer_bytes),
            )
            .map(|size| (0, size)),
            written: layout.collective.root_sends(),
        }
    }

    pub fn root_sides(&self) -> impl Iterator<Item = Side<'_>> + Clone {
        (0..self.roots).map(|index| self.root_side(index))
    }

    pub fn rank_sides(&self) -> impl Iterator<Item = Side<'_>> {
        (0..self.ranks)
            .filter(|&rank| !self.in_place(rank))
            .map(|rank| self.rank_side(rank))
    }

    pub fn transfer(&self, rank: usize, root: usize) -> Transfer {
        let layout = self.layout;
        let expected = |root: usize, rank: usize| {
            layout
                .count
                .unwrap_or_else(|| rows(&layout.counts)[root][rank])
        };
        let root_count = expected(root, rank);
        let rank_count = match (
            layout.collective == Collective::Alltoallv,
            self.in_place(rank),
        ) {
            (true, true) => expected(rank, root),
            (true, false) => self.send_counts[rank][root],
            (false, true) => root_count,
            (false, false) => self
                .send_counts
                .first()
                .map_or(root_count, |counts| counts[rank]),
        };
        Transfer {
            rank,
            root,
            rank_count,
            root_count,
        }
    }

    pub fn transfers(&self) -> impl Iterator<Item = Transfer> {
        (0..self.ranks)
            .flat_map(move |rank| (0..self.roots).map(move |root| self.transfer(rank, root)))
    }

    pub fn send_displ(&self, rank: usize, root: usize) -> Option<i64> {
        self.send_displs.get(rank).map(|row| row[root])
    }

    /// The type that a rank's `rank_count` counts.
    pub fn sent_shape(&self, rank: usize) -> &Shape<'a> {
        &self.shapes[self.sent_shape_index(rank)]
    }

    pub fn sent_shape_index(&self, rank: usize) -> usize {
        if self.in_place(rank) {
            0
        } else {
            self.rank_shape_index(rank)
        }
    }

    /// Points a finding at a transfer's block of the root's buffer or, if that is empty, of the rank's own.
    pub(crate) fn mark_block(&self, finding: Finding, transfer: Transfer) -> Finding {
        let ends = [
            (self.root_side(transfer.root), transfer.rank),
            (self.rank_side(transfer.rank), transfer.root),
        ];
        for (side, index) in ends {
            let bytes = side.reach(side.block(index.min(side.len() - 1)));
            if bytes.0 < bytes.1 {
                return side.mark(finding, bytes);
            }
        }
        finding
    }
}

/// What a message calls the ranks and buffers of a call.
pub trait Names {
    /// Such as `ranks 0 and 2`, given their numbers in the call's communicator.
    fn ranks(&self, ranks: &[Rank]) -> String;
    fn buffer(&self, buffer: Buffer) -> String;
}

impl Names for Model<'_> {
    fn ranks(&self, ranks: &[Rank]) -> String {
        crate::words::processes(ranks.iter().map(|rank| rank.launched()))
    }

    fn buffer(&self, buffer: Buffer) -> String {
        let collective = self.layout.collective;
        match buffer {
            Buffer::Root(_) if collective.has_root() => "the root's buffer".into(),
            Buffer::Root(rank) if collective == Collective::Alltoallv => {
                format!("rank {rank}'s receive buffer")
            }
            Buffer::Root(_) => "the receive buffer".into(),
            Buffer::Rank(_) if collective.root_sends() => "its receive buffer".into(),
            Buffer::Rank(_) => "its send buffer".into(),
        }
    }
}

fn size(shape: &Shape, len: Option<u64>, bytes: Option<u64>) -> Option<i128> {
    len.map(|len| i128::from(len) * shape.unit())
        .or(bytes.map(i128::from))
}
