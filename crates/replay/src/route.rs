//! The way from a block of one buffer to a block of another.

use super::Plan;
use super::values::{Source, Values};
use mpi_model::{Agreement, Collective, Rank, Run};
use rules::geometry::Range;
use rules::model::{Block, Side};

/// Bytes of expected data made at a time: a multiple of every primitive's size.
pub(super) const CHUNK: i128 = 1 << 16;

#[derive(Clone, Copy)]
pub(super) struct End<'a> {
    pub side: Side<'a>,
    pub block: Block,
}

#[derive(Clone, Copy)]
pub(super) struct Route<'a> {
    /// The rank whose delivery it is part of.
    pub rank: Rank,
    pub source: Source,
    pub from: End<'a>,
    pub to: End<'a>,
    /// The data is in place already, and MPI leaves it there.
    pub stays: bool,
}

/// Bytes that are adjacent at both ends.
pub(super) struct Stretch<'a> {
    pub from: Range,
    pub to: Range,
    pub expected: &'a [u8],
    /// The receiver's run that it lies in, and the values before that run.
    pub run: Run,
    pub values_before: i128,
}

pub(super) fn bytes_of(run: Run) -> Range {
    (
        run.offset,
        run.offset + run.values * run.primitive.size() as i128,
    )
}

impl<'a> End<'a> {
    fn new(side: Side<'a>, index: usize) -> Self {
        Self {
            side,
            block: side.block(index.min(side.len() - 1)),
        }
    }

    pub fn reach(&self) -> Range {
        self.side.reach(self.block)
    }

    pub fn bytes(&self) -> i128 {
        self.block.count * self.side.shape.size()
    }

    pub fn runs(&self) -> impl Iterator<Item = Run> + use<'a> {
        let shape = self.side.shape;
        shape.typemap.runs(
            self.block.displ * shape.extent(),
            self.block.count,
            shape.extent(),
        )
    }

    /// The runs, none longer than `CHUNK`.
    pub fn chunks(&self) -> impl Iterator<Item = Run> + use<'a> {
        self.runs().flat_map(|run| {
            let size = run.primitive.size() as i128;
            let most = CHUNK / size;
            (0..run.values)
                .step_by(most as usize)
                .map(move |first| Run {
                    offset: run.offset + first * size,
                    values: most.min(run.values - first),
                    ..run
                })
        })
    }
}

impl Route<'_> {
    pub fn types_differ(&self) -> bool {
        let (from, to) = (self.from, self.to);
        let count = |end: End| end.block.count as i64;
        let sent = &from.side.shape.typemap;
        matches!(
            sent.compare(count(from), &to.side.shape.typemap, count(to)),
            Agreement::Types { .. }
        )
    }

    /// Walks both ends together, with what the sender's data should be.
    pub fn follow(&self, values: &Values, mut visit: impl FnMut(Stretch)) {
        let mut targets = self.to.runs();
        let Some(mut run) = targets.next() else {
            return;
        };
        let (mut to, mut values_before, mut data) = (run.offset, 0, Vec::new());
        for chunk in self.from.chunks() {
            let (mut from, end) = bytes_of(chunk);
            data.resize((end - from) as usize, 0);
            values.write(self.source, from, chunk.primitive, &mut data);
            while from < end {
                if to == bytes_of(run).1 {
                    values_before += run.values;
                    let Some(next) = targets.next() else { return };
                    (run, to) = (next, next.offset);
                }
                let len = (end - from).min(bytes_of(run).1 - to);
                let expected = &data[(from - chunk.offset) as usize..][..len as usize];
                visit(Stretch {
                    from: (from, from + len),
                    to: (to, to + len),
                    expected,
                    run,
                    values_before,
                });
                (from, to) = (from + len, to + len);
            }
        }
    }
}

impl Plan<'_> {
    /// The block of a holder's buffer that belongs to a rank.
    pub(super) fn root_end(&self, rank: usize, holder: usize) -> End<'_> {
        End::new(self.model.root_side(holder.min(self.model.roots - 1)), rank)
    }

    /// A rank's own data for a holder: in its own buffer or, in place, in the root's side that it holds.
    pub(super) fn rank_end(&self, rank: usize, holder: usize) -> End<'_> {
        let collective = self.model.layout.collective;
        if self.without_own_side(rank) {
            return if collective.is_alltoall() {
                self.root_end(holder, rank)
            } else {
                self.root_end(rank, holder)
            };
        }
        let mut end = End::new(self.model.rank_side(rank), holder);
        if collective == Collective::Alltoall {
            let count = end.block.count / self.model.ranks as i128;
            end.block = Block {
                index: 0,
                displ: count * holder as i128,
                count,
            };
        }
        end
    }

    pub(super) fn route(&self, rank: usize, holder: usize) -> Route<'_> {
        let (layout, rank_end, root_end) = (
            self.model.layout,
            self.rank_end(rank, holder),
            self.root_end(rank, holder),
        );
        let stays = self.without_own_side(rank) && self.holder(rank) == Some(holder);
        if layout.collective.root_sends() {
            Route {
                rank: Rank::at(rank),
                source: Source::Rank(layout.root.min(self.model.ranks as u32 - 1)),
                from: root_end,
                to: rank_end,
                stays,
            }
        } else {
            Route {
                rank: Rank::at(rank),
                source: Source::Rank(rank as u32),
                from: rank_end,
                to: root_end,
                stays,
            }
        }
    }

    /// What a process sends.
    pub(super) fn outgoing(&self, process: usize) -> Vec<Route<'_>> {
        let collective = self.model.layout.collective;
        if collective.root_sends() {
            let ranks = if collective == Collective::Bcast {
                1
            } else {
                self.model.ranks
            };
            return self
                .holder(process)
                .into_iter()
                .flat_map(|_| (0..ranks).map(|rank| self.route(rank, 0)))
                .collect();
        }
        let holders = if collective.is_alltoall() {
            self.holders()
        } else {
            1
        };
        (0..holders)
            .filter(|_| process < self.model.ranks)
            .map(|holder| self.route(process, holder))
            .collect()
    }

    /// What a process should hold afterwards.
    pub(super) fn incoming(&self, process: usize) -> Vec<Route<'_>> {
        let layout = self.model.layout;
        if layout.collective.root_sends() {
            return (process < self.model.ranks)
                .then(|| self.route(process, 0))
                .into_iter()
                .collect();
        }
        let Some(holder) = self.holder(process) else {
            return Vec::new();
        };
        if layout.collective.is_reduction() {
            let (end, rank) = (
                self.root_end(0, holder),
                Rank::at(if layout.inter { holder } else { process }),
            );
            return vec![Route {
                rank,
                source: Source::Reduced,
                from: end,
                to: end,
                stays: false,
            }];
        }
        (0..self.model.ranks)
            .map(|rank| self.route(rank, holder))
            .collect()
    }
}

impl Plan<'_> {
    pub(super) fn result_ends(&self, slice: usize) -> Vec<End<'_>> {
        let layout = self.layout();
        match layout.collective {
            collective if collective.is_alltoall() => (0..self.ranks())
                .map(|rank| self.root_end(rank, slice))
                .collect(),
            collective
                if collective.is_reduction() && slice != self.process_of(0) % self.ranks() =>
            {
                Vec::new()
            }
            _ => vec![self.route(slice, 0).to],
        }
    }
}
