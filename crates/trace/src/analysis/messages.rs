//! Matches each point-to-point message with its receive.
//!
//! Messages with one envelope do not overtake each other, so the nth of them goes to the nth receive that takes
//! one. A wildcard receive has an envelope only once it completes, and until then holds up those that it could rival.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use mpi_model::{Comm, CommId, ProcessId, Rank};
use rules::UnmatchedMessage;
use rules::traced::{Findings, SiteId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::operations::{Inbox, NumberedCall, Receive, ReceiveState, Send};
use super::unbuffered::Unbuffered;

/// With more receives held up by wildcards, each waits for all before it, whether they could rival it or not.
const MAX_COMPARED: usize = 64;
/// With more calls waiting for a counterpart, a communicator is given up on.
const MAX_QUEUE: usize = 1 << 20;
const MAX_REMEMBERED: usize = 1 << 16;

/// A destination, a source and a tag.
type Envelope = (Inbox, Rank, u32);

/// The calls with one envelope that have not been paired.
#[derive(Default)]
struct Queue {
    sends: VecDeque<Rc<Send>>,
    receives: VecDeque<Rc<Receive>>,
}

impl Queue {
    fn is_empty(&self) -> bool {
        self.sends.is_empty() && self.receives.is_empty()
    }

    fn live_receives(&self) -> impl Iterator<Item = &Rc<Receive>> {
        self.receives
            .iter()
            .filter(|receive| receive.state.get() != ReceiveState::Cancelled)
    }
}

#[derive(Default)]
pub struct Messages {
    /// Empty ones are kept for the next step, until there are `next_sweep`.
    queues: FxHashMap<Envelope, Queue>,
    next_sweep: usize,
    /// Wildcard receives, and those that they hold up, in the order in which they were posted.
    held: FxHashMap<Inbox, VecDeque<Rc<Receive>>>,
    /// The numbers of the sends and receives that have been compared.
    judged: FxHashSet<[u64; 2]>,
    /// For each site and process, a receive that may name too much room, and whether a message has filled it.
    oversized: BTreeMap<(SiteId, ProcessId), (Rc<NumberedCall>, bool)>,
    unfollowed: FxHashSet<CommId>,
    pub unbuffered: Unbuffered,
    /// Some messages were not matched.
    pub has_gaps: bool,
    /// Some receive is from MPI_ANY_SOURCE.
    pub has_wildcards: bool,
}

impl Messages {
    /// Takes a point-to-point call's arguments, before any send or receive is made with them.
    pub fn define(&mut self, numbered: &Rc<NumberedCall>) {
        let call = &numbered.call;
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
        self.unbuffered
            .stop("Not all messages could be matched with their receives.");
        if let Some(comm) = comm.filter(|&comm| self.unfollowed.insert(comm)) {
            self.queues.retain(|(inbox, ..), _| inbox.comm != comm);
            self.held.retain(|inbox, _| inbox.comm != comm);
        }
    }

    /// `None` on a communicator whose messages are not matched.
    pub fn inbox(&mut self, comm: &Comm, second_group: bool, rank: Rank) -> Option<Inbox> {
        if comm.id.is_none() {
            self.give_up(None);
        }
        let comm = comm.id.filter(|id| !self.unfollowed.contains(id))?;
        Some(Inbox {
            comm,
            second_group,
            rank,
        })
    }

    fn queue(&mut self, envelope: Envelope) -> &mut Queue {
        if self.queues.len() >= self.next_sweep {
            self.queues.retain(|_, queue| !queue.is_empty());
            self.next_sweep = 1024 + 2 * self.queues.len();
        }
        self.queues.entry(envelope).or_default()
    }

    pub fn send(&mut self, send: Rc<Send>, findings: &mut Findings) {
        let envelope = (send.inbox, send.source, send.tag);
        self.queue(envelope).sends.push_back(send);
        self.pair(envelope, findings);
    }

    pub fn post(&mut self, receive: Rc<Receive>, findings: &mut Findings) {
        let (inbox, source, tag) = (receive.inbox, receive.source.get(), receive.tag.get());
        let has_rival = |held: &VecDeque<Rc<Receive>>| {
            held.len() > MAX_COMPARED || held.iter().any(|other| other.accepts(source, tag))
        };
        match source.zip(tag) {
            _ if receive.state.get() == ReceiveState::Cancelled
                || self.unfollowed.contains(&inbox.comm) => {}
            Some((source, tag)) if !self.held.get(&inbox).is_some_and(has_rival) => {
                self.queue((inbox, source, tag)).receives.push_back(receive);
                self.pair((inbox, source, tag), findings);
            }
            _ if self
                .held
                .get(&inbox)
                .is_some_and(|held| held.len() > MAX_QUEUE) =>
            {
                self.give_up(Some(inbox.comm))
            }
            _ => self.held.entry(inbox).or_default().push_back(receive),
        }
    }

    /// Called once a receive is confirmed or cancelled.
    pub fn settle_receive(&mut self, receive: &Receive, findings: &mut Findings) {
        if let Some(mut held) = self.held.remove(&receive.inbox) {
            let is_settled = |one: &mut Rc<Receive>| {
                one.state.get() == ReceiveState::Cancelled
                    || one.source.get().zip(one.tag.get()).is_some()
            };
            while let Some(first) = held.pop_front_if(is_settled) {
                self.post(first, findings);
            }
            match held.len() > MAX_COMPARED {
                true => _ = self.held.insert(receive.inbox, held),
                false => held
                    .into_iter()
                    .for_each(|other| self.post(other, findings)),
            }
        }
        if let Some((source, tag)) = receive.source.get().zip(receive.tag.get()) {
            self.pair((receive.inbox, source, tag), findings);
        }
    }

    fn pair(&mut self, envelope: Envelope, findings: &mut Findings) -> Option<()> {
        loop {
            let queue = self.queues.get_mut(&envelope)?;
            match queue.receives.front().map(|receive| receive.state.get()) {
                Some(ReceiveState::Cancelled) => _ = queue.receives.pop_front(),
                Some(ReceiveState::Confirmed) if !queue.sends.is_empty() => {
                    let (send, receive) = (queue.sends.pop_front()?, queue.receives.pop_front()?);
                    self.unbuffered.pair(&send, &receive);
                    self.judge(&receive, findings);
                }
                _ => {
                    return (queue.sends.len() + queue.receives.len() > MAX_QUEUE)
                        .then(|| self.give_up(Some(envelope.0.comm)));
                }
            }
        }
    }

    /// Compares a receive with its send, if both that and its buffer are known.
    pub fn judge(&mut self, receive: &Receive, findings: &mut Findings) -> Option<()> {
        let send = receive.send.get()?;
        let (sender, receiver) = (&send.call, receive.buffer_call.get()?);
        // An MPI_Sendrecv's site counts what it sends.
        if let Some(bytes) = sender.bytes.filter(|_| receiver.call.send.is_none()) {
            receiver.sizes.count(bytes);
        }
        if self.judged.len() == MAX_REMEMBERED {
            self.judged.clear();
        }
        self.judged
            .insert([sender.number, receiver.number])
            .then_some(())?;
        let call = &receiver.call;
        if call.is_overrun_by(&sender.call) {
            let worst = self
                .oversized
                .entry((call.site.id, call.process))
                .or_insert((receiver.clone(), true));
            if !worst.1 {
                *worst = (receiver.clone(), true);
            }
        }
        call.judge_message(&sender.call, send.reverse_call(), findings);
        Some(())
    }

    fn waiting(&self) -> BTreeMap<Envelope, &Queue> {
        let queues = self.queues.iter().filter(|(_, queue)| !queue.is_empty());
        queues.map(|(envelope, queue)| (*envelope, queue)).collect()
    }

    /// Adds the findings that were left until an outcome is asked for.
    pub fn settle(&self, ended: bool, findings: &mut Findings) {
        let mut oversized = self.oversized.clone();
        if ended {
            // MPI aborts inside a truncated receive, which therefore never completes.
            let waiting = self.waiting();
            let mut pairs = Vec::from_iter(
                waiting
                    .values()
                    .flat_map(|queue| queue.sends.iter().zip(queue.live_receives())),
            );
            let held: BTreeMap<_, _> = self
                .held
                .iter()
                .filter_map(|(inbox, held)| Some((*inbox, held.front()?)))
                .collect();
            for (inbox, wildcard) in held {
                let queues = waiting.range((inbox, Rank(0), 0)..=(inbox, Rank(u32::MAX), u32::MAX));
                let first =
                    queues.filter_map(|(_, queue)| queue.sends.get(queue.live_receives().count()));
                if let [only] = Vec::from_iter(
                    first.filter(|send| wildcard.accepts(Some(send.source), Some(send.tag))),
                )[..]
                {
                    pairs.push((only, wildcard));
                }
            }
            for (send, receive) in pairs {
                if let Some(receiver) = receive.buffer_call.get() {
                    receiver
                        .call
                        .judge_message(&send.call.call, send.reverse_call(), findings);
                    if receiver.call.is_overrun_by(&send.call.call) {
                        oversized.insert(
                            (receiver.call.site.id, receiver.call.process),
                            (receiver.clone(), true),
                        );
                    }
                }
            }
            for send in waiting.values().filter_map(|queue| queue.sends.front()) {
                self.unbuffered.wildcards.judge_left_over(send, findings);
            }
        }
        let overruns = oversized
            .values()
            .filter_map(|(numbered, filled)| numbered.call.receive_overrun(*filled));
        overruns.for_each(|found| findings.add(found));
    }

    /// The messages that no receive has taken or may take.
    pub fn unmatched(&self) -> Vec<UnmatchedMessage<'_>> {
        let waiting = self.waiting();
        let unmatched = waiting.iter().filter_map(|(&(inbox, source, tag), queue)| {
            let taken = queue.live_receives().count();
            let (send, held) = (queue.sends.get(taken)?, || {
                self.held.get(&inbox).into_iter().flatten()
            });
            (!held().any(|receive| receive.accepts(Some(source), Some(tag)))).then_some(())?;
            let mut from_sender = waiting
                .range((inbox, source, 0)..=(inbox, source, u32::MAX))
                .take(MAX_COMPARED);
            let waiting_receive = from_sender
                .find_map(|(_, other)| other.live_receives().nth(other.sends.len()))
                .or_else(|| held().find(|receive| receive.accepts(Some(source), None)));
            let waited_tag = waiting_receive.and_then(|receive| receive.tag.get());
            let has_waited_tag = send
                .reverse
                .as_ref()
                .is_some_and(|(_, tag)| tag.is_some() && *tag == waited_tag);
            Some(UnmatchedMessage {
                reverse_receive: send.reverse_call().filter(|_| has_waited_tag),
                call: &send.call.call,
                to: send.destination,
                tag,
                messages: queue.sends.len() - taken,
                waiting_receive: waiting_receive.map(|receive| &receive.call.call),
            })
        });
        unmatched.collect()
    }
}
