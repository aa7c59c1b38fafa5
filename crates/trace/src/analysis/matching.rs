//! Lines up the ranks' collectives: on each communicator, everyone's n-th call is one meeting.

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hasher};
use std::rc::Rc;

use mpi_model::{Comm, CommId};
use rules::Rule;

use super::findings::Findings;
use super::meeting::{Attendee, Meeting, Verdict};
use super::model::{Made, Who, capital, comm_name, name_all};

/// Calls kept for a member that has yet to appear, before its communicator is given up on.
const MAX_QUEUE: usize = 1 << 20;
/// Distinct meetings remembered. One that is forgotten is merely judged again.
const MAX_JUDGED: usize = 1 << 18;

/// The rules that need more than one rank's arguments.
pub const ACROSS_RANKS: [Rule; 5] = [
    Rule::CountMismatch,
    Rule::TypeMismatch,
    Rule::RootMismatch,
    Rule::OpMismatch,
    Rule::SequenceMismatch,
];

/// One process's place in a communicator.
pub struct Seat {
    pub comm: Comm,
    /// The first group's members come first.
    pub index: usize,
}

impl Seat {
    fn sizes(&self) -> [usize; 2] {
        let sizes = [self.comm.size as usize, self.comm.remote_size as usize];
        if self.comm.second_group {
            [sizes[1], sizes[0]]
        } else {
            sizes
        }
    }

    /// The indices of those that this rank's point-to-point calls can name.
    pub fn peers(&self) -> std::ops::Range<usize> {
        let [first, second] = self.sizes();
        if self.comm.is_inter() && !self.comm.second_group {
            first..first + second
        } else {
            0..first
        }
    }
}

pub struct Member {
    pub process: usize,
    pub who: Who,
    /// How many collectives it has begun.
    pub made: u64,
    /// Those that not everyone has begun yet.
    queue: VecDeque<Rc<Made>>,
    freed: bool,
}

pub struct Group {
    comm: Comm,
    sizes: [usize; 2],
    pub members: Vec<Option<Member>>,
    /// Members with a call in their queue.
    ready: usize,
    freed: usize,
    /// Meetings that everyone came to.
    met: u64,
    /// Calls are no longer lined up: once the order differs, every later pairing would be wrong.
    adrift: bool,
    /// The ranks have disagreed here, so a call may hang although everyone came.
    pub tainted: bool,
}

#[derive(Default)]
pub struct Groups {
    groups: HashMap<CommId, Group>,
    judged: Judged,
}

/// Verdicts by the calls that took part, so that a repeated meeting costs one lookup.
#[derive(Default)]
struct Judged(HashMap<u64, Verdict>);

impl Judged {
    fn judge(&mut self, meeting: &Meeting, findings: &mut Findings) -> Verdict {
        let mut hasher = DefaultHasher::new();
        for attendee in &meeting.attendees {
            hasher.write_u64(attendee.made.serial ^ (attendee.index as u64).rotate_right(24));
        }
        if self.0.len() >= MAX_JUDGED {
            self.0.clear();
        }
        *self
            .0
            .entry(hasher.finish())
            .or_insert_with(|| meeting.judge(findings))
    }

    fn judge_alone(
        &mut self,
        comm: &Comm,
        sizes: [usize; 2],
        attendee: Attendee,
        findings: &mut Findings,
    ) {
        self.judge(
            &Meeting {
                comm,
                sizes,
                number: 0,
                attendees: vec![attendee],
            },
            findings,
        );
    }
}

impl Group {
    pub fn is_adrift(&self) -> bool {
        self.adrift
    }

    fn present(&self) -> impl Iterator<Item = (usize, &Member)> {
        self.members
            .iter()
            .enumerate()
            .filter_map(|(index, member)| Some((index, member.as_ref()?)))
    }

    /// The meeting that is `depth` calls into the queues, with those who have come to it.
    fn meeting(&self, depth: usize) -> Meeting<'_> {
        let attendees = self.present().filter_map(|(index, member)| {
            Some(Attendee {
                index,
                made: member.queue.get(depth)?,
            })
        });
        Meeting {
            comm: &self.comm,
            sizes: self.sizes,
            number: self.met + depth as u64 + 1,
            attendees: attendees.collect(),
        }
    }

    fn set_adrift(&mut self, judged: &mut Judged, findings: &mut Findings) {
        self.adrift = true;
        self.ready = 0;
        for (index, member) in self.members.iter_mut().enumerate() {
            for made in member
                .iter_mut()
                .flat_map(|member| std::mem::take(&mut member.queue))
            {
                judged.judge_alone(
                    &self.comm,
                    self.sizes,
                    Attendee { index, made: &made },
                    findings,
                );
            }
        }
    }
}

impl Groups {
    pub fn get(&self, seat: &Seat) -> Option<&Group> {
        self.groups.get(&seat.comm.id?)
    }

    pub fn join(&mut self, comm: Comm, process: usize, who: Who) -> Option<Seat> {
        let index = (comm.rank.0
            + if comm.second_group {
                comm.remote_size
            } else {
                0
            }) as usize;
        let mut seat = Seat { comm, index };
        (seat.comm.rank.0 < seat.comm.size).then_some(())?;
        let Some(id) = seat.comm.id else {
            return Some(seat);
        };
        let sizes = seat.sizes();
        let group = self.groups.entry(id).or_insert_with(|| Group {
            comm: seat.comm,
            sizes,
            members: std::iter::repeat_with(|| None)
                .take(sizes[0] + sizes[1])
                .collect(),
            ready: 0,
            freed: 0,
            met: 0,
            adrift: false,
            tainted: false,
        });
        if group.sizes == sizes && group.members[index].is_none() {
            group.members[index] = Some(Member {
                process,
                who,
                made: 0,
                queue: VecDeque::new(),
                freed: false,
            });
        } else {
            seat.comm.id = None;
        }
        Some(seat)
    }

    pub fn leave(&mut self, seat: &Seat) {
        if let Some(id) = seat.comm.id
            && let Some(group) = self.groups.get_mut(&id)
            && let Some(member) = &mut group.members[seat.index]
        {
            member.freed = true;
            group.freed += 1;
            if group.freed == group.members.len() && group.ready == 0 {
                self.groups.remove(&id);
            }
        }
    }

    pub fn made(&mut self, seat: &Seat, made: Rc<Made>, findings: &mut Findings) {
        let mut group = seat.comm.id.and_then(|id| self.groups.get_mut(&id));
        if let Some(member) = group
            .as_mut()
            .and_then(|group| group.members[seat.index].as_mut())
        {
            member.made += 1;
        }
        let Some(group) = group.filter(|group| !group.adrift) else {
            let before = self.judged.0.len();
            self.judged.judge_alone(
                &seat.comm,
                seat.sizes(),
                Attendee {
                    index: seat.index,
                    made: &made,
                },
                findings,
            );
            if self.judged.0.len() != before {
                let reason = match seat.comm.id {
                    Some(_) => {
                        "{} could not be paired with the other ranks' calls, which were out of step or not traced."
                    }
                    None => {
                        "{} is on a communicator whose members could not be identified, so ranks were not compared."
                    }
                };
                findings.skip(&ACROSS_RANKS, &made.site, reason);
            }
            return;
        };
        let Some(member) = &mut group.members[seat.index] else {
            return;
        };
        member.queue.push_back(made);
        let queued = member.queue.len();
        group.ready += usize::from(queued == 1);
        if group.ready == group.members.len() {
            let verdict = self.judged.judge(&group.meeting(0), findings);
            group.tainted |= verdict != Verdict::Agreed;
            if verdict == Verdict::OutOfStep {
                return group.set_adrift(&mut self.judged, findings);
            }
            group.met += 1;
            for member in group.members.iter_mut().flatten() {
                member.queue.pop_front();
                group.ready -= usize::from(member.queue.is_empty());
            }
        } else if queued.is_multiple_of(MAX_QUEUE) && group.members.iter().any(Option::is_none) {
            group.set_adrift(&mut self.judged, findings);
        }
    }

    /// Judges the meetings that not everyone has come to. `has_left` tells if a process will make no more calls.
    pub fn judge_pending(&self, has_left: impl Fn(usize) -> bool, findings: &mut Findings) {
        let mut judged = Judged::default();
        let mut pending: Vec<_> = self
            .groups
            .iter()
            .filter(|(_, group)| group.ready > 0)
            .collect();
        pending.sort_by_key(|(id, _)| **id);
        for (_, group) in pending {
            let (mut in_step, mut blamed) = (true, false);
            for depth in 0..group
                .present()
                .map(|(_, member)| member.queue.len())
                .max()
                .unwrap_or(0)
            {
                let meeting = group.meeting(depth);
                in_step = in_step && judged.judge(&meeting, findings) != Verdict::OutOfStep;
                if !in_step {
                    for &attendee in &meeting.attendees {
                        judged.judge_alone(&group.comm, group.sizes, attendee, findings);
                    }
                    continue;
                }
                let absent = group
                    .present()
                    .map(|(_, member)| member)
                    .filter(|member| member.queue.len() <= depth);
                let gone: Vec<&Member> = absent
                    .filter(|member| !blamed && (member.freed || has_left(member.process)))
                    .collect();
                if !gone.is_empty() {
                    blamed = true;
                    report_absence(&meeting, &gone, findings);
                }
            }
        }
    }
}

fn report_absence(meeting: &Meeting, gone: &[&Member], findings: &mut Findings) {
    let site = &meeting.attendees[0].made.site;
    let came = meeting.attendees.iter().map(|attendee| attendee.made.who);
    let instead = if gone[0].freed {
        "freed the communicator"
    } else {
        "reached MPI_Finalize"
    };
    let gone = gone.iter().map(|member| member.who);
    let message = format!(
        "{} called {} on {}, but {} {instead} without calling it. Every rank of a communicator must make each of its collective calls.",
        capital(name_all(came.clone())),
        site.function,
        comm_name(meeting.comm),
        name_all(gone.clone()),
    );
    findings.error(site, Rule::SequenceMismatch, came.chain(gone), message);
}
