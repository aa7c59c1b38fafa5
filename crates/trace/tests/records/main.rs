//! The analysis on records that are written here, with no MPI.

mod matching;
mod program;
mod stalls;
