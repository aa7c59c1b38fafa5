//! Sets of local ranks whose job has succeeded, and that wait for another of their size.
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

pub struct Standby {
    /// How many sets may wait.
    pub most: usize,
    /// Oldest first, each with the time at which it began to wait.
    waiting: Mutex<VecDeque<(Process, Instant)>>,
}

impl Standby {
    pub fn new(most: usize) -> Self {
        Self {
            most,
            waiting: Mutex::default(),
        }
    }

    fn waiting(&self) -> MutexGuard<'_, VecDeque<(Process, Instant)>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn take(&self, launcher: &str, ranks: u32) -> Option<Process> {
        let mut waiting = self.waiting();
        let place = waiting
            .iter()
            .rposition(|(process, _)| process.suits(launcher, ranks))?;
        waiting.remove(place).map(|(process, _)| process)
    }

    /// Lets the processes of a job that has succeeded wait, if nothing of that job is left among
    /// them. Otherwise they get a while to exit, and are then ended.
    pub async fn retire(&self, mut process: Process) {
        let surplus = match tokio::time::timeout(CLEAR_UP, process.clear_up()).await {
            Ok(true) => {
                let mut waiting = self.waiting();
                waiting.push_back((process, Instant::now()));
                let is_full = waiting.len() > self.most;
                waiting.pop_front_if(|_| is_full).map(|(oldest, _)| oldest)
            }
            _ => Some(process),
        };
        if let Some(mut process) = surplus {
            process.stop().await;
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
