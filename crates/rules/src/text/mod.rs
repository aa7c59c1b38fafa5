//! Layouts to and from the text that people type, paste and copy.

mod arrays;
mod code;
mod form;

pub use arrays::{parse_array, parse_number};
pub use code::{Language, as_code};
pub use form::LayoutForm;
