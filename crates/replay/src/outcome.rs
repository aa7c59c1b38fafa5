//! What a replay saw, beside what the rules predicted.

use mpi_model::Rank;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use rules::{Buffer, ElementSpan, Span};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Replay {
    /// Why the layout was not run. If set, nothing was observed.
    pub refusal: Option<String>,
    /// The memory that all ranks together need.
    pub memory_bytes: u64,
    /// One per rank.
    pub deliveries: Vec<Delivery>,
    /// The bytes outside a buffer that the rules said would be touched.
    pub predicted_hits: Vec<GuardHit>,
    /// The ones that were.
    pub observed_hits: Vec<GuardHit>,
    /// The MPI calls made, in order: one, unless the layout had to be split.
    pub pieces: Vec<ReplayPiece>,
}

impl Replay {
    /// The kind of detail that a job keeps it under.
    pub const DETAIL: &str = "replay";
}

/// What became of the values that one rank sent or, in a scatter, broadcast or reduction, received.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Delivery {
    #[schema(value_type = u32)]
    pub rank: Rank,
    /// Base values compared, counted once for each rank that receives them.
    pub values: u64,
    /// How many of them were not what was sent.
    pub wrong: u64,
    /// Some were received as another type than they were sent as, so their bytes mean other values.
    #[serde(default)]
    pub types_differ: bool,
    /// The rules predicted that every value would arrive.
    pub predicted_intact: bool,
    /// The index of the first value in the samples: 0, or the first wrong one.
    pub sample_start: u64,
    /// A few values as they should be.
    pub expected: Vec<String>,
    /// The same values as they were found.
    pub observed: Vec<String>,
}

impl Delivery {
    /// The bytes arrived, but the receiver reads other values from them. An outcome stored without
    /// `types_differ` shows that in its samples alone.
    pub fn is_misread(&self) -> bool {
        self.wrong == 0 && (self.types_differ || self.expected != self.observed)
    }

    pub fn is_intact(&self) -> bool {
        self.wrong == 0 && !self.is_misread()
    }

    /// What the rules expected, for a column of a table.
    pub fn prediction(&self) -> &'static str {
        match self.predicted_intact {
            false => "at risk",
            true if self.is_misread() => "misread",
            true => "intact",
        }
    }
}

/// Bytes outside a buffer, touched on behalf of one rank.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct GuardHit {
    pub buffer: Buffer,
    /// None if the bytes are no rank's data.
    #[schema(value_type = Option<u32>)]
    pub rank: Option<Rank>,
    /// Written, rather than read.
    pub written: bool,
    /// From the first byte touched to the last, counted from the pointer.
    pub bytes: Span,
    /// The same in base elements; none for a mixed struct.
    #[schema(value_type = Option<Span>)]
    pub elements: Option<ElementSpan>,
    /// How many of those bytes were touched: fewer than all, with a strided type.
    pub touched: u64,
}

/// One MPI call of a replay.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ReplayPiece {
    /// Such as `MPI_Gatherv`.
    pub call: String,
    /// Items of the root's datatype moved by earlier pieces.
    pub first_item: u64,
    pub items: u64,
    pub bytes: u64,
    /// The lowest and highest rank with data in it.
    pub first_rank: u32,
    pub last_rank: u32,
    /// On the slowest rank.
    pub seconds: f64,
}

/// What one process found in its buffers after the calls.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub deliveries: Vec<Delivery>,
    pub hits: Vec<GuardHit>,
    /// Bytes that changed inside the receive buffer though no block covers them.
    pub stray_bytes: u64,
}

/// Why a layout is not run, in a sentence or two.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);
