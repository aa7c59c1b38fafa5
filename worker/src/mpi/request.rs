//! A nonblocking call that holds its buffers until it completes.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::time::{Duration, Instant};

use ::mpi::ffi;
use anyhow::Result;

use super::ok;

const LONGEST_SLEEP: Duration = Duration::from_millis(20);

/// Borrows the call's buffers for `'a`. Dropping it waits.
#[must_use]
pub struct Pending<'a> {
    request: ffi::MPI_Request,
    call: &'static str,
    buffers: PhantomData<&'a mut [u8]>,
}

impl Pending<'_> {
    /// # Safety
    /// Every buffer that `begin` gives MPI must be borrowed for the lifetime of the result.
    pub unsafe fn start(
        call: &'static str,
        begin: impl FnOnce(*mut ffi::MPI_Request) -> c_int,
    ) -> Result<Self> {
        // SAFETY: a constant of the library.
        let mut request = unsafe { ffi::RSMPI_REQUEST_NULL };
        ok(begin(&mut request), call)?;
        Ok(Self {
            request,
            call,
            buffers: PhantomData,
        })
    }

    pub fn wait(mut self) -> Result<()> {
        self.complete()
    }

    /// `MPI_Wait` spins on a core. This sleeps for a tenth of the time waited so far.
    fn complete(&mut self) -> Result<()> {
        let started = Instant::now();
        loop {
            // One test takes a transfer only one step further.
            for _ in 0..3 {
                let mut done = 0;
                // SAFETY: the request is live or null, which tests as done.
                let code = unsafe {
                    ffi::MPI_Test(&mut self.request, &mut done, ffi::RSMPI_STATUS_IGNORE)
                };
                ok(code, self.call)?;
                if done != 0 {
                    return Ok(());
                }
            }
            std::thread::sleep((started.elapsed() / 10).min(LONGEST_SLEEP));
        }
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        let _ = self.complete();
    }
}
