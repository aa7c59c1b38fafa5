//! Reads variables, their places and their types from a program's debug information.
#![allow(non_upper_case_globals, reason = "DWARF's constants are spelt so")]

mod die;
mod formula;
mod pointers;
mod scope;
mod types;

pub use scope::Variables;
