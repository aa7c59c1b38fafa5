//! The library preloaded into a traced MPI program.
//!
//! It stands in for MPI's functions and for the allocator, checks each rank's own arguments before a call, and
//! appends records for the collector. It sends no message and never waits for anyone.
#![cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]

#[macro_use]
mod mpi;

mod access;
mod collective;
mod comms;
mod datatypes;
mod debug;
mod entry;
mod heap;
mod intercept;
mod log;
mod memory;
mod ops;
mod probe;
mod python;
mod requests;
mod sides;
mod spawn;
mod stack;
mod waiting;
