//! What Gatherboard's processes say to each other: job specs, plans and versioned frames.

mod checksum;
pub mod frame;
pub mod http;
pub mod limits;
pub mod plan;
pub mod program_files;
pub mod spec;
pub mod template;
pub mod uplink;
pub mod valid;
mod validate;

pub use checksum::Checksum;
pub use validate::{SpecError, is_inside};
