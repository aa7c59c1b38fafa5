//! Gives each communicator an identity that all of its members arrive at without talking.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use record::functions::Kind;
use record::{Comm, Record, Rule};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::entry::Invocation;
use crate::intercept::Context;
use crate::mpi::{self, Handle};
use crate::probe::Probe;

pub struct Entry {
    /// Its number in the log. Those of freed communicators are used again.
    pub slot: u32,
    pub comm: Comm,
    /// How many collectives this rank has begun on it.
    pub made: u64,
}

#[derive(Default)]
pub struct Comms {
    entries: FxHashMap<Handle, Entry>,
    free_slots: Vec<u32>,
    freed: FxHashSet<Handle>,
    world: u64,
    /// How often each group has made a communicator outside any parent's order of calls.
    repeats: FxHashMap<u64, u64>,
}

/// The parent of a communicator that is being made.
pub struct Birth {
    handle: Handle,
    parent: Comm,
    index: u64,
}

/// The same in every process: the hasher's keys are fixed.
fn mix(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

fn spawn_id(world: u64) -> u64 {
    mix((world, "parents"))
}

impl Birth {
    fn world(&self) -> u64 {
        mix((
            self.parent.id.unwrap_or_else(|| std::process::id().into()),
            self.index,
        ))
    }

    pub fn spawned_by_this_rank(&self, call: &Invocation) -> Option<u64> {
        (call.int(b'R')? == self.parent.rank as i32).then(|| self.world())
    }
}

pub fn parent() -> Option<Handle> {
    let mut handle: Handle = 0;
    // SAFETY: MPI writes one handle.
    (unsafe { pmpi!(Comm_get_parent, &raw mut handle) } && handle != mpi::COMM_NULL.get())
        .then_some(handle)
}

fn describe(handle: Handle, name: String) -> Option<Comm> {
    let (mut rank, mut size, mut inter, mut remote_size) = (0u32, 0u32, 0u32, 0u32);
    // SAFETY: each call writes one int. A wild handle faults here as it would in the program's own call.
    let known = unsafe {
        pmpi!(Comm_rank, handle, &raw mut rank)
            && pmpi!(Comm_size, handle, &raw mut size)
            && pmpi!(Comm_test_inter, handle, &raw mut inter)
            && (inter == 0 || pmpi!(Comm_remote_size, handle, &raw mut remote_size))
    };
    known.then_some(Comm {
        id: None,
        name,
        second_group: false,
        rank,
        size,
        remote_size,
    })
}

/// The ranks in `other` of the first `count` members of `comm`; with `remote`, of its remote group. `other` is
/// taken by its own remote group if `other_remote`. `None` if one of them is not there.
fn translate(
    comm: Handle,
    remote: bool,
    count: u32,
    other: Handle,
    other_remote: bool,
) -> Option<Vec<i32>> {
    let ranks: Vec<i32> = (0..count as i32).collect();
    let mut translated = vec![mpi::UNDEFINED; ranks.len()];
    // SAFETY: both communicators are live, the arrays have `count` entries, and the groups are freed again.
    unsafe {
        let [mut from, mut to] = [(comm, remote), (other, other_remote)].map(|(comm, remote)| {
            let mut group: Handle = 0;
            let _ = if remote {
                pmpi!(Comm_remote_group, comm, &raw mut group)
            } else {
                pmpi!(Comm_group, comm, &raw mut group)
            };
            group
        });
        let _ = pmpi!(
            Group_translate_ranks,
            from,
            count,
            ranks.as_ptr(),
            to,
            translated.as_mut_ptr()
        );
        let _ = pmpi!(Group_free, &raw mut from) & pmpi!(Group_free, &raw mut to);
    }
    (!translated.contains(&mpi::UNDEFINED)).then_some(translated)
}

impl Comms {
    fn nth_of(&mut self, members: u64) -> u64 {
        let repeats = self.repeats.entry(members).or_default();
        *repeats += 1;
        mix((members, *repeats))
    }

    /// The new communicator's identity, and whether this rank is in its second group.
    fn identify(
        &mut self,
        call: &Invocation,
        birth: &Birth,
        handle: Handle,
        comm: &Comm,
    ) -> Option<(u64, bool)> {
        let (parent, second) = (birth.parent.id?, birth.parent.second_group);
        match call.function.kind {
            Kind::Duplicate => Some((mix((parent, birth.index)), second)),
            Kind::Derive if birth.parent.is_inter() && !comm.is_inter() => {
                Some((mix((parent, birth.index)), false))
            }
            // One call may make several communicators. They are disjoint, so a leader tells them apart.
            Kind::Derive => {
                let remote = comm.is_inter() && second;
                Some((
                    mix((
                        parent,
                        birth.index,
                        translate(handle, remote, 1, birth.handle, remote)?,
                    )),
                    second,
                ))
            }
            Kind::CreateGroup => {
                let members = translate(handle, false, comm.size, birth.handle, false)?;
                Some((self.nth_of(mix((parent, call.int(b'g'), members))), false))
            }
            Kind::IntercommCreate => {
                let world = mpi::COMM_WORLD.get();
                let ours = translate(handle, false, comm.size, world, false)?;
                let theirs = translate(handle, true, comm.remote_size, world, false)?;
                let groups = (self.world, (&ours).min(&theirs), (&ours).max(&theirs));
                Some((self.nth_of(mix(groups)), ours > theirs))
            }
            Kind::Spawn | Kind::SpawnMultiple => Some((spawn_id(birth.world()), false)),
            _ => None,
        }
    }
}

impl Probe {
    /// Writes the first records: who this process is, and the communicators that it starts with.
    pub fn introduce(&mut self, world: u64) {
        self.comms.world = world;
        let Some(all) = describe(mpi::COMM_WORLD.get(), "MPI_COMM_WORLD".into()) else {
            return;
        };
        let program = std::env::args_os()
            .next()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let (rank, size) = (all.rank, all.size);
        self.log.write(&Record::Hello {
            world,
            rank,
            size,
            host: record::host_name(),
            program,
        });
        self.declare(
            mpi::COMM_WORLD.get(),
            Comm {
                id: Some(mix(world)),
                ..all
            },
        );
        let others = [
            (
                Some(mpi::COMM_SELF.get()),
                "MPI_COMM_SELF",
                mix((world, rank)),
            ),
            (
                parent(),
                "the intercommunicator from MPI_Comm_spawn",
                spawn_id(world),
            ),
        ];
        for (handle, name, id) in others {
            if let Some((handle, comm)) =
                handle.and_then(|handle| Some((handle, describe(handle, name.into())?)))
            {
                self.declare(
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

    fn declare(&mut self, handle: Handle, comm: Comm) {
        self.free_comm(handle);
        self.comms.freed.remove(&handle);
        let slot = self
            .comms
            .free_slots
            .pop()
            .unwrap_or(self.comms.entries.len() as u32);
        self.log.write(&Record::Comm {
            slot,
            comm: comm.clone(),
        });
        self.comms.entries.insert(
            handle,
            Entry {
                slot,
                comm,
                made: 0,
            },
        );
    }

    pub fn free_comm(&mut self, handle: Handle) {
        if let Some(Entry { slot, .. }) = self.comms.entries.remove(&handle) {
            self.comms.free_slots.push(slot);
            self.comms.freed.insert(handle);
            self.requests.forget_comm(slot);
            self.log.write(&Record::CommFreed { slot });
        }
    }

    /// The call's communicator, or `None` (and a fault) if it has none.
    pub fn comm(&mut self, context: &Context) -> Option<&mut Entry> {
        let handle = context.call.handle(b'm')?;
        if !self.comms.entries.contains_key(&handle) {
            if handle == 0 || handle == mpi::COMM_NULL.get() {
                let what = if handle == 0 {
                    "a null pointer"
                } else {
                    "MPI_COMM_NULL"
                };
                let message = format!(
                    "passes {what} as the communicator. Call it only on ranks that are in one."
                );
                return self.reject(context.site, Rule::InvalidArgument, message);
            }
            if self.comms.freed.contains(&handle) {
                let message =
                    "passes a communicator that has been freed. Free it only after its last use."
                        .to_owned();
                self.fault(context.site, record::Fault::Suspect { message });
            }
            self.declare(
                handle,
                describe(handle, "a communicator of unknown origin".into())?,
            );
        }
        self.comms.entries.get_mut(&handle)
    }

    pub fn birth(&mut self, context: &Context) -> Option<Birth> {
        let entry = self.comm(context)?;
        Some(Birth {
            handle: context.call.handle(b'm')?,
            parent: entry.comm.clone(),
            index: entry.made,
        })
    }

    pub fn born(&mut self, call: &Invocation, birth: Birth) {
        let Some(handle) = call
            .pointed_handle()
            .filter(|&handle| handle != mpi::COMM_NULL.get())
        else {
            return;
        };
        let name = |comm: &Comm| {
            format!(
                "the {}communicator from {}",
                if comm.is_inter() { "inter" } else { "" },
                call.name()
            )
        };
        // A nonblocking duplicate may not be asked anything yet.
        let shape = if call.function.kind == Kind::Duplicate {
            Some(birth.parent.clone())
        } else {
            describe(handle, String::new())
        };
        let Some(comm) = shape else { return };
        let identity = self.comms.identify(call, &birth, handle, &comm);
        if let Some(world) = birth.spawned_by_this_rank(call) {
            self.log.write(&Record::Spawned { world });
        }
        let (id, second_group) = (
            identity.map(|(id, _)| id),
            identity.is_some_and(|(_, second)| second),
        );
        self.declare(
            handle,
            Comm {
                id,
                second_group,
                name: name(&comm),
                ..comm
            },
        );
    }
}
