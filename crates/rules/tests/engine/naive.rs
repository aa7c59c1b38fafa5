//! A model that lists every byte. It shares only the extents with the engine, and those are
//! compared with the MPI library's in the worker's tests.

use std::collections::{BTreeMap, BTreeSet};

use gatherboard_rules::Layout;
use mpi_model::{Collective, Datatype, Order, Primitive};

pub type Entries = Vec<(i64, Primitive)>;

fn extent(datatype: &Datatype) -> i64 {
    datatype.measure().unwrap().extent
}

/// The type map of `count` items, the first `at` bytes from the pointer.
pub fn items(datatype: &Datatype, at: i64, count: i64) -> Entries {
    let (one, extent) = (typemap(datatype), extent(datatype));
    (0..count)
        .flat_map(|item| {
            one.iter()
                .map(move |&(offset, primitive)| (at + item * extent + offset, primitive))
        })
        .collect()
}

fn typemap(datatype: &Datatype) -> Entries {
    match datatype {
        Datatype::Primitive(primitive) => vec![(0, *primitive)],
        Datatype::Pair(pair) => vec![
            (0, pair.parts()[0]),
            (pair.index_offset() as i64, pair.parts()[1]),
        ],
        Datatype::Contiguous { count, of } => items(of, 0, *count),
        Datatype::Vector {
            count,
            blocklength,
            stride,
            of,
        } => (0..*count)
            .flat_map(|i| items(of, i * stride * extent(of), *blocklength))
            .collect(),
        Datatype::Hvector {
            count,
            blocklength,
            stride_bytes,
            of,
        } => (0..*count)
            .flat_map(|i| items(of, i * stride_bytes, *blocklength))
            .collect(),
        Datatype::Indexed {
            blocklengths,
            displs,
            of,
        } => blocklengths
            .iter()
            .zip(displs)
            .flat_map(|(n, at)| items(of, at * extent(of), *n))
            .collect(),
        Datatype::Hindexed {
            blocklengths,
            offsets,
            of,
        } => blocklengths
            .iter()
            .zip(offsets)
            .flat_map(|(n, at)| items(of, *at, *n))
            .collect(),
        Datatype::Struct { fields } => fields
            .iter()
            .flat_map(|field| items(&field.of, field.offset, field.count))
            .collect(),
        Datatype::Resized { of, .. } => typemap(of),
        Datatype::Subarray {
            sizes,
            subsizes,
            starts,
            order,
            of,
        } => {
            let mut axes: Vec<usize> = (0..sizes.len()).collect();
            if *order == Order::C {
                axes.reverse();
            }
            let chosen = |mut cell: i64| {
                axes.iter().all(|&axis| {
                    let index = cell % sizes[axis];
                    cell /= sizes[axis];
                    (starts[axis]..starts[axis] + subsizes[axis]).contains(&index)
                })
            };
            (0..sizes.iter().product())
                .filter(|&cell| chosen(cell))
                .flat_map(|cell| items(of, cell * extent(of), 1))
                .collect()
        }
    }
}

/// The ranks that touch each byte of one buffer, once for each touch.
pub type Touches = BTreeMap<i64, Vec<u32>>;

fn touch(buffer: &mut Touches, entries: &Entries, rank: usize) {
    for byte in entries
        .iter()
        .flat_map(|&(at, primitive)| at..at + primitive.size() as i64)
    {
        buffer.entry(byte).or_default().push(rank as u32);
    }
}

#[derive(Default)]
pub struct Judged {
    /// The ranks that break each rule.
    pub broken: BTreeMap<&'static str, BTreeSet<u32>>,
    pub roots: Vec<Touches>,
}

impl Judged {
    fn blame(&mut self, rule: &'static str, ranks: &[u32]) {
        self.broken.entry(rule).or_default().extend(ranks);
    }

    fn inspect(
        &mut self,
        buffer: &Touches,
        allocation: Option<std::ops::Range<i64>>,
        overlap: Option<&'static str>,
    ) {
        for (byte, ranks) in buffer {
            if allocation
                .as_ref()
                .is_some_and(|allocation| !allocation.contains(byte))
            {
                self.blame("buffer-overrun", ranks);
            }
            if let Some(rule) = overlap.filter(|_| ranks.len() > 1) {
                self.blame(rule, ranks);
            }
        }
    }
}

/// For a layout that gives `rank_counts` and `rank_datatypes`, and its sizes in bytes.
pub fn judge(layout: &Layout) -> Judged {
    use Collective::*;
    let collective = layout.collective;
    let types = layout.rank_datatypes.as_ref().unwrap();
    let at = |array: &Option<gatherboard_rules::Counts>, row: usize, column: usize| {
        array.as_ref().unwrap().rows()[row][column]
    };
    let single = matches!(collective, Bcast | Reduce | Allreduce);
    let peers = if collective.is_alltoall() {
        types.len()
    } else {
        1
    };
    let mut judged = Judged::default();
    let mut roots = vec![Touches::new(); peers];
    for (rank, own_type) in types.iter().enumerate() {
        let in_place = layout.in_place && (!collective.has_root() || rank == layout.root as usize);
        let mut own = Touches::new();
        for (peer, root) in roots.iter_mut().enumerate() {
            let (count, displ) = match layout.count {
                Some(count) => (count, if single { 0 } else { count * rank as i64 }),
                None => (
                    at(&layout.counts, peer, rank),
                    at(&layout.displs, peer, rank),
                ),
            };
            let block = items(&layout.datatype, displ * extent(&layout.datatype), count);
            if !single || rank == layout.root as usize {
                touch(root, &block, rank);
            }
            let mine = match collective {
                Alltoallv if in_place => items(&layout.datatype, 0, at(&layout.counts, rank, peer)),
                _ if in_place => continue,
                Alltoallv => items(
                    own_type,
                    at(&layout.rank_displs, rank, peer) * extent(own_type),
                    at(&layout.rank_counts, rank, peer),
                ),
                _ => items(
                    own_type,
                    peer as i64 * at(&layout.rank_counts, 0, rank) * extent(own_type),
                    at(&layout.rank_counts, 0, rank),
                ),
            };
            if !in_place {
                touch(&mut own, &mine, rank);
            }
            let ends = [
                rank as u32,
                if collective == Alltoallv { peer } else { rank } as u32,
            ];
            if mine.iter().zip(&block).any(|(a, b)| a.1 != b.1) {
                judged.blame("type-mismatch", &ends);
            } else if mine.len() != block.len() {
                judged.blame("count-mismatch", &ends);
            }
        }
        let size = layout
            .rank_buffer_bytes
            .as_ref()
            .map(|sizes| 0..sizes[rank] as i64);
        judged.inspect(
            &own,
            size,
            collective.root_sends().then_some("write-overlap"),
        );
    }
    let offset = layout.buffer_offset_bytes as i64;
    let overlap = match collective {
        Bcast => None,
        Scatter | Scatterv => Some("read-overlap"),
        _ => Some("write-overlap"),
    };
    for root in &roots {
        judged.inspect(
            root,
            layout
                .buffer_bytes
                .map(|size| -offset..size as i64 - offset),
            overlap,
        );
    }
    Judged { roots, ..judged }
}
