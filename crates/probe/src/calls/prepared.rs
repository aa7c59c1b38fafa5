//! A call whose arguments have been read and checked, and those that a thread remembers.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use mpi_model::function::Kind;
use mpi_model::{Bytes, Call};
use rustc_hash::FxHashMap;
use serde::Serialize;
use trace_format::{CallId, DatatypeId, Operation};

use crate::abi::Handle;
use crate::abi::Words;
use crate::log::At;
use crate::memory::Access;
use mpi_model::Comm;
use mpi_model::function::Resource;
use trace_format::CommSlot;

/// A thread numbers its calls afresh after this many distinct ones, which bounds its memory.
const MAX_CALLS: u32 = 1 << 14;
const MAX_REUSABLE: usize = 1 << 10;

/// Moves on whenever the same words may have come to mean something else.
static GENERATION: AtomicU64 = AtomicU64::new(0);

/// Call this when a handle, a file's view or a heap block that MPI was given changes its meaning.
pub fn invalidate() {
    GENERATION.fetch_add(1, Relaxed);
}

pub struct Prepared {
    pub at: At,
    pub kind: Kind,
    /// Its number in the log, if it has a buffer or is matched with other ranks' calls.
    pub id: Option<CallId>,
    pub comm: Option<Known>,
    /// All but its buffers.
    pub arguments: Call<DatatypeId>,
    /// Its send side and its receive side.
    pub sides: [Option<Access>; 2],
    /// Its arrays of counts and displacements, which MPI may read until it completes.
    pub arrays: Vec<Access>,
    /// Its send and its receive, if it is point-to-point.
    pub messages: [Option<Operation>; 2],
    pub bytes: Bytes,
}

/// A call's place, stack pointer and arguments.
type Key = (At, usize, Words);

/// The calls that one thread has checked.
#[derive(Default)]
pub struct CheckedCalls {
    /// They were checked in `generation`.
    reusable: FxHashMap<Key, Arc<Prepared>>,
    generation: u64,
    /// By their encoded arguments.
    ids: FxHashMap<Vec<u8>, CallId>,
    /// Those of persistent requests, which must keep their meaning.
    lasting_ids: FxHashMap<Vec<u8>, CallId>,
    encoded: Vec<u8>,
}

impl CheckedCalls {
    /// The call that was checked with the same `key`, unless its words may have changed their meaning since.
    pub fn recall(&mut self, key: &Key) -> Option<Arc<Prepared>> {
        let generation = GENERATION.load(Relaxed);
        if std::mem::replace(&mut self.generation, generation) != generation
            || self.reusable.len() >= MAX_REUSABLE
        {
            self.reusable.clear();
        }
        self.reusable.get(key).cloned()
    }

    pub fn remember(&mut self, key: Key, prepared: Arc<Prepared>) {
        self.reusable.insert(key, prepared);
    }

    /// The number of the call with these arguments, and whether it is new. Each thread has a range to itself.
    pub fn id(
        &mut self,
        thread: u32,
        is_lasting: bool,
        arguments: &impl Serialize,
    ) -> (CallId, bool) {
        static NEXT_LASTING: AtomicU32 = AtomicU32::new(1 << 31);
        self.encoded.clear();
        let encoded = postcard::to_extend(arguments, std::mem::take(&mut self.encoded));
        self.encoded = encoded.expect("a vector grows");
        let ids = if is_lasting {
            &mut self.lasting_ids
        } else {
            &mut self.ids
        };
        if let Some(&id) = ids.get(&self.encoded) {
            return (id, false);
        }
        if !is_lasting && ids.len() as u32 == MAX_CALLS {
            ids.clear();
            self.reusable.clear();
        }
        let id = CallId(match is_lasting {
            true => NEXT_LASTING.fetch_add(1, Relaxed),
            false => thread * MAX_CALLS + ids.len() as u32,
        });
        ids.insert(self.encoded.clone(), id);
        (id, true)
    }
}

impl Prepared {
    pub fn buffers(&self) -> impl Iterator<Item = &Access> {
        self.sides.iter().flatten()
    }

    pub fn overruns(&self) -> bool {
        self.buffers().any(|access| access.buffer.overruns())
    }
}

/// A communicator as it stood when a call began.
#[derive(Clone, Copy)]
pub struct Known {
    pub resource: Resource,
    pub handle: Handle,
    pub slot: CommSlot,
    pub comm: Comm,
    /// How many collectives this rank had begun on it.
    pub collectives: u64,
    /// Tells it from a later communicator with the same handle.
    pub serial: u64,
}
