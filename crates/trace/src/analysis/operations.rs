//! A process's sends, receives and collectives, as the matching of messages and the unbuffered replay share them.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use mpi_model::{Bytes, CommId, ProcessId, Rank};
use rules::traced::TracedCall;

use super::tally::Sizes;

/// One process's log, numbered from 0 in the order in which they were added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LogId(pub(super) usize);

/// A call with a number that no other call in the analysis has.
pub struct NumberedCall {
    pub number: u64,
    pub call: TracedCall,
    /// What it sends, or else what it receives. `None` if it has no buffer.
    pub bytes: Option<Bytes>,
    /// Its site's.
    pub sizes: Rc<Sizes>,
}

impl NumberedCall {
    /// Counts one more message of its size at its site.
    pub fn count(&self) {
        self.bytes.inspect(|&bytes| self.sizes.count(bytes));
    }
}

/// One member of a communicator, as a destination.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Inbox {
    pub comm: CommId,
    pub second_group: bool,
    pub rank: Rank,
}

/// What has happened before some moment: for each process, the `tick` of its latest receive from MPI_ANY_SOURCE
/// that had been matched. A process with no such receive has no entry, so in most programs this is empty.
#[derive(Clone, Default)]
pub struct Clock(Option<Rc<[(LogId, u64)]>>);

impl Clock {
    fn entries(&self) -> &[(LogId, u64)] {
        self.0.as_deref().unwrap_or_default()
    }

    pub fn get(&self, log: LogId) -> u64 {
        let found = self.entries().binary_search_by_key(&log, |entry| entry.0);
        found.map_or(0, |index| self.entries()[index].1)
    }

    pub fn join(&mut self, other: &Self) {
        if self.0.is_none() {
            self.clone_from(other);
        } else {
            self.raise(other.entries());
        }
    }

    pub fn raise(&mut self, entries: &[(LogId, u64)]) {
        if entries.iter().any(|&(log, tick)| self.get(log) < tick) {
            let mut all = [self.entries(), entries].concat();
            all.sort_by_key(|&(log, tick)| (log, std::cmp::Reverse(tick)));
            all.dedup_by_key(|entry| entry.0);
            self.0 = Some(all.into());
        }
    }
}

/// A receive's call, and its tag unless that is MPI_ANY_TAG.
pub type Posted = (Rc<NumberedCall>, Option<u32>);

pub struct Send {
    pub log: LogId,
    pub call: Rc<NumberedCall>,
    pub inbox: Inbox,
    /// The process behind the inbox, if it had been heard from.
    pub destination: Option<ProcessId>,
    pub source: Rank,
    pub tag: u32,
    /// The latest receive that its process had posted for a message from its destination.
    pub reverse: Option<Posted>,
    /// Set once its receive is known.
    pub receiver: OnceCell<LogId>,
    /// Set as the replay begins it, and as it begins its receive.
    pub began: OnceCell<Clock>,
    pub receive_began: OnceCell<Clock>,
}

impl Send {
    pub fn reverse_call(&self) -> Option<&TracedCall> {
        self.reverse.as_ref().map(|(numbered, _)| &numbered.call)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum ReceiveState {
    /// It may yet be cancelled, or has a wildcard and has not said what that matched.
    Posted,
    Confirmed,
    Cancelled,
}

pub struct Receive {
    pub log: LogId,
    /// Rises with each operation of its process, from 1.
    pub tick: u64,
    pub call: Rc<NumberedCall>,
    /// The call that has the buffer. After a matched probe it comes later.
    pub buffer_call: OnceCell<Rc<NumberedCall>>,
    pub inbox: Inbox,
    /// `None` for a wildcard, until it has matched; likewise `tag`.
    pub source: Cell<Option<Rank>>,
    pub tag: Cell<Option<u32>>,
    /// It, or the probe that chose its message, had this wildcard.
    pub any_source: bool,
    pub any_tag: bool,
    /// The program made it only once it knew that the message was there.
    pub is_polled: bool,
    pub has_status: Cell<bool>,
    pub state: Cell<ReceiveState>,
    pub send: OnceCell<Rc<Send>>,
    /// Set as the replay begins it.
    pub began: OnceCell<Clock>,
}

impl Receive {
    pub fn accepts(&self, source: Option<Rank>, tag: Option<u32>) -> bool {
        self.source.get().zip(source).is_none_or(|(a, b)| a == b)
            && self.tag.get().zip(tag).is_none_or(|(a, b)| a == b)
    }

    /// Whether it is from MPI_ANY_SOURCE, and could have matched this message when it was posted.
    pub fn could_take(&self, send: &Send) -> bool {
        self.any_source
            && self.inbox == send.inbox
            && (self.any_tag || self.tag.get() == Some(send.tag))
    }
}

/// The calls that the members of a communicator make as one collective.
pub struct SharedCollective {
    /// How many members the replay has yet to bring to it.
    pub absent: Cell<usize>,
    /// The members whose logs have it, each with whether the replay has brought it there.
    pub members: RefCell<Vec<(LogId, bool)>>,
    /// Its index in `members`.
    pub root: Cell<Option<usize>>,
    /// Of those that the replay has brought.
    pub clock: RefCell<Clock>,
}

impl SharedCollective {
    pub fn new(size: usize) -> Rc<Self> {
        Rc::new(Self {
            absent: size.into(),
            members: Vec::with_capacity(size).into(),
            root: Cell::default(),
            clock: RefCell::default(),
        })
    }
}

/// An operation whose log has more to say of it.
#[derive(Clone)]
pub enum Open {
    Send(Rc<Send>),
    Receive(Rc<Receive>),
    Collective(Rc<SharedCollective>, Rc<NumberedCall>),
}

impl Open {
    pub fn call(&self) -> &Rc<NumberedCall> {
        match self {
            Self::Send(send) => &send.call,
            Self::Receive(receive) => &receive.call,
            Self::Collective(_, call) => call,
        }
    }
}
