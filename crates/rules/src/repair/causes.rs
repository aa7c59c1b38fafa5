//! The recurring mistakes: for each, its pattern and the layout that its author meant.

use super::arrays::{Arrays, converted, each_value, matching_counts, set_rows, values};
use crate::model::{Model, packed, rows};
use crate::{Cause, Counts, Layout};
use mpi_model::{Collective, Datatype};

pub(super) struct Guess {
    pub cause: Cause,
    pub layout: Layout,
    pub remedy: String,
}

/// Likeliest first: a pattern that is hard to meet by chance goes before a loose one.
pub(super) fn guesses<'m>(model: &'m Model) -> impl Iterator<Item = Guess> + 'm {
    let causes: [fn(&Model) -> Vec<Guess>; 8] = [
        wide_array,
        wrapped,
        count_is_total,
        one_based,
        inclusive_scan,
        counts_in_bytes,
        displs_in_bytes,
        not_resized,
    ];
    causes.into_iter().flat_map(move |cause| cause(model))
}

fn guess(
    model: &Model,
    cause: Cause,
    remedy: impl Into<String>,
    undo: impl FnOnce(&mut Layout),
) -> Guess {
    let mut layout = model.layout.clone();
    undo(&mut layout);
    Guess {
        cause,
        layout,
        remedy: remedy.into(),
    }
}

fn wide_array(model: &Model) -> Vec<Guess> {
    let layout = model.layout;
    let halves = |read: &[i64], meant: &[i64]| {
        read != meant
            && read
                .iter()
                .enumerate()
                .all(|(i, &value)| value == if i % 2 == 0 { meant[i / 2] } else { 0 })
    };
    let remedy = |what: &str| {
        format!(
            "Every other entry of {what} is 0, as when 64-bit integers are read as 32-bit ones. Store them as int."
        )
    };
    let mut found = Vec::new();
    if layout.counts.is_some()
        && layout.rank_counts.is_some()
        && let Some(meant) = matching_counts(model)
    {
        // With two ranks, one zero proves little unless the displacements show it too.
        let convincing = model.ranks > 2 || values(&layout.displs).all(|displ| displ == 0);
        if convincing
            && rows(&layout.counts)
                .iter()
                .zip(&meant)
                .all(|(read, meant)| halves(read, meant))
        {
            found.push(guess(model, Cause::WideArray, remedy("counts"), |layout| {
                set_rows(&mut layout.counts, meant);
                Arrays::Root.repack(layout);
            }));
        }
    }
    if model.ranks > 2
        && Arrays::Root.every_row(layout, |counts, displs| halves(displs, &packed(counts)))
    {
        found.push(guess(model, Cause::WideArray, remedy("displs"), |layout| {
            Arrays::Root.repack(layout)
        }));
    }
    found
}

fn wrapped(model: &Model) -> Vec<Guess> {
    const LAP: i64 = 1 << 32;
    // A slightly negative count is far likelier to be a subtraction gone wrong.
    let lapped = |count: i64| (i32::MIN.into()..-(1 << 20)).contains(&count);
    let unwrap = |count: i64| if lapped(count) { count + LAP } else { count };
    let layout = model.layout;
    let counts_wrapped = values(&layout.counts)
        .chain(values(&layout.rank_counts))
        .chain(layout.count)
        .any(lapped);
    let falls = |pair: &[i64]| {
        pair[0] >= 0 && pair[1] < 0 && (pair[1] as i32).wrapping_sub(pair[0] as i32) >= 0
    };
    let narrow = values(&layout.displs)
        .chain(values(&layout.rank_displs))
        .all(|displ| i32::try_from(displ).is_ok());
    let displs_wrapped = rows(&layout.displs)
        .iter()
        .chain(rows(&layout.rank_displs))
        .any(|row| row.windows(2).any(falls));
    if !(counts_wrapped || narrow && displs_wrapped) {
        return Vec::new();
    }
    let remedy = format!(
        "A number passed 2147483647 in a 32-bit variable and wrapped. Compute it in 64 bits and call {}_c, or count in a larger datatype.",
        layout.collective.mpi_name()
    );
    vec![guess(model, Cause::Wrapped32Bit, remedy, |layout| {
        layout.large_count = true;
        layout.count = layout.count.map(unwrap);
        each_value(&mut layout.counts, unwrap);
        each_value(&mut layout.rank_counts, unwrap);
        let rows = [&mut layout.displs, &mut layout.rank_displs]
            .into_iter()
            .flatten()
            .flat_map(Counts::rows_mut);
        for row in rows.filter(|_| narrow) {
            for i in 1..row.len() {
                row[i] = row[i - 1] + (row[i] - row[i - 1]).rem_euclid(LAP);
            }
        }
    })]
}

fn count_is_total(model: &Model) -> Vec<Guess> {
    let (layout, ranks) = (model.layout, model.ranks as i64);
    let collective = layout.collective;
    if ranks < 2 || model.roots > 1 || collective.is_reduction() || collective == Collective::Bcast
    {
        return Vec::new();
    }
    let found = |remedy: &str, undo: &dyn Fn(&mut Layout)| {
        vec![guess(
            model,
            Cause::CountIsTotal,
            format!(
                "The count is the total for all ranks, where MPI takes the amount per rank. {remedy}"
            ),
            undo,
        )]
    };
    let Some(own) = matching_counts(model).and_then(|mut rows| rows.pop()) else {
        return Vec::new();
    };
    let Some(count) = layout.count else {
        let total = |counts: &[i64]| counts.iter().map(|&count| i128::from(count)).sum::<i128>();
        let counts = &rows(&layout.counts)[0];
        let (own_total, roots_total) = (total(&own), total(counts));
        return if counts.iter().all(|&count| i128::from(count) == own_total) {
            found("Give each rank's own amount in counts.", &|layout| {
                layout.counts = Some(own.clone().into());
                Arrays::Root.repack(layout);
            })
        } else if own.iter().all(|&count| i128::from(count) == roots_total) {
            found(
                "Let each rank pass its own entry of counts.",
                &super::remedies::follow_root(model),
            )
        } else {
            Vec::new()
        };
    };
    let mut passed = (0..model.ranks)
        .filter(|&rank| !model.in_place(rank))
        .map(|rank| own[rank]);
    let each = passed.next().unwrap_or(count);
    if count <= 0 || passed.any(|other| other != each) {
        return Vec::new();
    }
    let divide_own =
        |layout: &mut Layout| each_value(&mut layout.rank_counts, |count| count / ranks);
    let share = format!("Pass {}.", count / ranks);
    if each.checked_mul(ranks) == Some(count) {
        return found(&share, &|layout| layout.count = Some(each));
    }
    if count.checked_mul(ranks) == Some(each) {
        return found(
            &format!("Pass {}.", model.transfer(0, 0).rank_count / ranks),
            &divide_own,
        );
    }
    // The sides agree, so the only sign is a buffer that holds exactly one rank's count. If each rank
    // really holds that much, it is the root's buffer that is short.
    let side = model.root_side(0);
    let one_block = side
        .allocation
        .is_some_and(|(_, end)| end == i128::from(count) * side.shape.extent());
    if each == count && count % ranks == 0 && one_block && !ranks_hold_their_counts(model) {
        let remedy = format!(
            "{share} If each rank really has {count}, allocate room for {ranks} times that."
        );
        return found(&remedy, &|layout| {
            layout.count = Some(count / ranks);
            divide_own(layout);
        });
    }
    Vec::new()
}

fn one_based(model: &Model) -> Vec<Guess> {
    let from_one = |arrays: Arrays| {
        arrays
            .of(model.layout)
            .1
            .iter()
            .all(|row| row.iter().min() == Some(&1))
    };
    let remedy = "The displacements start at 1, but MPI counts from 0, in Fortran too. Subtract 1 from each.";
    let undo = |choice: Vec<Arrays>| {
        guess(model, Cause::OneBased, remedy, |layout| {
            choice
                .iter()
                .for_each(|arrays| each_value(arrays.displs(layout), |displ| displ - 1))
        })
    };
    // An inclusive scan whose first count is 1 also starts at 1.
    let scanned = |arrays: Arrays| {
        is_inclusive(model, arrays)
            && arrays
                .of(model.layout)
                .0
                .iter()
                .flatten()
                .any(|&count| count != 1)
    };
    Arrays::choices(model, |arrays| from_one(arrays) && !scanned(arrays))
        .into_iter()
        .map(undo)
        .collect()
}

fn is_inclusive(model: &Model, arrays: Arrays) -> bool {
    arrays.every_row(model.layout, |counts, displs| {
        packed(counts)
            .iter()
            .zip(counts)
            .zip(displs)
            .all(|((start, count), displ)| start.saturating_add(*count) == *displ)
    })
}

fn inclusive_scan(model: &Model) -> Vec<Guess> {
    let remedy = "Each displacement includes the rank's own count. Sum only the counts before it, so that the first is 0.";
    let undo = |choice: Vec<Arrays>| {
        guess(model, Cause::InclusiveScan, remedy, |layout| {
            choice.iter().for_each(|arrays| arrays.repack(layout))
        })
    };
    Arrays::choices(model, |arrays| is_inclusive(model, arrays))
        .into_iter()
        .map(undo)
        .collect()
}

fn counts_in_bytes(model: &Model) -> Vec<Guess> {
    let (layout, size) = (model.layout, model.root_shape().measure.size);
    let own_size = model.rank_shape(0).measure.size;
    let remedy = |size| {
        format!(
            "The counts are in bytes, where MPI takes items of the datatype. Divide them by {size}."
        )
    };
    let multiples = |size: i64, mut values: Box<dyn Iterator<Item = i64> + '_>| {
        size > 1 && values.all(|value| value % size == 0)
    };
    let roots = multiples(size, Box::new(values(&layout.counts).chain(layout.count)));
    let owns =
        layout.rank_counts.is_some() && multiples(own_size, Box::new(values(&layout.rank_counts)));
    let divide_own = |layout: &mut Layout, displs_too: bool| {
        each_value(&mut layout.rank_counts, |count| count / own_size);
        each_value(&mut layout.rank_displs, |displ| {
            if displs_too { displ / own_size } else { displ }
        });
    };
    let mut found = Vec::new();
    for (root, own, displs_too) in [
        (false, true, true),
        (false, true, false),
        (true, false, true),
        (true, false, false),
        (true, true, true),
        (true, true, false),
    ] {
        let displs = if root {
            (size, &layout.displs)
        } else {
            (own_size, &layout.rank_displs)
        };
        if root && !roots
            || own && !owns
            || displs_too
                && (displs.1.is_none() || !multiples(displs.0, Box::new(values(displs.1))))
        {
            continue;
        }
        let mut remedy = remedy(displs.0);
        if displs_too {
            remedy = remedy.replace("The counts", "The counts and displacements");
        }
        let candidate = guess(model, Cause::CountsInBytes, remedy, |layout| {
            if root {
                layout.count = layout.count.map(|count| count / size);
                each_value(&mut layout.counts, |count| count / size);
                each_value(&mut layout.displs, |displ| {
                    if displs_too { displ / size } else { displ }
                });
            }
            if own {
                divide_own(layout, displs_too);
            }
        });
        // Smaller counts fit any buffer, so that alone is no evidence.
        let one_side = layout.rank_counts.is_some() && root != own;
        if Model::new(&candidate.layout).is_ok_and(|meant| {
            if one_side {
                sides_agree(&meant)
            } else {
                fills_its_buffer(&meant) && !ranks_hold_their_counts(model)
            }
        }) {
            found.push(candidate);
        }
    }
    found
}

/// Each rank's own buffer is known to be large enough, which speaks for its count.
fn ranks_hold_their_counts(model: &Model) -> bool {
    model.rank_sides().all(|side| {
        side.allocation
            .is_some_and(|(_, end)| side.hull().is_none_or(|hull| hull.1 <= end))
    })
}

fn sides_agree(model: &Model) -> bool {
    model.transfers().all(|t| {
        converted(t.rank_count, model.sent_shape(t.rank), model.root_shape()) == Some(t.root_count)
    })
}

/// The blocks cover the largest allocation exactly or, where none is given, lie end to end.
fn fills_its_buffer(model: &Model) -> bool {
    model.root_sides().any(|side| {
        let needed = side.filled().map(|block| block.count).sum::<i128>() * side.shape.extent();
        match side.allocation {
            Some((_, end)) => needed == end,
            None => side.len() > 1 && side.hull() == Some((0, needed)),
        }
    })
}

fn displs_in_bytes(model: &Model) -> Vec<Guess> {
    let mut found = Vec::new();
    let shape = |arrays| match arrays {
        Arrays::Root => model.root_shape(),
        Arrays::Send => model.rank_shape(0),
    };
    let divisible = |arrays: Arrays| {
        let extent = shape(arrays).measure.extent;
        extent > 1
            && arrays
                .of(model.layout)
                .1
                .iter()
                .flatten()
                .all(|displ| displ % extent == 0)
    };
    for choice in Arrays::choices(model, divisible) {
        let first = shape(choice[0]);
        let remedy = format!(
            "The displacements are in bytes, where MPI takes extents of the datatype. Divide them by {}.",
            first.extent()
        );
        let candidate = guess(model, Cause::DisplsInBytes, remedy, |layout| {
            for &arrays in &choice {
                each_value(arrays.displs(layout), |displ| {
                    displ / shape(arrays).measure.extent
                });
            }
        });
        if Model::new(&candidate.layout).is_ok_and(|meant| nearer_to_allocation(&meant, model)) {
            found.push(candidate);
        }
    }
    found
}

/// Whether the buffers were more likely sized for `meant` than, a little short, for `given`.
fn nearer_to_allocation(meant: &Model, given: &Model) -> bool {
    let distance = |model: &Model| {
        let ends = model
            .root_sides()
            .chain(model.rank_sides())
            .filter_map(|side| Some((side.allocation?.1 as f64, side.hull()?.1 as f64)));
        ends.map(|(has, needs)| (has.max(1.0) / needs.max(1.0)).ln().abs())
            .sum::<f64>()
    };
    distance(meant) <= distance(given)
}

fn not_resized(model: &Model) -> Vec<Guess> {
    let layout = model.layout;
    let mut found = Vec::new();
    for (index, shape) in model
        .shapes
        .iter()
        .enumerate()
        .take(if layout.rank_datatype.is_some() { 2 } else { 1 })
    {
        let holes = shape.size() < shape.measure.true_extent.into() && shape.element.is_some();
        if !holes
            || shape.datatype.is_predefined()
            || matches!(shape.datatype, Datatype::Resized { .. })
        {
            continue;
        }
        let mut extents = vec![shape.footprint[0].len, shape.unit()];
        extents.dedup();
        for extent in extents {
            let remedy = format!(
                "The {} type's extent is {} bytes, so each item starts that far after the last. Give it an extent of {extent} with MPI_Type_create_resized.",
                shape.datatype.name(),
                shape.extent()
            );
            let candidate = guess(model, Cause::NotResized, remedy, |layout| {
                let resized = Datatype::Resized {
                    lb: 0,
                    extent: extent as i64,
                    of: Box::new(shape.datatype.clone()),
                };
                if index > 0 {
                    layout.rank_datatype = Some(resized);
                    return;
                }
                if layout.rank_datatype.is_none()
                    && layout.rank_datatypes.is_none()
                    && model.rank_side(0).allocation.is_some()
                {
                    layout.rank_datatype = Some(shape.datatype.clone());
                }
                layout.datatype = resized;
            });
            if Model::new(&candidate.layout).is_ok_and(|meant| nearer_to_allocation(&meant, model))
            {
                found.push(candidate);
            }
        }
    }
    found
}
