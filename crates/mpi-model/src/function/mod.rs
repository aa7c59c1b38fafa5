//! The MPI functions that a trace follows, and what each of their parameters means.

mod role;
mod table;

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub use role::{Role, Side};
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

/// What a function does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Collective(Pattern),
    NeighborCollective,
    PointToPoint,
    Wait(Completes),
    Test(Completes),
    RequestFree,
    RequestStatus,
    Cancel,
    /// Takes a message out of MPI's matching if there is one, without waiting.
    TryMatchedProbe,
    CommDup,
    /// Makes communicators from the members of another, all of whom call it.
    CommDerive,
    /// Makes a communicator from some members of another, who alone call it.
    CommCreateGroup,
    IntercommCreate,
    /// Makes a communicator with processes that may not be traced.
    CommConnect,
    Spawn,
    CommFree,
    /// Leaves a committed datatype in its `DatatypePointer`.
    TypeCommit,
    TypeFree,
    Init,
    Finalize,
    Abort,
}

impl Kind {
    /// Whether it takes requests that earlier calls made.
    pub fn takes_requests(self) -> bool {
        use Kind::*;
        matches!(self, Wait(_) | Test(_) | RequestFree | RequestStatus)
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
}

impl Function {
    pub fn named(name: &str) -> Option<&'static Self> {
        FUNCTIONS.iter().find(|function| function.name == name)
    }

    /// The index of the parameter that has this role.
    #[inline]
    pub fn position(&self, role: Role) -> Option<usize> {
        let shared = role.for_both_sides();
        (self.parameters.iter()).position(|own| own.role == role || own.role == shared)
    }

    pub fn has(&self, role: Role) -> bool {
        self.position(role).is_some()
    }

    /// `role` as this function has it: a broadcast's send count is its only count.
    pub fn own_role(&self, role: Role) -> Role {
        self.position(role)
            .map_or(role, |index| self.parameters[index].role)
    }

    pub fn is_nonblocking(&self) -> bool {
        self.has(Role::NewRequest)
    }

    pub fn is_persistent(&self) -> bool {
        self.has(Role::NewPersistentRequest)
    }

    pub fn has_buffer(&self) -> bool {
        (self.parameters.iter()).any(|own| matches!(own.role, Role::Buffer(_)))
    }

    /// The name of its form with 64-bit counts and displacements, which MPI 4 added.
    pub fn large_count_name(&self) -> Option<String> {
        let counts = |own: &Parameter| matches!(own.role, Role::Count(_) | Role::Counts(_));
        (self.parameters.iter().any(counts)).then(|| format!("{}_c", self.name))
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
