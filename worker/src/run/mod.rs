//! The `run` job: the user's program on each worker, and rounds of transfers with the master.
//!
//! In a round the master gathers the workers' offers, scatters its grants, and then runs whichever
//! of three transfers the grants call for: input down, notes up, rows up. Every worker joins every
//! collective, with zero if idle, so all start them in one order.

mod child;
mod cutter;
mod each;
mod environment;
mod failures;
mod feed;
mod folder;
mod guard;
mod headings;
mod input;
mod master;
mod mirror;
mod output_checks;
mod pace;
mod pipes;
mod program;
mod protocol;
mod row;
mod sink;
mod slices;
mod stderr;
mod stream;
mod test_faults;
mod transport;
mod validator;
mod whole;
mod worker;

pub use self::master::master;
pub use self::validator::Validator;
pub use self::worker::worker;
