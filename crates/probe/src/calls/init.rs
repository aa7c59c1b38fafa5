//! Starts a trace: at MPI_Init, at the first MPI_Session_init, or at a call that comes before either.

use std::ffi::c_int;
use std::time::Duration;

use mpi_model::Violation;
use mpi_model::function::{Kind, Role};
use trace_format::{Header, Record, WorldKey, environment};

use super::session::{self, State, log};
use super::{capture, comms, heartbeat, in_flight};
use crate::abi::query::{self, Group};
use crate::abi::{self, Invocation, abi, process};
use crate::memory::{Owner, heap, objects};

fn is_traced() -> bool {
    std::env::var_os(environment::FOLDER).is_some()
}

pub fn intercept(call: &Invocation) -> c_int {
    if !abi::choose() && is_traced() {
        if session::open_log() {
            log().write(&Record::UnknownMpi {
                found: query::version(),
            });
            log().flush();
        }
        process::exit_after(Duration::ZERO);
    }
    // One form of MPI_Init may call the other.
    let Some(before) = session::start_initializing() else {
        return call.forward();
    };
    let threads = process::thread_count();
    let code = call.forward();
    match code {
        0 => start(call, before, threads),
        _ => session::set_state(before),
    }
    code
}

/// For a call that comes before the probe has seen MPI_Init. Gives the violation, unless MPI was initialised unseen.
/// MPI is initialised here if need be, so that the process has a rank to be named by.
pub fn start_late(call: &Invocation) -> Option<Violation> {
    (is_traced() && abi::choose() && objects().owner(call.return_address) != Owner::Mpi)
        .then_some(())?;
    let (before, threads) = (session::start_initializing()?, process::thread_count());
    let was_initialized = query::is_initialized();
    match was_initialized || query::initialize() {
        true => start(call, before, threads),
        false => session::set_state(State::Untraced),
    }
    (!was_initialized).then_some(Violation::BeforeInit)
}

/// `before` is the state, and `threads` the number of threads, from before MPI was initialised.
fn start(call: &Invocation, before: State, threads: usize) {
    let session = call
        .handle_at(Role::Session, 0)
        .filter(|_| call.function.kind == Kind::SessionInit);
    let all = match session {
        Some(session) => Group::of_session(session),
        None => Some(Group::local(abi().MPI_COMM_WORLD)),
    };
    let given = std::env::var(environment::WORLD)
        .ok()
        .and_then(|key| key.parse().ok());
    let world = given.map_or(WorldKey::LAUNCHED, WorldKey);
    // A process whose spawn the probe did not see would pose as a launched rank.
    let is_impostor =
        || session.is_none() && world == WorldKey::LAUNCHED && query::parent().is_some();
    let Some(all) =
        all.filter(|_| before != State::Unstarted || (!is_impostor() && session::open_log()))
    else {
        return session::set_state(State::Untraced);
    };
    match before {
        State::Unstarted => {
            write_header(world, &all);
            capture::start();
            // If the caller is mpi4py, its arrays must be followed before its first collective.
            objects().owner(call.return_address);
            heap::BEFORE_FREE.get_or_init(|| in_flight::before_free);
        }
        State::Finalized => log().write(&Record::Reinitialized),
        _ => {}
    }
    comms::set_world(world, session);
    if session.is_none() {
        comms::add_predefined(world, all.rank());
        abi::finalize::add_last_callback();
    }
    session::enter(session.is_some());
    if before == State::Unstarted {
        heartbeat::start(threads);
    }
}

fn write_header(world: WorldKey, all: &Group) {
    let [program, mpi, probe] = objects().main_files();
    log().write(&Record::Header(Box::new(Header {
        world,
        rank: all.rank(),
        world_size: all.size(),
        host: environment::host_name(),
        command: std::env::args_os()
            .next()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        program,
        mpi,
        probe,
    })));
}
