//! Finds the other messages that a receive from MPI_ANY_SOURCE could have taken.
//!
//! It could have taken another source's next message, unless that was sent only because the receive had matched.

use std::collections::VecDeque;
use std::rc::Rc;

use mpi_model::Rank;
use rules::MessageRace;
use rules::traced::Findings;
use rustc_hash::{FxHashMap, FxHashSet};

use super::operations::{Inbox, Receive, Send};

/// Different receives kept for one destination. Of those that are alike, the latest stands for all.
const MAX_KEPT: usize = 256;
const MAX_REMEMBERED: usize = 1 << 16;

#[derive(Default)]
struct Destination {
    /// Its receives from MPI_ANY_SOURCE, in the order in which they completed.
    receives: VecDeque<Rc<Receive>>,
    /// The tick of the latest that was dropped to make room.
    dropped: u64,
    /// The tick of the latest receive that took a message from each source, with each tag and with any.
    latest: FxHashMap<(Rank, Option<u32>), u64>,
}

#[derive(Default)]
pub struct Wildcards {
    destinations: FxHashMap<Inbox, Destination>,
    /// The numbers of a receive's call, and of the two sends'.
    reported: FxHashSet<[u64; 3]>,
    /// Some message was not compared with every receive that could have taken it.
    pub has_gaps: bool,
}

fn is_race(wildcard: &Receive, other: &Send) -> bool {
    let is_caused = other
        .began
        .get()
        .is_none_or(|clock| clock.get(wildcard.log) >= wildcard.tick);
    wildcard.could_take(other) && wildcard.source.get() != Some(other.source) && !is_caused
}

/// `taker` is the receive that did take the `other` message.
fn race<'a>(
    wildcard: &'a Receive,
    other: &'a Send,
    taker: Option<&'a Receive>,
) -> Option<MessageRace<'a>> {
    let (receive, taken) = (&wildcard.call.call, wildcard.send.get()?);
    Some(MessageRace {
        receive,
        sends: [&taken.call.call, &other.call.call],
        has_status: wildcard.has_status.get(),
        tags_differ: taken.tag != other.tag,
        other_wildcard: taker
            .filter(|taker| taker.any_source || taker.call.call.site.id == receive.site.id)
            .map(|taker| &taker.call.call),
    })
}

impl Destination {
    /// The receives that could have taken this message. Messages from one source do not overtake each other.
    fn rivals<'a>(&'a self, send: &'a Send) -> impl Iterator<Item = &'a Rc<Receive>> {
        let [of_tag, of_any] = [Some(send.tag), None]
            .map(|tag| self.latest.get(&(send.source, tag)).copied().unwrap_or(0));
        let is_next = move |wildcard: &Receive| {
            wildcard.tick > if wildcard.any_tag { of_any } else { of_tag }
        };
        self.receives
            .iter()
            .filter(move |wildcard| is_next(wildcard) && is_race(wildcard, send))
    }

    fn keep(&mut self, receive: &Rc<Receive>) {
        let kind = |one: &Receive| {
            let sent = one
                .send
                .get()
                .map(|send| (send.call.call.site.id, send.source, send.tag));
            (one.call.call.site.id, one.any_tag, sent)
        };
        self.receives.retain(|older| kind(older) != kind(receive));
        self.receives.push_back(receive.clone());
        if self.receives.len() > MAX_KEPT {
            self.dropped = self.receives.pop_front().map_or(0, |oldest| oldest.tick);
        }
    }
}

impl Wildcards {
    /// Takes each receive as the replay completes it.
    pub fn complete(&mut self, receive: &Rc<Receive>, send: &Send, findings: &mut Findings) {
        if !receive.any_source && !self.destinations.contains_key(&receive.inbox) {
            return;
        }
        if self.destinations.len().max(self.reported.len()) > MAX_REMEMBERED {
            self.has_gaps |= self.destinations.len() > MAX_REMEMBERED;
            self.destinations
                .retain(|_, _| self.reported.len() > MAX_REMEMBERED);
            self.reported.clear();
        }
        let own = self.destinations.entry(receive.inbox).or_default();
        self.has_gaps |= send
            .began
            .get()
            .is_some_and(|clock| clock.get(receive.log) < own.dropped);
        let earlier = own
            .rivals(send)
            .filter(|wildcard| wildcard.tick < receive.tick);
        // Receives that were posted after this one may have completed before it.
        let later = own
            .receives
            .iter()
            .filter(|other| other.tick > receive.tick)
            .filter_map(|other| {
                let taken = other.send.get().filter(|taken| is_race(receive, taken))?;
                Some((receive, &**taken, other))
            });
        for (wildcard, other, taker) in earlier
            .map(|wildcard| (wildcard, send, receive))
            .chain(later)
        {
            let taken = wildcard.send.get().map_or(0, |taken| taken.call.number);
            if self
                .reported
                .insert([wildcard.call.number, taken, other.call.number])
            {
                race(wildcard, other, Some(taker))
                    .into_iter()
                    .for_each(|race| findings.add(race));
            }
        }
        if own.latest.len() > MAX_REMEMBERED {
            let oldest = own
                .receives
                .iter()
                .map(|kept| kept.tick)
                .min()
                .unwrap_or(u64::MAX);
            own.latest.retain(|(_, tag), tick| {
                *tick > oldest
                    && own
                        .receives
                        .iter()
                        .any(|kept| tag.is_none() || kept.tag.get() == *tag)
            });
        }
        own.latest
            .extend([Some(send.tag), None].map(|tag| ((send.source, tag), receive.tick)));
        if receive.any_source {
            own.keep(receive);
        }
    }

    /// For a message that was still waiting for its receive when the run ended.
    pub fn judge_left_over(&self, send: &Send, findings: &mut Findings) {
        let rivals = self
            .destinations
            .get(&send.inbox)
            .into_iter()
            .flat_map(|own| own.rivals(send));
        rivals
            .filter_map(|wildcard| race(wildcard, send, None))
            .for_each(|race| findings.add(race));
    }
}
