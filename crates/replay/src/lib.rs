//! Everything about replaying a layout but the MPI calls themselves.
//!
//! Every process makes the same [`Plan`] from the layout. Each then sets up its [`Process`], makes
//! the plan's calls on that one's arenas, and observes what they hold afterwards.

mod arena;
mod conclusion;
mod outcome;
mod pieces;
mod plan;
mod process;
mod route;
mod values;

pub use arena::Arena;
pub use conclusion::Conclusion;
pub use outcome::{Delivery, GuardHit, Observation, Refusal, Replay, ReplayPiece};
pub use pieces::{Arguments, Call};
pub use plan::{DEFAULT_PIECE_BYTES, Plan, ResultSlice, processes};
pub use process::Process;
