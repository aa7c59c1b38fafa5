//! Follows a trace folder while the program is writing it.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use trace_format::{Reader, STATUS_EXTENSION};

use super::operations::LogId;
use super::process::Process;
use super::state::{Analysis, Ending};
use crate::Outcome;

/// Once one rank is halted, how long the others get to reach the same call and give their side of it.
const HALT_GRACE: Duration = Duration::from_secs(2);

pub struct LiveAnalysis {
    analysis: Analysis,
    folder: PathBuf,
    stall_timeout: Duration,
    status_files: HashSet<OsString>,
    readers: Vec<(LogId, Reader)>,
    first_halt: Option<Instant>,
}

impl LiveAnalysis {
    pub fn new(folder: PathBuf, working_folder: PathBuf, stall_timeout: Duration) -> Self {
        Self {
            analysis: Analysis::new(working_folder),
            folder,
            stall_timeout,
            status_files: HashSet::new(),
            readers: Vec::new(),
            first_halt: None,
        }
    }

    /// Records that the program cannot be traced at all.
    pub fn refuse(&mut self, reason: String) {
        self.analysis.refusal = Some(reason);
    }

    /// A number that grows whenever something more is found.
    pub fn found(&self) -> usize {
        let deferred = self
            .analysis
            .processes
            .iter()
            .map(|process| process.deferred.len());
        self.analysis.findings.count() + deferred.sum::<usize>()
    }

    /// Takes in what has been written since the last call.
    pub fn read(&mut self) {
        for entry in self.folder.read_dir().into_iter().flatten().flatten() {
            let path = entry.path();
            if path.extension() == Some(STATUS_EXTENSION.as_ref())
                && self.status_files.insert(entry.file_name())
            {
                self.readers
                    .push((self.analysis.add_log(), Reader::new(path)));
            }
        }
        self.readers
            .iter_mut()
            .for_each(|(_, reader)| reader.refresh());
        // A few records from each in turn, so that few calls wait in memory for their counterparts.
        let mut more = true;
        while std::mem::take(&mut more) {
            for (log, reader) in &mut self.readers {
                if let Some(records) = reader.read() {
                    self.analysis.absorb(*log, records);
                    more = true;
                }
            }
        }
        for (log, reader) in &self.readers {
            self.analysis.set_status(*log, reader.status.clone());
            let process = &mut self.analysis.processes[log.0];
            process.is_behind = reader.is_behind();
            process.unreadable = process.unreadable.or(reader.unreadable);
        }
    }

    pub fn is_halted(&self) -> bool {
        self.analysis.refusal.is_some() || self.analysis.processes.iter().any(Process::is_halted)
    }

    /// Whether the run should now be ended, and why. Call it after each `read`.
    pub fn ending(&mut self) -> Ending {
        if !self.is_halted() {
            return match self.analysis.is_stalled(self.stall_timeout) {
                true => Ending::Stalled,
                false => Ending::Running,
            };
        }
        let waited = self.first_halt.get_or_insert_with(Instant::now).elapsed();
        let is_at_rest = |process: &Process| {
            let is_blocked = process.waiting().is_some() && waited >= HALT_GRACE / 5;
            process.is_halted() || process.is_done() || is_blocked
        };
        let processes = &self.analysis.processes;
        let headers = processes
            .iter()
            .filter_map(|process| process.identity.as_ref());
        let expected = headers
            .map(|(_, header)| header.world_size)
            .max()
            .unwrap_or(0);
        let all_at_rest = processes.len() >= expected as usize && processes.iter().all(is_at_rest);
        match all_at_rest || waited >= HALT_GRACE {
            true => Ending::Halted,
            false => Ending::Running,
        }
    }

    /// The outcome so far, or the final one. It may be asked for any number of times.
    pub fn outcome(&mut self, ending: &Ending) -> Outcome {
        for (log, reader) in &self.readers {
            let sites = self.analysis.processes[log.0].sites.len();
            self.analysis.set_totals(*log, reader.totals(sites));
        }
        self.analysis.outcome(ending)
    }
}
