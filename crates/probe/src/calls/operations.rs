//! Writes the start and the end of each send, receive and collective, in the order in which MPI matches them.

use std::sync::{LazyLock, Mutex};

use rustc_hash::{FxHashMap, FxHashSet};
use trace_format::{CallId, CommSlot, Operation, Record};

use super::session::{self, log};
use super::thread::Thread;
use crate::abi::Handle;
use crate::lock;

/// Counts the operations that this process has begun, from 0.
#[derive(Clone, Copy)]
pub struct Number(u64);

#[derive(Default)]
struct Operations {
    begun: u64,
    unfollowed: FxHashSet<CommSlot>,
    /// Matched probes whose messages have not been received.
    probes: FxHashMap<Handle, Number>,
    /// The rest is kept only under MPI_THREAD_MULTIPLE.
    first_thread: Option<u32>,
    has_threads: bool,
    /// The sends and receives that threads are making at this moment.
    entering: Vec<(u32, Operation)>,
}

static OPERATIONS: LazyLock<Mutex<Operations>> = LazyLock::new(Mutex::default);

/// The communicator, if the order of the two decides which messages match.
fn rivalry(one: Operation, other: Operation) -> Option<CommSlot> {
    use Operation::{Receive, Send};
    match (one, other) {
        (Send { comm, .. }, Send { .. }) => (one == other).then_some(comm),
        (
            Receive { comm, peer, tag },
            Receive {
                comm: its_comm,
                peer: its_peer,
                tag: its_tag,
            },
        ) => {
            let may_agree = peer.zip(its_peer).is_none_or(|(a, b)| a == b)
                && tag.zip(its_tag).is_none_or(|(a, b)| a == b);
            (comm == its_comm && may_agree).then_some(comm)
        }
        _ => None,
    }
}

impl Operations {
    fn give_up(&mut self, comm: CommSlot) {
        if self.unfollowed.insert(comm) {
            log().write(&Record::UnfollowedMessages(comm));
        }
    }

    /// Two threads may reach MPI in another order than they reach the log.
    fn enter(&mut self, thread: u32, operation: Operation) {
        if *self.first_thread.get_or_insert(thread) != thread
            && !std::mem::replace(&mut self.has_threads, true)
        {
            log().write(&Record::Threads);
        }
        let mut others = self.entering.iter().filter(|(other, _)| *other != thread);
        if let Some(comm) = others.find_map(|&(_, other)| rivalry(operation, other)) {
            self.give_up(comm);
        }
        self.entering.push((thread, operation));
    }
}

/// Notes an operation that the thread may begin before its call returns.
pub fn enter(thread: &Thread, operation: Operation) {
    if session::is_thread_multiple() {
        lock(&OPERATIONS).enter(thread.number, operation);
    }
}

/// Called as each of the thread's calls returns.
pub fn leave(thread: &Thread) {
    if session::is_thread_multiple() {
        lock(&OPERATIONS)
            .entering
            .retain(|(own, _)| *own != thread.number);
    }
}

/// `preface` is a record that must come just before the operation's own.
pub fn begin(
    thread: &Thread,
    call: CallId,
    operation: Operation,
    preface: Option<Record>,
) -> Option<Number> {
    let record = match operation {
        Operation::Collective { comm, .. } => Record::Collective { call, comm },
        Operation::Send { comm, peer, tag } => Record::Send {
            call,
            comm,
            to: peer?,
            tag: tag?,
        },
        Operation::Receive { comm, peer, tag } => Record::Receive {
            call,
            comm,
            from: peer,
            tag,
        },
        _ => return None,
    };
    let mut operations = lock(&OPERATIONS);
    if session::is_thread_multiple() {
        operations.enter(thread.number, operation);
    }
    preface
        .iter()
        .chain([&record])
        .for_each(|record| log().write(record));
    operations.begun += 1;
    Some(Number(operations.begun - 1))
}

/// `record` is given how many operations have begun since this one.
pub fn write(Number(number): Number, record: impl FnOnce(u64) -> Record) {
    let operations = lock(&OPERATIONS);
    log().write(&record(operations.begun - 1 - number));
}

/// Says that from here on the log does not show which messages match on this communicator.
pub fn give_up(comm: CommSlot) {
    lock(&OPERATIONS).give_up(comm);
}

pub fn forget_comm(comm: CommSlot) {
    lock(&OPERATIONS).unfollowed.remove(&comm);
}

pub fn add_probe(message: Handle, probe: Number) {
    lock(&OPERATIONS).probes.insert(message, probe);
}

pub fn take_probe(message: Handle) -> Option<Number> {
    lock(&OPERATIONS).probes.remove(&message)
}
