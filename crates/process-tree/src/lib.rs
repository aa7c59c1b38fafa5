//! What the service and a job's processes share: the ending of a process tree, the options that
//! ranks get through a launcher, and the notices that they send back through its output.

pub mod access;
mod notice;
mod options;
pub mod scratch;
pub mod standby;
pub mod tree;

pub use self::notice::Notice;
pub use self::options::{FORWARDED_ENV, RankOptions, StandbyOptions};

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}
