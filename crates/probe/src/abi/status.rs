//! Reads the statuses that MPI fills in, which say what a wildcard receive matched.

use mpi_model::Rank;
use mpi_model::function::Role;

use super::{Invocation, abi};

/// Gives the call statuses of the probe's own, if the program ignores them. The result must outlive the call.
pub fn keep(call: &mut Invocation) -> Option<Vec<u64>> {
    let (role, ignore, count) = match call.function.has(Role::Statuses) {
        true => (
            Role::Statuses,
            abi().MPI_STATUSES_IGNORE,
            call.int(Role::Length)?.max(1) as usize,
        ),
        false => (Role::Status, abi().MPI_STATUS_IGNORE, 1),
    };
    (call.word(role)? == ignore).then_some(())?;
    let mut statuses = vec![0u64; (count * abi().status_bytes).div_ceil(8)];
    call.words[call.function.position(role)?] = statuses.as_mut_ptr() as usize;
    Some(statuses)
}

/// After a call that succeeded, and that `keep` was given: the source and tag of the message that it received,
/// or that the `request`th of its requests did.
pub fn envelope(call: &Invocation, request: usize) -> Option<(Rank, u32)> {
    // SAFETY: MPI has just written each int that is read.
    let int = |address: usize| unsafe { (address as *const i32).read_unaligned() };
    let status = match (call.word(Role::Statuses), call.word(Role::CompletedIndices)) {
        (None, _) => call.word(Role::Status)?,
        (Some(statuses), None) => statuses + request * abi().status_bytes,
        (Some(statuses), Some(indices)) => {
            let mut completed = 0..int(call.word(Role::CompletedCount)?).max(0) as usize;
            statuses
                + completed.find(|nth| int(indices + 4 * nth) as usize == request)?
                    * abi().status_bytes
        }
    };
    let [source, tag] =
        [abi().source_offset, abi().tag_offset].map(|offset| int(status + offset).try_into().ok());
    Some((Rank(source?), tag?))
}
