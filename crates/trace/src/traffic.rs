//! Who sent how much to whom, and in messages of what size.

use mpi_model::{ProcessId, Rank, WorldId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

fn is_launched(world: &u32) -> bool {
    *world == 0
}

/// The point-to-point messages from one process to another. Ranks are those of MPI_COMM_WORLD.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = TrafficPair)]
pub struct Pair {
    pub from: u32,
    pub to: u32,
    pub messages: u64,
    pub bytes: u64,
    /// Only for a spawned process, as is `to_world`.
    #[serde(default, skip_serializing_if = "is_launched")]
    pub from_world: u32,
    #[serde(default, skip_serializing_if = "is_launched")]
    pub to_world: u32,
}

impl Pair {
    pub fn is_launched(&self) -> bool {
        is_launched(&self.from_world) && is_launched(&self.to_world)
    }

    /// The other end, if `process` is one of the two.
    pub(crate) fn partner_of(&self, process: ProcessId) -> Option<ProcessId> {
        let [from, to] =
            [(self.from_world, self.from), (self.to_world, self.to)].map(|(world, rank)| {
                ProcessId {
                    world: WorldId(world),
                    rank: Rank(rank),
                }
            });
        [(from, to), (to, from)]
            .into_iter()
            .find_map(|(own, other)| (own == process).then_some(other))
    }
}

/// How many of a site's messages had between `least_bytes` and `most_bytes`. For a collective or a one-sided call,
/// a message is what one rank sends in one call, or else what it receives.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct SizeClass {
    pub least_bytes: u64,
    pub most_bytes: u64,
    pub messages: u64,
}
