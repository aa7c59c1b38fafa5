//! What each of the program's threads keeps for itself: its calls in progress, and the numbers that it has looked up.

use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use mpi_model::Bytes;
use rustc_hash::FxHashMap;
use serde::Serialize;
use trace_format::{CallId, Operation, Place, PlaceId, SiteId};

use super::session::{self, log};
use crate::abi::{Entry, Invocation};
use crate::lock;
use crate::memory::{Callers, Owner, objects};

/// A thread numbers its calls afresh after this many distinct ones, which bounds its memory.
const MAX_CALLS: u32 = 1 << 14;

/// Who made a call.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Caller {
    ReturnAddress(usize),
    Script { file: String, line: u32 },
}

/// A call that has not returned.
#[derive(Clone)]
pub struct InProgress {
    pub site: SiteId,
    pub since: u64,
    pub awaited: Vec<Operation>,
    /// One of the awaited operations is enough.
    pub any: bool,
    pub bytes: Bytes,
    pub is_poll: bool,
    pub python_threads: Option<usize>,
}

#[derive(Default)]
pub struct Thread {
    /// In order of entry. There are several if MPI called back into the program.
    pub in_progress: Vec<InProgress>,
    /// Its latest call, if that was a test that completed nothing, and the epoch at the time.
    pub empty_poll: Option<(u64, InProgress)>,
    owners: FxHashMap<usize, Owner>,
    sites: FxHashMap<(Entry, Caller), SiteId>,
    allocations: FxHashMap<Callers, PlaceId>,
    /// By their encoded arguments.
    calls: FxHashMap<Vec<u8>, CallId>,
    /// Each thread has a range of call numbers to itself.
    first_call: u32,
    encoded: Vec<u8>,
}

/// When a thread ends, its slot is left for the next.
struct Slot {
    taken: AtomicBool,
    /// Apart from its own thread, only the heartbeat takes this lock.
    thread: Mutex<Thread>,
}

static SLOTS: Mutex<Vec<&'static Slot>> = Mutex::new(Vec::new());

struct ReleaseSlot;

impl Drop for ReleaseSlot {
    fn drop(&mut self) {
        if let Some(slot) = OWN.take() {
            slot.taken.store(false, Ordering::Release);
        }
    }
}

thread_local! {
    static IN_PROBE: Cell<bool> = const { Cell::new(false) };
    // It has no destructor, so it still works for an MPI_Finalize that an exit handler calls.
    static OWN: Cell<Option<&'static Slot>> = const { Cell::new(None) };
    static RELEASE: ReleaseSlot = const { ReleaseSlot };
}

fn take_slot() -> &'static Slot {
    // This fails only if the thread is already ending, and then the slot stays taken.
    let _ = RELEASE.try_with(|_| ());
    let mut slots = lock(&SLOTS);
    let free = slots
        .iter()
        .find(|slot| !slot.taken.swap(true, Ordering::Acquire))
        .copied();
    let slot = free.unwrap_or_else(|| {
        let thread = Thread {
            first_call: slots.len() as u32 * MAX_CALLS,
            ..Thread::default()
        };
        let slot = &*Box::leak(Box::new(Slot {
            taken: true.into(),
            thread: thread.into(),
        }));
        slots.push(slot);
        slot
    });
    OWN.set(Some(slot));
    slot
}

/// Runs `work`, unless the process is not being traced or the probe's own work led here.
pub fn unless_nested<T>(work: impl FnOnce() -> T) -> Option<T> {
    if !session::is_active() || IN_PROBE.replace(true) {
        return None;
    }
    let result = work();
    IN_PROBE.set(false);
    Some(result)
}

/// As [`unless_nested`], with the calling thread's state.
pub fn with<T>(work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    unless_nested(|| work(&mut lock(&OWN.get().unwrap_or_else(take_slot).thread)))
}

/// Visits each thread, at a moment when it is not in the middle of starting or ending a call.
pub fn for_each(mut visit: impl FnMut(&Thread)) {
    let slots = lock(&SLOTS).clone();
    slots.iter().for_each(|slot| visit(&lock(&slot.thread)));
}

/// `return_addresses` ends at the first 0.
pub fn code_place(return_addresses: &[usize]) -> PlaceId {
    let addresses = return_addresses.iter().take_while(|&&address| address != 0);
    let frames = addresses
        .filter_map(|&address| objects().address(address))
        .collect();
    log().place(Place::Code(frames))
}

impl Caller {
    pub fn place(&self) -> PlaceId {
        match self.clone() {
            Self::ReturnAddress(address) => code_place(&[address]),
            Self::Script { file, line } => log().place(Place::Script { file, line }),
        }
    }
}

impl Thread {
    /// No two running threads have the same.
    pub fn number(&self) -> u32 {
        self.first_call / MAX_CALLS
    }

    pub fn owner(&mut self, address: usize) -> Owner {
        *self
            .owners
            .entry(address)
            .or_insert_with(|| objects().owner(address))
    }

    pub fn site(&mut self, call: &Invocation, caller: Caller) -> SiteId {
        let define = |(_, caller): &(Entry, Caller)| log().site(call.function, caller.place());
        *self
            .sites
            .entry((call.entry, caller))
            .or_insert_with_key(define)
    }

    pub fn allocation_place(&mut self, callers: Callers) -> PlaceId {
        *self
            .allocations
            .entry(callers)
            .or_insert_with(|| code_place(&callers))
    }

    /// The number of the call with these arguments, and whether it is new.
    pub fn call_id(&mut self, arguments: &impl Serialize) -> (CallId, bool) {
        self.encoded.clear();
        let encoded = postcard::to_extend(arguments, std::mem::take(&mut self.encoded));
        self.encoded = encoded.expect("a vector grows");
        if let Some(&id) = self.calls.get(&self.encoded) {
            return (id, false);
        }
        if self.calls.len() as u32 == MAX_CALLS {
            self.calls.clear();
        }
        let id = CallId(self.first_call + self.calls.len() as u32);
        self.calls.insert(self.encoded.clone(), id);
        (id, true)
    }
}
