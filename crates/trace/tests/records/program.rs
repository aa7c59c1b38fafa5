//! Turns a few steps for each rank into the records that the probe would write.

use std::time::Duration;

use gatherboard_trace::Outcome;
use gatherboard_trace::analysis::{Analysis, Ending};
use mpi_model::function::Function;
use mpi_model::{
    Buffer, Bytes, Call, Combiner, Comm, CommId, CommOrigin, Contents, Datatype, Elements, Rank,
    ReduceOp, Root,
};
use trace_format::*;

/// Each is on the line of its position, counted from 1.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    Barrier,
    /// Of so many MPI_INTs, from this root.
    Bcast(i64, u32),
    Allreduce(ReduceOp),
    /// From here on it uses a communicator of these ranks, in this order.
    Split(&'static [u32]),
    Free,
    /// To this peer, with this tag.
    Send(u32, u32),
    Receive(Option<u32>, Option<u32>),
    /// The call before it has not returned. Only such a send or receive leaves a record.
    Blocked,
    /// Likewise, but the rank tests it and carries on.
    Polling,
    /// It is in MPI_Finalize.
    Finalizing,
    Finalized,
    Exit,
    Compute,
}

#[derive(Default)]
struct Log {
    records: Vec<Record>,
    status: Status,
    totals: Vec<SiteTotals>,
}

impl Log {
    fn site(&mut self, name: &str, line: u32) -> SiteId {
        let (id, file) = (self.totals.len() as u32, "a.c".into());
        let function = Function::named(name).unwrap();
        self.records.push(Record::Place(Place::Script {
            file,
            line,
            function: "main".into(),
        }));
        self.records.push(Record::Site {
            function,
            place: PlaceId(id),
        });
        self.totals.push(SiteTotals {
            calls: 1,
            ..SiteTotals::default()
        });
        SiteId(id)
    }

    fn join(&mut self, slot: CommSlot, origin: CommOrigin, rank: u32, members: &[u32]) -> Rank {
        let id = members
            .iter()
            .fold(u64::from(slot.0), |id, &member| 31 * id + u64::from(member));
        let rank = Rank::at(members.iter().position(|&member| member == rank).unwrap());
        let size = members.len() as u32;
        let comm = Comm {
            id: Some(CommId(id)),
            origin,
            second_group: false,
            rank,
            size,
            remote_size: 0,
        };
        self.records.push(Record::Comm { slot, comm });
        rank
    }

    fn of(rank: u32, world_size: u32, steps: &[Step]) -> Self {
        let mut log = Self::default();
        log.records.push(Record::Header(Box::new(Header {
            world: WorldKey::LAUNCHED,
            rank: Rank(rank),
            world_size,
            host: "here".into(),
            command: "a.out".into(),
            program: ObjectFile::default(),
            mpi: ObjectFile::default(),
            probe: ObjectFile::default(),
        })));
        log.records.push(Record::Stack(Vec::new()));
        log.records.push(Record::Datatype(Box::new(Contents {
            measure: Datatype::named("MPI_INT").unwrap().measure().unwrap(),
            combiner: Combiner::Named("MPI_INT".into()),
            numbers: Vec::new(),
            of: Vec::new(),
        })));
        let (mut comm, mut index, mut last) = (CommSlot(0), 0, None);
        let mut own_rank = log.join(
            comm,
            CommOrigin::World,
            rank,
            &Vec::from_iter(0..world_size),
        );
        for (line, &step) in (1..).zip(steps) {
            let ints = |count| Some(Buffer::single(Elements(count), DatatypeId(0)));
            let mut call = Call {
                complete: true,
                ..Call::default()
            };
            let collective = Operation::Collective { comm, index };
            let made = match step {
                Step::Barrier => Some(("MPI_Barrier", collective)),
                Step::Bcast(count, root) => {
                    call.root = Some(Root::Rank(Rank(root)));
                    *if own_rank == Rank(root) {
                        &mut call.send
                    } else {
                        &mut call.receive
                    } = ints(count);
                    Some(("MPI_Bcast", collective))
                }
                Step::Allreduce(op) => {
                    (call.op, call.send, call.receive) = (Some(op), ints(1), ints(1));
                    Some(("MPI_Allreduce", collective))
                }
                Step::Send(peer, tag) => Some((
                    "MPI_Ssend",
                    Operation::Send {
                        comm,
                        peer: Some(Rank(peer)),
                        tag: Some(tag),
                    },
                )),
                Step::Receive(peer, tag) => Some((
                    "MPI_Recv",
                    Operation::Receive {
                        comm,
                        peer: peer.map(Rank),
                        tag,
                    },
                )),
                Step::Finalizing => Some(("MPI_Finalize", Operation::Finalize)),
                _ => None,
            };
            if let Some((name, operation)) = made {
                let (site, id) = (log.site(name, line), CallId(line));
                last = Some((site, operation));
                if operation == collective {
                    log.records.extend([
                        Record::Call {
                            id,
                            site,
                            stack: StackId(0),
                            call: call.into(),
                        },
                        Record::Collective { call: id, comm },
                    ]);
                    index += 1;
                }
            }
            match step {
                Step::Split(members) => {
                    let origin = CommOrigin::Made(Function::named("MPI_Comm_split").unwrap());
                    (comm, index) = (CommSlot(1), 0);
                    own_rank = log.join(comm, origin, rank, members);
                }
                Step::Free => log.records.push(Record::CommFreed(comm)),
                Step::Blocked | Step::Polling | Step::Finalizing => {
                    let (site, operation) = last.unwrap();
                    log.status[Word::Current] = u64::from(site.0) + 1;
                    log.records.push(Record::Waiting(Box::new(Waiting {
                        epoch: 0,
                        site,
                        stack: StackId(0),
                        awaited: vec![operation],
                        any: false,
                        polling: matches!(step, Step::Polling),
                        other_threads: false,
                        bytes: Bytes(0),
                        pending: vec![operation],
                    })));
                }
                Step::Finalized => log.records.push(Record::Finalized),
                Step::Exit => log.status[Word::Exited] = 1,
                _ => {}
            }
        }
        log
    }
}

/// The outcome after the ranks have stood still for two seconds: a stall, or else `ending`.
pub fn outcome(ranks: &[&[Step]], ending: Ending) -> Outcome {
    let mut analysis = Analysis::new("/nowhere".into());
    let mut statuses = Vec::new();
    for (rank, steps) in (0..).zip(ranks) {
        let (id, log) = (analysis.add_log(), Log::of(rank, ranks.len() as u32, steps));
        analysis.absorb(id, log.records);
        analysis.set_totals(id, log.totals);
        statuses.push((id, log.status));
    }
    let is_stalled = (0..20).any(|tenths| {
        for (id, status) in &mut statuses {
            status[Word::Clock] = tenths * 100_000_000;
            analysis.set_status(*id, status.clone());
        }
        analysis.is_stalled(Duration::from_secs(1))
    });
    analysis.outcome(&if is_stalled { Ending::Stalled } else { ending })
}

/// Each finding as `rule at line, other lines [ranks]: message`.
pub fn findings(outcome: &Outcome) -> Vec<String> {
    let describe = |finding: &rules::Finding| {
        let related = finding
            .related
            .iter()
            .map(|other| format!(", {}", other.line.unwrap()));
        let lines =
            finding.location.as_ref().unwrap().line.to_string() + &String::from_iter(related);
        let ranks = Vec::from_iter(finding.ranks.iter().map(|rank| rank.0));
        format!("{} at {lines} {ranks:?}: {}", finding.rule, finding.message)
    };
    outcome.report.findings.iter().map(describe).collect()
}

/// A name, each rank's steps, and how each finding starts.
pub type Case = (
    &'static str,
    &'static [&'static [Step]],
    &'static [&'static str],
);

pub fn assert_findings(cases: &[Case], ending: &Ending) {
    for (name, ranks, expected) in cases {
        let found = findings(&outcome(ranks, ending.clone()));
        let agrees = found
            .iter()
            .zip(*expected)
            .all(|(found, start)| found.starts_with(start));
        assert!(
            agrees && found.len() == expected.len(),
            "{name}: {found:#?}"
        );
    }
}
