//! Judges one-sided calls at their targets: against the window's bounds, and against the other calls of their epoch.

use std::collections::VecDeque;
use std::rc::Rc;

use mpi_model::function::{Effect, Kind};
use mpi_model::{ByteRange, Bytes, Comm, CommId, EpochCall, Rank};
use rules::traced::Findings;
use rules::{RmaRace, Rule, WindowOverrun};
use rustc_hash::{FxHashMap, FxHashSet};

use super::operations::NumberedCall;
use super::touched::Touched;

/// Of one call's datatype, and of one target in one epoch. With more, conflicts are not looked for in full.
const MAX_PIECES: usize = 1 << 12;
const MAX_STRETCHES: usize = 1 << 18;

/// One member's part of a window.
pub struct Exposed {
    pub call: Rc<NumberedCall>,
    /// `None` for a dynamic window.
    pub bytes: Option<Bytes>,
    pub disp_unit: Bytes,
}

pub enum Event {
    Access {
        call: Rc<NumberedCall>,
        target: Rank,
        disp: i64,
        fenced: bool,
    },
    Epoch(EpochCall),
}

type ByTarget = FxHashMap<Rank, Touched>;

#[derive(Default)]
struct Member {
    exposed: Option<Exposed>,
    fences: u64,
    /// Its accesses under a lock, or since MPI_Win_start.
    own: ByTarget,
    started: Vec<Rank>,
    /// The origins of each of its MPI_Win_posts whose accesses have not been compared yet.
    exposures: VecDeque<Vec<Rank>>,
    /// What each origin did here between its MPI_Win_start and MPI_Win_complete.
    completed: FxHashMap<Rank, VecDeque<Touched>>,
}

#[derive(Default)]
struct Window {
    members: Vec<Member>,
    made: usize,
    freed: usize,
    /// What members did before all of them had been heard from.
    early: Vec<(Rank, Event)>,
    /// By the number of fences before it: an epoch's accesses, and how many members have closed it.
    fenced: FxHashMap<u64, (ByTarget, usize)>,
}

#[derive(Default)]
pub struct Windows {
    all: FxHashMap<CommId, Window>,
    reporter: Reporter,
    /// Some window's members could not be identified, or were not all heard from in time.
    is_partial: bool,
}

/// Words each fault of a call, or of a pair of calls, only once.
#[derive(Default)]
struct Reporter(FxHashSet<[u64; 2]>);

impl Reporter {
    fn check(
        &mut self,
        touched: &Touched,
        access: (Effect, &ByteRange, &NumberedCall),
        target: &Exposed,
        findings: &mut Findings,
    ) {
        let (effect, bytes, call) = access;
        if let Some((other, bytes)) = touched.conflict(effect, bytes)
            && self.0.insert([other.number, call.number])
        {
            findings.add(RmaRace {
                calls: [&other.call, &call.call],
                target: target.call.call.process,
                bytes,
            });
        }
    }
}

impl Windows {
    /// Some one-sided calls were not judged at their targets.
    pub fn has_gaps(&self) -> bool {
        self.is_partial || self.all.values().any(|window| !window.early.is_empty())
    }

    pub fn add_member(
        &mut self,
        comm: &Comm,
        exposed: Exposed,
        findings: &mut Findings,
    ) -> Option<()> {
        let window = self.all.entry(comm.id?).or_default();
        window.members.resize_with(
            window.members.len().max(comm.size as usize),
            Member::default,
        );
        window.made += usize::from(
            window
                .members
                .get_mut(comm.rank.index())?
                .exposed
                .replace(exposed)
                .is_none(),
        );
        if window.made == window.members.len() {
            for (origin, event) in std::mem::take(&mut window.early) {
                window.apply(origin, event, &mut self.reporter, findings);
            }
        }
        Some(())
    }

    pub fn add_event(&mut self, comm: &Comm, event: Event, findings: &mut Findings) {
        let Some((id, window)) = comm.id.and_then(|id| Some((id, self.all.get_mut(&id)?))) else {
            return self.is_partial = true;
        };
        match window.made == window.members.len() {
            true => _ = window.apply(comm.rank, event, &mut self.reporter, findings),
            false => window.early.push((comm.rank, event)),
        }
        self.is_partial |= window.early.len() > MAX_STRETCHES;
        if window.freed == window.members.len() || window.early.len() > MAX_STRETCHES {
            self.all.remove(&id);
        }
    }
}

impl Window {
    fn apply(
        &mut self,
        origin: Rank,
        event: Event,
        reporter: &mut Reporter,
        findings: &mut Findings,
    ) -> Option<()> {
        let call = match event {
            Event::Access {
                call,
                target,
                disp,
                fenced,
            } => return self.access(origin, &call, (target, disp), fenced, reporter, findings),
            Event::Epoch(call) => call,
        };
        let (size, member) = (self.members.len(), self.members.get_mut(origin.index())?);
        match call {
            EpochCall::Fence { .. } | EpochCall::Free => {
                let (_, closed) = self.fenced.entry(member.fences).or_default();
                *closed += 1;
                if *closed == size {
                    self.fenced.remove(&member.fences);
                }
                member.fences += 1;
                member.own.clear();
                self.freed += usize::from(call == EpochCall::Free);
            }
            EpochCall::Flush {
                target: Some(target),
                local: true,
            } => member.own.get_mut(&target)?.forget_reads(),
            EpochCall::Flush {
                target: None,
                local: true,
            } => member.own.values_mut().for_each(Touched::forget_reads),
            EpochCall::Flush {
                target: Some(target),
                ..
            }
            | EpochCall::Unlock(Some(target)) => _ = member.own.remove(&target),
            EpochCall::Flush { .. } | EpochCall::Unlock(None) => member.own.clear(),
            EpochCall::Start(targets) => member.started = targets,
            EpochCall::Complete => {
                let mut own = std::mem::take(&mut member.own);
                for target in std::mem::take(&mut member.started) {
                    let member = self.members.get_mut(target.index())?;
                    member
                        .completed
                        .entry(origin)
                        .or_default()
                        .push_back(own.remove(&target).unwrap_or_default());
                    member.compare_exposures(reporter, findings);
                }
            }
            EpochCall::Post(origins) => {
                member.exposures.push_back(origins);
                member.compare_exposures(reporter, findings);
            }
            EpochCall::Lock(_) | EpochCall::Wait | EpochCall::Access(_) => {}
        }
        Some(())
    }

    fn access(
        &mut self,
        origin: Rank,
        numbered: &Rc<NumberedCall>,
        (target, disp): (Rank, i64),
        fenced: bool,
        reporter: &mut Reporter,
        findings: &mut Findings,
    ) -> Option<()> {
        let (call, site) = (&numbered.call, &numbered.call.site);
        let Kind::OneSided(effect) = site.function.kind else {
            return None;
        };
        let fences = self.members.get(origin.index())?.fences;
        let mut items = call
            .remote
            .as_ref()
            .map(|remote| remote.block(0))
            .filter(|items| items.bytes() > Bytes(0))?;
        let exposed = self.members.get(target.index())?.exposed.as_ref()?;
        items.offset = i128::from(disp) * i128::from(exposed.disp_unit.0);
        let (reach, is_new) = (items.span(), |reporter: &mut Reporter| {
            reporter.0.insert([numbered.number, 0])
        });
        match exposed.bytes {
            Some(bytes) if (reach.start < 0 || reach.end > bytes.0.into()) && is_new(reporter) => {
                findings.add_window_overrun(WindowOverrun {
                    call,
                    window: &exposed.call.call,
                    bytes,
                    disp_unit: exposed.disp_unit,
                    reach,
                });
            }
            None if is_new(reporter) => {
                findings.skip(
                    &[Rule::BufferOverrun],
                    site,
                    "The window of {} is dynamic, so its target's bounds were not checked.",
                );
            }
            _ => {}
        }
        let epoch = match fenced {
            true => &mut self.fenced.entry(fences).or_default().0,
            false => &mut self.members[origin.index()].own,
        };
        let mut touched = epoch.remove(&target).unwrap_or_default();
        let pieces = Vec::from_iter(items.pieces().into_iter().flatten().take(MAX_PIECES));
        let is_full = touched.stretches() >= MAX_STRETCHES;
        if (is_full || pieces.is_empty() || pieces.len() == MAX_PIECES)
            && reporter.0.insert([0, numbered.number])
        {
            findings.skip(
                &[Rule::RmaRace],
                site,
                "The accesses of {} have too many pieces to be compared in full.",
            );
        }
        let exposed = self.members[target.index()].exposed.as_ref()?;
        pieces.iter().for_each(|piece| {
            reporter.check(&touched, (effect, piece, numbered), exposed, findings)
        });
        // A call that reads, and has a request, is over once that completes.
        let ends_with_its_request = site.function.is_nonblocking() && call.receive.is_some();
        if !is_full && !ends_with_its_request {
            pieces
                .into_iter()
                .for_each(|piece| touched.add(effect, piece, numbered));
        }
        match fenced {
            true => self
                .fenced
                .entry(fences)
                .or_default()
                .0
                .insert(target, touched),
            false => self.members[origin.index()].own.insert(target, touched),
        };
        Some(())
    }
}

impl Member {
    /// Compares different origins' accesses in each exposure epoch that all of its origins have completed.
    fn compare_exposures(
        &mut self,
        reporter: &mut Reporter,
        findings: &mut Findings,
    ) -> Option<()> {
        loop {
            let has_completed = |origin| {
                self.completed
                    .get(origin)
                    .is_some_and(|epochs| !epochs.is_empty())
            };
            self.exposures
                .front()?
                .iter()
                .all(has_completed)
                .then_some(())?;
            let mut all = Touched::default();
            for origin in self.exposures.pop_front()? {
                let accesses = Vec::from_iter(
                    self.completed
                        .get_mut(&origin)?
                        .pop_front()?
                        .into_accesses(),
                );
                for (effect, bytes, call) in &accesses {
                    reporter.check(
                        &all,
                        (*effect, bytes, call),
                        self.exposed.as_ref()?,
                        findings,
                    );
                }
                accesses
                    .into_iter()
                    .for_each(|(effect, bytes, call)| all.add(effect, bytes, &call));
            }
        }
    }
}
