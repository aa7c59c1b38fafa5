//! Takes in records, and keeps what they say.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use mpi_model::function::Kind;
use mpi_model::{Consequence, Contents, ProcessId};
use rules::traced::{Findings, Site, SiteId, TracedCall};
use rules::{
    FreedHandle, FreedReceive, InFlightReuse, RequestLeak, ResourceLeak, Reuse, Rule, Suppression,
};
use trace_format::{DatatypeId, Fault, Record, SiteTotals, Status, Unreadable};

use super::capture::Capture;
use super::deadlock::{StallTimer, WaitGraph};
use super::definitions::Definitions;
use super::intake::Intake;
use super::matching::Matcher;
use super::messages::Messages;
use super::operations::{LogId, NumberedCall, Open};
use super::process::{Process, RecordedViolation};
use super::tally::{Pairs, Sizes};
use super::windows::{Event, Exposed, Windows};

/// How a traced run stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Running,
    /// The launcher's exit code; `None` if a signal killed it.
    Exited(Option<i32>),
    /// The probe held a rank back from a harmful call, or refused the program.
    Halted,
    Stalled,
    TimedOut(Duration),
    Interrupted,
    /// A recording shows a stall. Nothing has stopped the program for it.
    Hung {
        is_running: bool,
    },
    /// A recording ends because its ranks were ended from outside.
    Killed,
}

/// Why a program is not traced, and what to do. `found` is its MPI's name for itself.
fn refusal(found: Option<&str>) -> String {
    let name = found.map(|name| name.split_whitespace().collect::<Vec<_>>().join(" "));
    format!(
        "The program is linked to an MPI that Gatherboard does not know ({}). It traces Open MPI 4 and 5, MPICH and \
         the MPIs that share its ABI, such as Intel MPI, and the standard ABI of MPI 5.",
        name.as_deref().unwrap_or("one that gives no name")
    )
}

pub struct Analysis {
    /// By [`LogId`].
    pub(super) processes: Vec<Process>,
    pub(super) definitions: Definitions,
    pub(super) matcher: Matcher,
    pub(super) messages: Messages,
    pub(super) windows: Windows,
    pub(super) pairs: Pairs,
    pub(super) sizes: HashMap<SiteId, Rc<Sizes>>,
    pub(super) capture: Capture,
    pub(super) findings: Findings,
    pub(super) stall_timer: StallTimer,
    /// Why the program cannot be traced at all.
    pub(super) refusal: Option<String>,
    /// What a recording is known to lack.
    pub(super) missing: Option<String>,
    pub(super) suppressions: Vec<Suppression>,
    identified: HashSet<ProcessId>,
    calls_defined: u64,
}

impl Analysis {
    /// Source files are looked for, and named, from the program's working folder.
    pub fn new(working_folder: PathBuf) -> Self {
        Self {
            processes: Vec::new(),
            definitions: Definitions::new(working_folder),
            matcher: Matcher::default(),
            messages: Messages::default(),
            windows: Windows::default(),
            pairs: Pairs::default(),
            sizes: HashMap::new(),
            capture: Capture::default(),
            findings: Findings::default(),
            stall_timer: StallTimer::default(),
            refusal: None,
            missing: None,
            suppressions: Vec::new(),
            identified: HashSet::new(),
            calls_defined: 0,
        }
    }

    pub fn add_log(&mut self) -> LogId {
        self.processes.push(Process::default());
        self.messages.unbuffered.add_process();
        LogId(self.processes.len() - 1)
    }

    /// Takes a log's next records. After one that makes no sense, the rest of that log is ignored.
    pub fn absorb(&mut self, log: LogId, records: impl IntoIterator<Item = Record>) {
        if self.processes[log.0].unreadable.is_none()
            && records
                .into_iter()
                .try_for_each(|record| self.absorb_one(log, record))
                .is_none()
        {
            self.processes[log.0].unreadable = Some(Unreadable::Damaged);
        }
        self.messages.unbuffered.advance(&mut self.findings);
    }

    pub fn set_status(&mut self, log: LogId, status: Status) {
        self.processes[log.0].status = status;
    }

    /// Gives a process's totals for each of its sites, in the order in which it defined them.
    pub fn set_totals(&mut self, log: LogId, totals: Vec<SiteTotals>) {
        self.processes[log.0].totals = totals;
    }

    /// Whether some processes have been stuck for `timeout`. Time is counted from one call of this
    /// to the next, so call it after each change of the statuses.
    pub fn is_stalled(&mut self, timeout: Duration) -> bool {
        let graph = WaitGraph {
            processes: &self.processes,
            matcher: &self.matcher,
        };
        self.stall_timer.has_expired(&graph, timeout)
    }

    /// The processes that have said who they are.
    pub(super) fn known(&self) -> impl Iterator<Item = (ProcessId, &Process)> + Clone {
        (self.processes.iter()).filter_map(|process| Some((process.id()?, process)))
    }

    fn absorb_one(&mut self, log: LogId, record: Record) -> Option<()> {
        let (process, definitions) = (&mut self.processes[log.0], &mut self.definitions);
        let type_id = |id: &DatatypeId| process.types.get(id.0 as usize).copied();
        let mut intake = Intake {
            log,
            own: &mut process.operations,
            messages: &mut self.messages,
            findings: &mut self.findings,
        };
        match record {
            Record::Collective { call, comm } => {
                let call = process.calls.get(&call)?;
                call.count();
                let shared =
                    self.matcher
                        .begin(process.comms.get(&comm)?, call.clone(), intake.findings);
                intake.begin(shared.map(|shared| Open::Collective(shared, call.clone())));
            }
            Record::Send {
                call,
                comm,
                to,
                tag,
            } => {
                let (call, own) = (process.calls.get(&call)?.clone(), process.comms.get(&comm)?);
                let comm = self.matcher.communicator(own);
                let peers = comm.map(|comm| comm.peers_of(own.index));
                let destination = peers.as_ref().and_then(|peers| peers.process(to));
                let member = own
                    .comm
                    .id
                    .zip(peers.map(|peers| peers.indices.start + to.index()));
                if let Some(to) = destination.map(Ok).or(member.map(Err)) {
                    self.pairs
                        .count(call.call.process, to, call.bytes.unwrap_or_default());
                }
                call.count();
                intake.send(&own.comm, call, (to, destination), tag);
            }
            Record::Receive {
                call,
                comm,
                from,
                tag,
            } => intake.receive(
                &process.comms.get(&comm)?.comm,
                process.calls.get(&call)?.clone(),
                from,
                tag,
            ),
            Record::Received {
                later,
                from,
                tag,
                has_status,
            } => _ = intake.received(later, (from, tag), has_status),
            Record::Probed {
                any_source,
                any_tag,
            } => intake.own.probed = Some((any_source, any_tag)),
            Record::MatchedReceive { later, call } => {
                _ = intake.receive_matched(later, process.calls.get(&call)?.clone())
            }
            Record::Completed { later, how } => _ = intake.complete(later, how),
            Record::Threads => self.messages.unbuffered.stop(
                "Several threads of one rank communicate, and their calls have no one order.",
            ),
            Record::Window {
                window,
                call,
                bytes,
                disp_unit,
            } => {
                let exposed = Exposed {
                    call: process.calls.get(&call)?.clone(),
                    bytes,
                    disp_unit,
                };
                self.windows.add_member(
                    &process.comms.get(&window)?.comm,
                    exposed,
                    &mut self.findings,
                );
            }
            Record::OneSided {
                call,
                window,
                target,
                disp,
                fenced,
            } => {
                process.calls.get(&call)?.count();
                let access = Event::Access {
                    call: process.calls.get(&call)?.clone(),
                    target,
                    disp,
                    fenced,
                };
                self.windows.add_event(
                    &process.comms.get(&window)?.comm,
                    access,
                    &mut self.findings,
                );
            }
            Record::Epoch { window, call } => self.windows.add_event(
                &process.comms.get(&window)?.comm,
                Event::Epoch(call),
                &mut self.findings,
            ),
            Record::UnfollowedMessages(comm) => {
                self.messages.give_up(process.comms.get(&comm)?.comm.id)
            }
            Record::Header(header) => {
                let id = ProcessId {
                    world: definitions.world(header.world),
                    rank: header.rank,
                };
                // A second MPI program under the same launch would pose as the first.
                self.identified.insert(id).then_some(())?;
                process.identity = Some((id, *header));
            }
            Record::UnknownMpi { found } => self.refusal = Some(refusal(found.as_deref())),
            Record::Stack(frames) => {
                let places = frames
                    .into_iter()
                    .map(|place| Some(process.source(place)?.place.clone()));
                process.stacks.push(places.collect::<Option<_>>()?);
            }
            Record::Place(place) => process.sources.push(definitions.sources.resolve(place)),
            Record::Site { function, place } => {
                let site = definitions.site(function, process.source(place)?.clone());
                process.sites.push(site);
            }
            Record::Datatype(contents) => {
                let Contents {
                    measure,
                    combiner,
                    numbers,
                    of,
                } = *contents;
                let of = of.iter().map(type_id).collect::<Option<_>>()?;
                process.types.push(definitions.define_type(Contents {
                    measure,
                    combiner,
                    numbers,
                    of,
                }));
            }
            Record::Comm { slot, comm } => {
                let membership = self.matcher.join(comm, log, process.id()?)?;
                if let Some(id) = membership.comm.id {
                    self.pairs.identify((id, membership.index), process.id()?);
                }
                process.comms.insert(slot, membership);
            }
            Record::CommFreed(slot) => self.matcher.leave(&process.comms.remove(&slot)?),
            Record::Call {
                id,
                site,
                stack,
                call,
            } => {
                let arguments =
                    call.map_datatypes(|id| Some(definitions.datatype(type_id(id)?)))?;
                let places = |place| Some(process.source(place)?.place.clone());
                let call = TracedCall::new(
                    process.id()?,
                    process.site_with_stack(site, stack)?,
                    arguments,
                    places,
                );
                self.calls_defined += 1;
                let bytes = call.buffers().next().map(|buffer| buffer.bytes());
                let numbered = Rc::new(NumberedCall {
                    number: self.calls_defined,
                    bytes,
                    sizes: self.sizes.entry(call.site.id).or_default().clone(),
                    call,
                });
                let sample = process
                    .samples
                    .entry(numbered.call.site.id)
                    .or_insert_with(|| numbered.clone());
                if sample.call.interest() < numbered.call.interest() {
                    *sample = numbered.clone();
                }
                match numbered.call.site.function.kind {
                    // These are judged together with the other ranks' calls.
                    Kind::Collective(_) | Kind::NeighborCollective(_) => {}
                    kind => {
                        numbered.call.judge_buffers(&mut self.findings);
                        if let Kind::PointToPoint(_) = kind {
                            self.messages.define(&numbered);
                        }
                    }
                }
                process.calls.insert(id, numbered);
            }
            Record::Fault { site, stack, fault } => {
                let site = process.site_with_stack(site, stack)?;
                self.absorb_fault(log, &site, *fault)?;
            }
            Record::Capture(record) => {
                (self.capture).absorb((log, process), *record, definitions, &mut self.findings)?
            }
            Record::Waiting(waiting) => process.last_wait = Some(*waiting),
            Record::Spawned(world) => _ = definitions.world(world),
            Record::Finalized => process.finalized = true,
            Record::Reinitialized => process.finalized = false,
            Record::Aborted { place, code } => {
                let source = definitions
                    .sources
                    .call("MPI_Abort", process.source(place)?.clone());
                process.aborted = Some((source.place.clone(), code));
            }
        }
        Some(())
    }

    fn absorb_fault(&mut self, log: LogId, site: &Rc<Site>, fault: Fault) -> Option<()> {
        let (state, findings) = (&mut self.processes[log.0], &mut self.findings);
        let process = state.id()?;
        let mut reused = |reuse| {
            findings.add(InFlightReuse {
                site,
                process,
                reuse,
            })
        };
        match fault {
            Fault::Violation { violation, comm } => {
                let comm = comm.and_then(|slot| Some((slot, state.comms.get(&slot)?.comm)));
                let recorded = RecordedViolation {
                    site: site.clone(),
                    violation,
                    comm,
                };
                match recorded.violation.consequence() {
                    Consequence::Wrong => findings.add(state.word(&recorded, &self.matcher)?),
                    _ => state.deferred.push(recorded),
                }
            }
            Fault::Failed(failure) => state.failures.push((site.clone(), failure)),
            Fault::BufferChanged => reused(Reuse::Changed),
            Fault::BufferFreed(place) => reused(Reuse::Freed(&state.source(place)?.place)),
            Fault::BufferPassed(other) => reused(Reuse::Passed(state.site(other)?)),
            Fault::BufferStored => reused(Reuse::Stored),
            Fault::BufferOutOfScope => reused(Reuse::OutOfScope),
            Fault::ArrayReused(None) => reused(Reuse::Array(None)),
            Fault::ArrayReused(Some(place)) => {
                reused(Reuse::Array(Some(&state.source(place)?.place)))
            }
            Fault::ReceiveFreed(freed) => findings.add(FreedReceive {
                site,
                process,
                freed: state.site(freed)?,
            }),
            Fault::HandleFreed { role, freed } => findings.add(FreedHandle {
                site,
                process,
                role,
                freed: state.site(freed)?,
            }),
            Fault::NotFreed(count) => findings.add(ResourceLeak {
                site,
                process,
                resource: site.function.makes()?,
                count,
            }),
            Fault::BufferUnwatched => findings.skip_unwatched(site),
            Fault::TooManyPending => {
                let reason =
                    "Too many pending buffers lay among those of {} to be compared with them.";
                findings.skip(&[Rule::InFlightReuse], site, reason);
            }
            Fault::PendingAtFinalize => state.pending_at_finalize.push(site.clone()),
            Fault::Leaked => findings.add(RequestLeak { site, process }),
        }
        Some(())
    }
}
