//! What one rank's own arguments can show to be wrong. The probe records these, and the rules word them.

use serde::{Deserialize, Serialize};

use crate::Comm;
use crate::function::{Role, Side};
use crate::{Agreement, Bytes, DecodedType, Elements, EpochMisuse, Fit, Rank, ReduceOp, Root};

/// A `Role` names the argument at fault. Recordings store a variant as its index, so new ones go at the end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Violation {
    /// In place of a handle, an array or a request.
    NullPointer(Role),
    /// Such as `MPI_COMM_NULL`.
    NullHandle(Role),
    NullBuffer {
        role: Role,
        writes: bool,
        bytes: Bytes,
    },
    InvalidRoot {
        root: Root,
        peers: u32,
        inter: bool,
    },
    /// `peer` is set if the count is one entry of an array.
    NegativeCount {
        role: Role,
        count: Elements,
        peer: Option<Rank>,
    },
    /// An array with fewer entries than MPI reads.
    ShortArray {
        role: Role,
        variable: Option<String>,
        entries: u32,
        needed: u32,
    },
    /// An array of 8-byte values where MPI reads `int`s.
    WideArray {
        role: Role,
        variable: String,
        declared: Option<String>,
    },
    /// The call sends from and receives into the same bytes.
    Alias {
        inter: bool,
    },
    InPlace(InPlaceMisuse),
    /// The standard does not define the operation on the predefined datatype of this name.
    /// If `nonstandard`, MPIs compute it all the same.
    UndefinedOp {
        op: ReduceOp,
        datatype: String,
        nonstandard: bool,
    },
    /// A reduction with `MPI_REPLACE`, or else with `MPI_NO_OP`.
    OneSidedOp {
        replace: bool,
    },
    /// A predefined operation on a derived datatype. The standard forbids it, but some MPIs manage.
    DerivedReduction(ReduceOp),
    /// Its handle may have been given out again by a function that is not followed.
    FreedComm,
    Uncommitted(Role),
    /// A destination or source that is no rank of the communicator.
    InvalidPeer {
        role: Role,
        peer: i32,
        peers: u32,
    },
    InvalidTag {
        role: Role,
        tag: i32,
        /// `MPI_TAG_UB`.
        greatest: i32,
    },
    /// The call touches a byte, this far from the buffer's pointer, where the process has no memory.
    Unmapped {
        role: Role,
        offset: Bytes,
    },
    /// A variable with no room for all the statuses that MPI writes.
    ShortStatus {
        variable: Option<String>,
        bytes: Bytes,
        needed: Bytes,
    },
    /// A window's size or displacement unit that is less than `least`.
    TooSmall {
        role: Role,
        value: i64,
        least: i64,
    },
    /// In one of a subarray's dimensions, counted from 0.
    SubarrayOutside {
        dimension: u32,
        start: i64,
        subsize: i64,
        size: i64,
    },
    BeforeInit,
    AfterFinalize,
    /// The request of a pending collective is freed or cancelled.
    CollectiveRequest,
    /// A request is started that is active, or that is not persistent.
    NotStartable,
    Epoch(EpochMisuse),
    View(ViewMisuse),
}

/// What is wrong with a file view's filetype.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ViewMisuse {
    /// It is not made of etypes.
    OtherType,
    /// One of its displacements is negative, or less than the one before.
    Decreasing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum InPlaceMisuse {
    Broadcast,
    Intercomm,
    WrongSide { allowed: Side },
    NotRoot { side: Side },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consequence {
    /// The call would crash or corrupt memory, so the program is stopped before it.
    Harmful,
    /// A mistake, but the call can be made, or MPI will refuse it.
    Wrong,
    /// Reported only if the call then fails.
    Suspected,
}

impl Violation {
    pub fn consequence(&self) -> Consequence {
        match self {
            Self::DerivedReduction(_) | Self::FreedComm => Consequence::Suspected,
            Self::Alias { .. }
            | Self::Uncommitted(_)
            | Self::AfterFinalize
            | Self::CollectiveRequest
            | Self::NotStartable
            | Self::Epoch(_)
            | Self::View(_)
            | Self::InvalidPeer { .. }
            | Self::InvalidTag { .. }
            | Self::UndefinedOp {
                nonstandard: true, ..
            } => Consequence::Wrong,
            _ => Consequence::Harmful,
        }
    }

    /// A predefined datatype that the model does not know is let through.
    pub fn check_op(op: ReduceOp, datatype: &DecodedType) -> Result<(), Self> {
        match (
            &datatype.name,
            datatype.description.as_ref().map(|known| op.fit(known)),
        ) {
            _ if op == ReduceOp::User => Ok(()),
            (None, _) => Err(Self::DerivedReduction(op)),
            (_, None | Some(Fit::Valid)) => Ok(()),
            (Some(name), Some(fit)) => Err(Self::UndefinedOp {
                op,
                datatype: name.clone(),
                nonstandard: fit == Fit::Nonstandard,
            }),
        }
    }

    /// An etype of bytes fits any filetype.
    pub fn check_view(etype: &DecodedType, filetype: &DecodedType) -> Result<(), Self> {
        const MAX_RUNS: usize = 1 << 16;
        let runs = filetype.runs(0, 1).into_iter().flatten().take(MAX_RUNS);
        if !std::iter::once(0)
            .chain(runs.map(|run| run.offset))
            .is_sorted()
        {
            return Err(Self::View(ViewMisuse::Decreasing));
        }
        let etypes = filetype.measure.size.checked_div(etype.measure.size);
        match (etypes, etype.typemap(), filetype.typemap()) {
            (Some(etypes), Some(one), Some(all))
                if !etype.is_byte() && one.compare(etypes, all, 1) != Agreement::Same =>
            {
                Err(Self::View(ViewMisuse::OtherType))
            }
            _ => Ok(()),
        }
    }

    /// `counts` has one count for all peers, or one each.
    pub fn check_counts(role: Role, counts: &[Elements]) -> Result<(), Self> {
        let Some(block) = counts.iter().position(|&count| count < Elements(0)) else {
            return Ok(());
        };
        Err(Self::NegativeCount {
            role,
            count: counts[block],
            peer: (counts.len() > 1).then_some(Rank(block as u32)),
        })
    }
}

impl Comm {
    pub fn check_root(&self, root: Root) -> Result<Root, Violation> {
        let (peers, inter) = (self.peers(), self.is_inter());
        (root.is_valid(peers, inter).then_some(root)).ok_or(Violation::InvalidRoot {
            root,
            peers,
            inter,
        })
    }
}
