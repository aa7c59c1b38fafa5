//! The MPI functions that a trace follows, and what each of their parameters means.

mod role;
mod table;

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub use role::{Resource, Role, Side};
pub use table::FUNCTIONS;

/// How data moves in a collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    Barrier,
    Bcast,
    Gather,
    Scatter,
    Allgather,
    Alltoall,
    Reduce,
    Allreduce,
    Scan,
    Exscan,
    ReduceScatter,
}

/// Which of its requests a Wait or Test form is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completes {
    All,
    Any,
}

/// How a point-to-point function sends or receives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// MPI may buffer the message, or wait for its receive. Plain receives have this mode too.
    Standard,
    Synchronous,
    Buffered,
    /// Looks at a message, and leaves it for a receive.
    Probe,
    /// Takes a message out of MPI's matching, for a `MatchedReceive`.
    MatchedProbe,
    MatchedReceive,
}

/// What a one-sided call does to its target's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Put,
    Get,
    Accumulate,
}

/// The functions that open, flush and close a window's epochs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Synchronization {
    Fence,
    Lock,
    Unlock,
    Flush,
    FlushLocal,
    Start,
    Complete,
    Post,
    Wait,
}

/// What a function does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Collective(Pattern),
    NeighborCollective(Pattern),
    PointToPoint(Mode),
    OneSided(Effect),
    /// All ranks that have the file open call it.
    FileCollective,
    FileIndependent,
    /// Reads or writes a buffer of this process alone.
    Local,
    /// Moves data in a way that a trace does not judge.
    Unjudged,

    Start,
    Wait(Completes),
    Test(Completes),
    RequestFree,
    RequestStatus,
    Cancel,

    /// Makes a communicator, a window or a file for all members of a communicator.
    CommDup,
    WindowCreate,
    FileOpen,
    /// Makes communicators from the members of another, all of whom call it.
    CommDerive,
    /// Makes a communicator from some members of another, who alone call it.
    CommCreateGroup,
    /// Makes a communicator from groups of a session.
    CommFromGroups,
    IntercommCreate,
    /// Makes a communicator with processes that may not be traced.
    CommConnect,
    Spawn,
    WindowSync(Synchronization),
    WindowAttach,
    /// Makes a datatype, a group or an operation.
    Create,
    Free,
    TypeCommit,
    TypeDup,
    /// Gives the program datatypes that it did not make.
    TypeQuery,
    /// Only its being made while MPI is initialised is checked.
    Query,
    StatusToFortran,

    Init,
    Finalize,
    SessionInit,
    SessionFinalize,
    Abort,
}

impl Kind {
    /// Whether it takes requests that earlier calls made.
    pub fn takes_requests(self) -> bool {
        use Kind::*;
        matches!(
            self,
            Start | Wait(_) | Test(_) | RequestFree | RequestStatus | Cancel
        )
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// As the standard names it.
    pub name: &'static str,
    pub role: Role,
}

/// One row of [`FUNCTIONS`]. It prints, compares and is stored as its name.
pub struct Function {
    pub name: &'static str,
    pub kind: Kind,
    /// All of them, in the order of the C binding.
    pub parameters: &'static [Parameter],
    /// Of the roles that are often asked after.
    positions: [Option<u8>; Role::OFTEN_ASKED],
}

impl Function {
    const fn new(name: &'static str, kind: Kind, parameters: &'static [Parameter]) -> Self {
        let (mut positions, mut index) = ([None; _], 0);
        while index < parameters.len() {
            if let Some(number) = parameters[index].role.often_asked() {
                positions[number] = Some(index as u8);
            }
            index += 1;
        }
        Self {
            name,
            kind,
            parameters,
            positions,
        }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        FUNCTIONS.iter().find(|function| function.name == name)
    }

    /// The index of the parameter that has this role.
    #[inline(always)]
    pub fn position(&self, role: Role) -> Option<usize> {
        if let Some(number) = role.often_asked() {
            return self.positions[number].map(usize::from);
        }
        let shared = role.for_both_sides();
        (self.parameters.iter()).position(|own| own.role == role || own.role == shared)
    }

    #[inline]
    pub fn has(&self, role: Role) -> bool {
        self.position(role).is_some()
    }

    /// `role` as this function has it: a broadcast's send count is its only count.
    pub fn own_role(&self, role: Role) -> Role {
        self.position(role)
            .map_or(role, |index| self.parameters[index].role)
    }

    #[inline]
    pub fn is_nonblocking(&self) -> bool {
        self.has(Role::NewRequest)
    }

    #[inline]
    pub fn is_persistent(&self) -> bool {
        self.has(Role::NewPersistentRequest)
    }

    pub fn has_buffer(&self) -> bool {
        (self.parameters.iter()).any(|own| matches!(own.role, Role::Buffer(_)))
    }

    /// Every member of its communicator, window or file calls it, in one order with their other such calls.
    pub fn is_collective(&self) -> bool {
        use Kind::*;
        match self.kind {
            Collective(_)
            | NeighborCollective(_)
            | FileCollective
            | WindowSync(Synchronization::Fence) => true,
            CommDup | WindowCreate | FileOpen | CommDerive | IntercommCreate | CommConnect
            | Spawn => true,
            Free => matches!(self.frees(), Some(Resource::Window | Resource::File)),
            _ => false,
        }
    }

    /// It asks whether something has happened, and returns at once.
    #[inline]
    pub fn is_poll(&self) -> bool {
        self.has(Role::Flag)
    }

    /// The kind of object that it makes.
    pub fn makes(&self) -> Option<Resource> {
        self.parameters.iter().rev().find_map(|own| match own.role {
            Role::New(resource) => Some(resource),
            _ => None,
        })
    }

    pub fn frees(&self) -> Option<Resource> {
        match self.parameters.first()?.role {
            Role::Freed(resource) => Some(resource),
            _ => None,
        }
    }

    /// The name of its form with 64-bit counts and displacements, which MPI 4 added.
    pub fn large_count_name(&self) -> Option<String> {
        use Role::*;
        let has =
            |own: &Parameter| matches!(own.role, Count(_) | Counts(_) | Blocks | Sizes | DispUnit);
        let is_listed = [
            "MPI_Type_create_resized",
            "MPI_Type_create_darray",
            "MPI_Op_create",
        ]
        .contains(&self.name);
        (is_listed || self.parameters.iter().any(has)).then(|| format!("{}_c", self.name))
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Function {}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl Serialize for Function {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}

impl<'de> Deserialize<'de> for &'static Function {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Function::named(&name).ok_or_else(|| de::Error::unknown_variant(&name, &[]))
    }
}
