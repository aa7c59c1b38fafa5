//! The library preloaded into a traced MPI program.
//!
//! It stands in for MPI's functions and for the allocator, checks each rank's own arguments before a call, and
//! appends records for the collector. It sends no message and never waits for another process.
//!
//! Each layer imports only those after it: `exports`, `calls`, `memory`, `abi`. `calls` also writes to `log`.
#![cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]

mod abi;
#[forbid(unsafe_code)]
mod calls;
mod exports;
mod log;
mod memory;

use std::sync::{Mutex, MutexGuard, PoisonError};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
