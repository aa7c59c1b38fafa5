//! What the probe knows of the program's memory: heap blocks, stack frames, static variables and Python's arrays.

mod access;
mod allocation;
mod arrays;
mod bounds;
mod dtype;
mod dwarf;
pub mod heap;
mod objects;
mod stack;

pub use access::{Access, Accesses, Checksum, ProgramType};
pub use arrays::narrow_to_array;
pub use bounds::{allocation_at, locate, name_pointers, readable};
pub use objects::{Owner, objects};
pub use stack::{Callers, Stack, callers_from};
