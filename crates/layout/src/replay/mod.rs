//! Everything about replaying a layout but the MPI calls themselves.

mod outcome;

pub use outcome::{Delivery, GuardHit, Replay, ReplayPiece};
