//! Brings together what the members of one gather sent and what its root collected.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use mpi_model::{CommId, DecodedType, ProcessId, Rank};
use rules::traced::Site;
use rustc_hash::FxHashMap;
use trace_format::capture::{Collected, Digest, Gather};

use crate::analysis::operations::LogId;

/// Gathers that may wait for a member, before the one that has waited longest goes on without it.
const MAX_PENDING: usize = 1 << 17;

#[derive(Clone)]
pub struct Sender {
    pub process: ProcessId,
    pub host: Rc<str>,
    pub sent: Option<Digest>,
}

pub struct Collection {
    pub log: LogId,
    pub root: ProcessId,
    pub site: Rc<Site>,
    pub datatype: Arc<DecodedType>,
    pub record: Collected,
}

/// A collection with the sender of each of its blocks, if that was heard from.
pub struct Paired {
    /// The most gathers that any member had begun, this one included. It orders calls in the same way on every run.
    pub step: u64,
    pub collection: Collection,
    pub senders: Vec<Option<Sender>>,
}

#[derive(Default)]
struct Pending {
    step: u64,
    /// By whether they are of an intercommunicator's second group, and by rank.
    members: FxHashMap<(bool, Rank), Sender>,
    collectors: usize,
    collections: Vec<Collection>,
}

#[derive(Default)]
pub struct Pairing {
    pending: BTreeMap<(u64, CommId), Pending>,
    /// How many gathers each process has begun.
    begun: FxHashMap<LogId, u64>,
}

impl Pending {
    fn pair(self) -> Vec<Paired> {
        let pair = |collection: Collection| {
            let comm = collection.record.gather.comm;
            let group = comm.is_inter() && !comm.second_group;
            let sender = |rank| self.members.get(&(group, Rank::at(rank))).cloned();
            Paired {
                step: self.step,
                senders: (0..collection.record.blocks.len()).map(sender).collect(),
                collection,
            }
        };
        self.collections.into_iter().map(pair).collect()
    }
}

impl Pairing {
    pub fn begun(&self, log: LogId) -> u64 {
        self.begun.get(&log).copied().unwrap_or(0)
    }

    /// No gather that some member has begun, and that is not yet paired, will have a lower step.
    pub fn lowest_step(&self) -> Option<u64> {
        self.pending.values().map(|pending| pending.step).min()
    }

    /// Gives the collections that this completes, as does `collect`.
    pub fn begin(
        &mut self,
        log: LogId,
        gather: Gather,
        own: Sender,
        collects: bool,
    ) -> Vec<Paired> {
        let begun = self.begun.entry(log).or_default();
        *begun += 1;
        let Some(id) = gather.comm.id else {
            return Vec::new();
        };
        let pending = self.pending.entry((gather.index, id)).or_default();
        pending.step = pending.step.max(*begun);
        pending.collectors += usize::from(collects);
        let member = (gather.comm.second_group, gather.comm.rank);
        pending.members.insert(member, own);
        self.settle(gather, id)
    }

    pub fn collect(&mut self, collection: Collection) -> Vec<Paired> {
        let gather = collection.record.gather;
        let key = gather.comm.id.map(|id| (gather.index, id));
        match key.and_then(|key| Some((key.1, self.pending.get_mut(&key)?))) {
            Some((id, pending)) => {
                pending.collections.push(collection);
                self.settle(gather, id)
            }
            None => Pending {
                step: self.begun(collection.log),
                collections: vec![collection],
                ..Pending::default()
            }
            .pair(),
        }
    }

    fn settle(&mut self, Gather { comm, index }: Gather, id: CommId) -> Vec<Paired> {
        let is_whole = self.pending.get(&(index, id)).is_some_and(|pending| {
            pending.members.len() == comm.size as usize + comm.remote_size as usize
                && pending.collections.len() == pending.collectors
        });
        let settled = match self.pending.len() {
            _ if is_whole => self.pending.remove(&(index, id)),
            MAX_PENDING.. => self.pending.pop_first().map(|(_, pending)| pending),
            _ => None,
        };
        settled.map_or(Vec::new(), Pending::pair)
    }

    /// The collections that still wait for a member, once no more records will come.
    pub fn rest(&mut self) -> Vec<Paired> {
        let pending = std::mem::take(&mut self.pending).into_values();
        pending.flat_map(Pending::pair).collect()
    }
}
