//! Tells a hang from a long wait: a process is stuck only if all that could release it are stuck too.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rules::{Awaited, Stall, Wait};
use trace_format::{CommSlot, Operation, Waiting, Word};

use super::matching::{CommState, Matcher, Member};
use super::operations::LogId;
use super::process::Process;

/// A transfer is given this long for its size, on top of the timeout.
const SLOWEST_BYTES_PER_SECOND: u64 = 20 << 20;
/// The most that one look counts for, so that a job that was suspended is not taken to have waited.
const LONGEST_STEP: Duration = Duration::from_millis(400);

/// Whether an operation will complete.
#[derive(Clone, Copy, PartialEq)]
enum Prospect {
    /// A process that is still running could complete it.
    Possible,
    /// Its counterpart has been called, so it is a matter of time.
    Matched,
    Never,
}

/// Who waits for whom, at one moment.
pub struct WaitGraph<'a> {
    pub processes: &'a [Process],
    pub matcher: &'a Matcher,
}

impl WaitGraph<'_> {
    fn process(&self, log: LogId) -> &Process {
        &self.processes[log.0]
    }

    fn logs(&self) -> impl Iterator<Item = LogId> {
        (0..self.processes.len()).map(LogId)
    }

    fn comm(&self, log: LogId, slot: CommSlot) -> Option<&CommState> {
        self.matcher.state(self.process(log).comms.get(&slot)?)
    }

    /// The processes that could complete an operation. `None` if not all of them are known.
    fn awaited(&self, log: LogId, operation: Operation) -> Option<Vec<LogId>> {
        match operation {
            Operation::Collective { comm, index } => {
                let members = self.comm(log, comm)?.members.iter().map(Option::as_ref);
                let members: Vec<&Member> = members.collect::<Option<_>>()?;
                let absent = members.iter().filter(|member| member.begun <= index);
                Some(absent.map(|member| member.log).collect())
            }
            Operation::Send { comm, peer, .. } | Operation::Receive { comm, peer, .. } => {
                let (state, own) = (
                    self.comm(log, comm)?,
                    self.process(log).comms.get(&comm)?.index,
                );
                let peers = &state.members[state.comm.peers_of(own).indices];
                let named = match peer {
                    Some(peer) => std::slice::from_ref(peers.get(peer.index())?),
                    None => peers,
                };
                named
                    .iter()
                    .map(|member| Some(member.as_ref()?.log))
                    .collect()
            }
            Operation::Finalize => {
                let world = self.process(log).id()?.world;
                let is_busy = |other: &Process| {
                    other.id().is_some_and(|id| id.world == world) && !other.is_done()
                };
                Some(
                    self.logs()
                        .filter(|&other| is_busy(self.process(other)))
                        .collect(),
                )
            }
            Operation::Unknown => None,
        }
    }

    /// Whether `other` has begun the send or receive that pairs with this one.
    fn has_counterpart(&self, log: LogId, operation: Operation, other: LogId) -> bool {
        use Operation::{Receive, Send};
        let comm_of = |log, slot| self.process(log).comms.get(&slot).map(|member| member.comm);
        let pairs = |&theirs: &Operation| match (operation, theirs) {
            (
                Send { comm, tag, .. },
                Receive {
                    comm: their_comm,
                    peer,
                    tag: their_tag,
                },
            )
            | (
                Receive { comm, tag, .. },
                Send {
                    comm: their_comm,
                    peer,
                    tag: their_tag,
                },
            ) => {
                let comms = comm_of(log, comm).zip(comm_of(other, their_comm));
                comms.is_some_and(|(ours, theirs)| {
                    ours.id == theirs.id && peer.is_none_or(|peer| peer == ours.rank)
                }) && tag
                    .zip(their_tag)
                    .is_none_or(|(ours, theirs)| ours == theirs)
            }
            _ => false,
        };
        (self.process(other).waiting()).is_some_and(|waiting| waiting.pending.iter().any(pairs))
    }

    fn prospect(&self, log: LogId, operation: Operation, stuck: &BTreeSet<LogId>) -> Prospect {
        let is_running = |other: LogId| !stuck.contains(&other) && !self.process(other).finalized;
        let awaited = self.awaited(log, operation);
        let Some(awaited) = awaited.filter(|awaited| !awaited.iter().copied().any(is_running))
        else {
            return Prospect::Possible;
        };
        match operation {
            Operation::Collective { comm, .. } if awaited.is_empty() => {
                match self.comm(log, comm) {
                    Some(state)
                        if state
                            .members
                            .iter()
                            .flatten()
                            .any(|member| is_running(member.log)) =>
                    {
                        Prospect::Possible
                    }
                    Some(state) if state.faulty => Prospect::Never,
                    _ => Prospect::Matched,
                }
            }
            Operation::Finalize if awaited.is_empty() => Prospect::Matched,
            _ if awaited
                .iter()
                .any(|&other| self.has_counterpart(log, operation, other)) =>
            {
                Prospect::Matched
            }
            _ => Prospect::Never,
        }
    }

    /// A process that polls, or has other threads, may be computing as well. It counts as blocked
    /// only in a collective that can no longer complete.
    fn is_blocked(&self, log: LogId, waiting: &Waiting) -> bool {
        let cannot_complete = |&operation: &Operation| {
            let Operation::Collective { comm, .. } = operation else {
                return false;
            };
            let awaited = self.awaited(log, operation).unwrap_or_default();
            self.comm(log, comm)
                .is_some_and(|state| state.faulty && state.out_of_order)
                || awaited.iter().any(|&other| self.process(other).is_done())
        };
        // Once MPI_Finalize is called, the other threads must have done with MPI.
        let may_be_busy =
            waiting.polling || (waiting.other_threads && !self.process(log).is_finalizing());
        !self.process(log).is_halted()
            && (!may_be_busy || waiting.awaited.iter().any(cannot_complete))
    }

    /// Starts from all that are blocked, and takes out those that another could release, until none is left to take.
    fn stuck(&self) -> BTreeSet<LogId> {
        let waits = self
            .logs()
            .filter_map(|log| Some((log, self.process(log).waiting()?)));
        let blocked: Vec<_> = waits
            .filter(|&(log, waiting)| self.is_blocked(log, waiting))
            .collect();
        let mut stuck: BTreeSet<LogId> = blocked.iter().map(|&(log, _)| log).collect();
        loop {
            let before = stuck.len();
            for &(log, waiting) in &blocked {
                let prospects = waiting
                    .awaited
                    .iter()
                    .map(|&operation| self.prospect(log, operation, &stuck));
                let prospects: Vec<_> = prospects.take_while(|_| stuck.contains(&log)).collect();
                // Some of a Waitall's requests may be complete already, so one that never can be proves nothing alone.
                let may_go_on = prospects.contains(&Prospect::Possible)
                    || !prospects.contains(&Prospect::Never)
                    || (waiting.any && prospects.contains(&Prospect::Matched));
                if may_go_on {
                    stuck.remove(&log);
                }
            }
            if stuck.len() == before {
                return stuck;
            }
        }
    }

    fn wait(&self, log: LogId, stuck: &BTreeSet<LogId>) -> Option<Wait> {
        let (process, waiting) = (self.process(log), self.process(log).waiting()?);
        let mut operations = waiting.awaited.iter().copied();
        let operation =
            operations.find(|&operation| self.prospect(log, operation, stuck) == Prospect::Never);
        let others = operation.and_then(|operation| self.awaited(log, operation));
        Some(Wait {
            process: process.id()?,
            site: process.site_with_stack(waiting.site, waiting.stack)?,
            awaited: match operation {
                Some(Operation::Collective { .. }) => Awaited::Collective,
                Some(Operation::Receive { peer, tag, .. }) => Awaited::Message {
                    any_source: peer.is_none(),
                    tag,
                },
                Some(Operation::Send { tag, .. }) => Awaited::Receiver { tag },
                _ => Awaited::Other,
            },
            others: others
                .into_iter()
                .flatten()
                .filter_map(|other| self.process(other).id())
                .collect(),
        })
    }
}

/// How long one process has been seen stuck in one call.
struct Stuck {
    epoch: u64,
    /// Its own clock, at the last look.
    clock: u64,
    waited: Duration,
}

/// Times the processes that are stuck, by their own clocks.
#[derive(Default)]
pub struct StallTimer {
    stuck: BTreeMap<LogId, Stuck>,
    /// For a recording, which is first looked at late: a wait counts from the start of its call.
    pub counts_from_entry: bool,
}

impl StallTimer {
    /// Whether the same processes have now been stuck for longer than any message could be on its way.
    pub fn has_expired(&mut self, graph: &WaitGraph, timeout: Duration) -> bool {
        let stuck = graph.stuck();
        let word = |log, word| graph.process(log).status[word];
        let epochs = stuck.iter().map(|&log| (log, word(log, Word::Epoch)));
        if !epochs
            .clone()
            .eq(self.stuck.iter().map(|(&log, seen)| (log, seen.epoch)))
        {
            let so_far = |log| match graph.process(log).waiting() {
                _ if !self.counts_from_entry => Duration::ZERO,
                // Each test is a call of its own. Such a rank is stuck only in a call that can never complete.
                Some(waiting) if waiting.polling => timeout,
                _ => Duration::from_nanos(
                    word(log, Word::Clock).saturating_sub(word(log, Word::Entered)),
                ),
            };
            let start = |(log, epoch)| {
                (
                    log,
                    Stuck {
                        epoch,
                        clock: word(log, Word::Clock),
                        waited: so_far(log),
                    },
                )
            };
            self.stuck = epochs.map(start).collect();
        }
        for (&log, seen) in &mut self.stuck {
            let step = word(log, Word::Clock).saturating_sub(seen.clock);
            seen.clock += step;
            seen.waited += Duration::from_nanos(step).min(LONGEST_STEP);
        }
        let waits = stuck.iter().filter_map(|&log| graph.process(log).waiting());
        let bytes = waits
            .map(|waiting| waiting.bytes.0.unsigned_abs())
            .max()
            .unwrap_or(0);
        let needed = timeout.saturating_add(Duration::from_secs(bytes / SLOWEST_BYTES_PER_SECOND));
        !stuck.is_empty() && self.stuck.values().all(|seen| seen.waited >= needed)
    }

    /// What the processes that were stuck at the last look wait for.
    pub fn stall(&self, graph: &WaitGraph) -> Stall {
        let stuck: BTreeSet<LogId> = self.stuck.keys().copied().collect();
        let finished = graph.processes.iter().filter(|process| process.finalized);
        Stall {
            waits: stuck
                .iter()
                .filter_map(|&log| graph.wait(log, &stuck))
                .collect(),
            finished: finished.filter_map(Process::id).collect(),
        }
    }
}
