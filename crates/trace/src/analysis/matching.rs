//! Matches collectives across ranks: on each communicator, every member's nth call belongs together.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{DefaultHasher, Hasher};
use std::rc::Rc;

use mpi_model::{Comm, CommId, ProcessId};
use rules::traced::{Communicator, Findings, MatchedCollective, Participant, SiteId, TracedCall};
use rules::{Judged, Rule, SkippedCollective};
use rustc_hash::FxHashMap;

use super::operations::{LogId, NumberedCall, SharedCollective};

/// Calls kept for a member that has yet to appear, before its communicator is given up on.
const MAX_QUEUE: usize = 1 << 20;
/// Distinct collectives whose judgement is remembered. One that is forgotten is judged again.
const MAX_REMEMBERED: usize = 1 << 18;
/// A larger communicator is taken for a damaged record.
const MAX_MEMBERS: usize = 1 << 24;

/// The rules that need more than one rank's arguments.
pub const ACROSS_RANKS: [Rule; 5] = [
    Rule::CountMismatch,
    Rule::TypeMismatch,
    Rule::RootMismatch,
    Rule::OpMismatch,
    Rule::SequenceMismatch,
];

/// One process's place in a communicator.
pub struct Membership {
    pub comm: Comm,
    /// Among the communicator's members.
    pub index: usize,
    /// What this process alone knows, if the communicator has no id that its members share.
    unidentified: Option<Communicator>,
}

pub struct Member {
    pub log: LogId,
    process: ProcessId,
    /// How many collectives it has begun.
    pub begun: u64,
    /// Those of them that not every member has begun yet.
    queue: VecDeque<Rc<NumberedCall>>,
    freed: bool,
}

/// How far the members of one communicator have come.
pub struct CommState {
    pub comm: Communicator,
    pub members: Vec<Option<Member>>,
    /// For each collective that not every member has begun.
    shared: VecDeque<Rc<SharedCollective>>,
    /// If the latest matched collectives came from different lines: the members' calls in the first of them, and
    /// their sites in the last.
    diverged: Option<(Vec<Rc<NumberedCall>>, Vec<SiteId>)>,
    /// Members with a call in their queue.
    ready: usize,
    freed: usize,
    /// Collectives that every member has begun.
    matched: u64,
    /// Calls are no longer matched: once their order differs, every later pairing would be wrong.
    pub out_of_order: bool,
    /// A collective here had an error, so one may hang although every member has called it.
    pub faulty: bool,
}

#[derive(Default)]
pub struct Matcher {
    comms: BTreeMap<CommId, CommState>,
    judgements: Judgements,
}

/// By the calls that took part, so that a repeated collective costs one lookup.
#[derive(Default)]
struct Judgements(FxHashMap<u64, Judged>);

impl Judgements {
    /// `calls` has each participant's index, and `number` is as in [`MatchedCollective`].
    fn judge<'a>(
        &mut self,
        comm: &Communicator,
        number: u64,
        calls: impl Iterator<Item = (usize, &'a NumberedCall)> + Clone,
        findings: &mut Findings,
    ) -> Judged {
        let mut hasher = DefaultHasher::new();
        for (index, call) in calls.clone() {
            hasher.write_u64(call.number ^ (index as u64).rotate_right(24));
        }
        if self.0.len() >= MAX_REMEMBERED {
            self.0.clear();
        }
        let judge = || matched(comm, number, calls).judge(findings);
        *self.0.entry(hasher.finish()).or_insert_with(judge)
    }

    /// Judges a call that cannot be matched with the other members' calls.
    fn judge_alone(
        &mut self,
        comm: &Communicator,
        call: (usize, &NumberedCall),
        findings: &mut Findings,
    ) {
        self.judge(comm, 0, [call].into_iter(), findings);
    }
}

fn matched<'a, 'c: 'a>(
    comm: &'a Communicator,
    number: u64,
    calls: impl Iterator<Item = (usize, &'c NumberedCall)>,
) -> MatchedCollective<'a> {
    let participants = calls.map(|(index, numbered)| Participant {
        index,
        call: &numbered.call,
    });
    MatchedCollective {
        comm,
        number,
        participants: participants.collect(),
    }
}

impl CommState {
    /// The calls that are `depth` into the members' queues.
    fn queued(&self, depth: usize) -> impl Iterator<Item = (usize, &NumberedCall)> + Clone {
        let members = self.members.iter().enumerate();
        members
            .filter_map(move |(index, member)| Some((index, &**member.as_ref()?.queue.get(depth)?)))
    }

    fn stop_matching(&mut self, judgements: &mut Judgements, findings: &mut Findings) {
        (self.out_of_order, self.ready) = (true, 0);
        self.shared.clear();
        for (index, member) in self.members.iter_mut().enumerate() {
            for call in member
                .iter_mut()
                .flat_map(|member| std::mem::take(&mut member.queue))
            {
                judgements.judge_alone(&self.comm, (index, &call), findings);
            }
        }
    }

    /// Notes whether the members made the collective that has just been matched on one line.
    fn note_sites(&mut self) {
        let calls = || {
            self.members
                .iter()
                .flatten()
                .filter_map(|member| member.queue.front())
        };
        let sites = || calls().map(|numbered| numbered.call.site.id);
        self.diverged = (sites().min() != sites().max()).then(|| {
            let first = self
                .diverged
                .take()
                .map_or_else(|| calls().cloned().collect(), |(first, _)| first);
            (first, sites().collect())
        });
    }

    /// The call that an absent member seems to have skipped, if its last was from the line where the others now are.
    fn skipped(&self, depth: usize) -> Option<&TracedCall> {
        let ((first, last), (present, pending)) =
            (self.diverged.as_ref()?, self.queued(depth).next()?);
        let absent = self
            .members
            .iter()
            .position(|member| member.as_ref().is_some_and(|own| own.queue.len() <= depth))?;
        let is_ahead = last[absent] == pending.call.site.id && last[present] != last[absent];
        (depth == 0 && is_ahead).then(|| &first[present].call)
    }

    fn judge_pending(&self, has_left: &impl Fn(LogId) -> bool, findings: &mut Findings) {
        let (mut judgements, mut in_order, mut reported) = (Judgements::default(), true, false);
        let members = || self.members.iter().flatten();
        for depth in 0..members()
            .map(|member| member.queue.len())
            .max()
            .unwrap_or(0)
        {
            let (calls, number) = (self.queued(depth), self.matched + depth as u64 + 1);
            in_order = in_order
                && judgements.judge(&self.comm, number, calls.clone(), findings)
                    != Judged::OutOfOrder;
            if !in_order {
                calls.for_each(|call| judgements.judge_alone(&self.comm, call, findings));
                continue;
            }
            let absent = members().filter(|member| {
                member.queue.len() <= depth && (member.freed || has_left(member.log))
            });
            if let Some(first) = absent.clone().next().filter(|_| !reported) {
                reported = true;
                findings.add(SkippedCollective {
                    skipped: self.skipped(depth),
                    matched: &matched(&self.comm, number, calls),
                    absent: absent.map(|member| member.process).collect(),
                    freed: first.freed,
                });
            }
        }
    }
}

impl Matcher {
    pub fn state(&self, membership: &Membership) -> Option<&CommState> {
        self.comms.get(&membership.comm.id?)
    }

    pub fn communicator<'a>(&'a self, membership: &'a Membership) -> Option<&'a Communicator> {
        let shared = self.state(membership).map(|state| &state.comm);
        shared.or(membership.unidentified.as_ref())
    }

    /// `None` if `comm` makes no sense.
    pub fn join(&mut self, mut comm: Comm, log: LogId, process: ProcessId) -> Option<Membership> {
        let (sizes, index) = Communicator::position(&comm);
        let size = sizes[0] + sizes[1];
        (comm.rank.0 < comm.size && sizes[0] > 0 && size <= MAX_MEMBERS).then_some(())?;
        let state = comm.id.map(|id| {
            self.comms.entry(id).or_insert_with(|| CommState {
                comm: Communicator::new(&comm, process),
                members: std::iter::repeat_with(|| None).take(size).collect(),
                shared: VecDeque::new(),
                diverged: None,
                ready: 0,
                freed: 0,
                matched: 0,
                out_of_order: false,
                faulty: false,
            })
        });
        match state.filter(|state| state.comm.sizes == sizes && state.members[index].is_none()) {
            Some(state) => {
                state.comm.members[index] = Some(process);
                state.members[index] = Some(Member {
                    log,
                    process,
                    begun: 0,
                    queue: VecDeque::new(),
                    freed: false,
                });
            }
            None => comm.id = None,
        }
        let unidentified = comm.id.is_none().then(|| Communicator::new(&comm, process));
        Some(Membership {
            comm,
            index,
            unidentified,
        })
    }

    pub fn leave(&mut self, membership: &Membership) {
        if let Some(id) = membership.comm.id
            && let Some(state) = self.comms.get_mut(&id)
            && let Some(member) = &mut state.members[membership.index]
        {
            member.freed = true;
            state.freed += 1;
            if state.freed == state.members.len() && state.ready == 0 {
                self.comms.remove(&id);
            }
        }
    }

    /// Takes a member's next collective, and judges it once every member has begun theirs.
    /// Gives what it shares with theirs, unless it cannot be paired with them.
    pub fn begin(
        &mut self,
        membership: &Membership,
        call: Rc<NumberedCall>,
        findings: &mut Findings,
    ) -> Option<Rc<SharedCollective>> {
        let (index, judgements) = (membership.index, &mut self.judgements);
        let mut alone = |comm, reason| {
            let before = judgements.0.len();
            judgements.judge_alone(comm, (index, &call), findings);
            if judgements.0.len() != before {
                findings.skip(&ACROSS_RANKS, &call.call.site, reason);
            }
            None
        };
        if let Some(comm) = &membership.unidentified {
            return alone(
                comm,
                "{} is on a communicator whose members could not be identified, so ranks were not compared.",
            );
        }
        let state = self.comms.get_mut(&membership.comm.id?)?;
        let member = state.members[index].as_mut()?;
        member.begun += 1;
        if state.out_of_order {
            return alone(
                &state.comm,
                "{} could not be paired with the other ranks' calls, which were out of step or not traced.",
            );
        }
        member.queue.push_back(call);
        let queued = member.queue.len();
        state.ready += usize::from(queued == 1);
        if state.shared.len() < queued {
            state
                .shared
                .push_back(SharedCollective::new(state.members.len()));
        }
        let shared = state.shared[queued - 1].clone();
        if state.ready == state.members.len() {
            let judged =
                judgements.judge(&state.comm, state.matched + 1, state.queued(0), findings);
            state.faulty |= judged != Judged::Agreed;
            if judged == Judged::OutOfOrder {
                state.stop_matching(judgements, findings);
                return None;
            }
            state.note_sites();
            state.shared.pop_front();
            state.matched += 1;
            for member in state.members.iter_mut().flatten() {
                member.queue.pop_front();
                state.ready -= usize::from(member.queue.is_empty());
            }
        } else if queued.is_multiple_of(MAX_QUEUE) && state.members.iter().any(Option::is_none) {
            state.stop_matching(judgements, findings);
        }
        Some(shared)
    }

    /// Judges the collectives that not every member has begun. `has_left` tells if a process will make no more calls.
    pub fn judge_pending(&self, has_left: impl Fn(LogId) -> bool, findings: &mut Findings) {
        let pending = self.comms.values().filter(|state| state.ready > 0);
        pending.for_each(|state| state.judge_pending(&has_left, findings));
    }
}
