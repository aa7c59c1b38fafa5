//! Counts messages: between each pair of processes, and by size at each site.

use std::cell::Cell;

use mpi_model::{Bytes, CommId, ProcessId};
use rustc_hash::FxHashMap;

use crate::{Pair, SizeClass};

/// One site's messages, by the number of bits in their size.
pub struct Sizes([Cell<u64>; 64]);

impl Default for Sizes {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Cell::new(0)))
    }
}

impl Sizes {
    pub fn count(&self, Bytes(bytes): Bytes) {
        self.0[(i64::BITS - bytes.max(0).leading_zeros()) as usize].update(|messages| messages + 1);
    }

    pub fn classes(&self) -> Vec<SizeClass> {
        let used = (0..)
            .zip(&self.0)
            .filter(|(_, messages)| messages.get() > 0);
        let class = |(bits, messages): (u32, &Cell<u64>)| SizeClass {
            least_bytes: (1 << bits) / 2,
            most_bytes: (1 << bits) - 1,
            messages: messages.get(),
        };
        used.map(class).collect()
    }
}

/// Messages, and their bytes.
type Totals = [u64; 2];

fn add(totals: &mut Totals, more: Totals) {
    *totals = std::array::from_fn(|index| totals[index].saturating_add(more[index]));
}

/// A member of a communicator, by its index.
type Member = (CommId, usize);

#[derive(Default)]
pub struct Pairs {
    known: FxHashMap<(ProcessId, ProcessId), Totals>,
    /// By sender: messages to a member whose own log has not yet said who it is.
    waiting: FxHashMap<Member, FxHashMap<ProcessId, Totals>>,
}

impl Pairs {
    pub fn count(&mut self, from: ProcessId, to: Result<ProcessId, Member>, Bytes(bytes): Bytes) {
        let totals = match to {
            Ok(to) => self.known.entry((from, to)).or_default(),
            Err(member) => self
                .waiting
                .entry(member)
                .or_default()
                .entry(from)
                .or_default(),
        };
        add(totals, [1, bytes.max(0) as u64]);
    }

    pub fn identify(&mut self, member: Member, process: ProcessId) {
        for (from, totals) in self.waiting.remove(&member).unwrap_or_default() {
            add(self.known.entry((from, process)).or_default(), totals);
        }
    }

    /// In order of sender, then of destination.
    pub fn all(&self) -> Vec<Pair> {
        let mut all = Vec::from_iter(&self.known);
        all.sort_unstable();
        let pair = |(&(from, to), &[messages, bytes]): (&(ProcessId, ProcessId), &Totals)| Pair {
            from: from.rank.0,
            to: to.rank.0,
            messages,
            bytes,
            from_world: from.world.0,
            to_world: to.world.0,
        };
        all.into_iter().map(pair).collect()
    }
}
