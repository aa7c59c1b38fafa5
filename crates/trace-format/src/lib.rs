//! A recording: the files that the probe and its watcher write, and that an analysis reads.
//!
//! A watcher (see [`watched`]) has a folder of its own in the recording. Each traced process under it maps two
//! things there into its memory, so that they outlive a crash:
//!
//! - `NAME.status`: the 64-bit words of [`Word`], which begin with [`MAGIC`] and [`VERSION`], and then
//!   three counters for each site.
//! - `NAME.0`, `NAME.1`, …: its log, cut into segments. Each [`Record`] is a 32-bit length and then the
//!   record as postcard encodes it. The first is a [`Header`].
//!
//! With a [`capture`], there is also `NAME.gathered`.
//!
//! A live reader deletes the segments that it has read. Where the recording is kept, they are [`packed`].
//!
//! Numbers of fixed width are little-endian. Records hold data and names, and no sentences.

pub mod capture;
pub mod elf;
pub mod environment;
pub mod packed;
mod reader;
mod record;
mod status;
pub mod symbols;
mod tail_calls;
pub mod watched;

pub use packed::Unreadable;
pub use reader::{Reader, decode};
pub use record::*;
pub use status::{
    LOST_AT_LIMIT, MAX_SITES, STATUS_EXTENSION, STATUS_WORDS, SiteTotals, Status, Word,
    release_path,
};

pub const MAGIC: u64 = u64::from_le_bytes(*b"GBTRACE\0");
/// Raise it whenever the same bytes would come to mean something else.
pub const VERSION: u64 = 1;
pub const SEGMENT_BYTES: usize = 128 << 10;
