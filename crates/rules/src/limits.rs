//! How large a description may be. The data that it describes is limited only by 64-bit addresses.

/// Ranks in one layout.
pub const MAX_RANKS: usize = 1_000_000;
/// Numbers in one array; for `alltoallv`, in all of its rows together.
pub const MAX_ENTRIES: usize = 4_000_000;
/// Strided runs that a layout's datatypes come to. Irregular types multiply when nested.
pub const MAX_TYPE_RUNS: usize = 2_000_000;
/// Bytes from a pointer, either way.
pub const MAX_BYTES: i64 = 1 << 62;
/// Bytes of JSON in one layout.
pub const MAX_JSON_BYTES: usize = 64 << 20;
/// Ranks that one finding lists; `rank_total` counts them all.
pub const MAX_LISTED_RANKS: usize = 1000;
