//! The span of a trace in one process: from MPI_Init to MPI_Finalize, or to a halt.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use trace_format::{Record, Word, environment};

use crate::abi::process;
use crate::log::Log;

/// How long a halted process gives the collector to end the job, before it does so itself.
const HALT: Duration = Duration::from_secs(60);

static LOG: OnceLock<Log> = OnceLock::new();
static ACTIVE: AtomicBool = AtomicBool::new(false);

/// Returns false if the process is not traced, or cannot be.
pub fn open_log() -> bool {
    let Some(folder) = std::env::var_os(environment::FOLDER) else {
        return false;
    };
    let remote =
        std::env::var(environment::HOST).is_ok_and(|host| host != environment::host_name());
    let opened = Log::create(folder.as_ref(), remote).is_some_and(|log| LOG.set(log).is_ok());
    if !opened {
        // With no log, there is no other way to say it.
        eprintln!(
            "gatherboard: cannot write to {}, so this rank is not traced.",
            folder.display()
        );
    }
    opened
}

pub fn log() -> &'static Log {
    LOG.get()
        .expect("no call is followed before the log is open")
}

pub fn is_active() -> bool {
    ACTIVE.load(Ordering::Acquire) && !process::is_forked_child()
}

pub fn begin() {
    /// Tells a rank that ends by itself from one that crashes, or that the launcher kills.
    extern "C" fn note_exit() {
        if is_active() {
            log().status.set(Word::Exited, 1);
            log().flush();
        }
    }
    ACTIVE.store(true, Ordering::Release);
    process::at_exit(note_exit);
}

/// Called once MPI_Finalize has returned.
pub fn end() {
    log().write(&Record::Finalized);
    log().flush();
    ACTIVE.store(false, Ordering::Release);
}

/// Holds this thread back from a harmful call for good, unless the user chose to go on. It must hold no lock.
pub fn halt() {
    if std::env::var(environment::KEEP_GOING).as_deref() != Ok("1") {
        log().status.set(Word::Halted, 1);
        log().flush();
        // Dying now would end the other ranks before they reach this call and give their side of it.
        process::exit_after(HALT);
    }
}
