//! Reads and rewrites a layout's counts and displacements, whether flat or one array per rank.

use crate::model::{Model, Shape, packed, rows};
use crate::{Counts, Layout};

pub(super) fn values(array: &Option<Counts>) -> impl Iterator<Item = i64> {
    rows(array).iter().flatten().copied()
}

pub(super) fn each_value(array: &mut Option<Counts>, change: impl Fn(i64) -> i64) {
    let all = array.iter_mut().flat_map(Counts::rows_mut).flatten();
    all.for_each(|value| *value = change(*value));
}

pub(super) fn repack(counts: &Option<Counts>, displs: &mut Option<Counts>) {
    let targets = displs.iter_mut().flat_map(Counts::rows_mut);
    targets
        .zip(rows(counts))
        .for_each(|(displs, counts)| *displs = packed(counts));
}

/// `count` items of one type, in items of another.
pub(super) fn converted(count: i64, from: &Shape, to: &Shape) -> Option<i64> {
    let bytes = i128::from(count) * from.size();
    match to.size() {
        _ if bytes == 0 => Some(0),
        0 => None,
        size if bytes % size == 0 => (bytes / size).try_into().ok(),
        _ => None,
    }
}

/// The counts that the root would need to match what the ranks pass, a row per root.
pub(super) fn matching_counts(model: &Model) -> Option<Vec<Vec<i64>>> {
    let matching = |rank, root| {
        converted(
            model.transfer(rank, root).rank_count,
            model.sent_shape(rank),
            model.root_shape(),
        )
    };
    (0..model.roots)
        .map(|root| (0..model.ranks).map(|rank| matching(rank, root)).collect())
        .collect()
}

pub(super) fn set_rows(array: &mut Option<Counts>, rows: Vec<Vec<i64>>) {
    array
        .iter_mut()
        .flat_map(Counts::rows_mut)
        .zip(rows)
        .for_each(|(row, new)| *row = new);
}

/// Displacements with their counts: the root's, and the senders' in `alltoallv`.
#[derive(Clone, Copy)]
pub(super) enum Arrays {
    Root,
    Send,
}

impl Arrays {
    /// Each alone and then both, of those that `wrong` holds for.
    pub fn choices(model: &Model, wrong: impl Fn(Self) -> bool) -> Vec<Vec<Self>> {
        let found: Vec<Self> = [Self::Root, Self::Send]
            .into_iter()
            .filter(|arrays| !arrays.of(model.layout).1.is_empty() && wrong(*arrays))
            .collect();
        let both = (found.len() == 2).then(|| found.clone());
        both.into_iter()
            .chain(found.iter().map(|&one| vec![one]))
            .collect()
    }

    pub fn of(self, layout: &Layout) -> (&[Vec<i64>], &[Vec<i64>]) {
        match self {
            Self::Root => (rows(&layout.counts), rows(&layout.displs)),
            Self::Send => (rows(&layout.rank_counts), rows(&layout.rank_displs)),
        }
    }

    pub fn displs(self, layout: &mut Layout) -> &mut Option<Counts> {
        match self {
            Self::Root => &mut layout.displs,
            Self::Send => &mut layout.rank_displs,
        }
    }

    pub fn repack(self, layout: &mut Layout) {
        match self {
            Self::Root => repack(&layout.counts, &mut layout.displs),
            Self::Send => repack(&layout.rank_counts, &mut layout.rank_displs),
        }
    }

    pub fn every_row(self, layout: &Layout, holds: impl Fn(&[i64], &[i64]) -> bool) -> bool {
        let (counts, displs) = self.of(layout);
        !counts.is_empty()
            && counts
                .iter()
                .zip(displs)
                .all(|(counts, displs)| holds(counts, displs))
    }
}
