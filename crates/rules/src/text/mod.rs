//! Layouts to and from the text that people type, paste and copy.

mod arrays;
mod code;
mod form;
mod number;
mod statement;

pub use arrays::parse_array;
pub use code::{Language, as_code};
pub use form::LayoutForm;
pub use number::parse_number;
