//! The files that the probe writes and the collector reads.
//!
//! Each traced process maps two things in the trace folder into its memory, so that they outlive a crash:
//!
//! - `NAME.status`: the 64-bit words of [`Word`], which begin with [`MAGIC`] and [`VERSION`], and then
//!   three counters for each site.
//! - `NAME.0`, `NAME.1`, …: its log, cut into segments. Each [`Record`] is a 32-bit length and then the
//!   record as postcard encodes it. The first is a [`Header`].
//!
//! Numbers of fixed width are little-endian. Records hold data and names, and no sentences.

pub mod elf;
pub mod environment;
mod reader;
mod record;
mod status;

pub use reader::{Reader, Unreadable};
pub use record::*;
pub use status::{MAX_SITES, STATUS_EXTENSION, STATUS_WORDS, SiteTotals, Status, Word};

pub const MAGIC: u64 = u64::from_le_bytes(*b"GBTRACE\0");
/// Raise it whenever the same bytes would come to mean something else.
pub const VERSION: u64 = 1;
pub const SEGMENT_BYTES: usize = 128 << 10;
