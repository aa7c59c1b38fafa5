//! The `replay` job: the workers execute a layout among themselves, and the master reports on it.
//!
//! Every step ends with each worker sending to the master. Before anything costly the master then
//! says whether to go on, so that a refusal ends the job in order.

mod calls;
mod master;
mod memory;
mod protocol;
mod worker;

pub use self::master::master;
use self::protocol::{Done, Ready};
pub use self::worker::worker;
