//! What ties a job's processes to the service that launched them: the options that go down through
//! a launcher, the notices that come back up, and the ending of a process tree.

mod notice;
mod options;
pub mod tree;

pub use self::notice::Notice;
pub use self::options::{ENVELOPE, RankOptions};

pub fn host_name() -> String {
    let name = std::fs::read_to_string("/proc/sys/kernel/hostname");
    name.unwrap_or_default().trim().to_owned()
}
