//! What each of the program's threads keeps for itself: its calls in progress, and what it has looked up.

use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use mpi_model::{Bytes, Rank};
use rustc_hash::FxHashMap;
use trace_format::{CommSlot, Operation, PlaceId};

use super::paths::Paths;
use super::prepared::CheckedCalls;
use super::session;
use crate::abi::Handle;
use crate::lock;
use crate::log::At;
use crate::memory::{Callers, Owner, objects};

/// A call that has not returned.
#[derive(Clone)]
pub struct InProgress {
    pub at: At,
    pub since: u64,
    /// It waits for these, and for the requests in `handles`.
    pub operations: [Option<Operation>; 2],
    pub handles: Vec<Handle>,
    /// One of them is enough.
    pub any: bool,
    pub bytes: Bytes,
    pub is_poll: bool,
    pub python_threads: Option<usize>,
}

#[derive(Default)]
pub struct Thread {
    /// No two running threads have the same.
    pub number: u32,
    /// In order of entry. There are several if MPI called back into the program.
    pub in_progress: Vec<InProgress>,
    /// Its latest call, if that was a test that completed nothing, and the epoch at the time.
    pub empty_poll: Option<(u64, InProgress)>,
    /// Where it made its latest call.
    pub latest: Option<At>,
    /// The message that its latest probe found.
    pub probed: Option<Probed>,
    pub paths: Paths,
    pub calls: CheckedCalls,
    pub allocations: FxHashMap<Callers, PlaceId>,
    owners: FxHashMap<usize, Owner>,
}

impl Thread {
    pub fn owner(&mut self, address: usize) -> Owner {
        *self
            .owners
            .entry(address)
            .or_insert_with(|| objects().owner(address))
    }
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
            number: slots.len() as u32,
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
    if !session::has_log() || IN_PROBE.replace(true) {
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

/// A message that a probe has found, and left for a receive.
pub struct Probed {
    pub comm: CommSlot,
    /// `None` if the program ignored the status.
    pub from: Option<Rank>,
    pub any_source: bool,
    pub any_tag: bool,
}
