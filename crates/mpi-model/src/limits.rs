//! How large a datatype's description may be.

/// Constructors inside one another.
pub const MAX_DEPTH: usize = 24;
/// Constructors, blocks, fields and dimensions in one datatype.
pub const MAX_TYPE_PARTS: usize = 1_000_000;
