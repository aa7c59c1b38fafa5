//! What the probe knows of the program's memory: heap blocks, stack frames, static variables and Python's arrays.

mod access;
mod allocation;
mod arrays;
mod blocks;
mod bounds;
mod dtype;
mod dwarf;
pub mod heap;
mod objects;
mod packing;
mod stack;

pub use access::{Access, ProgramType, Sample};
pub use arrays::narrow_to_array;
pub use bounds::{allocation_at, locate, name_pointers, readable, unmapped_offset};
pub use objects::{Owner, objects};
pub use packing::Packer;
pub use stack::{Callers, Stack, Unwound, callers_from, stack_in_use};
