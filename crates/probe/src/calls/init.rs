//! Stands in for MPI_Init and MPI_Init_thread.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use mpi_model::CommOrigin;
use trace_format::{Header, Record, WorldKey, environment};

use super::session::{self, log};
use super::{comms, heartbeat, requests};
use crate::abi::{self, Invocation, abi, process, query};
use crate::memory::{heap, objects};

pub fn intercept(call: &Invocation) -> c_int {
    // One form of MPI_Init may call the other.
    static CALLED: AtomicBool = AtomicBool::new(false);
    if CALLED.swap(true, Relaxed) {
        return call.forward();
    }
    let found = query::version();
    if !found.as_deref().is_some_and(abi::choose) {
        if session::open_log() {
            let expected = abi::FAMILIES
                .each_ref()
                .map(|family| family.version)
                .join(", ");
            log().write(&Record::UnknownMpi { found, expected });
            log().flush();
        }
        process::exit_after(Duration::ZERO);
    }
    let threads_before = process::thread_count();
    let code = call.forward();
    if code == 0 {
        start(call, threads_before);
    }
    code
}

fn start(call: &Invocation, threads_before: usize) -> Option<()> {
    let given = std::env::var(environment::WORLD)
        .ok()
        .and_then(|key| key.parse().ok());
    let world = given.map_or(WorldKey::LAUNCHED, WorldKey);
    // A process whose spawn the probe did not see would pose as a launched rank.
    (world != WorldKey::LAUNCHED || query::parent().is_none()).then_some(())?;
    let all = query::comm(abi().MPI_COMM_WORLD, CommOrigin::World)?;
    session::open_log().then_some(())?;
    let [program, mpi, probe] = objects().main_files();
    log().write(&Record::Header(Header {
        world,
        rank: all.rank,
        world_size: all.size,
        host: environment::host_name(),
        command: std::env::args_os()
            .next()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        program,
        mpi,
        probe,
    }));
    comms::add_predefined(world, all);
    // If the caller is mpi4py, its arrays must be followed before its first collective.
    objects().owner(call.return_address);
    heap::BEFORE_FREE.get_or_init(|| requests::before_free);
    abi::finalize::add_last_callback();
    session::begin();
    heartbeat::start(threads_before);
    Some(())
}
