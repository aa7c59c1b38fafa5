//! The span of a trace in one process: from MPI_Init to MPI_Finalize or over its MPI sessions, or to a halt.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU8, AtomicU32, Ordering};
use std::time::Duration;

use trace_format::{Record, Word, environment};

use crate::abi::{process, query};
use crate::log::Log;

/// How long a halted process gives the collector to end the job, before it does so itself.
const HALT: Duration = Duration::from_secs(60);

static LOG: OnceLock<Log> = OnceLock::new();
static STATE: AtomicU8 = AtomicU8::new(State::Unstarted as u8);
/// How many of MPI_Init and the sessions have not been finalized.
static USERS: AtomicU32 = AtomicU32::new(0);
static THREAD_MULTIPLE: AtomicBool = AtomicBool::new(false);
static HAS_SESSIONS: AtomicBool = AtomicBool::new(false);
static GREATEST_TAG: AtomicI32 = AtomicI32::new(i32::MAX);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Unstarted,
    Initializing,
    Active,
    Finalized,
    Untraced,
}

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

pub fn has_log() -> bool {
    LOG.get().is_some() && !process::is_forked_child()
}

pub fn state() -> State {
    use State::*;
    match process::is_forked_child() {
        true => Untraced,
        false => [Unstarted, Initializing, Active, Finalized, Untraced]
            [usize::from(STATE.load(Ordering::Acquire))],
    }
}

pub fn set_state(state: State) {
    STATE.store(state as u8, Ordering::Release);
}

pub fn is_active() -> bool {
    state() == State::Active
}

/// Gives the state before. `None` if the process is not traced, or is being initialised already.
pub fn start_initializing() -> Option<State> {
    let before =
        Some(state()).filter(|before| !matches!(before, State::Initializing | State::Untraced))?;
    // With MPI in use, other threads' calls must still be followed.
    if before != State::Active {
        set_state(State::Initializing);
    }
    Some(before)
}

pub fn has_sessions() -> bool {
    HAS_SESSIONS.load(Ordering::Relaxed)
}

pub fn is_thread_multiple() -> bool {
    THREAD_MULTIPLE.load(Ordering::Relaxed)
}

pub fn greatest_tag() -> i32 {
    GREATEST_TAG.load(Ordering::Relaxed)
}

/// Called once MPI_Init or MPI_Session_init has returned.
pub fn enter(is_session: bool) {
    /// Tells a rank that ends by itself from one that crashes, or that the launcher kills.
    extern "C" fn note_exit() {
        if is_active() {
            log().status.set(Word::Exited, 1);
            log().flush();
        }
    }
    // Each session has a thread level of its own, so the highest is assumed.
    THREAD_MULTIPLE.fetch_or(is_session || query::is_thread_multiple(), Ordering::Relaxed);
    if !is_session && let Some(tag) = query::greatest_tag() {
        GREATEST_TAG.store(tag, Ordering::Relaxed);
    }
    HAS_SESSIONS.fetch_or(is_session, Ordering::Relaxed);
    set_state(State::Active);
    if USERS.fetch_add(1, Ordering::Relaxed) == 0 {
        process::at_exit(note_exit);
    }
}

pub fn is_last_user() -> bool {
    USERS.load(Ordering::Relaxed) == 1
}

/// Called once MPI_Finalize or MPI_Session_finalize has returned.
pub fn leave() {
    if USERS.fetch_sub(1, Ordering::Relaxed) == 1 {
        log().write(&Record::Finalized);
        log().flush();
        set_state(State::Finalized);
    }
}

/// Holds this thread back from a harmful call for good, unless the user chose to go on or has suppressed its finding. It must hold no lock.
pub fn halt() {
    if std::env::var(environment::KEEP_GOING).as_deref() != Ok("1") {
        // Dying now would end the other ranks before they reach this call and give their side of it.
        if !log().hold(HALT, process::flush_streams) {
            process::exit_after(Duration::ZERO);
        }
    }
}
