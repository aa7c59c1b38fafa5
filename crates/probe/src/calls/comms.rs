//! Gives each communicator an id that all of its members arrive at without sending messages.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::{LazyLock, Mutex};

use mpi_model::function::{Kind, Role, Side};
use mpi_model::{Comm, CommId, CommOrigin, Violation};
use rustc_hash::{FxHashMap, FxHashSet};
use trace_format::{CommSlot, Record, WorldKey};

use super::context::Context;
use super::session::log;
use super::{messages, requests};
use crate::abi::query::{self, Group};
use crate::abi::{Handle, Invocation, abi};
use crate::lock;

/// A communicator as it stood when a call began.
#[derive(Clone, Copy)]
pub struct Known {
    handle: Handle,
    pub slot: CommSlot,
    pub comm: Comm,
    /// How many collectives this rank had begun on it.
    pub collectives: u64,
    /// Tells it from a later communicator with the same handle.
    serial: u64,
}

#[derive(Default)]
struct Comms {
    known: FxHashMap<Handle, Known>,
    free_slots: Vec<CommSlot>,
    freed: FxHashSet<Handle>,
    /// How often each set of members has made a communicator outside any parent's order of calls.
    repeats: FxHashMap<CommId, u64>,
    world: Option<WorldKey>,
    added: u64,
}

static COMMS: LazyLock<Mutex<Comms>> = LazyLock::new(Mutex::default);

/// The same in every process: the hasher's keys are fixed.
fn id_from(facts: impl Hash) -> CommId {
    CommId(BuildHasherDefault::<DefaultHasher>::new().hash_one(facts))
}

/// The id of the intercommunicator between a spawned world and its parents.
fn spawn_id(world: WorldKey) -> CommId {
    id_from((world, "parents"))
}

impl Comms {
    fn add(&mut self, handle: Handle, comm: Comm) -> Known {
        self.remove(handle);
        self.freed.remove(&handle);
        let slot = self
            .free_slots
            .pop()
            .unwrap_or(CommSlot(self.known.len() as u32));
        log().write(&Record::Comm { slot, comm });
        self.added += 1;
        let known = Known {
            handle,
            slot,
            comm,
            collectives: 0,
            serial: self.added,
        };
        self.known.insert(handle, known);
        known
    }

    fn remove(&mut self, handle: Handle) {
        if let Some(Known { slot, .. }) = self.known.remove(&handle) {
            self.free_slots.push(slot);
            self.freed.insert(handle);
            requests::forget_comm(slot);
            messages::forget_comm(slot);
            log().write(&Record::CommFreed(slot));
        }
    }
}

/// Records the communicators that the process starts with.
pub fn add_predefined(world: WorldKey, all: Comm) {
    let predefined = [
        (
            Some(abi().MPI_COMM_WORLD),
            CommOrigin::World,
            id_from(world),
        ),
        (
            Some(abi().MPI_COMM_SELF),
            CommOrigin::Own,
            id_from((world, all.rank)),
        ),
        (query::parent(), CommOrigin::Parent, spawn_id(world)),
    ];
    lock(&COMMS).world = Some(world);
    for (handle, origin, id) in predefined {
        if let Some(handle) = handle
            && let Some(comm) = query::comm(handle, origin)
        {
            lock(&COMMS).add(
                handle,
                Comm {
                    id: Some(id),
                    second_group: comm.is_inter(),
                    ..comm
                },
            );
        }
    }
}

pub fn find(handle: Handle) -> Option<Known> {
    lock(&COMMS).known.get(&handle).copied()
}

/// The call's communicator. A null one is rejected.
pub fn lookup(context: &mut Context) -> Option<Known> {
    let handle = context.call.handle(Role::Comm)?;
    let known = find(handle).or_else(|| {
        context.not_null(Role::Comm, handle, abi().MPI_COMM_NULL)?;
        if lock(&COMMS).freed.contains(&handle) {
            context.report(Violation::FreedComm);
        }
        let comm = query::comm(handle, CommOrigin::Unknown)?;
        let mut comms = lock(&COMMS);
        // Another thread may have met it meanwhile.
        Some(
            comms
                .known
                .get(&handle)
                .copied()
                .unwrap_or_else(|| comms.add(handle, comm)),
        )
    })?;
    context.comm = Some(known.slot);
    Some(known)
}

impl Known {
    /// Called once MPI has freed it. By then another thread may have been given its handle.
    pub fn remove(&self) {
        let mut comms = lock(&COMMS);
        if comms
            .known
            .get(&self.handle)
            .is_some_and(|now| now.serial == self.serial)
        {
            comms.remove(self.handle);
        }
    }

    pub fn count_collective(&self) {
        if let Some(known) = lock(&COMMS).known.get_mut(&self.handle) {
            known.collectives += 1;
        }
    }

    fn spawned_world(&self) -> WorldKey {
        let parent = self.comm.id.unwrap_or_else(|| id_from(std::process::id()));
        WorldKey(id_from((parent, self.collectives)).0)
    }

    /// The world that `call` starts, if it is a spawn and this rank is its root.
    pub fn spawned_by_this_rank(&self, call: &Invocation) -> Option<WorldKey> {
        let is_root =
            call.function.kind == Kind::Spawn && call.int(Role::Root)? == self.comm.rank.0 as i32;
        is_root.then(|| self.spawned_world())
    }

    /// Records the communicator that `call` has just made from this one.
    pub fn add_child(&self, call: &Invocation) -> Option<()> {
        let handle = call
            .handle_at(Role::CommPointer, 0)
            .filter(|&new| new != abi().MPI_COMM_NULL)?;
        let origin = CommOrigin::Made(call.function);
        let comm = match call.function.kind {
            // A nonblocking duplicate may not be asked anything yet.
            Kind::CommDup => Comm {
                origin,
                ..self.comm
            },
            _ => query::comm(handle, origin)?,
        };
        let (id, second_group) = self.identify_child(call, handle, &comm).unzip();
        if let Some(world) = self.spawned_by_this_rank(call) {
            log().write(&Record::Spawned(world));
        }
        lock(&COMMS).add(
            handle,
            Comm {
                id,
                second_group: second_group == Some(true),
                ..comm
            },
        );
        Some(())
    }

    /// The new communicator's id, and whether this rank is in its second group.
    fn identify_child(
        &self,
        call: &Invocation,
        handle: Handle,
        child: &Comm,
    ) -> Option<(CommId, bool)> {
        let (this_call, second) = ((self.comm.id?, self.collectives), self.comm.second_group);
        let next_of = |members: CommId| {
            id_from((
                members,
                *lock(&COMMS)
                    .repeats
                    .entry(members)
                    .and_modify(|n| *n += 1)
                    .or_default(),
            ))
        };
        Some(match call.function.kind {
            Kind::CommDup => (id_from(this_call), second),
            Kind::CommDerive if self.comm.is_inter() && !child.is_inter() => {
                (id_from(this_call), false)
            }
            // One call may make several communicators. They are disjoint, so their first members tell them apart.
            Kind::CommDerive => {
                let first_group = if child.is_inter() && second {
                    Group::remote
                } else {
                    Group::local
                };
                let leader = first_group(handle).ranks_in(&first_group(self.handle), 1)?;
                (id_from((this_call, leader)), second)
            }
            Kind::CommCreateGroup => {
                let members =
                    Group::local(handle).ranks_in(&Group::local(self.handle), child.size)?;
                (
                    next_of(id_from((
                        self.comm.id,
                        call.int(Role::Tag(Side::Both)),
                        members,
                    ))),
                    false,
                )
            }
            Kind::IntercommCreate => {
                let (all, world) = (Group::local(abi().MPI_COMM_WORLD), lock(&COMMS).world);
                let ours = Group::local(handle).ranks_in(&all, child.size)?;
                let theirs = Group::remote(handle).ranks_in(&all, child.remote_size)?;
                let groups = (world, (&ours).min(&theirs), (&ours).max(&theirs));
                (next_of(id_from(groups)), ours > theirs)
            }
            Kind::Spawn => (spawn_id(self.spawned_world()), false),
            _ => return None,
        })
    }
}
