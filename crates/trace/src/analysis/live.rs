//! Follows a trace folder while the program is writing it.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rules::{Finding, Severity, Suppression};
use trace_format::capture::DATA_EXTENSION;
use trace_format::watched::{END, End};
use trace_format::{Reader, STATUS_EXTENSION, Word, release_path};

use super::folder;
use super::operations::LogId;
use super::process::Process;
use super::state::{Analysis, Ending};
use crate::{CaptureSink, Outcome};

/// Once one rank is halted, how long the others get to reach the same call and give their side of it.
const HALT_GRACE: Duration = Duration::from_secs(2);
/// A log with more operations that wait for their counterparts is read only when no other has records.
const MAX_LEAD: usize = 4096;

pub struct LiveAnalysis {
    pub(super) analysis: Analysis,
    folder: PathBuf,
    stall_timeout: Duration,
    deletes: bool,
    status_files: HashSet<PathBuf>,
    pub(super) readers: Vec<(LogId, Reader)>,
    first_halt: Option<Instant>,
    /// The halts that have been let go on.
    released: HashSet<PathBuf>,
}

impl LiveAnalysis {
    /// It deletes the segments that it has read.
    pub fn new(folder: PathBuf, working_folder: PathBuf, stall_timeout: Duration) -> Self {
        Self {
            analysis: Analysis::new(working_folder),
            folder,
            stall_timeout,
            status_files: HashSet::new(),
            readers: Vec::new(),
            first_halt: None,
            deletes: true,
            released: HashSet::new(),
        }
    }

    pub fn keeping_files(self) -> Self {
        Self {
            deletes: false,
            ..self
        }
    }

    pub fn suppressing(mut self, suppressions: Vec<Suppression>) -> Self {
        self.analysis.suppressions = suppressions;
        self
    }

    /// A source file that is not where it was compiled is looked for in this folder, by its name.
    pub fn with_uploads(mut self, folder: PathBuf) -> Self {
        self.analysis.definitions.sources.uploads = Some(folder);
        self
    }

    /// The logs name the site too. With this it is missed even if there is no log.
    pub fn capturing(mut self, site: Option<&str>) -> Self {
        self.analysis.capture.selector = site.and_then(|site| site.parse().ok());
        self
    }

    /// The most that a capture may hand on. With 0 its blocks are only compared.
    pub fn with_result_limit(mut self, bytes: Option<u64>) -> Self {
        self.analysis.capture.max_bytes = bytes;
        self
    }

    /// Hands on the captured calls whose place in the result is certain, or all of them if the run `is_over`.
    /// Call it after each `read`.
    pub fn deliver_captured(&mut self, is_over: bool, sink: CaptureSink) {
        let Analysis {
            capture,
            processes,
            findings,
            ..
        } = &mut self.analysis;
        if !capture.is_asked() {
            return;
        }
        let mut next_step = capture.next_step(processes);
        if is_over {
            capture.end(findings);
            next_step = u64::MAX;
        }
        let data_file = |log: LogId| self.readers[log.0].1.path().with_extension(DATA_EXTENSION);
        capture.deliver(next_step, data_file, self.deletes, sink);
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
        for path in folder::with_extension(&self.folder, STATUS_EXTENSION) {
            if self.status_files.insert(path.clone()) {
                let reader = Reader::new(path).deleting(self.deletes);
                self.readers.push((self.analysis.add_log(), reader));
            }
        }
        self.readers
            .iter_mut()
            .for_each(|(_, reader)| reader.refresh());
        // A few records from each in turn, so that few calls wait in memory for their counterparts.
        while self.read_round(&[]) {}
        let ahead = Vec::from_iter(self.readers.iter().map(|(_, reader)| reader.is_behind()));
        if ahead.contains(&true) {
            // A log may seem ahead only because the others were looked at earlier.
            let others = self
                .readers
                .iter_mut()
                .zip(&ahead)
                .filter(|(_, ahead)| !**ahead);
            others.for_each(|((_, reader), _)| reader.refresh());
            while self.read_round(&[]) || self.read_round(&ahead) {}
        }
        for ((log, reader), was_ahead) in self.readers.iter().zip(ahead) {
            self.analysis.set_status(*log, reader.status.clone());
            let process = &mut self.analysis.processes[log.0];
            // What the second look found is not lost, but left for the next call.
            process.is_behind = was_ahead && reader.is_behind();
            process.unreadable = process.unreadable.or(reader.unreadable);
            if self
                .released
                .contains(&release_path(reader.path(), process.status[Word::Halted]))
            {
                process.status[Word::Halted] = 0;
            }
            let end = || folder::read(&reader.path().with_file_name(END))?.ok();
            process.end = process.end.or_else(end);
        }
    }

    /// Reads from each log that is not far ahead of the others, or that `may_lead`. Tells whether any had records.
    fn read_round(&mut self, may_lead: &[bool]) -> bool {
        let mut has_read = false;
        for (index, (log, reader)) in self.readers.iter_mut().enumerate() {
            let is_level = self.analysis.messages.unbuffered.backlog(*log) <= MAX_LEAD;
            if (is_level || may_lead.get(index) == Some(&true))
                && let Some(records) = reader.read()
            {
                self.analysis.absorb(*log, records);
                has_read = true;
            }
        }
        has_read
    }

    /// Lets each halted process go on whose errors are all suppressed. Call it after each `read`.
    pub fn release_suppressed(&mut self) {
        if self.analysis.suppressions.is_empty() || !self.is_halted() {
            return;
        }
        let report = self.analysis.outcome(&Ending::Running).report;
        for (log, reader) in &self.readers {
            let process = &mut self.analysis.processes[log.0];
            let is_own = |finding: &Finding| {
                let is_named = process.id().is_some_and(|id| finding.concerns(id));
                finding.severity == Severity::Error && (is_named || finding.rank_total.is_some())
            };
            let mut suppressed = report.suppressed.iter().flatten();
            let release = release_path(reader.path(), process.status[Word::Halted]);
            if process.is_halted()
                && !process.is_cut_off()
                && suppressed.any(|one| is_own(&one.finding))
                && !report.findings.iter().any(is_own)
                && std::fs::write(&release, []).is_ok()
            {
                process.status[Word::Halted] = 0;
                self.released.insert(release);
            }
        }
    }

    /// The exit code of a run whose launcher gave `code`. The ranks' own count first: MPICH's launcher mixes in
    /// those of the ranks that it killed.
    pub fn exit_code(&self, code: Option<i32>) -> Option<i32> {
        let processes = &self.analysis.processes;
        let own = processes.iter().filter_map(|process| match process.end? {
            End::Exited(0) => process.left_early().then_some((true, 1)),
            End::Exited(own) => Some((false, own)),
            End::Killed(_) | End::Terminated(_) => None,
        });
        let own = own.min().filter(|_| code != Some(0));
        own.map(|(_, own)| own).or(code)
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
