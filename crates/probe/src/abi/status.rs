//! Reads the statuses that MPI fills in, and which of its requests a Wait or Test form has completed.

use mpi_model::function::Role;
use mpi_model::{Bytes, Rank};

use super::{Invocation, abi};

/// Where the call's statuses go, and how many of them there are. `None` if the program ignores them.
pub fn wanted(call: &Invocation) -> Option<(usize, usize)> {
    let (role, ignore, count) = parameter(call)?;
    Some((call.word(role).filter(|&at| at != ignore)?, count))
}

fn parameter(call: &Invocation) -> Option<(Role, usize, usize)> {
    Some(match call.function.has(Role::Statuses) {
        true => (
            Role::Statuses,
            abi().MPI_STATUSES_IGNORE,
            call.int(Role::Length)?.max(0) as usize,
        ),
        false => (Role::Status, abi().MPI_STATUS_IGNORE, 1),
    })
}

/// Gives the call statuses of the probe's own, if the program ignores them. The result must outlive the call.
pub fn keep(call: &mut Invocation) -> Option<Vec<u64>> {
    let (role, ignore, count) = parameter(call)?;
    (call.word(role)? == ignore).then_some(())?;
    let mut statuses = vec![0u64; (count.max(1) * abi().status_bytes).div_ceil(8)];
    call.words[call.function.position(role)?] = statuses.as_mut_ptr() as usize;
    Some(statuses)
}

/// A status that MPI has just filled in.
#[derive(Clone, Copy)]
pub struct Status(usize);

impl Status {
    /// The `nth` status of a call that has succeeded. `None` if it was told to ignore them.
    pub fn of(call: &Invocation, nth: usize) -> Option<Self> {
        let (first, count) = wanted(call)?;
        Some(Self(
            first + nth.min(count.checked_sub(1)?) * abi().status_bytes,
        ))
    }

    /// The message's source and tag. `None` for one from MPI_PROC_NULL.
    pub fn envelope(self) -> Option<(Rank, u32)> {
        // SAFETY: both fields lie within the status.
        let read = |offset: usize| unsafe { ((self.0 + offset) as *const i32).read_unaligned() };
        let [source, tag] =
            [abi().source_offset, abi().tag_offset].map(|at| read(at).try_into().ok());
        Some((Rank(source?), tag?))
    }

    pub fn bytes(self) -> Option<Bytes> {
        let mut bytes = 0i64;
        // SAFETY: MPI reads the status, and writes an MPI_Count.
        let known = unsafe {
            pmpi!(
                c"PMPI_Get_elements_x",
                [self.0, abi().MPI_BYTE, &raw mut bytes]
            )
        };
        known.then_some(Bytes(bytes))
    }

    pub fn is_cancelled(self) -> bool {
        let mut cancelled = 0;
        // SAFETY: MPI reads the status, and writes an int.
        unsafe { pmpi!(c"PMPI_Test_cancelled", [self.0, &raw mut cancelled]) };
        cancelled != 0
    }
}

/// After a call that took `requests` and succeeded: the index of each that it completed, in the order of its statuses.
pub fn completed(call: &Invocation, requests: usize) -> impl Iterator<Item = usize> {
    let (role, count) = match call.int_at(Role::CompletedCount, 0) {
        _ if call.flag() == Some(false) => (None, 0),
        Some(count) => (Some(Role::CompletedIndices), count.max(0) as usize),
        None if call.function.has(Role::CompletedIndex) => (Some(Role::CompletedIndex), 1),
        None => (None, requests),
    };
    (0..count).filter_map(move |nth| match role {
        Some(role) => call.int_at(role, nth)?.try_into().ok(),
        None => Some(nth),
    })
}
