//! How a master and its workers come to share an intercommunicator, and how they part.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::ptr::null_mut;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use ::mpi::ffi;
use anyhow::{Result, ensure};

use super::{Master, Pending, Workers, count, ok};

fn init() -> Result<()> {
    // A panic in any thread must end the rank, or the others would wait for it for ever.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
    let mut provided = 0;
    // SAFETY: MPI takes null for argc and argv. Only this thread calls it afterwards.
    ok(
        unsafe {
            ffi::MPI_Init_thread(
                null_mut(),
                null_mut(),
                ffi::RSMPI_THREAD_FUNNELED,
                &mut provided,
            )
        },
        "MPI_Init_thread",
    )
}

/// Ends the process unless dropped in time: a worker that dies before `MPI_Init` hangs a spawn.
fn deadline(ranks: u32) -> mpsc::Sender<()> {
    let patience = Duration::from_secs(60 + u64::from(ranks));
    let (done, waiting) = mpsc::channel();
    std::thread::spawn(move || {
        if waiting.recv_timeout(patience) == Err(RecvTimeoutError::Timeout) {
            eprintln!(
                "The workers did not start within {} s. Run `gatherboard doctor`.",
                patience.as_secs()
            );
            std::process::exit(1);
        }
    });
    done
}

impl Workers {
    /// Starts `ranks` copies of this program with the argument `role`.
    pub fn join(ranks: u32, role: &str) -> Result<Self> {
        let _deadline = deadline(ranks);
        init()?;
        let program = CString::new(std::env::current_exe()?.as_os_str().as_bytes())?;
        let role = CString::new(role)?;
        let mut arguments = [role.as_ptr().cast_mut(), null_mut()];
        let mut codes = vec![0; ranks as usize];
        // SAFETY: the strings and the null-ended list outlive the call; `codes` has one per rank.
        unsafe {
            let mut comm = ffi::RSMPI_COMM_NULL;
            let code = ffi::MPI_Comm_spawn(
                program.as_ptr(),
                arguments.as_mut_ptr(),
                count(codes.len())?,
                ffi::RSMPI_INFO_NULL,
                0,
                ffi::RSMPI_COMM_SELF,
                &mut comm,
                codes.as_mut_ptr(),
            );
            ok(code, "MPI_Comm_spawn")?;
            Self::new(comm, ranks as usize)
        }
    }

    pub fn part(self) -> Result<()> {
        let comm = self.comm;
        drop(self);
        part(comm)
    }
}

impl Master {
    pub fn join() -> Result<Self> {
        init()?;
        // SAFETY: MPI is initialised, and `parent` is a place for one handle.
        unsafe {
            let mut parent = ffi::RSMPI_COMM_NULL;
            ok(ffi::MPI_Comm_get_parent(&mut parent), "MPI_Comm_get_parent")?;
            ensure!(parent != ffi::RSMPI_COMM_NULL, "This worker has no master.");
            Self::new(parent, ffi::RSMPI_COMM_WORLD)
        }
    }

    pub fn part(self) -> Result<()> {
        let comm = self.comm;
        drop(self);
        part(comm)
    }
}

fn part(mut comm: ffi::MPI_Comm) -> Result<()> {
    // SAFETY: `comm` is live until it is disconnected, and nothing calls MPI after this.
    unsafe {
        // Disconnecting spins until all have come, so they first meet where waiting sleeps.
        Pending::start("MPI_Ibarrier", |request| ffi::MPI_Ibarrier(comm, request))?.wait()?;
        ok(ffi::MPI_Comm_disconnect(&mut comm), "MPI_Comm_disconnect")?;
        ok(ffi::MPI_Finalize(), "MPI_Finalize")
    }
}
