//! The master's record of the slices: which are waiting, which run where, and how each ended.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use mpi_model::Rank;
use rules::words::counted;
use rules::{Check, Finding, Rule};
use table::Format;
use wire::Checksum;
use wire::frame::{
    Attempt, Chunk, Contribution, Frame, Heading, OutputKey, REMAINDER, SliceState, Stream,
};
use wire::limits::MAX_LISTED_ATTEMPTS;
use wire::plan::{RunPlan, Slice};
use wire::uplink::Uplink;
use wire::valid::{Mode, Split};

use super::failures::{Failures, place, sentence};
use super::headings::{Comparison, Headings};
use super::output_checks::{OutputChecks, edit_warning, mpi_warning};
use super::program_files::ProgramFiles;
use super::protocol::{Note, Outcome, RowFailure};
use super::validator::Validator;

/// A slice that has started and not ended.
struct Open {
    received: Contribution,
    files: u64,
    /// Where the command runs for each row: the first row that failed.
    failed_row: Option<Attempt>,
}

pub struct Slices<'a> {
    uplink: &'a Uplink,
    plan: &'a RunPlan,
    hosts: Vec<String>,
    started: Instant,
    /// The slices yet to start: a queue for each rank, or one that all share.
    queues: Vec<VecDeque<usize>>,
    /// Each rank's, oldest first. What a rank sends belongs to its oldest, and only a streamed program has several.
    open: Vec<VecDeque<Open>>,
    /// A program that reads all its input before it writes gets no more than this share of the slices.
    most_open: usize,
    /// The slices that streamed programs have answered. They fail after all if their program miscounts.
    answered: BTreeMap<usize, Contribution>,
    /// For each slice whose program has started, the rank that ran it.
    ranks: Vec<Option<u32>>,
    headings: Headings<'a>,
    /// The ranks whose heading differs from one that may yet be dropped. They get no grants meanwhile.
    waiting: BTreeMap<usize, Heading>,
    failures: Failures,
    /// How many attempts at each slice have been made again.
    retried: BTreeMap<usize, u32>,
    row_attempts: u64,
    row_retries: u64,
    output_checks: OutputChecks,
    timed_out: bool,
    rows: u64,
    files: u64,
}

impl<'a> Slices<'a> {
    pub fn new(uplink: &'a Uplink, plan: &'a RunPlan, hosts: Vec<String>) -> Self {
        let size = hosts.len();
        let shared = matches!(plan.spec.split, Split::Dynamic { .. }) || plan.slices.len() > size;
        let mut slices = Self {
            uplink,
            plan,
            hosts,
            started: Instant::now(),
            queues: vec![VecDeque::new(); if shared { 1 } else { size }],
            open: (0..size).map(|_| VecDeque::new()).collect(),
            most_open: 1,
            answered: BTreeMap::new(),
            ranks: vec![None; plan.slices.len()],
            headings: Headings::new(plan),
            waiting: BTreeMap::new(),
            failures: Failures::default(),
            retried: plan.earlier.attempts.clone(),
            row_attempts: 0,
            row_retries: 0,
            output_checks: OutputChecks::default(),
            timed_out: false,
            rows: 0,
            files: 0,
        };
        let failed = &plan.earlier.failed;
        failed.iter().for_each(|failed| slices.failures.add(failed));
        let kept = plan
            .kept
            .iter()
            .map(|kept| (kept.slice as usize, kept.rank));
        let ended: BTreeMap<_, _> = kept
            .chain(
                failed
                    .iter()
                    .map(|failed| (failed.slice as usize, failed.rank)),
            )
            .collect();
        let all_empty = plan.slices.iter().all(Slice::is_empty);
        for (index, slice) in plan.slices.iter().enumerate() {
            let needs_program = !slice.is_empty() || (all_empty && index == 0);
            if let Some(&rank) = ended.get(&index) {
                slices.ranks[index] = needs_program.then_some(rank);
            } else if needs_program {
                slices.queues[if shared { 0 } else { index }].push_back(index);
            } else {
                let nothing = Some(Checksum::default());
                let empty = slices.contribution(index, index % size);
                slices.publish(Contribution {
                    state: SliceState::Succeeded,
                    ended_ms: Some(empty.started_ms),
                    checksum: nothing,
                    ..empty
                });
            }
        }
        slices.most_open = slices.queues[0].len().div_ceil(size);
        slices
    }

    /// From the start of the job's first master, less the time between its launches.
    pub fn now_ms(&self) -> u64 {
        self.plan.earlier.ms + self.started.elapsed().as_millis() as u64
    }

    fn contribution(&self, slice: usize, rank: usize) -> Contribution {
        Contribution {
            slice: slice as u32,
            rank: rank as u32,
            host: self.hosts[rank].clone(),
            input: self.plan.slices[slice].span,
            tile: self.plan.slices[slice].tile.clone(),
            started_ms: self.now_ms(),
            master_checksum: Some(Checksum::default()),
            retries: self.retried.get(&slice).copied().unwrap_or(0),
            ..Contribution::default()
        }
    }

    fn publish(&self, contribution: Contribution) {
        self.uplink
            .send(&Frame::Contribution(Box::new(contribution)), &[]);
    }

    pub fn is_busy(&self, rank: usize) -> bool {
        !self.open[rank].is_empty()
    }

    fn oldest(&mut self, rank: usize) -> Option<&mut Contribution> {
        self.open[rank].front_mut().map(|open| &mut open.received)
    }

    pub fn none_waits(&self) -> bool {
        self.queues.iter().all(VecDeque::is_empty)
    }

    pub fn is_done(&self) -> bool {
        self.open.iter().all(VecDeque::is_empty) && self.none_waits()
    }

    /// True once: when the job's time has run out. No further slice starts.
    pub fn just_timed_out(&mut self) -> bool {
        let over = self
            .plan
            .spec
            .program
            .timeout_s
            .is_some_and(|limit| self.now_ms() as f64 / 1000.0 > limit);
        if !over || self.timed_out {
            return false;
        }
        self.timed_out = true;
        self.queues.clear();
        true
    }

    /// `wants_more` is whether the rank's streamed program has read all that it was given.
    pub fn start_next(&mut self, rank: usize, wants_more: bool) -> Option<usize> {
        // A rank that waits for the heading does not take its share, so the others must.
        let has_room = self.open[rank].len() < self.most_open || !self.waiting.is_empty();
        let is_free = !self.is_busy(rank) || wants_more && has_room && !self.awaits_heading(rank);
        let queue = rank.min(self.queues.len().checked_sub(1)?);
        let slice = self.queues[queue].pop_front_if(|_| is_free)?;
        let received = self.contribution(slice, rank);
        self.ranks[slice] = Some(rank as u32);
        self.publish(received.clone());
        self.open[rank].push_back(Open {
            received,
            files: 0,
            failed_row: None,
        });
        Some(slice)
    }

    /// How much of its slice's output `rank` has sent; None if the rest is not wanted.
    pub fn next_byte(&self, rank: usize) -> Option<u64> {
        self.open[rank]
            .front()
            .map(|open| &open.received)
            .filter(|running| running.error.is_none())
            .map(|running| running.bytes)
    }

    /// Counts a piece of the slice that `rank` runs, and gives the chunk to store it as.
    pub fn add_piece(
        &mut self,
        rank: usize,
        bytes: &[u8],
        rows: u64,
        checksum: Checksum,
    ) -> Option<Chunk> {
        let running = &mut self.open[rank].front_mut()?.received;
        if running.bytes == 0 {
            let heading = self.headings.current();
            self.output_checks
                .begin(self.plan.spec.output.format, heading, bytes);
        }
        let chunk = Chunk {
            slice: Some(running.slice),
            rank: Some(running.rank),
            first_row: running.count,
            rows,
            checksum,
            owners: Vec::new(),
        };
        running.count += rows;
        running.bytes += bytes.len() as u64;
        running.master_checksum = running
            .master_checksum
            .map(|so_far| so_far.then(checksum, bytes.len() as u64));
        Some(chunk)
    }

    pub fn mark_damaged(&mut self, rank: usize, rule: Rule, message: String) {
        if let Some(running) = self.oldest(rank) {
            running.checks.push(Check::failed(rule));
            running.error = Some(message);
        }
    }

    pub fn take_note(&mut self, rank: usize, note: Note, data: &[u8], validator: &mut Validator) {
        match note {
            Note::Stderr => self.uplink.send(
                &Frame::Log {
                    rank: Some(rank as u32),
                    slice: self.open[rank].front().map(|open| open.received.slice),
                    stream: Stream::Stderr,
                },
                data,
            ),
            Note::Heading(heading) => self.compare_heading(rank, heading),
            Note::Damage(finding) => {
                self.mark_damaged(rank, finding.rule, finding.message.clone());
                validator.find(*finding);
            }
            Note::FilePart {
                row,
                name,
                offset,
                checksum,
            } => {
                if let Some(of) = self.output_key(rank, row, name) {
                    self.uplink.send(
                        &Frame::OutputPart {
                            of,
                            offset,
                            checksum,
                        },
                        data,
                    );
                }
            }
            Note::File {
                row,
                name,
                bytes,
                checksum,
            } => {
                if let Some(key) = self.output_key(rank, row, name) {
                    self.open[rank][0].files += 1;
                    let rank = rank as u32;
                    self.uplink.send(
                        &Frame::Output {
                            key,
                            rank,
                            bytes,
                            checksum,
                        },
                        &[],
                    );
                }
            }
            Note::RowFailed(failed) => self.row_failed(rank, &failed),
            Note::End(outcome) => self.end(rank, *outcome, validator),
        }
    }

    /// None if the slice has failed already.
    fn output_key(&mut self, rank: usize, row: Option<u64>, name: String) -> Option<OutputKey> {
        let slice = self
            .oldest(rank)
            .filter(|running| running.error.is_none())?
            .slice;
        Some(OutputKey { slice, row, name })
    }

    fn row_failed(&mut self, rank: usize, failed: &RowFailure) {
        let Some(Open {
            received,
            failed_row,
            ..
        }) = self.open[rank].front_mut()
        else {
            return;
        };
        let place = format!(" on input row {} (from 0), `{}`", failed.row, failed.cells);
        let attempt = Attempt {
            slice: Some(received.slice),
            row: Some(failed.row),
            number: failed.number,
            rank: Some(received.rank),
            host: received.host.clone(),
            started_ms: received.started_ms + failed.started_ms,
            ended_ms: received.started_ms + failed.ended_ms,
            exit_code: failed.exit.code,
            signal: failed.exit.signal,
            error: sentence(rank, &failed.failure, &place, &failed.exit),
            retried: failed.retried,
        };
        if failed.retried {
            received.retries = received.retries.saturating_add(1);
            self.row_retries += 1;
        } else {
            received.failed_rows += 1;
            failed_row.get_or_insert_with(|| attempt.clone());
        }
        self.row_attempts += 1;
        if self.row_attempts <= MAX_LISTED_ATTEMPTS {
            self.uplink.send(&Frame::Attempt(Box::new(attempt)), &[]);
        }
    }

    fn compare_heading(&mut self, rank: usize, heading: Heading) {
        let Some(Open {
            received: running, ..
        }) = self.open[rank].front_mut()
        else {
            return;
        };
        match self.headings.compare(&heading, running.slice, rank) {
            Comparison::Agrees => {}
            Comparison::Waits => drop(self.waiting.insert(rank, heading)),
            Comparison::Differs(how) => drop(
                running
                    .error
                    .get_or_insert(format!("Rank {rank} wrote {how}.")),
            ),
            Comparison::Adopted { discard } => {
                for slice in discard {
                    self.uplink.send(&Frame::Discard { slice }, &[]);
                }
                self.uplink.send(&Frame::Heading(heading), &[]);
            }
        }
    }

    pub fn awaits_heading(&self, rank: usize) -> bool {
        self.waiting.contains_key(&rank)
    }

    fn end(&mut self, rank: usize, outcome: Outcome, validator: &mut Validator) {
        let Some(Open {
            received,
            files,
            failed_row,
        }) = self.open[rank].pop_front()
        else {
            return;
        };
        let (slice, started_ms) = (
            received.slice as usize,
            received.started_ms + outcome.queued_ms,
        );
        let whole = (received.count, received.bytes, received.master_checksum)
            == (outcome.rows, outcome.bytes, Some(outcome.checksum));
        let mut ended = Contribution {
            checksum: Some(outcome.checksum),
            started_ms,
            ended_ms: Some(started_ms + outcome.elapsed_ms),
            waited_ms: outcome.waited_ms,
            cpu_ms: outcome.exit.cpu_ms,
            peak_memory_bytes: outcome.exit.peak_memory_bytes,
            exit_code: outcome.exit.code,
            signal: outcome.exit.signal,
            ..received
        };
        if ended.error.is_none() && whole {
            ended
                .checks
                .extend([Rule::ChecksumMismatch, Rule::GuardDamaged].map(Check::passed));
        } else if ended.error.is_none() {
            let message = format!(
                "Rank {rank} sent {} bytes with checksum {}, but the master received {} with another. Run the job again.",
                outcome.bytes, outcome.checksum, ended.bytes
            );
            validator.find(Finding::new(
                Rule::ChecksumMismatch,
                vec![Rank(ended.rank)],
                &message,
            ));
            ended.checks.push(Check::failed(Rule::ChecksumMismatch));
            ended.error = Some(message);
        }
        // Report the first cause: damaged data, else the program's failure, else an odd header.
        let is_damaged = ended
            .checks
            .iter()
            .any(|check| check.outcome == rules::Outcome::Failed);
        let is_sound = ended.error.is_none();
        if let Some(failure) = outcome.failure.as_ref().filter(|_| !is_damaged) {
            ended.error = Some(sentence(rank, failure, &place(&ended), &outcome.exit));
        }
        // Rows are tried again by their rank. Nor can another attempt mend damage or a miscount.
        let may_retry = !self.plan.spec.is_each()
            && !is_damaged
            && !self.timed_out
            && outcome.miscounted.is_none();
        let retried = ended.error.is_some() && may_retry && ended.retries < self.plan.spec.retries;
        if self.plan.spec.retries > 0 && !self.plan.spec.is_each() {
            self.list_attempt(&ended, retried);
        }
        if retried {
            self.retry(slice, rank);
        } else {
            if let Some(row) = failed_row.filter(|_| ended.error.is_none()) {
                (ended.error, ended.exit_code, ended.signal) =
                    (Some(row.error), row.exit_code, row.signal);
            }
            if self.plan.remainders.contains_key(&slice) {
                self.uplink
                    .send(&Frame::EarlierOutputs { slice: ended.slice }, &[]);
            }
            if let Some(Ok(body)) = outcome
                .remainder
                .as_ref()
                .filter(|_| is_sound)
                .map(serde_json::to_value)
            {
                let (kind, key) = (REMAINDER.into(), slice as i64);
                self.uplink.send(&Frame::Detail { kind, key, body }, &[]);
            }
            self.files += files;
            self.conclude(ended, &outcome);
        }
        for (rank, heading) in std::mem::take(&mut self.waiting) {
            self.compare_heading(rank, heading);
        }
    }

    fn list_attempt(&self, ended: &Contribution, retried: bool) {
        let Some(error) = ended.error.clone() else {
            return;
        };
        let attempt = Attempt::of(ended, error, retried);
        self.uplink.send(&Frame::Attempt(Box::new(attempt)), &[]);
    }

    /// Takes back all that an attempt gave, and queues its slice again.
    fn retry(&mut self, slice: usize, rank: usize) {
        *self.retried.entry(slice).or_default() += 1;
        self.ranks[slice] = None;
        self.uplink.send(
            &Frame::Retry {
                slice: slice as u32,
            },
            &[],
        );
        if self.headings.forget(slice as u32) {
            self.uplink.send(&Frame::Heading(Heading::default()), &[]);
        }
        let queue = rank.min(self.queues.len() - 1);
        self.queues[queue].push_back(slice);
    }

    /// Records the last attempt at a slice.
    fn conclude(&mut self, mut ended: Contribution, outcome: &Outcome) {
        ended.state = match ended.error {
            Some(_) => SliceState::Failed,
            None => SliceState::Succeeded,
        };
        self.rows += ended.count;
        match self.plan.spec.mode {
            Mode::Slice => self
                .output_checks
                .end(ended.input.map(|span| span.count), outcome),
            Mode::Stream if ended.error.is_none() => {
                drop(self.answered.insert(ended.slice as usize, ended.clone()))
            }
            _ => {}
        }
        let doubted = outcome.miscounted.iter().flatten();
        for earlier in Vec::from_iter(doubted.filter_map(|slice| self.answered.remove(slice))) {
            let failed = Contribution {
                state: SliceState::Failed,
                error: ended.error.clone(),
                ..earlier
            };
            self.failures.add(&failed);
            self.publish(failed);
        }
        self.headings.ended(ended.slice, ended.error.is_none());
        self.failures.add(&ended);
        self.publish(ended);
    }

    /// Reports any sign that the result differs from that of one run on the whole input.
    pub fn add_findings(&self, program: &ProgramFiles, validator: &mut Validator) {
        let spec = &self.plan.spec;
        let (heading, is_whole) = (self.heading(), self.failure().is_none());
        if let Some(warning) = self.output_checks.type_warning(&heading) {
            validator.find(warning);
        }
        if let Some(note) = self.output_checks.startup_note(self.plan) {
            validator.find(note);
        }
        let warning = self.output_checks.split_warning(self.plan, &heading);
        let slices_run = self.ranks.iter().flatten().count();
        let is_split = spec.input.is_some() && slices_run > 1;
        // With a slice for each rank, every copy of the program started before the edit.
        if let Some(name) = &program.edited
            && spec.mode != Mode::Stream
            && slices_run.saturating_sub(self.plan.kept.len()) > self.hosts.len()
        {
            validator.find(edit_warning(name));
        }
        // Each row has a program of its own, however the rows are split.
        if spec.is_each() {
            return;
        }
        // A verification shows whether the copies gave the serial answer after all.
        if let Some(name) = program
            .mpi_program
            .as_ref()
            .filter(|_| slices_run > 1 && !(spec.verify && is_whole))
        {
            return validator.find(mpi_warning(name, slices_run));
        }
        let reason = match warning {
            _ if !is_whole && (is_split || spec.verify) => "The job did not finish.",
            Some(warning) if is_whole => return validator.find(warning),
            None if is_split && !spec.verify => {
                "Whether the program gives the same on another split. --verify tries that."
            }
            _ => return,
        };
        validator.record(Check::unchecked(Rule::SplitMismatch, reason));
    }

    pub fn heading(&self) -> Heading {
        self.headings.current().cloned().unwrap_or_default()
    }

    pub fn ranks(&self) -> &[Option<u32>] {
        &self.ranks
    }

    /// The summary of a job that failed: that of the first slice that did.
    pub fn failure(&self) -> Option<String> {
        let slices = self.plan.slices.iter().zip(&self.ranks);
        let unstarted = slices.filter(|(slice, rank)| rank.is_none() && !slice.is_empty());
        self.failures.summary(self.plan, unstarted.count())
    }

    /// Whether the job has succeeded, with all its slices run here, and none wrote a file to keep.
    pub fn kept_no_file(&self) -> bool {
        self.files == 0
            && self.plan.kept.is_empty()
            && self.plan.remainders.is_empty()
            && self.failure().is_none()
    }

    pub fn success(&self) -> String {
        let unit = match self.plan.spec.output.format {
            Format::Binary
                if self
                    .heading()
                    .datatype
                    .is_none_or(|datatype| datatype == mpi_model::Datatype::byte()) =>
            {
                "byte"
            }
            Format::Binary => "element",
            _ => "row",
        };
        let (earlier, ranks) = (&self.plan.earlier, counted(self.hosts.len() as u64, "rank"));
        let mut summary = match self.plan.kept.len() as u64 {
            _ if earlier.count > 0 => format!(
                "Gathered {} from {ranks}, in {} launches.",
                counted(earlier.rows + self.rows, unit),
                earlier.count + 1
            ),
            0 => format!("Gathered {} from {ranks}.", counted(self.rows, unit)),
            kept => format!(
                "Kept {} of the job before, and gathered {} more.",
                counted(kept, "slice"),
                counted(self.rows, unit)
            ),
        };
        let retries = self.row_retries
            + self
                .retried
                .values()
                .map(|&count| u64::from(count))
                .sum::<u64>();
        if retries > 0 {
            summary += &format!(" {} failed first.", counted(retries, "attempt"));
        }
        summary
    }
}
