//! A type for each thing that MPI counts, so that mixing them does not compile.
//!
//! ```compile_fail
//! use gatherboard_mpi_model::{Bytes, Elements};
//! let _ = Bytes(8) + Elements(1);
//! ```

use std::ops::{Add, AddAssign, Mul, Neg, Sub};

use serde::{Deserialize, Serialize};

/// A number that prints and is stored as the bare number.
macro_rules! newtype {
    ($(#[$meta:meta])* $name:ident($inner:ty)) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub $inner);

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

/// An amount, which adds to its own kind alone. The numbers come from users' programs and may be
/// anything, so the arithmetic saturates.
macro_rules! amount {
    ($(#[$meta:meta])* $name:ident) => {
        newtype!($(#[$meta])* $name(i64));

        impl Add for $name {
            type Output = Self;
            fn add(self, other: Self) -> Self {
                Self(self.0.saturating_add(other.0))
            }
        }

        impl AddAssign for $name {
            fn add_assign(&mut self, other: Self) {
                *self = *self + other;
            }
        }

        impl Sub for $name {
            type Output = Self;
            fn sub(self, other: Self) -> Self {
                Self(self.0.saturating_sub(other.0))
            }
        }

        impl Neg for $name {
            type Output = Self;
            fn neg(self) -> Self {
                Self(self.0.saturating_neg())
            }
        }

        impl std::iter::Sum for $name {
            fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
                amounts.fold(Self(0), Add::add)
            }
        }
    };
}

amount! {
    /// A size, or a distance from a pointer.
    Bytes
}
amount! {
    /// A count or a displacement, in elements of some datatype.
    Elements
}

/// So many elements of that size or extent.
impl Mul<Bytes> for Elements {
    type Output = Bytes;
    fn mul(self, each: Bytes) -> Bytes {
        Bytes(self.0.saturating_mul(each.0))
    }
}

newtype! {
    /// A process's number in one communicator.
    Rank(u32)
}
newtype! {
    /// One `MPI_COMM_WORLD`. The launched one is 0, and each spawn makes another.
    WorldId(u32)
}

impl Rank {
    /// The rank at an index into a communicator's members, of which there are fewer than 2³¹.
    pub fn at(index: usize) -> Self {
        Self(index as u32)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// The process that has this rank in the launched `MPI_COMM_WORLD`.
    pub fn launched(self) -> ProcessId {
        ProcessId {
            world: WorldId::LAUNCHED,
            rank: self,
        }
    }
}

impl WorldId {
    pub const LAUNCHED: Self = Self(0);
}

/// A process, whatever communicator it is seen through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct ProcessId {
    /// 0 for the launched ranks; each MPI_Comm_spawn adds a world.
    #[cfg_attr(feature = "schema", schema(value_type = u32))]
    pub world: WorldId,
    /// In its `MPI_COMM_WORLD`.
    #[cfg_attr(feature = "schema", schema(value_type = u32))]
    pub rank: Rank,
}
