//! How a master and its workers come to share an intercommunicator, and how they disconnect.

use std::ffi::{CStr, CString, c_int};
use std::os::unix::ffi::OsStrExt;
use std::ptr::null_mut;
use std::time::Duration;

use ::mpi::ffi;
use anyhow::{Result, bail, ensure};

use super::connection::Connection;
use super::{MASTER, Master, Pending, Workers, count, library, ok};

const FINALIZE_TIMEOUT: Duration = Duration::from_secs(4);

/// A rank's role, with its connection to the other side.
pub enum Side {
    Master(Workers),
    Worker(Master),
}

/// With `threads`, asks MPI to let a second thread call it.
pub fn init(threads: bool) -> Result<()> {
    // A panic in any thread must end the rank, or the others would wait for it for ever.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
    let mut provided = 0;
    // SAFETY: MPI takes null for argc and argv, and the levels are constants of the library.
    unsafe {
        let wanted = match threads {
            true => ffi::RSMPI_THREAD_MULTIPLE,
            false => ffi::RSMPI_THREAD_FUNNELED,
        };
        let code = ffi::MPI_Init_thread(null_mut(), null_mut(), wanted, &mut provided);
        ok(code, "MPI_Init_thread")?;
        ensure!(
            !threads || provided >= wanted,
            "{} lacks MPI_THREAD_MULTIPLE, which the watch for lost hosts needs. Set the launcher's lost_after_s to 0.",
            library()
        );
    }
    Ok(())
}

impl Side {
    /// Splits one launch: its first rank is the master, and the rest are its `ranks` workers.
    pub fn together(ranks: u32) -> Result<Self> {
        let (mut rank, mut size) = (0, 0);
        // SAFETY: MPI is initialised, and each pointer is a place for one value of its type.
        unsafe {
            let world = ffi::RSMPI_COMM_WORLD;
            ok(ffi::MPI_Comm_rank(world, &mut rank), "MPI_Comm_rank")?;
            ok(ffi::MPI_Comm_size(world, &mut size), "MPI_Comm_size")?;
            ensure!(
                size.cast_unsigned() == ranks + 1,
                "{} processes were started, but MPI_COMM_WORLD holds {size}. The launcher must suit {}, \
                 which gatherboard-worker was built with; srun needs the right --mpi option.",
                ranks + 1,
                library()
            );
            let is_master = rank == MASTER;
            let (mut own, mut both) = (ffi::RSMPI_COMM_NULL, ffi::RSMPI_COMM_NULL);
            let code = ffi::MPI_Comm_split(world, is_master.into(), rank, &mut own);
            ok(code, "MPI_Comm_split")?;
            let other_leader = if is_master { MASTER + 1 } else { MASTER };
            let code = ffi::MPI_Intercomm_create(own, 0, world, other_leader, 0, &mut both);
            ok(code, "MPI_Intercomm_create")?;
            Ok(match is_master {
                true => Self::Master(Workers::new(Connection::new(both, false), ranks as usize)?),
                false => Self::Worker(Master::new(Connection::new(both, false), own)?),
            })
        }
    }
}

/// The name of an error's class. MPICH's text for the code itself is a whole call stack.
fn error_class(code: c_int) -> String {
    let mut text = vec![0u8; ffi::MPI_MAX_ERROR_STRING as usize + 1];
    let (mut class, mut len) = (code, 0);
    // SAFETY: `text` has room for the longest answer.
    unsafe {
        ffi::MPI_Error_class(code, &mut class);
        ffi::MPI_Error_string(class, text.as_mut_ptr().cast(), &mut len);
    }
    let text = CStr::from_bytes_until_nul(&text).unwrap_or_default();
    text.to_string_lossy().trim().into()
}

impl Workers {
    /// Starts `ranks` copies of this program.
    pub fn spawn(ranks: u32, arguments: Vec<String>) -> Result<Self> {
        let program = CString::new(std::env::current_exe()?.as_os_str().as_bytes())?;
        let arguments = arguments.into_iter().map(CString::new);
        let arguments = arguments.collect::<Result<Vec<_>, _>>()?;
        let pointers = arguments.iter().map(|word| word.as_ptr().cast_mut());
        let mut pointers: Vec<_> = pointers.chain([null_mut()]).collect();
        let mut codes = vec![0; ranks as usize];
        // SAFETY: the strings and the null-ended list outlive the call; `codes` has one per rank.
        unsafe {
            let mut comm = ffi::RSMPI_COMM_NULL;
            ffi::MPI_Comm_set_errhandler(ffi::RSMPI_COMM_SELF, ffi::RSMPI_ERRORS_RETURN);
            let code = ffi::MPI_Comm_spawn(
                program.as_ptr(),
                pointers.as_mut_ptr(),
                count(codes.len())?,
                ffi::RSMPI_INFO_NULL,
                0,
                ffi::RSMPI_COMM_SELF,
                &mut comm,
                codes.as_mut_ptr(),
            );
            if code != 0 {
                bail!(
                    "MPI_Comm_spawn could not start {ranks} workers on {} ({}). They and the master need {} slots. \
                     If spawn is unavailable, as `gatherboard doctor` tells, serve with `--start-workers together`.",
                    library(),
                    error_class(code),
                    ranks + 1
                );
            }
            for comm in [ffi::RSMPI_COMM_SELF, comm] {
                ffi::MPI_Comm_set_errhandler(comm, ffi::RSMPI_ERRORS_ARE_FATAL);
            }
            Self::new(Connection::new(comm, true), ranks as usize)
        }
    }

    pub fn disconnect(mut self) -> Result<()> {
        let Connection { comm, spawned, .. } = self.connection;
        let heartbeat = self.connection.heartbeat.take();
        drop(self);
        barrier(comm)?;
        if let Some(heartbeat) = heartbeat {
            // The master answers pings until every worker has stopped sending them.
            barrier(comm)?;
            heartbeat.stop();
        }
        finalize(comm, spawned)
    }
}

impl Master {
    /// The master that spawned this worker.
    pub fn parent() -> Result<Self> {
        // SAFETY: MPI is initialised, and `parent` is a place for one handle.
        unsafe {
            let mut parent = ffi::RSMPI_COMM_NULL;
            ok(ffi::MPI_Comm_get_parent(&mut parent), "MPI_Comm_get_parent")?;
            ensure!(parent != ffi::RSMPI_COMM_NULL, "This worker has no master.");
            Self::new(Connection::new(parent, true), ffi::RSMPI_COMM_WORLD)
        }
    }

    pub fn disconnect(mut self) -> Result<()> {
        let Connection { comm, spawned, .. } = self.connection;
        let heartbeat = self.connection.heartbeat.take();
        drop(self);
        barrier(comm)?;
        if let Some(heartbeat) = heartbeat {
            heartbeat.stop();
            barrier(comm)?;
        }
        finalize(comm, spawned)
    }
}

/// Sleeps until all ranks are here. `MPI_Comm_disconnect` would wait too, but on a busy core.
fn barrier(comm: ffi::MPI_Comm) -> Result<()> {
    // SAFETY: `comm` is live, and a barrier has no buffers.
    unsafe { Pending::start("MPI_Ibarrier", |request| ffi::MPI_Ibarrier(comm, request))?.wait() }
}

fn finalize(mut comm: ffi::MPI_Comm, spawned: bool) -> Result<()> {
    // SAFETY: `comm` is live until it is given up, and nothing calls MPI after this.
    unsafe {
        match spawned {
            true => ok(ffi::MPI_Comm_disconnect(&mut comm), "MPI_Comm_disconnect")?,
            false => ok(ffi::MPI_Comm_free(&mut comm), "MPI_Comm_free")?,
        }
        // MPICH 4.0 over TCP often spins here for ever. By now every rank has done its work.
        std::thread::spawn(|| {
            std::thread::sleep(FINALIZE_TIMEOUT);
            libc::_exit(0)
        });
        ok(ffi::MPI_Finalize(), "MPI_Finalize")
    }
}
