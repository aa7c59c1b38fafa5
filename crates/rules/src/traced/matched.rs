//! The calls that the members of a communicator made as one collective.

use std::fmt;
use std::ops::Range;

use mpi_model::function::{Pattern, Resource};
use mpi_model::{Comm, CommOrigin, ProcessId, Rank, Root};

use super::{CallBuffer, TracedCall};
use crate::words;

/// A communicator, with the process behind each rank.
pub struct Communicator {
    origin: CommOrigin,
    /// The size of each group. The second is 0 on an intracommunicator.
    pub sizes: [usize; 2],
    /// The first group, then the second. `None` for a process that has not been heard from.
    pub members: Vec<Option<ProcessId>>,
}

impl Communicator {
    /// The communicator as one member knows it.
    pub fn new(comm: &Comm, process: ProcessId) -> Self {
        let (sizes, index) = Self::position(comm);
        let member = |other| match comm.origin {
            CommOrigin::World => Some(ProcessId {
                rank: Rank::at(other),
                ..process
            }),
            _ => (other == index).then_some(process),
        };
        let members = (0..sizes[0] + sizes[1]).map(member).collect();
        Self {
            origin: comm.origin,
            sizes,
            members,
        }
    }

    /// The `sizes` that a member gives, and its index in `members`.
    pub fn position(comm: &Comm) -> ([usize; 2], usize) {
        let (own, remote) = (comm.size as usize, comm.remote_size as usize);
        match comm.second_group {
            true => ([remote, own], remote + comm.rank.index()),
            false => ([own, remote], comm.rank.index()),
        }
    }

    pub(crate) fn is_inter(&self) -> bool {
        self.sizes[1] > 0
    }

    /// Whether its ranks are those of the launched `MPI_COMM_WORLD`.
    pub(crate) fn has_world_numbering(&self) -> bool {
        let mut members = self.members.iter().enumerate();
        !self.is_inter() && members.all(|(at, member)| *member == Some(Rank::at(at).launched()))
    }

    /// The indices of a member's own group.
    pub(crate) fn group_of(&self, member: usize) -> Range<usize> {
        match member < self.sizes[0] {
            true => 0..self.sizes[0],
            false => self.sizes[0]..self.members.len(),
        }
    }

    pub fn peers_of(&self, member: usize) -> Peers<'_> {
        let in_second = self.is_inter() && member < self.sizes[0];
        self.ranks(self.group_of(if in_second { self.sizes[0] } else { 0 }))
    }

    pub(crate) fn ranks(&self, group: Range<usize>) -> Peers<'_> {
        Peers {
            comm: self,
            indices: group,
        }
    }
}

impl fmt::Display for Communicator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = match self.origin {
            CommOrigin::Made(function) if function.makes() == Some(Resource::Window) => "window",
            CommOrigin::Made(function) if function.makes() == Some(Resource::File) => "file",
            _ if self.is_inter() => "intercommunicator",
            _ => "communicator",
        };
        match self.origin {
            CommOrigin::World => f.write_str("MPI_COMM_WORLD"),
            CommOrigin::Own => f.write_str("MPI_COMM_SELF"),
            CommOrigin::Parent => f.write_str("the intercommunicator from MPI_Comm_spawn"),
            CommOrigin::Made(function) => write!(f, "the {noun} from {function}"),
            CommOrigin::Unknown => write!(f, "an unnamed {noun}"),
        }
    }
}

/// The ranks that one member's arguments refer to: on an intercommunicator, the other group.
pub struct Peers<'a> {
    comm: &'a Communicator,
    /// In the communicator's `members`.
    pub indices: Range<usize>,
}

impl Peers<'_> {
    pub fn process(&self, rank: Rank) -> Option<ProcessId> {
        *self.comm.members[self.indices.clone()].get(rank.index())?
    }

    /// Names ranks by their numbers in `MPI_COMM_WORLD`, as all of a finding does. Where one is
    /// not known, it says which communicator the numbers are of.
    pub(crate) fn name(&self, ranks: &[Rank]) -> String {
        let known: Option<Vec<_>> = ranks.iter().map(|&rank| self.process(rank)).collect();
        known.map(words::processes).unwrap_or_else(|| {
            let numbers = words::processes(ranks.iter().map(|rank| rank.launched()));
            format!("{numbers} of {}", self.comm)
        })
    }
}

#[derive(Clone, Copy)]
pub struct Participant<'a> {
    /// In the communicator's `members`.
    pub index: usize,
    pub call: &'a TracedCall,
}

/// Each member's nth collective on a communicator. Members that have not made it yet are missing.
pub struct MatchedCollective<'a> {
    pub comm: &'a Communicator,
    /// That n, from 1.
    pub number: u64,
    /// In order of index.
    pub participants: Vec<Participant<'a>>,
}

/// One end of a transfer.
#[derive(Clone, Copy)]
pub(crate) struct End<'a> {
    pub participant: Participant<'a>,
    pub buffer: &'a CallBuffer,
    pub block: usize,
}

impl<'a> MatchedCollective<'a> {
    pub(crate) fn is_full(&self) -> bool {
        self.participants.len() == self.comm.members.len()
    }

    /// A participant's rank in its own group.
    pub(crate) fn rank(&self, participant: Participant) -> Rank {
        Rank::at(participant.index - self.comm.group_of(participant.index).start)
    }

    /// The participants whose arguments were all read and valid.
    pub(crate) fn complete(&self) -> impl Iterator<Item = Participant<'a>> + Clone {
        let all = self.participants.iter().copied();
        all.filter(|participant| participant.call.arguments.complete)
    }

    /// Those of them that `of` exchanges data with.
    pub(crate) fn peers(
        &self,
        of: Participant,
    ) -> impl Iterator<Item = Participant<'a>> + use<'_, 'a> {
        let indices = self.comm.peers_of(of.index).indices;
        self.complete()
            .filter(move |other| indices.contains(&other.index))
    }

    pub(crate) fn is_root(&self, participant: Participant) -> bool {
        participant.call.arguments.root
            == Some(match self.comm.is_inter() {
                true => Root::MpiRoot,
                false => Root::Rank(self.rank(participant)),
            })
    }

    /// The buffer that a layout calls the root's side, if this participant has one.
    pub(crate) fn root_buffer(&self, participant: Participant<'a>) -> Option<&'a CallBuffer> {
        let TracedCall {
            send,
            receive,
            site,
            ..
        } = participant.call;
        match site.pattern()? {
            Pattern::Scatter | Pattern::Bcast => {
                send.as_ref().filter(|_| self.is_root(participant))
            }
            Pattern::ReduceScatter => send.as_ref().or(receive.as_ref()),
            _ => receive.as_ref(),
        }
    }

    /// The block that `from` sends to `to`. For a reduction, its operand.
    pub(crate) fn sent(&self, from: Participant<'a>, to: Participant) -> Option<End<'a>> {
        let TracedCall {
            send,
            receive,
            site,
            arguments,
            ..
        } = from.call;
        let buffer = send
            .as_ref()
            .or(receive.as_ref().filter(|_| arguments.in_place))?;
        let block = match site.pattern()? {
            Pattern::Scatter | Pattern::Alltoall => self.rank(to).index(),
            Pattern::Gather | Pattern::Allgather if send.is_none() => self.rank(from).index(),
            _ => 0,
        };
        Some(End {
            participant: from,
            buffer,
            block,
        })
    }

    /// The block that `to` expects from `from`.
    pub(crate) fn expected(&self, from: Participant, to: Participant<'a>) -> Option<End<'a>> {
        let (send, receive) = (to.call.send.as_ref(), to.call.receive.as_ref());
        let (buffer, block) = match to.call.site.pattern()? {
            Pattern::Gather | Pattern::Allgather | Pattern::Alltoall => {
                (receive?, self.rank(from).index())
            }
            Pattern::Scatter | Pattern::Bcast | Pattern::Reduce => (receive?, 0),
            _ => (send.or(receive)?, 0),
        };
        Some(End {
            participant: to,
            buffer,
            block,
        })
    }

    /// Finds an argument that is not the same on all participants that have it.
    pub(crate) fn disagreement<T: PartialEq>(
        &self,
        argument: impl Fn(Participant<'a>) -> Option<T>,
    ) -> Option<Disagreement<'a, T>> {
        let all = || (self.participants.iter()).filter_map(|&one| Some((one, argument(one)?)));
        let first = all().next()?;
        let other = all().find(|other| other.1 != first.1)?;
        let holders = |value: &T| {
            let alike = all().filter(|other| other.1 == *value);
            alike.map(|(one, _)| one.call.process).collect()
        };
        Some(Disagreement {
            holders: [holders(&first.1), holders(&other.1)],
            examples: [first.0, other.0],
            values: [first.1, other.1],
            involved: all().map(|(one, _)| one).collect(),
        })
    }
}

/// Two values of an argument that must have one: the first participant's, and the first other.
pub(crate) struct Disagreement<'a, T> {
    pub values: [T; 2],
    /// The processes that pass each.
    pub holders: [Vec<ProcessId>; 2],
    /// The first participant that passes each.
    pub examples: [Participant<'a>; 2],
    pub involved: Vec<Participant<'a>>,
}

impl<T> Disagreement<'_, T> {
    pub fn names(&self) -> [String; 2] {
        self.holders.clone().map(words::processes)
    }
}
