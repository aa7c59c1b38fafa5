//! Replays the run's operations as an MPI would that buffers nothing, and whose collectives all wait for every member.
//!
//! Where processes then wait in a circle, the real MPI must have let one of them go on. The replay reports that, and
//! does the same. No message is received here before it is sent, so it also learns what happened before what.

use std::collections::VecDeque;
use std::rc::Rc;

use mpi_model::function::{Kind, Mode, Pattern};
use rules::BufferingDeadlock;
use rules::traced::{Findings, SiteId, TracedCall};
use rustc_hash::FxHashSet;

use super::operations::{Clock, LogId, Open, Receive, ReceiveState, Send};
use super::wildcards::Wildcards;

/// A send is taken for buffered once this many steps wait behind it. With far more, the replay ends.
const MAX_STEPS: usize = 1 << 16;

enum Step {
    /// With the process's index among the `members` of a collective.
    Begin(Open, usize),
    /// If `is_sure`, the program would have waited here whatever the timing.
    Await { operation: Open, is_sure: bool },
}

#[derive(Default)]
struct Process {
    steps: VecDeque<Step>,
    clock: Clock,
    /// Its receives from MPI_ANY_SOURCE that have begun, and may not have met their sends.
    wildcards: Vec<Rc<Receive>>,
    is_ready: bool,
    /// The number of the latest search for a circle that passed it.
    visited: u64,
}

#[derive(Default)]
pub struct Unbuffered {
    /// By [`LogId`].
    processes: Vec<Process>,
    /// Those that may be able to go on.
    ready: Vec<LogId>,
    searches: u64,
    reported: FxHashSet<Vec<SiteId>>,
    pub wildcards: Wildcards,
    /// Why the replay has ended early.
    pub stopped: Option<&'static str>,
    /// A send was taken for buffered with no look at whether it had to be.
    has_skipped: bool,
}

/// Whether MPI may let the call return before the other ranks have made theirs.
fn may_return_early(operation: &Open) -> bool {
    match (operation, operation.call().call.site.function.kind) {
        (Open::Send(_), kind) => kind == Kind::PointToPoint(Mode::Standard),
        (Open::Collective(..), kind) => kind != Kind::Collective(Pattern::Barrier),
        (Open::Receive(_), _) => false,
    }
}

fn is_root(call: &TracedCall) -> bool {
    match call.site.pattern() {
        Some(Pattern::Bcast | Pattern::Scatter) => call.send.is_some(),
        Some(Pattern::Gather | Pattern::Reduce) => call.receive.is_some(),
        _ => false,
    }
}

/// Whether it is a collective that needs nothing from `awaited`, so that MPI may or may not wait for that process.
fn waits_by_choice(operation: &Open, awaited: LogId) -> bool {
    let Open::Collective(shared, numbered) = operation else {
        return false;
    };
    let root = shared
        .root
        .get()
        .map(|index| shared.members.borrow()[index].0);
    match numbered.call.site.function.kind {
        Kind::Collective(Pattern::Bcast | Pattern::Scatter) => root != Some(awaited),
        Kind::Collective(Pattern::Gather | Pattern::Reduce) => !is_root(&numbered.call),
        kind => matches!(
            kind,
            Kind::Collective(Pattern::Scan | Pattern::Exscan)
                | Kind::NeighborCollective(_)
                | Kind::FileCollective
        ),
    }
}

impl Unbuffered {
    pub fn add_process(&mut self) {
        self.processes.push(Process::default());
    }

    /// `reason` is a sentence for the checks that depend on the replay.
    pub fn stop(&mut self, reason: &'static str) {
        if self.stopped.is_none() {
            self.stopped = Some(reason);
            self.processes
                .iter_mut()
                .for_each(|process| process.steps.clear());
        }
    }

    /// How many of a process's steps wait for other processes' records.
    pub fn backlog(&self, log: LogId) -> usize {
        self.processes[log.0].steps.len()
    }

    /// Every step so far has been replayed, with none skipped.
    pub fn is_complete(&self) -> bool {
        !self.has_skipped && self.is_drained()
    }

    pub fn is_drained(&self) -> bool {
        self.processes
            .iter()
            .all(|process| process.steps.is_empty())
    }

    fn wake(&mut self, log: LogId) {
        if !std::mem::replace(&mut self.processes[log.0].is_ready, true) {
            self.ready.push(log);
        }
    }

    fn push(&mut self, log: LogId, step: Step) {
        if self.stopped.is_none() {
            self.processes[log.0].steps.push_back(step);
            self.wake(log);
        }
    }

    pub fn begin(&mut self, log: LogId, operation: Open) {
        let mut index = 0;
        if let Open::Collective(shared, numbered) = &operation {
            index = shared.members.borrow().len();
            if is_root(&numbered.call) {
                shared.root.set(Some(index));
            }
            shared.members.borrow_mut().push((log, false));
        }
        self.push(log, Step::Begin(operation, index));
    }

    /// The process has completed an operation. `has_waited` unless it tested for that, or would have taken another.
    pub fn complete(&mut self, log: LogId, operation: Open, has_waited: bool) {
        let is_sure = match (&operation, operation.call().call.site.function.kind) {
            (Open::Send(_), Kind::PointToPoint(Mode::Buffered)) => return,
            (Open::Send(_), Kind::PointToPoint(Mode::Standard)) if !has_waited => return,
            (Open::Receive(receive), _) => has_waited && !receive.any_source && !receive.is_polled,
            _ => has_waited,
        };
        self.push(log, Step::Await { operation, is_sure });
    }

    /// Called as a send's receive becomes known.
    pub fn pair(&mut self, send: &Rc<Send>, receive: &Receive) {
        let _ = (
            send.receiver.set(receive.log),
            receive.send.set(send.clone()),
        );
        if let Some(clock) = receive.began.get() {
            send.receive_began.get_or_init(|| clock.clone());
        }
        [send.log, receive.log]
            .into_iter()
            .for_each(|log| self.wake(log));
    }

    /// Goes as far as the records so far allow.
    pub fn advance(&mut self, findings: &mut Findings) {
        let mut moved = Vec::new();
        while !self.ready.is_empty() {
            while let Some(log) = self.ready.pop() {
                self.processes[log.0].is_ready = false;
                self.run(log, findings);
                moved.push(log);
            }
            let first_search = self.searches + 1;
            for log in moved.drain(..) {
                match self.circle_from(log, first_search) {
                    Some(circle) => self.break_circle(circle, findings),
                    None => self.bound_backlog(log),
                }
            }
        }
    }

    fn bound_backlog(&mut self, log: LogId) {
        match (self.backlog(log) / MAX_STEPS, self.blocked_in(log)) {
            (0, _) => {}
            (_, Some((Open::Send(_), _))) => {
                self.has_skipped = true;
                self.release(log);
            }
            (8.., _) => {
                self.stop("Some ranks' records lay too far behind the others' to be put in order.")
            }
            _ => {}
        }
    }

    fn run(&mut self, log: LogId, findings: &mut Findings) {
        while let Some(step) = self.processes[log.0].steps.pop_front() {
            match step {
                Step::Begin(operation, index) => self.start(log, &operation, index),
                Step::Await { ref operation, .. }
                    if self.finish(log, operation, findings).is_some() => {}
                _ => return self.processes[log.0].steps.push_front(step),
            }
        }
    }

    fn start(&mut self, log: LogId, operation: &Open, index: usize) {
        let process = &mut self.processes[log.0];
        let mut clock = process.clock.clone();
        match operation {
            Open::Send(send) => {
                send.began.get_or_init(|| clock);
                send.receiver
                    .get()
                    .inspect(|&&receiver| self.wake(receiver));
            }
            Open::Receive(receive) => {
                if receive.any_source {
                    // A synchronous sender learns from its return that this has matched.
                    clock.raise(&[(log, receive.tick)]);
                    if process.wildcards.len().is_power_of_two() {
                        process.wildcards.retain(|other| is_unmet(other));
                    }
                    process.wildcards.push(receive.clone());
                }
                let clock = receive.began.get_or_init(|| clock);
                if let Some(send) = receive.send.get() {
                    send.receive_began.get_or_init(|| clock.clone());
                    self.wake(send.log);
                }
            }
            Open::Collective(shared, _) => {
                shared.members.borrow_mut()[index].1 = true;
                shared.clock.borrow_mut().join(&clock);
                shared.absent.set(shared.absent.get().saturating_sub(1));
                if shared.absent.get() == 0 {
                    shared
                        .members
                        .borrow()
                        .iter()
                        .for_each(|&(member, _)| self.wake(member));
                }
            }
        }
    }

    /// `None` if the operation cannot complete yet.
    fn finish(&mut self, log: LogId, operation: &Open, findings: &mut Findings) -> Option<()> {
        let clock = &mut self.processes[log.0].clock;
        match operation {
            Open::Send(send) => {
                let posted = send.receive_began.get()?;
                if !may_return_early(operation) {
                    clock.join(posted);
                }
            }
            Open::Receive(receive) => {
                let send = receive.send.get()?;
                clock.join(send.began.get()?);
                clock.join(receive.began.get()?);
                self.wildcards.complete(receive, send, findings);
            }
            Open::Collective(shared, _) => {
                (shared.absent.get() == 0).then_some(())?;
                clock.join(&shared.clock.borrow());
            }
        }
        Some(())
    }

    fn blocked_in(&self, log: LogId) -> Option<(&Open, bool)> {
        match self.processes[log.0].steps.front()? {
            Step::Await { operation, is_sure } if !self.processes[log.0].is_ready => {
                Some((operation, *is_sure))
            }
            _ => None,
        }
    }

    /// A process whose log has the call that this one waits for, but that has not got to it.
    fn awaited_by(&self, log: LogId) -> Option<LogId> {
        match self.blocked_in(log)?.0 {
            Open::Send(send) => send.receiver.get().copied(),
            Open::Receive(receive) => Some(receive.send.get()?.log),
            Open::Collective(shared, _) => {
                let members = shared.members.borrow();
                let root = shared.root.get().map(|index| &members[index]);
                (root.into_iter().chain(members.iter()))
                    .find(|(_, has_come)| !has_come)
                    .map(|&(member, _)| member)
            }
        }
    }

    /// It stops at any process that a search since `first_search` has passed.
    fn circle_from(&mut self, mut log: LogId, first_search: u64) -> Option<Vec<LogId>> {
        self.searches += 1;
        while self.processes[log.0].visited < first_search {
            self.processes[log.0].visited = self.searches;
            log = self.awaited_by(log)?;
        }
        (self.processes[log.0].visited == self.searches).then_some(())?;
        let next = |&other: &LogId| self.awaited_by(other).filter(|&next| next != log);
        Some(std::iter::successors(Some(log), next).collect())
    }

    fn break_circle(&mut self, mut circle: Vec<LogId>, findings: &mut Findings) {
        let order = |log: LogId| {
            let (operation, _) = self.blocked_in(log)?;
            Some((
                !may_return_early(operation),
                !matches!(operation, Open::Send(_)),
                operation.call().call.process,
            ))
        };
        let first = (0..circle.len()).min_by_key(|&index| order(circle[index]));
        circle.rotate_left(first.unwrap_or(0));
        let waits = Vec::from_iter(circle.iter().filter_map(|&log| self.blocked_in(log)));
        // A wildcard that is waiting would have taken the message, though in this run it took another.
        let has_way_out = |operation: &Open| {
            matches!(operation, Open::Send(send) if send.receiver.get().is_some_and(|receiver| {
                self.processes[receiver.0].wildcards.iter().any(|wildcard| is_unmet(wildcard) && wildcard.could_take(send))
            }))
        };
        let mut sites = Vec::from_iter(
            waits
                .iter()
                .map(|(operation, _)| operation.call().call.site.id),
        );
        sites.sort_unstable();
        sites.dedup();
        if waits
            .first()
            .is_some_and(|(operation, _)| may_return_early(operation))
            && waits
                .iter()
                .all(|&(operation, is_sure)| is_sure && !has_way_out(operation))
            && !self.reported.contains(&sites)
        {
            let awaited = circle.iter().cycle().skip(1);
            let mut by_choice = waits
                .iter()
                .zip(awaited)
                .skip(1)
                .filter(|((operation, _), next)| waits_by_choice(operation, **next));
            findings.add(BufferingDeadlock {
                circle: waits
                    .iter()
                    .map(|(operation, _)| &operation.call().call)
                    .collect(),
                lenient: by_choice
                    .next()
                    .map(|((operation, _), _)| &operation.call().call),
            });
            self.reported.insert(sites);
        }
        self.release(circle[0]);
    }

    fn release(&mut self, log: LogId) {
        let process = &mut self.processes[log.0];
        if let Some(Step::Await {
            operation: Open::Collective(shared, _),
            ..
        }) = process.steps.pop_front()
        {
            process.clock.join(&shared.clock.borrow());
        }
        self.wake(log);
    }
}

/// The replay has yet to begin the send that this receive takes.
fn is_unmet(receive: &Receive) -> bool {
    receive.state.get() != ReceiveState::Cancelled
        && receive
            .send
            .get()
            .is_none_or(|send| send.began.get().is_none())
}
