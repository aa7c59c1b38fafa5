//! A plain remedy for each rule, applied one at a time until the layout checks clean.

use super::arrays::{converted, each_value, matching_counts, repack, set_rows, values};
use super::{Fault, faults};
use crate::geometry::{Budget, collisions, div_ceil};
use crate::limits::MAX_ENTRIES;
use crate::model::{Blocks, Model, Shape, Side, packed, rows, transposed};
use crate::{Counts, Layout, Rule};
use mpi_model::{Collective, Datatype, Rank, ReduceOp};

/// A remedy may break only the rules after its own, so the process ends.
const ORDER: [Rule; 11] = [
    Rule::ArrayLength,
    Rule::InvalidRoot,
    Rule::InPlaceMisuse,
    Rule::NegativeCount,
    Rule::TypeMismatch,
    Rule::CountMismatch,
    Rule::WriteOverlap,
    Rule::ReadOverlap,
    Rule::BufferOverrun,
    Rule::IntOverflow,
    Rule::InvalidArgument,
];

/// None where no remedy is known.
pub(super) fn converge(mut layout: Layout, mut left: Vec<Fault>) -> Option<Layout> {
    for _ in 0..2 * ORDER.len() {
        let Some(&fault) = ORDER
            .iter()
            .find_map(|rule| left.iter().find(|fault| fault.0 == *rule))
        else {
            return Some(layout);
        };
        let next = remedy(&Model::new(&layout).ok()?, fault).filter(|next| *next != layout)?;
        (left, layout) = (faults(&next)?, next);
    }
    None
}

fn remedy(model: &Model, (rule, own_side): Fault) -> Option<Layout> {
    let mut layout = model.layout.clone();
    match rule {
        Rule::ArrayLength => fit_arrays(model, &mut layout)?,
        Rule::InvalidRoot => layout.root = 0,
        Rule::InPlaceMisuse => layout.in_place = false,
        Rule::NegativeCount => {
            layout.count = layout.count.map(|count| count.max(0));
            each_value(&mut layout.counts, |count| count.max(0));
            each_value(&mut layout.rank_counts, |count| count.max(0));
        }
        Rule::TypeMismatch => agree_on_type(model, &mut layout),
        Rule::CountMismatch => agree_on_counts(model, &mut layout),
        Rule::WriteOverlap if own_side => separate_own(model, &mut layout)?,
        Rule::WriteOverlap | Rule::ReadOverlap => {
            repack(&layout.counts, &mut layout.displs);
            if layout.displs == model.layout.displs {
                layout.datatype = separated(model.root_shape())?;
            }
        }
        Rule::BufferOverrun if own_side => grow_own(model, &mut layout)?,
        Rule::BufferOverrun => grow_root(model, &mut layout)?,
        Rule::IntOverflow => layout.large_count = true,
        _ => layout.reduce_op = Some(ReduceOp::User),
    }
    Some(layout)
}

fn fit_arrays(model: &Model, layout: &mut Layout) -> Option<()> {
    fn fit<T: Clone>(array: &mut Option<Vec<T>>, len: usize) {
        if let Some(last) = array.as_ref().and_then(|array| array.last().cloned()) {
            array
                .iter_mut()
                .for_each(|array| array.resize(len, last.clone()));
        } else {
            *array = None;
        }
    }
    if layout.collective == Collective::Alltoallv {
        return None;
    }
    let (given, ranks) = (model.layout, model.ranks);
    let entry = |array, rank: usize| rows(array).first().and_then(|row| row.get(rank)).copied();
    let filled = |first, second| {
        (0..ranks)
            .map(|rank| {
                entry(first, rank)
                    .or(entry(second, rank))
                    .or(given.count)
                    .unwrap_or(0)
            })
            .collect::<Vec<_>>()
    };
    if given.rank_counts.is_some() {
        layout.rank_counts = Some(filled(&given.rank_counts, &given.counts).into());
    }
    if let Some(Counts::Flat(displs)) = &mut layout.displs {
        let counts = filled(&given.counts, &given.rank_counts);
        displs.truncate(ranks);
        let end = displs
            .iter()
            .zip(&counts)
            .map(|(displ, count)| displ.saturating_add(*count))
            .max()
            .unwrap_or(0);
        displs.extend(
            packed(&counts[displs.len()..])
                .iter()
                .map(|displ| displ.saturating_add(end)),
        );
        layout.counts = Some(counts.into());
    }
    fit(&mut layout.rank_datatypes, ranks);
    fit(&mut layout.rank_buffer_lens, ranks);
    fit(&mut layout.rank_buffer_bytes, ranks);
    Some(())
}

/// The receiver takes the sender's type, since that is what the data is.
fn agree_on_type(model: &Model, layout: &mut Layout) {
    let predefined = layout.datatype.is_predefined()
        && layout
            .rank_datatype
            .as_ref()
            .is_some_and(Datatype::is_predefined);
    match layout.rank_datatype.take_if(|_| predefined) {
        Some(sent) if !layout.collective.root_sends() => layout.datatype = sent,
        Some(_) => {}
        None => use_roots_type(model, layout),
    }
}

fn use_roots_type(model: &Model, layout: &mut Layout) {
    (
        layout.rank_datatype,
        layout.rank_datatypes,
        layout.rank_counts,
        layout.rank_displs,
    ) = (None, None, None, None);
    if model.root_shape().element.is_none()
        && let Some(lens) = layout.rank_buffer_lens.take()
    {
        let bytes = lens
            .iter()
            .enumerate()
            .map(|(rank, len)| len.saturating_mul(model.rank_shape(rank).unit() as u64));
        layout.rank_buffer_bytes = Some(bytes.collect());
    }
}

/// Makes every rank pass what the root expects.
pub(super) fn follow_root<'m>(model: &'m Model) -> impl Fn(&mut Layout) + 'm {
    move |layout| {
        let matching = |rank, root| {
            converted(
                model.transfer(rank, root).root_count,
                model.root_shape(),
                model.rank_shape(rank),
            )
        };
        let table = (0..model.ranks)
            .map(|rank| (0..model.roots).map(|root| matching(rank, root)).collect())
            .collect::<Option<Vec<Vec<i64>>>>();
        match table {
            None => use_roots_type(model, layout),
            Some(table) if layout.collective == Collective::Alltoallv => {
                layout.rank_counts = Some(table.into());
                repack(&layout.rank_counts, &mut layout.rank_displs);
            }
            Some(table) => layout.rank_counts = Some(table.concat().into()),
        }
    }
}

/// The receiver takes the sender's counts, unless they were never stated.
fn agree_on_counts(model: &Model, layout: &mut Layout) {
    if layout.collective == Collective::Alltoallv && model.in_place(0) {
        let counts = rows(&layout.counts);
        let larger =
            |(a, b): (&Vec<i64>, Vec<i64>)| a.iter().zip(b).map(|(a, b)| b.max(*a)).collect();
        let symmetric = counts.iter().zip(transposed(counts)).map(larger).collect();
        return set_rows(&mut layout.counts, symmetric);
    }
    let stated = !layout.collective.root_sends() && layout.rank_counts.is_some();
    match matching_counts(model).filter(|_| stated) {
        Some(sent) if layout.collective.is_v() => {
            let was_packed = rows(&layout.counts)
                .iter()
                .zip(rows(&layout.displs))
                .all(|(counts, displs)| packed(counts) == *displs);
            set_rows(&mut layout.counts, sent);
            if was_packed {
                repack(&layout.counts, &mut layout.displs);
            }
        }
        Some(sent) if sent[0].iter().all(|&count| count == sent[0][0]) => {
            layout.count = Some(sent[0][0])
        }
        Some(mut sent) if let Some(varying) = v_form(model) => {
            use_v_form(varying, sent.remove(0), layout)
        }
        _ => follow_root(model)(layout),
    }
}

/// The operation that lets each rank send an amount of its own.
fn v_form(model: &Model) -> Option<Collective> {
    match model.layout.collective {
        Collective::Gather => Some(Collective::Gatherv),
        Collective::Allgather => Some(Collective::Allgatherv),
        Collective::Alltoall if model.ranks.pow(2) <= MAX_ENTRIES => Some(Collective::Alltoallv),
        _ => None,
    }
}

/// Makes room for all that each rank sends, where one count for all would drop some of it.
fn use_v_form(collective: Collective, sent: Vec<i64>, layout: &mut Layout) {
    (layout.collective, layout.count, layout.ranks) = (collective, None, None);
    let (displs, ranks) = (packed(&sent), sent.len());
    if collective == Collective::Alltoallv {
        let to_each = values(&layout.rank_counts).map(|count| vec![count; ranks]);
        layout.rank_counts = Some(to_each.collect::<Vec<_>>().into());
        layout.rank_displs = layout.rank_counts.clone();
        repack(&layout.rank_counts, &mut layout.rank_displs);
        layout.counts = Some(vec![sent; ranks].into());
        layout.displs = Some(vec![displs; ranks].into());
    } else {
        (layout.counts, layout.displs) = (Some(sent.into()), Some(displs.into()));
    }
}

/// A type with the same signature whose items never share a byte.
fn separated(shape: &Shape) -> Option<Datatype> {
    let one = Side {
        buffer: crate::Buffer::Root(Rank(0)),
        shape,
        blocks: Blocks::Even {
            blocks: 1,
            count: 1,
        },
        owner: None,
        allocation: None,
        written: true,
    };
    if collisions(&one, &mut Budget::for_blocks(0))
        .ok()?
        .is_empty()
    {
        let of = match shape.datatype {
            Datatype::Resized { of, .. } => of.clone(),
            other => Box::new(other.clone()),
        };
        return Some(Datatype::Resized {
            lb: shape.measure.true_lb,
            extent: shape.measure.true_extent,
            of,
        });
    }
    let of = shape.element.clone()?.datatype;
    Some(Datatype::Contiguous {
        count: shape.measure.size / of.measure().ok()?.size,
        of: Box::new(of),
    })
}

fn separate_own(model: &Model, layout: &mut Layout) -> Option<()> {
    let budget = &mut Budget::for_blocks(model.ranks);
    let mut mended = |rank: usize| {
        let side = model.rank_side(rank);
        if collisions(&side, budget).ok()?.is_empty() {
            Some(None)
        } else {
            separated(side.shape).map(Some)
        }
    };
    for rank in (0..model.ranks).filter(|&rank| !model.in_place(rank)) {
        match (mended(rank)?, &mut layout.rank_datatypes) {
            (None, _) => {}
            (Some(datatype), Some(each)) => each[rank] = datatype,
            (Some(datatype), None) => {
                layout.rank_datatype = Some(datatype);
                break;
            }
        }
    }
    Some(())
}

fn grow(size: &mut u64, bytes: i128, unit: i128) -> Option<()> {
    *size = (*size).max(div_ceil(bytes.max(0), unit).try_into().ok()?);
    Some(())
}

fn grow_root(model: &Model, layout: &mut Layout) -> Option<()> {
    let offset = i128::from(layout.buffer_offset_bytes);
    let lowest = model
        .root_sides()
        .filter_map(|side| side.hull())
        .map(|hull| hull.0)
        .min()?;
    let (extent, unit) = (model.root_shape().extent(), model.root_shape().unit());
    if lowest < -offset {
        if layout.displs.is_some() && extent > 0 {
            let shift = i64::try_from(div_ceil(-offset - lowest, extent)).ok()?;
            each_value(&mut layout.displs, |displ| displ.saturating_add(shift));
        } else {
            layout.buffer_offset_bytes = (-lowest).try_into().ok()?;
        }
        return Some(());
    }
    for (index, side) in model.root_sides().enumerate() {
        let needed = side.hull().map_or(0, |hull| hull.1 + offset);
        match (&mut layout.buffer_lens, &mut layout.buffer_len) {
            (Some(lens), _) => grow(&mut lens[index], needed, unit)?,
            (_, Some(len)) => grow(len, needed, unit)?,
            _ => grow(layout.buffer_bytes.as_mut()?, needed, 1)?,
        }
    }
    Some(())
}

fn grow_own(model: &Model, layout: &mut Layout) -> Option<()> {
    for side in model.rank_sides() {
        let ((start, end), rank) = (side.hull().unwrap_or_default(), side.owner?.index());
        if start < 0 {
            repack(&layout.rank_counts, &mut layout.rank_displs);
            return Some(());
        }
        match &mut layout.rank_buffer_lens {
            Some(lens) => grow(&mut lens[rank], end, side.shape.unit())?,
            None => grow(&mut layout.rank_buffer_bytes.as_mut()?[rank], end, 1)?,
        }
    }
    Some(())
}
