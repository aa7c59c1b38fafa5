//! Matches each point-to-point message with its receive.
//!
//! Messages with one envelope do not overtake each other, so the nth of them goes to the nth receive that takes
//! one. A wildcard receive has an envelope only once it completes, and until then holds up those that it could rival.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::rc::Rc;

use mpi_model::{Comm, CommId, ProcessId, Rank};
use rules::UnmatchedMessage;
use rules::traced::{Findings, Found, SiteId};

use super::matching::{LogId, NumberedCall};

/// With more receives held up by wildcards, or more calls waiting for a counterpart, a communicator is given up on.
const MAX_HELD: usize = 256;
const MAX_QUEUE: usize = 1 << 20;

/// One member of a communicator, as a destination.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Inbox {
    comm: CommId,
    second_group: bool,
    rank: Rank,
}

/// A receive's log, and its number in that.
pub type ReceiveId = (LogId, u64);

pub struct Receive {
    pub id: ReceiveId,
    pub call: Rc<NumberedCall>,
    pub from: Option<Rank>,
    pub tag: Option<u32>,
}

impl Receive {
    fn accepts(&self, from: Option<Rank>, tag: Option<u32>) -> bool {
        self.from.zip(from).is_none_or(|(a, b)| a == b)
            && self.tag.zip(tag).is_none_or(|(a, b)| a == b)
    }
}

/// The calls with one envelope that wait for a counterpart. One of the two is empty.
#[derive(Default)]
struct Queue {
    sends: VecDeque<Rc<NumberedCall>>,
    /// Of the sends, if that process has been heard from.
    destination: Option<ProcessId>,
    receives: VecDeque<Receive>,
}

#[derive(Default)]
pub struct Messages {
    /// By destination, source and tag.
    queues: BTreeMap<(Inbox, Rank, u32), Queue>,
    /// Wildcard receives, and those that they hold up, in the order in which they were posted.
    held: BTreeMap<Inbox, Vec<Receive>>,
    /// Receives that have not completed, and so may yet be cancelled, with what they have been found to get wrong.
    open: BTreeMap<ReceiveId, (Inbox, Option<Found>)>,
    /// For each site and process, a receive that may name too much room, and whether a message has filled it.
    oversized: HashMap<(SiteId, ProcessId), (Rc<NumberedCall>, bool)>,
    unfollowed: HashSet<CommId>,
    /// Some messages were not matched.
    pub has_gaps: bool,
}

impl Messages {
    /// Takes a point-to-point call's arguments, before any send or receive is made with them.
    pub fn define(&mut self, numbered: &Rc<NumberedCall>, findings: &mut Findings) {
        let call = &numbered.call;
        call.judge_message_buffers(findings);
        if call
            .receive
            .as_ref()
            .is_some_and(|buffer| buffer.overruns())
        {
            self.oversized
                .entry((call.site.id, call.process))
                .or_insert((numbered.clone(), false));
        }
    }

    pub fn give_up(&mut self, comm: Option<CommId>) {
        self.has_gaps = true;
        if let Some(comm) = comm.filter(|&comm| self.unfollowed.insert(comm)) {
            self.queues.retain(|(inbox, ..), _| inbox.comm != comm);
            self.held.retain(|inbox, _| inbox.comm != comm);
            self.open.retain(|_, (inbox, _)| inbox.comm != comm);
        }
    }

    /// `None` on a communicator whose messages are not matched.
    fn inbox(&mut self, comm: &Comm, second_group: bool, rank: Rank) -> Option<Inbox> {
        self.has_gaps |= comm.id.is_none();
        let comm = comm.id.filter(|id| !self.unfollowed.contains(id))?;
        Some(Inbox {
            comm,
            second_group,
            rank,
        })
    }

    /// `destination` is the process behind the rank `to`, if that is known yet.
    pub fn send(
        &mut self,
        comm: &Comm,
        call: Rc<NumberedCall>,
        (to, destination): (Rank, Option<ProcessId>),
        tag: u32,
        findings: &mut Findings,
    ) {
        if let Some(inbox) = self.inbox(comm, comm.is_inter() && !comm.second_group, to) {
            let queue = self.queues.entry((inbox, comm.rank, tag)).or_default();
            queue.sends.push_back(call);
            queue.destination = destination;
            self.pair((inbox, comm.rank, tag), findings);
        }
    }

    pub fn post(&mut self, comm: &Comm, receive: Receive, findings: &mut Findings) {
        let Some(inbox) = self.inbox(comm, comm.second_group, comm.rank) else {
            return;
        };
        if receive.from.zip(receive.tag).is_none()
            || receive.call.call.site.function.is_nonblocking()
        {
            self.open.insert(receive.id, (inbox, None));
        }
        self.release_or_hold(inbox, receive, findings);
    }

    pub fn complete(&mut self, id: ReceiveId, from: Rank, tag: u32, findings: &mut Findings) {
        let Some((inbox, found)) = self.open.remove(&id) else {
            return;
        };
        found.into_iter().for_each(|found| findings.add(found));
        for mut receive in self.held.remove(&inbox).unwrap_or_default() {
            if receive.id == id {
                (receive.from, receive.tag) = (Some(from), Some(tag));
            }
            self.release_or_hold(inbox, receive, findings);
        }
    }

    fn release_or_hold(&mut self, inbox: Inbox, receive: Receive, findings: &mut Findings) {
        let earlier = self.held.get(&inbox).map_or(&[][..], Vec::as_slice);
        let has_rival = || {
            earlier
                .iter()
                .any(|other| other.accepts(receive.from, receive.tag))
        };
        match receive.from.zip(receive.tag) {
            _ if self.unfollowed.contains(&inbox.comm) => {}
            Some((from, tag)) if !has_rival() => {
                self.queues
                    .entry((inbox, from, tag))
                    .or_default()
                    .receives
                    .push_back(receive);
                self.pair((inbox, from, tag), findings);
            }
            _ if earlier.len() == MAX_HELD => self.give_up(Some(inbox.comm)),
            _ => self.held.entry(inbox).or_default().push(receive),
        }
    }

    /// Called after one send or receive has joined this queue.
    fn pair(&mut self, envelope: (Inbox, Rank, u32), findings: &mut Findings) -> Option<()> {
        let queue = self.queues.get_mut(&envelope)?;
        if queue.sends.is_empty() || queue.receives.is_empty() {
            return (queue.sends.len() + queue.receives.len() > MAX_QUEUE)
                .then(|| self.give_up(Some(envelope.0.comm)));
        }
        let (send, receive) = (queue.sends.pop_front()?, queue.receives.pop_front()?);
        if queue.sends.is_empty() && queue.receives.is_empty() {
            self.queues.remove(&envelope);
        }
        let call = &receive.call.call;
        if call.is_overrun_by(&send.call) {
            let worst = self
                .oversized
                .entry((call.site.id, call.process))
                .or_insert((receive.call.clone(), true));
            if !worst.1 {
                *worst = (receive.call.clone(), true);
            }
        }
        let found = call.judge_message(&send.call, findings)?;
        match self.open.get_mut(&receive.id) {
            Some((_, unconfirmed)) => *unconfirmed = Some(found),
            None => findings.add(found),
        }
        Some(())
    }

    fn queues_of(&self, inbox: Inbox) -> impl Iterator<Item = (&(Inbox, Rank, u32), &Queue)> {
        self.queues
            .range((inbox, Rank(0), 0)..=(inbox, Rank(u32::MAX), u32::MAX))
    }

    /// Adds the findings that were left until an outcome is asked for.
    pub fn settle(&self, ended: bool, findings: &mut Findings) {
        let mut oversized = Vec::from_iter(&self.oversized);
        oversized.sort_by_key(|(key, _)| *key);
        for (_, (numbered, filled)) in oversized {
            numbered
                .call
                .receive_overrun(*filled)
                .into_iter()
                .for_each(|found| findings.add(found));
        }
        if !ended {
            return;
        }
        // MPI aborts inside a truncated receive, which therefore never completes.
        self.open
            .values()
            .filter_map(|(_, found)| found.clone())
            .for_each(|found| findings.add(found));
        for (inbox, wildcard) in self
            .held
            .iter()
            .filter_map(|(inbox, held)| Some((*inbox, held.first()?)))
        {
            let accepted = self
                .queues_of(inbox)
                .filter(|((_, from, tag), _)| wildcard.accepts(Some(*from), Some(*tag)));
            if let [only] =
                Vec::from_iter(accepted.filter_map(|(_, queue)| queue.sends.front()))[..]
                && let Some(found) = wildcard.call.call.judge_message(&only.call, findings)
            {
                findings.add(found);
            }
        }
    }

    /// The messages that no receive has taken or may take, each with whether its destination waits for another
    /// from the same sender.
    pub fn unmatched(&self) -> impl Iterator<Item = (UnmatchedMessage<'_>, bool)> {
        self.queues
            .iter()
            .filter_map(|(&(inbox, from, tag), queue)| {
                let call = &queue.sends.front()?.call;
                let held = || self.held.get(&inbox).into_iter().flatten();
                (!held().any(|receive| receive.accepts(Some(from), Some(tag)))).then_some(())?;
                let mut from_sender = self
                    .queues
                    .range((inbox, from, 0)..=(inbox, from, u32::MAX))
                    .take(MAX_HELD);
                let is_awaited = from_sender.any(|(_, other)| !other.receives.is_empty())
                    || held().any(|receive| receive.accepts(Some(from), None));
                Some((
                    UnmatchedMessage {
                        call,
                        to: queue.destination,
                        tag,
                        messages: queue.sends.len(),
                    },
                    is_awaited,
                ))
            })
    }
}
