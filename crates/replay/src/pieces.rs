//! Splits a layout into calls whose counts, displacements and sizes in bytes all fit an `int`.

use super::plan::{Piece, Segment};
use super::route::End;
use super::{Plan, Refusal, ReplayPiece};
use mpi_model::Collective;
use rules::geometry::gcd;

const MAX_PIECES: usize = 10_000;

/// One side's arguments to one call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Arguments {
    /// Bytes to move the pointer on by.
    pub offset: i64,
    /// Where MPI takes a single count, it is the first.
    pub counts: Vec<i32>,
    pub displs: Vec<i32>,
}

/// One process's part in one collective call. A side that it lacks has counts of 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub collective: Collective,
    pub root: Arguments,
    pub own: Arguments,
}

/// The items of an end that a segment covers, as a displacement and a count.
fn items(end: End, segment: Option<&Segment>) -> (i128, i128) {
    let size = end.side.shape.size();
    match segment {
        Some(segment) => (end.block.displ + segment.skip / size, segment.bytes / size),
        None => (end.block.displ, end.block.count),
    }
}

/// The least and greatest displacement in a piece, on each side, in bytes.
#[derive(Clone, Copy, Default)]
struct Spread([Option<(i128, i128)>; 2]);

impl Spread {
    fn with(mut self, ends: [End; 2], segment: &Segment) -> Self {
        for (range, end) in self.0.iter_mut().zip(ends) {
            let at = items(end, Some(segment)).0 * end.side.shape.extent().abs().max(1);
            *range = Some(range.map_or((at, at), |(low, high)| (low.min(at), high.max(at))));
        }
        self
    }

    fn fits(self) -> bool {
        self.0
            .iter()
            .flatten()
            .all(|(low, high)| high - low <= i32::MAX.into())
    }
}

impl Plan<'_> {
    fn is_single_block(&self) -> bool {
        let collective = self.layout().collective;
        collective.is_reduction() || collective == Collective::Bcast
    }

    /// The ranks and holders between which different data passes.
    fn pairs(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let holders = if self.layout().collective.is_alltoall() {
            self.holders()
        } else {
            1
        };
        let ranks = if self.is_single_block() {
            1
        } else {
            self.ranks()
        };
        (0..ranks).flat_map(move |rank| (0..holders).map(move |holder| (rank, holder)))
    }

    pub(super) fn split(&self, limit: i128) -> Result<Vec<Piece>, Refusal> {
        let total = self
            .pairs()
            .map(|(rank, holder)| self.root_end(rank, holder).bytes())
            .sum();
        if total <= limit
            && self
                .report
                .findings
                .iter()
                .all(|finding| finding.rule != rules::Rule::IntOverflow)
            && self.fits_ints()
        {
            return Ok(vec![Piece {
                segments: None,
                bytes: total,
            }]);
        }
        // In place, what goes one way and what comes back must change places in the same call.
        let mirrored = self.layout().collective.is_alltoall() && self.model.in_place(0);
        let (mut pieces, mut spread) = (vec![Piece::default()], Spread::default());
        for (rank, holder) in self
            .pairs()
            .filter(|(rank, holder)| !mirrored || rank <= holder)
        {
            let ends = [self.root_end(rank, holder), self.rank_end(rank, holder)];
            let ways = 1 + i128::from(mirrored && rank != holder);
            let mut segment = Segment {
                rank,
                holder,
                skip: 0,
                bytes: 0,
            };
            while segment.skip < ends[0].bytes() {
                let grain = self.grain(ends)?;
                let piece = pieces.last_mut().expect("there is always an open piece");
                let room = (limit - piece.bytes) / ways / grain * grain;
                let mut wider = spread.with(ends, &segment);
                if mirrored {
                    wider = wider.with([ends[1], ends[0]], &segment);
                }
                if piece.bytes > 0 && (room <= 0 || !wider.fits()) {
                    if pieces.len() == MAX_PIECES {
                        return Err(Refusal(format!(
                            "It would take more than {MAX_PIECES} pieces of {limit} bytes. Raise piece_bytes, or use smaller counts."
                        )));
                    }
                    pieces.push(Piece::default());
                    spread = Spread::default();
                    continue;
                }
                segment.bytes = room.max(grain).min(ends[0].bytes() - segment.skip);
                let back = Segment {
                    rank: holder,
                    holder: rank,
                    ..segment
                };
                piece
                    .segments
                    .get_or_insert_default()
                    .extend(&[segment, back][..ways as usize]);
                piece.bytes += segment.bytes * ways;
                (segment.skip, spread) = (segment.skip + segment.bytes, wider);
            }
        }
        pieces[0].segments.get_or_insert_default();
        Ok(pieces)
    }

    fn fits_ints(&self) -> bool {
        let ends = self
            .pairs()
            .flat_map(|(rank, holder)| [self.root_end(rank, holder), self.rank_end(rank, holder)]);
        ends.flat_map(|end| [end.block.displ, end.block.count])
            .all(|value| i32::try_from(value).is_ok())
    }

    /// The fewest bytes that are whole items to everyone who takes part.
    fn grain(&self, ends: [End; 2]) -> Result<i128, Refusal> {
        let everyone = self.model.shapes.iter().filter(|_| self.is_single_block());
        let sizes = || {
            ends.iter()
                .map(|end| end.side.shape)
                .chain(everyone.clone())
                .map(|shape| shape.size().max(1))
        };
        let grain = sizes().fold(1, |grain: i128, size| {
            (grain / gcd(grain, size))
                .saturating_mul(size)
                .min(ends[0].bytes())
        });
        if sizes().any(|size| grain / size > i32::MAX.into()) {
            return Err(Refusal(format!(
                "The two sides' items line up only every {grain} bytes, so no piece fits an int. Use smaller items."
            )));
        }
        Ok(grain)
    }

    fn collective_of(&self, piece: &Piece) -> Collective {
        match (self.layout().collective, piece.segments.is_some()) {
            (Collective::Gather, true) => Collective::Gatherv,
            (Collective::Scatter, true) => Collective::Scatterv,
            (Collective::Allgather, true) => Collective::Allgatherv,
            (Collective::Alltoall, true) => Collective::Alltoallv,
            (collective, _) => collective,
        }
    }

    /// The calls that a process makes, in order.
    pub fn calls(&self, process: usize) -> impl Iterator<Item = Call> {
        self.pieces.iter().map(move |piece| {
            let single = self.is_single_block();
            let arguments = |ends: &mut dyn Iterator<Item = (End, usize, usize)>| {
                let covered = ends.map(|(end, rank, holder)| {
                    let find = |segments: &Vec<Segment>| {
                        segments
                            .iter()
                            .copied()
                            .find(|s| single || (s.rank, s.holder) == (rank, holder))
                    };
                    let items = match piece.segments.as_ref().map(find) {
                        Some(None) => (0, 0),
                        segment => items(end, segment.flatten().as_ref()),
                    };
                    (items, end.side.shape.extent())
                });
                relative(
                    covered.collect(),
                    piece.segments.is_some(),
                    self.processes(),
                )
            };
            let peers = if self.layout().collective.is_alltoall() {
                self.holders()
            } else {
                1
            };
            // Every holder of an allgather receives the same segments.
            let roots = self.holder(process).into_iter().flat_map(|holder| {
                (0..self.ranks())
                    .map(move |rank| (self.root_end(rank, holder), rank, holder.min(peers - 1)))
            });
            let owns = (0..peers)
                .filter(|_| !self.without_own_side(process))
                .map(|holder| (self.rank_end(process, holder), process, holder));
            Call {
                collective: self.collective_of(piece),
                root: arguments(&mut { roots }),
                own: arguments(&mut { owns }),
            }
        })
    }

    /// The pieces, with the time that each took.
    pub(super) fn describe_pieces(&self, seconds: &[f64]) -> Vec<ReplayPiece> {
        let (size, mut first_item) = (self.model.root_shape().size().max(1), 0);
        let describe = |(piece, &seconds): (&Piece, &f64)| {
            let ranks = || {
                piece
                    .segments
                    .iter()
                    .flatten()
                    .filter(|_| !self.is_single_block())
                    .map(|segment| segment.rank as u32)
            };
            let items = (piece.bytes / size) as u64;
            first_item += items;
            ReplayPiece {
                call: self.collective_of(piece).mpi_name(),
                first_item: first_item - items,
                items,
                bytes: piece.bytes as u64,
                first_rank: ranks().min().unwrap_or(0),
                last_rank: ranks().max().unwrap_or(self.ranks() as u32 - 1),
                seconds,
            }
        };
        self.pieces.iter().zip(seconds).map(describe).collect()
    }
}

/// Arrays of `len` entries. If `rebase`, the pointer moves to the lowest block, so that displacements stay small.
fn relative(blocks: Vec<((i128, i128), i128)>, rebase: bool, len: usize) -> Arguments {
    let filled = blocks.iter().filter(|((_, count), _)| rebase && *count > 0);
    let (base, extent) = filled
        .map(|&((displ, _), extent)| (displ, extent))
        .min()
        .unwrap_or_default();
    let narrow = |value: i128| i32::try_from(value).expect("pieces are cut to fit an int");
    let entry = |&((displ, count), _): &_| {
        (
            narrow(count),
            if rebase && count == 0 {
                0
            } else {
                narrow(displ - base)
            },
        )
    };
    let (counts, displs) = blocks
        .iter()
        .map(entry)
        .chain(std::iter::repeat((0, 0)))
        .take(len)
        .unzip();
    Arguments {
        offset: (base * extent) as i64,
        counts,
        displs,
    }
}
