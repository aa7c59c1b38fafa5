//! Time spent in MPI, and the background thread that says what a long wait is for.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use record::{Need, Record, Snapshot, status};

use crate::mpi;
use crate::probe::{self, Probe};
use crate::requests::Operation;

const BEAT: Duration = Duration::from_millis(100);

/// A call that has not returned.
struct Inside {
    thread: libc::pthread_t,
    site: u32,
    since: u64,
    needs: Vec<Need>,
    any: bool,
    bytes: u64,
    is_poll: bool,
    python_threads: Option<usize>,
}

pub struct Waiting {
    /// In order of entry. One thread has several if MPI called back into the program.
    inside: Vec<Inside>,
    /// The latest call, if it was a test that completed nothing.
    polled: Option<Inside>,
    /// With MPI_THREAD_MULTIPLE: how many of the process's threads are MPI's and the probe's.
    helper_threads: Option<usize>,
    epoch_at_last_beat: u64,
    epoch_described: u64,
}

pub fn threads() -> usize {
    std::fs::read_dir("/proc/self/task").map_or(0, Iterator::count)
}

fn this_thread() -> libc::pthread_t {
    // SAFETY: always allowed.
    unsafe { libc::pthread_self() }
}

fn start_beating() {
    let beat = || {
        std::thread::sleep(BEAT);
        while probe::with(Probe::beat).is_some() || probe::ACTIVE.load(Relaxed) {
            std::thread::sleep(BEAT);
        }
    };
    // SAFETY: signals are blocked only while the thread starts, so that it inherits that and takes none of the
    // program's.
    unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        // Without the thread there are no snapshots, and so no claim of a stall.
        let _ = std::thread::Builder::new()
            .name("gatherboard".into())
            .spawn(beat);
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
    }
}

impl Waiting {
    pub fn start(threads_before_init: usize) -> Self {
        start_beating();
        let mut level = 0;
        // SAFETY: MPI is initialised, and writes one int.
        let multiple =
            unsafe { pmpi!(Query_thread, &raw mut level) } && level == mpi::THREAD_MULTIPLE;
        let helper_threads = multiple.then(|| threads().saturating_sub(threads_before_init));
        Self {
            inside: Vec::new(),
            polled: None,
            helper_threads,
            epoch_at_last_beat: 0,
            epoch_described: 0,
        }
    }

    fn innermost(&self) -> Option<usize> {
        let thread = this_thread();
        self.inside.iter().rposition(|call| call.thread == thread)
    }

    fn snapshot(&self, epoch: u64, mut offers: Vec<Need>) -> Option<Snapshot> {
        let mut calls: Vec<&Inside> = Vec::new();
        for call in self.inside.iter().rev().chain(&self.polled) {
            if calls.iter().all(|inner| inner.thread != call.thread) {
                calls.push(call);
            }
        }
        let first = calls.first()?;
        let program_threads = |helpers| {
            first
                .python_threads
                .unwrap_or_else(|| threads().saturating_sub(helpers))
        };
        let needs: Vec<Need> = calls
            .iter()
            .flat_map(|call| call.needs.iter().copied())
            .collect();
        offers.extend(&needs);
        Some(Snapshot {
            epoch,
            site: first.site,
            needs,
            any: first.any || calls.len() > 1,
            polling: calls.iter().any(|call| call.is_poll),
            other_threads: self
                .helper_threads
                .is_some_and(|helpers| program_threads(helpers) > calls.len()),
            bytes: calls
                .iter()
                .fold(0, |sum, call| call.bytes.saturating_add(sum)),
            offers,
        })
    }
}

impl Probe {
    fn count(&self, site: u32, field: usize, amount: u64) {
        if (site as usize) < status::MAX_SITES {
            self.log
                .add(status::SITES + 3 * site as usize + field, amount);
        }
    }

    pub fn enter(&mut self, site: u32, is_poll: bool, python_threads: Option<usize>) {
        let since = self.now();
        if self.waiting.inside.is_empty() {
            self.log.set(status::ENTERED, since);
        }
        if !is_poll {
            self.log.add(status::EPOCH, 1);
            self.waiting.polled = None;
        }
        self.log.set(status::CURRENT, u64::from(site) + 1);
        self.count(site, 0, 1);
        let (thread, needs) = (this_thread(), Vec::new());
        self.waiting.inside.push(Inside {
            thread,
            site,
            since,
            needs,
            any: false,
            bytes: 0,
            is_poll,
            python_threads,
        });
    }

    /// Says what the call just entered waits for. Its bytes count only where the operation `starts`.
    pub fn await_operation(&mut self, operation: &Operation, any: bool, starts: bool) {
        let Some(index) = self.waiting.innermost() else {
            return;
        };
        let call = &mut self.waiting.inside[index];
        (call.needs, call.any, call.bytes) = (operation.needs.clone(), any, operation.bytes);
        let site = call.site;
        if starts {
            self.count(site, 1, operation.bytes);
        }
    }

    pub fn exit(&mut self, completed: bool) {
        let Some(index) = self.waiting.innermost() else {
            return;
        };
        let (call, now) = (self.waiting.inside.remove(index), self.now());
        self.count(call.site, 2, now - call.since);
        self.log.set(status::CLOCK, now);
        self.log.set(
            status::CURRENT,
            self.waiting
                .inside
                .last()
                .map_or(0, |outer| u64::from(outer.site) + 1),
        );
        if self.waiting.inside.is_empty() {
            self.log
                .add(status::WAITED, now - self.log.get(status::ENTERED));
        }
        self.waiting.polled = (call.is_poll && !completed).then_some(call);
        if self.waiting.polled.is_none() {
            self.log.add(status::EPOCH, 1);
        }
    }

    fn beat(&mut self) {
        let epoch = self.log.get(status::EPOCH);
        if epoch == self.waiting.epoch_at_last_beat
            && epoch != self.waiting.epoch_described
            && let Some(snapshot) = self.waiting.snapshot(epoch, self.requests.offers())
        {
            // A thread that ends changes the answer without any call being made.
            if !snapshot.other_threads || snapshot.polling {
                self.waiting.epoch_described = epoch;
            }
            self.log.write(&Record::Waiting { snapshot });
        }
        self.waiting.epoch_at_last_beat = epoch;
        self.log.set(status::CLOCK, self.now());
        self.log.flush();
    }
}
