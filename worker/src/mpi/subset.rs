//! Lets a job use the first few of the workers that stand by, through an intercommunicator of its own.

use std::ffi::c_int;

use ::mpi::ffi;
use anyhow::{Result, ensure};

use super::connection::Connection;
use super::{Master, Workers, ok};

/// The part of `comm` that holds those who are a `member`, in their order. The others get `None`.
fn split(comm: ffi::MPI_Comm, member: bool) -> Result<Option<Connection>> {
    let color: c_int = if member { 0 } else { ffi::MPI_UNDEFINED };
    // SAFETY: `comm` is live, and `part` is a place for one handle.
    unsafe {
        let mut part = ffi::RSMPI_COMM_NULL;
        ok(
            ffi::MPI_Comm_split(comm, color, 0, &mut part),
            "MPI_Comm_split",
        )?;
        Ok(member.then(|| Connection::new(part, false)))
    }
}

fn free(mut part: Connection) -> Result<()> {
    // SAFETY: the communicator is live, and its only handle is given up here.
    ok(
        unsafe { ffi::MPI_Comm_free(&mut part.comm) },
        "MPI_Comm_free",
    )
}

impl Workers {
    /// Does `work` with the first `ranks` workers. Every worker calls [`Master::if_needed`].
    pub fn with_first(
        &mut self,
        ranks: u32,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let (needed, all) = (ranks as usize, self.size());
        ensure!(
            needed <= all,
            "The job needs {needed} workers, but {all} stand by."
        );
        self.scatter_words(&vec![[needed as u64, all as u64]; all])?;
        if needed < all
            && let Some(part) = split(self.connection.comm, true)?
        {
            let mut some = Self::new(part, needed)?;
            work(&mut some)?;
            return free(some.connection);
        }
        work(self)
    }
}

impl Master {
    /// Does `work` if this worker is one of those that the next job needs.
    pub fn if_needed(&self, work: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let [needed, all] = self.receive_words()?;
        if needed == all {
            return work(self);
        }
        let Some(part) = split(self.connection.comm, u64::from(self.rank()) < needed)? else {
            return Ok(());
        };
        // Only a replay uses the workers' own communicator, and a replay's ranks do not stand by.
        let own = Self::new(part, self.peers())?;
        work(&own)?;
        free(own.connection)
    }
}
