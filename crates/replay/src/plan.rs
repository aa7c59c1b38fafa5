//! Decides whether a layout can be run safely, and which process holds what.

use super::Refusal;
use super::arena;
use super::values::Values;
use mpi_model::{Collective, Datatype, Fit, Primitive, ReduceOp};
use rules::geometry::{Budget, collisions};
use rules::model::{Model, Shape, Side};
use rules::{Layout, Report, Rule, check};

/// Well inside an `int`, and small enough that the library's own copies stay small.
pub const DEFAULT_PIECE_BYTES: u64 = 256 << 20;
/// How far outside its buffer a block may reach and still be run.
const MAX_DAMAGE_BYTES: i128 = 64 << 20;
/// What a process needs besides its arenas.
const PROCESS_BYTES: i128 = 16 << 20;

/// Processes are the layout's ranks and then, on an intercommunicator, the other group.
/// A *holder* is a process with the root's side: the root, or every receiver where there is none.
pub struct Plan<'a> {
    pub(super) model: Model<'a>,
    pub(super) report: Report,
    pub(super) values: Values,
    pub(super) pieces: Vec<Piece>,
    /// Why there are no pieces, if there are none. It is kept for later, because a layout too large
    /// to split is mostly too large for memory, which is the better reason to give.
    pub unsplittable: Option<Refusal>,
}

/// One part of the job's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ResultSlice {
    pub rank: u32,
    /// The process that has it.
    pub process: usize,
    pub bytes: u64,
}

/// How many processes a replay of this layout starts.
pub fn processes(layout: &Layout) -> u32 {
    Model::new(layout).map_or(0, |model| {
        model.ranks + if layout.inter { holders(&model) } else { 0 }
    }) as u32
}

fn holders(model: &Model) -> usize {
    match model.layout.collective {
        Collective::Alltoallv => model.roots,
        Collective::Alltoall => model.ranks,
        collective if collective.has_root() || model.layout.inter => 1,
        _ => model.ranks,
    }
}

impl<'a> Plan<'a> {
    /// A plan whose calls move at most `piece_bytes` each, or one item if that is more.
    pub fn new(layout: &'a Layout, piece_bytes: u64) -> Result<Self, Refusal> {
        let invalid = |error: mpi_model::LayoutError| Refusal(error.to_string());
        let (model, report) = (
            Model::new(layout).map_err(invalid)?,
            check(layout).map_err(invalid)?,
        );
        refuse_uncontained(&model, &report)?;
        let mut plan = Self {
            values: values(&model),
            model,
            report,
            pieces: Vec::new(),
            unsplittable: None,
        };
        match plan.split(piece_bytes.clamp(1, i32::MAX as u64).into()) {
            Ok(pieces) => plan.pieces = pieces,
            Err(refusal) => plan.unsplittable = Some(refusal),
        }
        Ok(plan)
    }

    pub fn layout(&self) -> &'a Layout {
        self.model.layout
    }

    /// The processes that have a side of their own.
    pub fn ranks(&self) -> usize {
        self.model.ranks
    }

    pub fn processes(&self) -> usize {
        self.ranks()
            + if self.layout().inter {
                self.holders()
            } else {
                0
            }
    }

    pub(super) fn holders(&self) -> usize {
        holders(&self.model)
    }

    pub(super) fn holder(&self, process: usize) -> Option<usize> {
        let layout = self.layout();
        match (layout.inter, layout.collective.has_root()) {
            (true, _) => process.checked_sub(self.ranks()),
            (false, true) => (process == layout.root as usize).then_some(0),
            (false, false) => Some(process),
        }
    }

    pub(super) fn process_of(&self, holder: usize) -> usize {
        let layout = self.layout();
        holder
            + if layout.inter {
                self.ranks()
            } else if layout.collective.has_root() {
                layout.root as usize
            } else {
                0
            }
    }

    /// The process works on the root's side alone: in place, or as the root of a broadcast.
    pub fn without_own_side(&self, process: usize) -> bool {
        let broadcaster =
            self.layout().collective == Collective::Bcast && self.holder(process).is_some();
        process >= self.ranks() || self.model.in_place(process) || broadcaster
    }

    /// The root's side that a process holds, and its own.
    pub(super) fn sides(&self, process: usize) -> [Option<Side<'_>>; 2] {
        let root = self
            .holder(process)
            .map(|holder| self.root_end(0, holder).side);
        [
            root,
            (!self.without_own_side(process)).then(|| self.model.rank_side(process)),
        ]
    }

    /// The datatype of a process's own side.
    pub fn own_datatype(&self, process: usize) -> &'a Datatype {
        if self.without_own_side(process) {
            &self.layout().datatype
        } else {
            self.model.rank_shape(process).datatype
        }
    }

    /// The memory that a process needs, with room for the library's working copies.
    pub fn memory(&self, process: usize) -> u64 {
        let arenas = self
            .sides(process)
            .into_iter()
            .flatten()
            .map(|side| arena::extent(&side))
            .map(|(start, end)| end - start);
        let largest = self
            .pieces
            .iter()
            .map(|piece| piece.bytes)
            .max()
            .unwrap_or(0);
        let copies = if self.layout().collective.is_reduction() {
            2 + i128::from(self.layout().inter)
        } else {
            1
        };
        u64::try_from(arenas.sum::<i128>() + copies * largest + PROCESS_BYTES).unwrap_or(u64::MAX)
    }

    pub fn total_memory(&self) -> u64 {
        (0..self.processes())
            .map(|process| self.memory(process))
            .fold(0, u64::saturating_add)
    }

    /// What the result is an array of: the receivers' base type if they have just one, else bytes.
    pub fn result_type(&self) -> Primitive {
        let element = |shape: &Shape| {
            shape
                .element
                .as_ref()
                .and_then(|element| element.datatype.as_primitive())
        };
        let sends = self.layout().collective.root_sends();
        let mut types = (0..self.ranks())
            .map(|rank| {
                if sends && !self.without_own_side(rank) {
                    self.model.rank_shape(rank)
                } else {
                    self.model.root_shape()
                }
            })
            .map(element);
        let first = types.next().flatten();
        first
            .filter(|_| types.all(|other| other == first))
            .unwrap_or(Primitive::Byte)
    }

    /// The result: what arrived from each rank in a gather, and at each rank otherwise. A reduction's is given once.
    pub fn result_slices(&self) -> Vec<ResultSlice> {
        let collective = self.layout().collective;
        let slices = if collective.is_alltoall() {
            self.holders()
        } else {
            self.ranks()
        };
        let slice = |index: usize| {
            let process = match collective {
                _ if collective.root_sends() => index,
                _ if collective.is_alltoall() => self.process_of(index),
                _ => self.process_of(0),
            };
            let bytes = self
                .result_ends(index)
                .iter()
                .map(|end| end.bytes() as u64)
                .sum();
            ResultSlice {
                rank: index as u32,
                process,
                bytes,
            }
        };
        (0..slices).map(slice).collect()
    }
}

fn sides<'m>(model: &'m Model) -> impl Iterator<Item = Side<'m>> {
    model.root_sides().chain(model.rank_sides())
}

/// An arena contains stray reads and writes. It cannot contain a hang or an abort.
fn refuse_uncontained(model: &Model, report: &Report) -> Result<(), Refusal> {
    let layout = model.layout;
    let broken = |rule| report.findings.iter().any(|finding| finding.rule == rule);
    let fatal = [
        Rule::ArrayLength,
        Rule::NegativeCount,
        Rule::CountMismatch,
        Rule::InvalidRoot,
        Rule::InPlaceMisuse,
        Rule::InvalidArgument,
    ];
    let reduces = layout.collective.is_reduction();
    let unequal = || {
        model.transfers().any(|t| {
            i128::from(t.rank_count) * model.sent_shape(t.rank).size()
                != i128::from(t.root_count) * model.root_shape().size()
        })
    };
    let stopper = fatal.into_iter().find(|&rule| broken(rule)).or_else(|| {
        (broken(Rule::TypeMismatch) && (reduces || unequal())).then_some(Rule::TypeMismatch)
    });
    if let Some(rule) = stopper {
        return Err(Refusal(format!(
            "MPI may hang or abort on its {rule}, and guard zones cannot contain that. Replay the corrected layout."
        )));
    }
    for side in sides(model) {
        let (buffer, hull) = (arena::allocation(&side), side.hull().unwrap_or_default());
        let damage = (buffer.0 - hull.0).max(hull.1 - buffer.1);
        if damage > MAX_DAMAGE_BYTES {
            return Err(Refusal(format!(
                "A block reaches {damage} bytes outside its buffer, and a guard zone contains at most {MAX_DAMAGE_BYTES}. Replay the corrected layout."
            )));
        }
        if damage > 0
            && side.is_root()
            && layout.in_place
            && (reduces || layout.collective.is_alltoall())
        {
            return Err(Refusal("In place, its guard zone would be sent as data, which hides the damage. Replay it with separate buffers.".into()));
        }
    }
    if let Some(value) = model
        .shapes
        .iter()
        .find_map(|shape| shape.datatype.wide_argument())
    {
        return Err(Refusal(format!(
            "A replay builds datatypes with int arguments, and {value} does not fit one. Nest two constructors."
        )));
    }
    let op = layout.reduce_op.unwrap_or(ReduceOp::Sum);
    if reduces
        && (op == ReduceOp::User
            || (model.shapes.iter()).any(|shape| op.fit(shape.datatype) != Fit::Valid))
    {
        return Err(Refusal("A replay reduces only predefined types, with a predefined operation that is defined on them. Set reduce_op to one.".into()));
    }
    Ok(())
}

fn values(model: &Model) -> Values {
    let layout = model.layout;
    let op = layout
        .collective
        .is_reduction()
        .then(|| layout.reduce_op.unwrap_or(ReduceOp::Sum));
    let slots = sides(model)
        .filter_map(|side| {
            side.hull()
                .map(|(start, end)| (end.max(0) - start.min(0)) / side.shape.unit())
        })
        .max();
    let scale = 10i64.saturating_pow(slots.unwrap_or(1).max(1).ilog10() + 1);
    let pair = match layout.datatype {
        Datatype::Pair(pair) if op.is_some() => Some((
            model.root_shape().measure.extent,
            pair.index_offset() as i64,
        )),
        _ => None,
    };
    let packed = model.shapes.iter().any(|shape| {
        shape
            .element
            .as_ref()
            .is_some_and(|element| element.datatype == Primitive::Packed.into())
    });
    let mut sent = sides(model).filter(|side| !side.written || layout.in_place);
    let crossed = sent.any(|side| {
        !on_a_grid(side.shape)
            && !collisions(&side, &mut Budget::for_blocks(side.len()))
                .is_ok_and(|found| found.is_empty())
    });
    Values {
        ranks: model.ranks as i64,
        scale,
        op,
        pair,
        raw: op.is_none() && (packed || crossed),
    }
}

/// Every value lies at a multiple of its size, so two that share a byte are the same value.
fn on_a_grid(shape: &Shape) -> bool {
    let primitive = shape
        .element
        .as_ref()
        .is_some_and(|element| element.datatype.as_primitive().is_some());
    let distances = shape.footprint.iter().flat_map(|lattice| {
        lattice
            .axes
            .iter()
            .map(|axis| axis.stride)
            .chain([lattice.offset])
    });
    primitive
        && distances
            .chain([shape.extent()])
            .all(|distance| distance % shape.unit() == 0)
}

/// Part of what passes between a rank and a holder, counted in bytes of data.
#[derive(Clone, Copy)]
pub(super) struct Segment {
    pub(super) rank: usize,
    pub(super) holder: usize,
    pub(super) skip: i128,
    pub(super) bytes: i128,
}

#[derive(Default)]
pub(super) struct Piece {
    /// None if the piece is the whole layout, called just as it is described.
    pub(super) segments: Option<Vec<Segment>>,
    pub bytes: i128,
}
