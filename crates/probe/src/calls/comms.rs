//! Gives each communicator, window and file an id that all of its members arrive at without sending messages.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::{LazyLock, Mutex};

use mpi_model::function::{Kind, Resource, Role, Side};
use mpi_model::{Comm, CommId, CommOrigin, Rank, Violation};
use rustc_hash::{FxHashMap, FxHashSet};
use trace_format::{CommSlot, Record, WorldKey};

use super::context::Context;
use super::prepared::Known;
use super::session::log;
use super::{operations, prepared, requests, resources};
use crate::abi::query::{self, Group};
use crate::abi::{Handle, Invocation, abi};
use crate::lock;

#[derive(Default)]
struct Comms {
    known: FxHashMap<(Resource, Handle), Known>,
    free_slots: Vec<CommSlot>,
    freed: FxHashSet<Handle>,
    /// How often each set of members has made a communicator outside any parent's order of calls.
    repeats: FxHashMap<CommId, u64>,
    world: Option<WorldKey>,
    /// The open sessions. Any one's group of all processes numbers them, as a program may have no MPI_COMM_WORLD.
    sessions: Vec<Handle>,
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
    fn add(&mut self, (resource, handle): (Resource, Handle), comm: Comm) -> Known {
        self.remove((resource, handle));
        self.freed.remove(&handle);
        let slot = self
            .free_slots
            .pop()
            .unwrap_or(CommSlot(self.known.len() as u32));
        log().write(&Record::Comm { slot, comm });
        self.added += 1;
        let known = Known {
            resource,
            handle,
            slot,
            comm,
            collectives: 0,
            serial: self.added,
        };
        self.known.insert((resource, handle), known);
        known
    }

    fn remove(&mut self, key: (Resource, Handle)) {
        if let Some(Known { slot, .. }) = self.known.remove(&key) {
            self.free_slots.push(slot);
            self.freed
                .extend((key.0 == Resource::Comm).then_some(key.1));
            prepared::invalidate();
            requests::forget_comm(slot);
            operations::forget_comm(slot);
            log().write(&Record::CommFreed(slot));
        }
    }

    /// The id of the next communicator that these `members` make outside any parent's order of calls.
    fn next_id(&mut self, members: impl Hash) -> CommId {
        let members = id_from((self.world, members));
        id_from((
            members,
            *self
                .repeats
                .entry(members)
                .and_modify(|n| *n += 1)
                .or_default(),
        ))
    }
}

/// `session` is the one that has just been started, if any.
pub fn set_world(world: WorldKey, session: Option<Handle>) {
    let mut comms = lock(&COMMS);
    comms.world = Some(world);
    comms.sessions.extend(session);
}

/// Records the communicators that the process starts with.
pub fn add_predefined(world: WorldKey, rank: Rank) {
    let predefined = [
        (
            Some(abi().MPI_COMM_WORLD),
            CommOrigin::World,
            id_from(world),
        ),
        (
            Some(abi().MPI_COMM_SELF),
            CommOrigin::Own,
            id_from((world, rank)),
        ),
        (query::parent(), CommOrigin::Parent, spawn_id(world)),
    ];
    for (handle, origin, id) in predefined {
        if let Some(handle) = handle
            && let Some(comm) = query::comm(handle, origin)
        {
            let (id, second_group) = (Some(id), comm.is_inter());
            lock(&COMMS).add(
                (Resource::Comm, handle),
                Comm {
                    id,
                    second_group,
                    ..comm
                },
            );
        }
    }
}

/// The call's communicator, window or file. One that is null or freed is rejected.
pub fn lookup(context: &mut Context) -> Option<Known> {
    let call = context.call;
    let (role, resource, handle) = match call.function.frees() {
        Some(resource) => (
            Role::Freed(resource),
            resource,
            call.handle_at(Role::Freed(resource), 0)?,
        ),
        None => [
            (Role::Comm, Resource::Comm),
            (Role::Window, Resource::Window),
            (Role::File, Resource::File),
        ]
        .into_iter()
        .find_map(|(role, resource)| Some((role, resource, call.handle(role)?)))?,
    };
    let key = (resource, handle);
    let known = lock(&COMMS).known.get(&key).copied();
    let known = known.or_else(|| {
        resources::check(context, role, resource, handle)?;
        (resource == Resource::Comm).then_some(())?;
        if lock(&COMMS).freed.contains(&handle) {
            context.report(Violation::FreedComm);
        }
        let comm = query::comm(handle, CommOrigin::Unknown)?;
        let mut comms = lock(&COMMS);
        // Another thread may have met it meanwhile.
        Some(
            comms
                .known
                .get(&key)
                .copied()
                .unwrap_or_else(|| comms.add(key, comm)),
        )
    })?;
    context.comm = Some(known.slot);
    Some(known)
}

/// Records the communicator, window or file that `call` has just made, from `parent` if it takes one.
pub fn add_child(parent: Option<Known>, call: &Invocation) -> Option<Known> {
    let resource = call
        .function
        .makes()
        .filter(|made| matches!(made, Resource::Comm | Resource::Window | Resource::File))?;
    let handle = call
        .handle_at(Role::New(resource), 0)
        .filter(|&new| new != resources::null(resource))?;
    let origin = CommOrigin::Made(call.function);
    let comm = match call.function.kind {
        // A nonblocking duplicate may not be asked anything yet.
        Kind::CommDup | Kind::WindowCreate | Kind::FileOpen => Comm {
            origin,
            ..parent?.comm
        },
        _ => query::comm(handle, origin)?,
    };
    let identity = match (call.function.kind, parent) {
        (Kind::CommFromGroups | Kind::IntercommCreate, _) => {
            identify_by_members(call, handle, &comm)
        }
        (_, parent) => parent?.identify_child(call, handle, &comm),
    };
    if let Some(world) = parent.and_then(|parent| parent.spawned_by_this_rank(call)) {
        log().write(&Record::Spawned(world));
    }
    let (id, second_group) = (
        identity.map(|(id, _)| id),
        identity.is_some_and(|(_, second)| second),
    );
    Some(lock(&COMMS).add(
        (resource, handle),
        Comm {
            id,
            second_group,
            ..comm
        },
    ))
}

/// The id of a communicator whose members share no parent, and whether this rank is in its second group.
fn identify_by_members(call: &Invocation, handle: Handle, comm: &Comm) -> Option<(CommId, bool)> {
    let session = lock(&COMMS).sessions.last().copied();
    let all = match session {
        Some(session) => Group::of_session(session)?,
        None => Group::local(abi().MPI_COMM_WORLD),
    };
    let ours = Group::local(handle).ranks_in(&all, comm.size)?;
    let theirs = match comm.is_inter() {
        true => Group::remote(handle).ranks_in(&all, comm.remote_size)?,
        false => ours.clone(),
    };
    let members = (
        call.text(Role::StringTag),
        (&ours).min(&theirs),
        (&ours).max(&theirs),
    );
    Some((lock(&COMMS).next_id(members), ours > theirs))
}

/// Called before a session is finalized.
pub fn forget_session(session: Handle) {
    lock(&COMMS).sessions.retain(|&open| open != session);
}

impl Known {
    /// Called once MPI has freed it. By then another thread may have been given its handle.
    pub fn remove(&self) {
        let (mut comms, key) = (lock(&COMMS), (self.resource, self.handle));
        if comms
            .known
            .get(&key)
            .is_some_and(|now| now.serial == self.serial)
        {
            comms.remove(key);
        }
    }

    /// Gives it as it stood before this collective.
    pub fn count_collective(self) -> Self {
        let mut comms = lock(&COMMS);
        let Some(now) = comms.known.get_mut(&(self.resource, self.handle)) else {
            return self;
        };
        now.collectives += 1;
        Self {
            collectives: now.collectives - 1,
            ..self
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

    /// The new communicator's id, and whether this rank is in its second group.
    fn identify_child(
        &self,
        call: &Invocation,
        handle: Handle,
        child: &Comm,
    ) -> Option<(CommId, bool)> {
        let (this_call, second) = ((self.comm.id?, self.collectives), self.comm.second_group);
        Some(match call.function.kind {
            Kind::CommDup | Kind::WindowCreate | Kind::FileOpen => (id_from(this_call), second),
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
                let tag = call.int(Role::Tag(Side::Both));
                (lock(&COMMS).next_id((self.comm.id, tag, members)), false)
            }
            Kind::Spawn => (spawn_id(self.spawned_world()), false),
            _ => return None,
        })
    }
}
