//! Refuses a layout whose fields do not describe a call, and works out how many ranks it has.

use crate::limits::{MAX_ENTRIES, MAX_RANKS};
use crate::{Counts, Layout};
use mpi_model::{Collective, LayoutError, ReduceOp};

/// An array whose length is not the number of ranks.
pub struct WrongLength {
    pub field: String,
    pub len: usize,
    pub expected: usize,
}

pub(super) struct Group {
    /// Ranks with a side of their own.
    pub ranks: usize,
    /// Buffers that `counts` describes: one, but in `alltoallv`.
    pub roots: usize,
    pub wrong_lengths: Vec<WrongLength>,
}

pub(super) fn validate(layout: &Layout) -> Result<Group, LayoutError> {
    fields(layout)?;
    let matrix = layout.collective == Collective::Alltoallv;
    let arrays = [
        ("counts", &layout.counts),
        ("displs", &layout.displs),
        ("rank_counts", &layout.rank_counts),
        ("rank_displs", &layout.rank_displs),
    ];
    // Each array's name, its row if it is one, its length, and whether it has an entry per root.
    let mut lengths = Vec::new();
    for (field, array) in arrays {
        let Some(array) = array else { continue };
        let per_root = matrix && !field.starts_with("rank_");
        match (array, matrix) {
            (Counts::Flat(values), false) => lengths.push((field, None, values.len(), false)),
            (Counts::PerRank(rows), true)
                if rows.len().max(rows.iter().map(Vec::len).sum()) > MAX_ENTRIES =>
            {
                return Err(LayoutError::too_large(
                    field,
                    format!("It may hold {MAX_ENTRIES} numbers in all. Try fewer ranks."),
                ));
            }
            (Counts::PerRank(rows), true) => {
                lengths.push((field, None, rows.len(), per_root));
                lengths.extend(
                    rows.iter()
                        .enumerate()
                        .map(|(i, row)| (field, Some(i), row.len(), !per_root)),
                );
            }
            (_, true) => {
                return Err(LayoutError::invalid(
                    field,
                    "alltoallv takes one array per rank, such as [[1, 2], [3, 4]].",
                ));
            }
            (_, false) => {
                return Err(LayoutError::invalid(
                    field,
                    "Give one number per rank, such as [1, 2, 3].",
                ));
            }
        }
    }
    let others = [
        (
            "rank_datatypes",
            layout.rank_datatypes.as_ref().map(Vec::len),
            false,
        ),
        (
            "rank_buffer_lens",
            layout.rank_buffer_lens.as_ref().map(Vec::len),
            false,
        ),
        (
            "rank_buffer_bytes",
            layout.rank_buffer_bytes.as_ref().map(Vec::len),
            false,
        ),
        (
            "buffer_lens",
            layout.buffer_lens.as_ref().map(Vec::len),
            true,
        ),
    ];
    lengths.extend(
        others
            .into_iter()
            .filter_map(|(field, len, per_root)| Some((field, None, len?, per_root))),
    );

    let stated = layout
        .ranks
        .map(|ranks| ("ranks", None, ranks as usize, false));
    if let Some((field, _, len, _)) = lengths
        .iter()
        .chain(&stated)
        .find(|entry| entry.2 > MAX_RANKS)
    {
        return Err(LayoutError::too_large(
            *field,
            format!("That is {len} ranks, and a layout may have {MAX_RANKS}. Try a smaller run."),
        ));
    }
    // The two groups of an intercommunicator may differ in size.
    let longest = |per_root: bool| {
        let same_group = lengths
            .iter()
            .filter(|entry| !layout.inter || entry.3 == per_root);
        same_group.map(|entry| entry.2).max().unwrap_or(0)
    };
    let ranks = layout.ranks.map_or(longest(false), |ranks| ranks as usize);
    if ranks == 0 {
        let field = if layout.ranks.is_some() {
            "ranks"
        } else {
            "counts"
        };
        return Err(LayoutError::invalid(
            field,
            "A call needs at least one rank.",
        ));
    }
    let roots = match (matrix, layout.inter) {
        (false, _) => 1,
        (true, false) => ranks,
        (true, true) => longest(true),
    };
    let wrong = lengths.iter().filter_map(|&(field, row, len, per_root)| {
        let expected = if per_root { roots } else { ranks };
        (len != expected).then(|| {
            let field = row.map_or_else(|| field.to_owned(), |row| format!("{field}[{row}]"));
            WrongLength {
                field,
                len,
                expected,
            }
        })
    });
    Ok(Group {
        ranks,
        roots,
        wrong_lengths: wrong.collect(),
    })
}

fn fields(layout: &Layout) -> Result<(), LayoutError> {
    let (name, v) = (layout.collective, layout.collective.is_v());
    let takes = if v {
        "`counts` and `displs`, with an entry per rank"
    } else {
        "`count` and `ranks`"
    };
    let sizing = [
        ("counts", layout.counts.is_some(), v),
        ("displs", layout.displs.is_some(), v),
        ("count", layout.count.is_some(), !v),
    ];
    for (field, given, wanted) in sizing {
        if given && !wanted {
            return Err(LayoutError::invalid(
                field,
                format!("{name} has no such argument. Give {takes}."),
            ));
        }
    }
    for (field, given, wanted) in sizing
        .into_iter()
        .chain([("ranks", layout.ranks.is_some(), !v)])
    {
        if wanted && !given {
            return Err(LayoutError::invalid(
                field,
                format!("It is missing: {name} takes {takes}."),
            ));
        }
    }
    let matrix = name == Collective::Alltoallv;
    let misplaced = [
        (
            "rank_displs",
            layout.rank_displs.is_some() && !matrix,
            "Only alltoallv has send displacements. Remove it.",
        ),
        (
            "buffer_lens",
            layout.buffer_lens.is_some() && !matrix,
            "Only alltoallv takes this. Give `buffer_len`.",
        ),
        (
            "reduce_op",
            layout.reduce_op.is_some_and(|op| op != ReduceOp::Sum) && !name.is_reduction(),
            "Only reduce and allreduce take an operation. Remove it.",
        ),
        (
            "buffer_bytes",
            layout.buffer_bytes.is_some() && layout.buffer_len.is_some(),
            "Give this or `buffer_len`, not both.",
        ),
        (
            "buffer_lens",
            layout.buffer_lens.is_some() && layout.buffer_len.or(layout.buffer_bytes).is_some(),
            "Give this or one size for all ranks, not both.",
        ),
        (
            "rank_datatypes",
            layout.rank_datatypes.is_some() && layout.rank_datatype.is_some(),
            "Give this or `rank_datatype`, not both.",
        ),
        (
            "rank_buffer_bytes",
            layout.rank_buffer_bytes.is_some() && layout.rank_buffer_lens.is_some(),
            "Give this or `rank_buffer_lens`, not both.",
        ),
    ];
    match misplaced.into_iter().find(|entry| entry.1) {
        Some((field, _, remedy)) => Err(LayoutError::invalid(field, remedy)),
        None => Ok(()),
    }
}
