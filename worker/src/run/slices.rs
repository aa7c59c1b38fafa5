//! The master's record of the slices: which are waiting, which run where, and how each ended.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use mpi_model::Rank;
use rules::words::counted;
use rules::{Check, Finding, Rule};
use table::Format;
use wire::Checksum;
use wire::frame::{Chunk, Contribution, Frame, Heading, SliceState, Stream};
use wire::plan::{RunPlan, Slice};
use wire::uplink::Uplink;
use wire::valid::Split;

use super::headings::{Comparison, Headings};
use super::output_checks::{OutputChecks, edit_warning, mpi_warning};
use super::program_files::ProgramFiles;
use super::protocol::{Note, Outcome};
use super::validator::Validator;

pub struct Slices<'a> {
    uplink: &'a Uplink,
    plan: &'a RunPlan,
    hosts: Vec<String>,
    started: Instant,
    /// The slices yet to start: a queue for each rank, or one that all share.
    queues: Vec<VecDeque<usize>>,
    running: Vec<Option<Contribution>>,
    /// For each slice whose program has started, the rank that ran it.
    ranks: Vec<Option<u32>>,
    headings: Headings,
    /// The ranks whose heading differs from one that may yet be dropped. They get no grants meanwhile.
    waiting: BTreeMap<usize, Heading>,
    failures: BTreeMap<u32, String>,
    output_checks: OutputChecks,
    timed_out: bool,
    rows: u64,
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
            running: vec![None; size],
            ranks: vec![None; plan.slices.len()],
            headings: Headings::new(
                plan.heading.clone(),
                matches!(plan.spec.split, Split::Tiles { .. }),
            ),
            waiting: BTreeMap::new(),
            failures: BTreeMap::new(),
            output_checks: OutputChecks::default(),
            timed_out: false,
            rows: 0,
        };
        let kept: BTreeMap<_, _> = plan
            .kept
            .iter()
            .map(|kept| (kept.slice as usize, kept.rank))
            .collect();
        let all_empty = plan.slices.iter().all(Slice::is_empty);
        for (index, slice) in plan.slices.iter().enumerate() {
            let needs_program = !slice.is_empty() || (all_empty && index == 0);
            if let Some(&rank) = kept.get(&index) {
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
        slices
    }

    pub fn now_ms(&self) -> u64 {
        self.started.elapsed().as_millis() as u64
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
            ..Contribution::default()
        }
    }

    fn publish(&self, contribution: Contribution) {
        self.uplink
            .send(&Frame::Contribution(Box::new(contribution)), &[]);
    }

    pub fn is_busy(&self, rank: usize) -> bool {
        self.running[rank].is_some()
    }

    pub fn is_done(&self) -> bool {
        self.running.iter().all(Option::is_none) && self.queues.iter().all(VecDeque::is_empty)
    }

    /// True once: when the job's time has run out. No further slice starts.
    pub fn just_timed_out(&mut self) -> bool {
        let over = self
            .plan
            .spec
            .program
            .timeout_s
            .is_some_and(|limit| self.started.elapsed().as_secs_f64() > limit);
        if !over || self.timed_out {
            return false;
        }
        self.timed_out = true;
        self.queues.clear();
        true
    }

    pub fn start_next(&mut self, rank: usize) -> Option<usize> {
        let queue = rank.min(self.queues.len().checked_sub(1)?);
        let slice = self.queues[queue].pop_front_if(|_| self.running[rank].is_none())?;
        let contribution = self.contribution(slice, rank);
        self.ranks[slice] = Some(rank as u32);
        self.running[rank] = Some(contribution.clone());
        self.publish(contribution);
        Some(slice)
    }

    /// How much of its slice's output `rank` has sent; None if the rest is not wanted.
    pub fn next_byte(&self, rank: usize) -> Option<u64> {
        self.running[rank]
            .as_ref()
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
        let running = self.running[rank].as_mut()?;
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
        self.rows += rows;
        Some(chunk)
    }

    pub fn mark_damaged(&mut self, rank: usize, rule: Rule, message: String) {
        if let Some(running) = &mut self.running[rank] {
            running.checks.push(Check::failed(rule));
            running.error = Some(message);
        }
    }

    pub fn take_note(&mut self, rank: usize, note: Note, data: &[u8], validator: &mut Validator) {
        match note {
            Note::Stderr => self.uplink.send(
                &Frame::Log {
                    rank: Some(rank as u32),
                    slice: self.running[rank].as_ref().map(|running| running.slice),
                    stream: Stream::Stderr,
                },
                data,
            ),
            Note::Heading(heading) => self.compare_heading(rank, heading),
            Note::Damage(finding) => {
                self.mark_damaged(rank, finding.rule, finding.message.clone());
                validator.find(*finding);
            }
            Note::End(outcome) => self.end(rank, outcome, validator),
        }
    }

    fn compare_heading(&mut self, rank: usize, heading: Heading) {
        let Some(running) = &mut self.running[rank] else {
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
        let Some(received) = self.running[rank].take() else {
            return;
        };
        self.output_checks
            .end(received.input.map(|span| span.count), &outcome);
        let whole = (received.count, received.bytes, received.master_checksum)
            == (outcome.rows, outcome.bytes, Some(outcome.checksum));
        let mut ended = Contribution {
            checksum: Some(outcome.checksum),
            ended_ms: Some(received.started_ms + outcome.elapsed_ms),
            waited_ms: outcome.waited_ms,
            cpu_ms: outcome.cpu_ms,
            peak_memory_bytes: outcome.peak_memory_bytes,
            exit_code: outcome.exit_code,
            signal: outcome.signal,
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
        if let Some(failure) = outcome.failure.filter(|_| !is_damaged) {
            let more = if failure.more.is_empty() {
                String::new()
            } else {
                format!(": {}", failure.more)
            };
            let stderr = if outcome.stderr_end.is_empty() {
                ".".into()
            } else {
                format!("; its stderr ends: {}", outcome.stderr_end)
            };
            ended.error = Some(format!(
                "Rank {rank} {}{}{more}{stderr}",
                failure.what,
                place(&ended)
            ));
        }
        ended.state = if ended.error.is_some() {
            SliceState::Failed
        } else {
            SliceState::Succeeded
        };
        self.headings.ended(ended.slice, ended.error.is_none());
        self.failures
            .extend(ended.error.clone().map(|error| (ended.slice, error)));
        self.publish(ended);
        for (rank, heading) in std::mem::take(&mut self.waiting) {
            self.compare_heading(rank, heading);
        }
    }

    /// Reports any sign that the result differs from that of one run on the whole input.
    pub fn add_findings(&self, program: &ProgramFiles, validator: &mut Validator) {
        let spec = &self.plan.spec;
        let (heading, is_whole) = (self.heading(), self.failure().is_none());
        if let Some(warning) = self.output_checks.type_warning(&heading) {
            validator.find(warning);
        }
        let warning = self.output_checks.split_warning(self.plan, &heading);
        let slices_run = self.ranks.iter().flatten().count();
        let is_split = spec.input.is_some() && slices_run > 1;
        // With a slice for each rank, every copy of the program started before the edit.
        if let Some(name) = &program.edited
            && slices_run.saturating_sub(self.plan.kept.len()) > self.hosts.len()
        {
            validator.find(edit_warning(name));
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
        let all = self.plan.slices.len();
        match (
            self.failures.values().next(),
            self.failures.len(),
            unstarted.count(),
        ) {
            (None, _, 0) => None,
            (None, _, unstarted) => Some(format!(
                "The job ran past its timeout of {} s before {unstarted} of {all} slices had started.",
                self.plan.spec.program.timeout_s.unwrap_or_default()
            )),
            (Some(first), 1, 0) => Some(first.clone()),
            (Some(first), failed, 0) => Some(format!("{failed} of {all} slices failed. {first}")),
            (Some(first), failed, unstarted) => Some(format!(
                "{failed} of {all} slices failed, and {unstarted} never started. {first}"
            )),
        }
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
        let rows = counted(self.rows, unit);
        match self.plan.kept.len() as u64 {
            0 => format!(
                "Gathered {rows} from {}.",
                counted(self.hosts.len() as u64, "rank")
            ),
            kept => format!(
                "Kept {} of the job before, and gathered {rows} more.",
                counted(kept, "slice")
            ),
        }
    }
}

/// Which part of the input a slice is, as a phrase to follow a verb.
fn place(contribution: &Contribution) -> String {
    match (&contribution.tile, contribution.input) {
        (Some(tile), _) => format!(" on the tile of size {:?} at {:?}", tile.size, tile.start),
        (_, Some(span)) if span.count == 1 => format!(" on input row {} (from 0)", span.start),
        (_, Some(span)) if span.count > 1 => format!(
            " on input rows {} to {} (from 0)",
            span.start,
            span.start + span.count - 1
        ),
        (_, Some(_)) => " on an input with no rows".into(),
        _ => String::new(),
    }
}
