//! A background thread that shows that the process is alive, and says what a long wait is for.

use std::sync::OnceLock;
use std::time::Duration;

use trace_format::{Record, Waiting, Word};

use super::session::{self, log};
use super::{requests, thread};
use crate::abi::process;

const INTERVAL: Duration = Duration::from_millis(100);

/// Set only under MPI_THREAD_MULTIPLE: how many of the process's threads are MPI's and the probe's.
static HELPER_THREADS: OnceLock<usize> = OnceLock::new();

pub fn start(threads_before_init: usize) {
    if session::is_thread_multiple() {
        HELPER_THREADS
            .get_or_init(|| process::thread_count().saturating_sub(threads_before_init) + 1);
    }
    // Without the thread no wait is described, and so no stall is claimed.
    let _ = process::spawn_thread(run);
}

fn run() {
    let (mut last_epoch, mut described_epoch) = (0, 0);
    std::thread::sleep(INTERVAL);
    // After a session's end another may follow.
    while session::is_active() || session::has_sessions() {
        let epoch = log().status.get(Word::Epoch);
        if epoch == last_epoch
            && epoch != described_epoch
            && let Some(waiting) = describe_wait(epoch)
        {
            // If other threads are busy, look again: one may end without making any call.
            if !waiting.other_threads || waiting.polling {
                described_epoch = epoch;
            }
            log().write(&Record::Waiting(waiting.into()));
        }
        last_epoch = epoch;
        log().status.tick();
        log().flush();
        std::thread::sleep(INTERVAL);
    }
}

/// If a call starts or ends meanwhile, the epoch moves on and the collector ignores the result.
fn describe_wait(epoch: u64) -> Option<Waiting> {
    let mut calls = Vec::new();
    thread::for_each(|thread| {
        let poll = thread
            .empty_poll
            .as_ref()
            .filter(|(then, _)| *then == epoch);
        calls.extend(
            thread
                .in_progress
                .last()
                .or(poll.map(|(_, call)| call))
                .cloned(),
        );
    });
    let latest = calls
        .iter()
        .max_by_key(|call| (!call.is_poll, call.since))?;
    let program_threads = |helpers| {
        latest
            .python_threads
            .unwrap_or_else(|| process::thread_count().saturating_sub(helpers))
    };
    let handles = Vec::from_iter(calls.iter().flat_map(|call| call.handles.iter().copied()));
    let (mut awaited, requested) = requests::awaited(&handles);
    awaited.extend(calls.iter().flat_map(|call| call.operations).flatten());
    Some(Waiting {
        epoch,
        site: latest.at.site,
        stack: latest.at.stack,
        any: latest.any || calls.len() > 1,
        polling: calls.iter().any(|call| call.is_poll),
        other_threads: HELPER_THREADS
            .get()
            .is_some_and(|&helpers| program_threads(helpers) > calls.len()),
        bytes: requested + calls.iter().map(|call| call.bytes).sum(),
        pending: [&requests::pending_operations()[..], &awaited].concat(),
        awaited,
    })
}
