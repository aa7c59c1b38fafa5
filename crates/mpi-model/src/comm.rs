//! A communicator, as one of its members sees it. A window and a file each count as one too: they have members,
//! and an order of collective calls of their own.

use serde::{Deserialize, Serialize};

use crate::Rank;
use crate::function::Function;

/// Names one communicator in all of its members.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CommId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CommOrigin {
    World,
    /// `MPI_COMM_SELF`.
    Own,
    /// A spawned process's intercommunicator with its parents.
    Parent,
    Made(&'static Function),
    /// Made by a function that a trace does not follow.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comm {
    /// `None` if the members cannot arrive at the same one without sending messages.
    pub id: Option<CommId>,
    pub origin: CommOrigin,
    /// Tells the two groups of an intercommunicator apart.
    pub second_group: bool,
    pub rank: Rank,
    pub size: u32,
    /// 0 for an intracommunicator.
    pub remote_size: u32,
}

/// The root argument of a collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Root {
    Rank(Rank),
    MpiRoot,
    ProcNull,
    /// Below zero, and neither of MPI's two constants.
    Negative(i32),
}

impl Comm {
    pub fn is_inter(&self) -> bool {
        self.remote_size > 0
    }

    /// How many ranks this one exchanges data with.
    pub fn peers(&self) -> u32 {
        if self.is_inter() {
            self.remote_size
        } else {
            self.size
        }
    }

    /// Whether a member that passes `root` is the root itself.
    pub fn is_root(&self, root: Root) -> bool {
        root == if self.is_inter() {
            Root::MpiRoot
        } else {
            Root::Rank(self.rank)
        }
    }
}

impl Root {
    pub fn is_valid(self, peers: u32, inter: bool) -> bool {
        match self {
            Self::Rank(Rank(rank)) => rank < peers,
            Self::MpiRoot | Self::ProcNull => inter,
            Self::Negative(_) => false,
        }
    }
}
