//! One traced process: what it has defined, and where it was last seen.

use std::rc::Rc;

use mpi_model::function::Kind;
use mpi_model::{Comm, ProcessId, Violation};
use rules::WrongArgument;
use rules::traced::{Found, Place, Site, SiteId};
use rustc_hash::FxHashMap;
use trace_format::watched::End;
use trace_format::{
    CallId, CommSlot, Failure, Header, PlaceId, SiteTotals, StackId, Status, Unreadable, Waiting,
    Word,
};

use super::definitions::TypeId;
use super::intake::Operations;
use super::matching::{Matcher, Membership};
use super::operations::NumberedCall;
use super::source::Source;

pub struct RecordedViolation {
    pub site: Rc<Site>,
    pub violation: Violation,
    /// The call's communicator, with what its slot meant at the time.
    pub comm: Option<(CommSlot, Comm)>,
}

#[derive(Default)]
pub struct Process {
    /// `None` until its first record has been read.
    pub identity: Option<(ProcessId, Header)>,
    pub status: Status,
    /// For each of `sites`.
    pub totals: Vec<SiteTotals>,
    /// Its log has records that have not been read.
    pub is_behind: bool,
    pub unreadable: Option<Unreadable>,
    pub sources: Vec<Rc<Source>>,
    pub stacks: Vec<Vec<Rc<Place>>>,
    pub sites: Vec<Rc<Site>>,
    pub types: Vec<TypeId>,
    pub calls: FxHashMap<CallId, Rc<NumberedCall>>,
    pub comms: FxHashMap<CommSlot, Membership>,
    /// The call that stands for each site.
    pub samples: FxHashMap<SiteId, Rc<NumberedCall>>,
    /// Violations that are worded only for an outcome. A suspected one depends on how its call ends,
    /// and a harmful one may name ranks that have yet to be heard from.
    pub deferred: Vec<RecordedViolation>,
    pub failures: Vec<(Rc<Site>, Failure)>,
    /// The sites of requests that were pending as MPI_Finalize began.
    pub pending_at_finalize: Vec<Rc<Site>>,
    pub operations: Operations,
    pub last_wait: Option<Waiting>,
    pub finalized: bool,
    /// How it ended, if its watcher saw that.
    pub end: Option<End>,
    /// Where it called MPI_Abort, and with which code.
    pub aborted: Option<(Rc<Place>, i32)>,
}

impl Process {
    pub fn id(&self) -> Option<ProcessId> {
        self.identity.as_ref().map(|(id, _)| *id)
    }

    pub fn source(&self, place: PlaceId) -> Option<&Rc<Source>> {
        self.sources.get(place.0 as usize)
    }

    pub fn site(&self, site: trace_format::SiteId) -> Option<&Rc<Site>> {
        self.sites.get(site.0 as usize)
    }

    pub fn site_with_stack(&self, site: trace_format::SiteId, stack: StackId) -> Option<Rc<Site>> {
        let (site, places) = (self.site(site)?, self.stacks.get(stack.0 as usize)?);
        // The first place is the site's own, unless its function ended in a jump to MPI.
        let is_own = places
            .first()
            .is_some_and(|first| first.text == site.place.text);
        let callers = places[usize::from(is_own)..].to_vec();
        Some(Rc::new(Site {
            callers,
            ..Site::clone(site)
        }))
    }

    pub fn word(&self, recorded: &RecordedViolation, matcher: &Matcher) -> Option<Found> {
        let membership = (recorded.comm)
            .and_then(|(slot, comm)| self.comms.get(&slot).filter(|own| own.comm == comm));
        let peers = membership.and_then(|own| Some(matcher.communicator(own)?.peers_of(own.index)));
        let RecordedViolation {
            site, violation, ..
        } = recorded;
        Some(
            WrongArgument {
                site,
                process: self.id()?,
                peers,
                violation,
            }
            .into(),
        )
    }

    /// The call that it is in.
    pub fn inside(&self) -> Option<&Rc<Site>> {
        self.site(self.status.current().filter(|_| !self.is_cut_off())?)
    }

    pub fn is_finalizing(&self) -> bool {
        self.inside()
            .is_some_and(|site| site.function.kind == Kind::Finalize)
    }

    /// It has called MPI_Finalize, which may not have returned.
    pub fn is_done(&self) -> bool {
        self.finalized || self.is_finalizing()
    }

    /// It ended of its own accord, and left MPI_Finalize out.
    pub fn left_early(&self) -> bool {
        self.status[Word::Exited] != 0
            && !self.is_cut_off()
            && !self.finalized
            && self.aborted.is_none()
            && self.inside().is_none()
    }

    /// Its log stops before the process did, so its status tells of calls that the log lacks.
    pub fn is_cut_off(&self) -> bool {
        self.status[Word::Lost] != 0 || self.unreadable.is_some() || self.is_behind
    }

    pub fn is_halted(&self) -> bool {
        self.status[Word::Halted] != 0
    }

    /// What it waits for, if it has been waiting a while and still is.
    pub fn waiting(&self) -> Option<&Waiting> {
        let is_current =
            |waiting: &&Waiting| !self.finalized && waiting.epoch == self.status[Word::Epoch];
        self.last_wait.as_ref().filter(is_current)
    }
}
