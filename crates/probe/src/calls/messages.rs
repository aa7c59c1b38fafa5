//! Numbers this process's receives, and knows on which communicators its log shows every message in order.

use std::sync::{LazyLock, Mutex};

use mpi_model::Rank;
use rustc_hash::FxHashMap;
use trace_format::{CallId, CommSlot, Record};

use super::session::log;
use super::thread::Thread;
use crate::abi::{Invocation, status};
use crate::lock;

#[derive(Default)]
struct Messages {
    receives: u64,
    /// The one thread that has sent or received on each communicator; `None` once it is given up on.
    threads: FxHashMap<CommSlot, Option<u32>>,
}

static MESSAGES: LazyLock<Mutex<Messages>> = LazyLock::new(Mutex::default);

/// A receive whose end must be recorded: it has a wildcard, or may be cancelled.
#[derive(Clone, Copy)]
pub struct Receive {
    number: u64,
    from: Option<Rank>,
    tag: Option<u32>,
    /// `None` once the communicator is freed.
    pub comm: Option<CommSlot>,
}

/// Says that from here on the log does not show which messages match on this communicator.
pub fn give_up(comm: CommSlot) {
    if lock(&MESSAGES).threads.insert(comm, None) != Some(None) {
        log().write(&Record::UnfollowedMessages(comm));
    }
}

/// Two threads may reach MPI in another order than they reach the log, so a second one ends the matching.
pub fn is_followed(comm: CommSlot, thread: &Thread) -> bool {
    let own = Some(thread.number());
    let followed = *lock(&MESSAGES).threads.entry(comm).or_insert(own) == own;
    if !followed {
        give_up(comm);
    }
    followed
}

pub fn forget_comm(comm: CommSlot) {
    lock(&MESSAGES).threads.remove(&comm);
}

pub fn post_receive(call: CallId, comm: CommSlot, from: Option<Rank>, tag: Option<u32>) -> Receive {
    let mut messages = lock(&MESSAGES);
    log().write(&Record::Receive {
        call,
        comm,
        from,
        tag,
    });
    messages.receives += 1;
    Receive {
        number: messages.receives - 1,
        from,
        tag,
        comm: Some(comm),
    }
}

impl Receive {
    pub fn is_wildcard(&self) -> bool {
        self.from.is_none() || self.tag.is_none()
    }

    /// For a receive that was cancelled, freed or failed: it may or may not have taken a message.
    pub fn abandon(self) {
        self.comm.into_iter().for_each(give_up);
    }

    /// Records what it received. `call` has just completed it, as the `request`th of its requests if it takes any.
    pub fn complete(self, call: &Invocation, request: usize) {
        match self
            .from
            .zip(self.tag)
            .or_else(|| status::envelope(call, request))
        {
            Some((from, tag)) => log().write(&Record::Received {
                receive: self.number,
                from,
                tag,
            }),
            None => self.abandon(),
        }
    }
}
