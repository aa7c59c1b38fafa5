//! Sets of local ranks that wait for a job: started ahead of it, or left from one that succeeded.
//!
//! MPI's start-up is most of a small job's time.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::process::Process;

/// Each rank that waits holds some memory, and larger jobs are seldom short.
pub const MOST_RANKS: u32 = 64;
const LEAVE_AFTER: Duration = Duration::from_secs(300);
/// How long ranks get to clear up after their job.
const CLEAR_UP: Duration = Duration::from_secs(10);

/// Oldest first, each with the time at which it began to wait.
type Sets = VecDeque<(Process, Instant)>;

/// The size of the set that waits for a service's first job: a rank for each core, within bounds
/// that suit a laptop's first try and a shared login node.
pub fn first_size() -> u32 {
    std::thread::available_parallelism()
        .map_or(1, usize::from)
        .clamp(4, 16) as u32
}

pub struct Standby {
    /// How many sets may wait.
    pub most: usize,
    waiting: Mutex<Sets>,
}

impl Standby {
    pub fn new(most: usize) -> Self {
        Self {
            most,
            waiting: Mutex::default(),
        }
    }

    fn waiting(&self) -> MutexGuard<'_, Sets> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The place of the smallest set that is large enough, and of those the newest.
    fn best(waiting: &Sets, launcher: &str, ranks: u32) -> Option<usize> {
        let sizes = waiting.iter().map(|(set, _)| set.workers_for(launcher));
        let fitting = sizes.enumerate().filter(|&(_, size)| size >= Some(ranks));
        let (place, _) = fitting.rev().min_by_key(|&(_, size)| size)?;
        Some(place)
    }

    pub(super) fn has(&self, launcher: &str, ranks: u32) -> bool {
        Self::best(&self.waiting(), launcher, ranks).is_some()
    }

    pub(super) fn take(&self, launcher: &str, ranks: u32) -> Option<Process> {
        let mut waiting = self.waiting();
        let place = Self::best(&waiting, launcher, ranks)?;
        waiting.remove(place).map(|(process, _)| process)
    }

    /// Lets a set wait, in place of the oldest if there is no room.
    pub(super) async fn add(&self, process: Process) {
        let surplus = {
            let mut waiting = self.waiting();
            waiting.push_back((process, Instant::now()));
            let is_full = waiting.len() > self.most;
            waiting.pop_front_if(|_| is_full)
        };
        if let Some((mut oldest, _)) = surplus {
            oldest.stop().await;
        }
    }

    /// Lets the processes of a job that has succeeded wait, if nothing of that job is left among
    /// them. Otherwise they get a while to exit, and are then ended.
    pub async fn retire(&self, mut process: Process) {
        match tokio::time::timeout(CLEAR_UP, process.clear_up()).await {
            Ok(true) => self.add(process).await,
            _ => process.stop().await,
        }
    }

    /// Ends the sets that have waited too long or have died; or `all`.
    pub async fn dismiss(&self, all: bool) {
        let next = || {
            let mut waiting = self.waiting();
            let is_due = |(process, since): &mut (Process, Instant)| {
                all || since.elapsed() > LEAVE_AFTER || process.has_exited()
            };
            let place = waiting.iter_mut().position(is_due)?;
            waiting.remove(place)
        };
        while let Some((mut process, _)) = next() {
            process.stop().await;
        }
    }
}
