//! Users' tables and arrays: how files are read, cut into slices and written out again.

pub mod clean;
pub mod dialect;
pub mod element;
mod float;
mod format;
pub mod index;
pub mod npy;
pub mod number;
pub mod records;
pub mod schema;
pub mod split;
pub mod summary;
mod value;
mod walk;
pub mod write;

pub use format::{Format, UnknownFormat};

/// The longest row, in bytes, of an input or of a program's output.
pub const MAX_ROW_BYTES: usize = 16 << 20;

/// The start of some user's bytes, fit to quote in a one-line message.
pub fn excerpt(bytes: &[u8]) -> String {
    const CHARS: usize = 60;
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(4 * CHARS + 8)]);
    let head = head.trim_matches(['\r', '\n']);
    let mut shown = String::new();
    for c in head.chars().take(CHARS) {
        if c.is_control() {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    if head.chars().nth(CHARS).is_some() {
        shown.push('…');
    }
    shown
}
