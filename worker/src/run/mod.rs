//! The `run` job: the user's program on each worker, and rounds of transfers with the master.
//!
//! In a round the master gathers the workers' offers, scatters its grants, and then runs whichever
//! of three transfers the grants call for: input down, notes up, rows up. Every worker joins every
//! collective, with zero if idle, so all start them in one order.

mod cutter;
mod environment;
mod guard;
mod headings;
mod master;
mod output_checks;
mod pipes;
mod program;
mod program_files;
mod protocol;
mod slices;
mod stderr;
mod test_faults;
mod transport;
mod validator;
mod worker;

pub use self::master::master;
pub use self::validator::Validator;
pub use self::worker::worker;
