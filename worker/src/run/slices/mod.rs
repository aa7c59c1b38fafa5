//! The master's record of the slices: which are waiting, which run where, and how each ended.

mod ending;
mod report;

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use rules::{Check, Rule};
use wire::Checksum;
use wire::frame::{Attempt, Chunk, Contribution, Frame, Heading, OutputKey, SliceState, Stream};
use wire::plan::{RunPlan, Slice};
use wire::uplink::Uplink;
use wire::valid::Split;

use super::failures::Failures;
use super::headings::{Comparison, Headings};
use super::output_checks::OutputChecks;
use super::protocol::Note;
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
}
