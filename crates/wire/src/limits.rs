//! The fixed limits of a job. Those that an operator can change are options of the service.

/// Ranks in one job.
pub const MAX_RANKS: u32 = 4096;
/// Slices in one job.
pub const MAX_SLICES: u64 = 100_000;
/// Characters in a job's name.
pub const MAX_NAME_CHARS: usize = 200;
/// Bytes of `command` and `env` together.
pub const MAX_COMMAND_BYTES: usize = 128 << 10;
/// Entries of `files`.
pub const MAX_FILES: usize = 1000;
/// A year, in seconds.
pub const MAX_TIMEOUT_S: f64 = 365.0 * 86_400.0;
/// The stderr kept from the start of each rank's programs. The end is kept as well.
pub const MAX_LOG_BYTES: u64 = 4 << 20;
/// One batch of frames from a master.
pub const MAX_BATCH_BYTES: usize = 128 << 20;
/// Further attempts at one slice or row.
pub const MAX_RETRIES: u32 = 100;
/// The failed attempts at single rows that one launch lists. The rest are only counted.
pub const MAX_LISTED_ATTEMPTS: u64 = 10_000;
/// Entries of `keep`.
pub const MAX_GLOBS: usize = 100;
/// The files that one job keeps.
pub const MAX_OUTPUTS: u64 = 1_000_000;
