//! The master's rounds: who sends and receives what, and the checks around each transfer.

use std::io::Read;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use mpi_model::Collective;
use rules::LeftBehind;
use wire::Checksum;
use wire::frame::{self, Frame, PROGRAM_FILES, Round};
use wire::plan::RunPlan;
use wire::program_files::ProgramFiles;
use wire::uplink::Uplink;

use super::protocol::{Grant, Offer, flag, gathered_as};
use super::slices::Slices;
use super::transport::{Gather, Network, Transport};
use super::validator::Validator;
use super::{input, test_faults};
use crate::mpi::{Blocks, Element, Workers};
use crate::{assemble, files};

/// A round moves about this many pieces each way, however many ranks there are.
const PIECES_PER_ROUND: usize = 4;
/// After a round with nothing to do. Without it, rounds would take the processor from short tasks.
const SHORTEST_PAUSE: Duration = Duration::from_micros(500);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// An error is the summary of a job that failed.
pub fn master(workers: &Workers, uplink: &Uplink, plan: &RunPlan) -> Result<()> {
    let hosts = workers
        .gather_bytes()?
        .iter()
        .map(|host| String::from_utf8_lossy(host).into_owned())
        .collect();
    files::send(workers, uplink, plan)?;
    // Stored now as well as at the end, which a cancelled job never reaches.
    record_program_files(workers, uplink)?;
    let mut rounds = Rounds {
        workers,
        uplink,
        transport: test_faults::wrap(Network { workers, uplink }, plan.tuning.fault),
        plan,
        slices: Slices::new(uplink, plan, hosts),
        validator: Validator::default(),
        rows: Gather::new(gathered_as(plan)?),
        notes: Gather::new(Element::byte()?),
        input: Vec::new(),
        feeds: (0..workers.size()).map(|_| None).collect(),
        turn: 0,
        recorded: plan.earlier.rounds,
        last_work: Instant::now(),
    };
    let finished = rounds.run().and_then(|()| {
        let Rounds {
            slices, validator, ..
        } = &mut rounds;
        slices.add_findings(&record_program_files(workers, uplink)?, validator);
        let mut left = LeftBehind::default();
        for json in workers.gather_bytes()? {
            left.add(serde_json::from_slice(&json)?);
        }
        left.findings(&plan.spec.keep, slices.kept_no_file())
            .for_each(|finding| validator.find(finding));
        if let Some(failure) = slices.failure() {
            bail!(failure);
        }
        match &plan.spec.output.assembly {
            Some(how) => assemble::assemble(
                how,
                uplink,
                plan,
                slices.heading(),
                slices.ranks(),
                validator,
            ),
            None => Ok(slices.success()),
        }
    });
    uplink.send(&Frame::Report(Box::new(rounds.validator.report())), &[]);
    uplink.end(true, &finished?);
    Ok(())
}

/// Takes what rank 0 has found, and stores its digests with the job.
fn record_program_files(workers: &Workers, uplink: &Uplink) -> Result<ProgramFiles> {
    let program: ProgramFiles = serde_json::from_slice(&workers.gather_bytes()?.concat())?;
    let (kind, body) = (PROGRAM_FILES.into(), serde_json::to_value(&program.files)?);
    uplink.send(&Frame::Detail { kind, key: 0, body }, &[]);
    Ok(program)
}

/// The rest of one slice's input.
struct Feed {
    source: Box<dyn Read>,
    left: u64,
}

struct Rounds<'a> {
    workers: &'a Workers,
    uplink: &'a Uplink,
    transport: Box<dyn Transport + 'a>,
    plan: &'a RunPlan,
    slices: Slices<'a>,
    validator: Validator,
    rows: Gather,
    notes: Gather,
    input: Vec<u8>,
    feeds: Vec<Option<Feed>>,
    /// Which rank is served first, so that none starves when not all fit.
    turn: usize,
    recorded: u64,
    last_work: Instant,
}

impl Rounds<'_> {
    fn run(&mut self) -> Result<()> {
        loop {
            let offers: Vec<Offer> = self
                .workers
                .gather_words()?
                .into_iter()
                .map(Offer::from)
                .collect();
            let mut grants = vec![Grant::default(); offers.len()];
            if self.slices.is_done() {
                grants.iter_mut().for_each(|grant| grant.flags = flag::STOP);
                return self.grant(&grants);
            }
            self.assign(&offers, &mut grants);
            let mut round = Round {
                number: self.recorded,
                at_ms: self.slices.now_ms(),
                ..Round::default()
            };
            let outcome = self.round(&offers, &mut grants, &mut round);
            round.findings = self.validator.take_round();
            round.passed = round.findings.is_empty();
            if !round.counts.is_empty() || !round.input_counts.is_empty() {
                self.uplink.send(&Frame::Round(round), &[]);
                self.recorded += 1;
            }
            outcome?;
            std::thread::sleep(Duration::from_micros(grants[0].pause_us));
        }
    }

    fn grant(&self, grants: &[Grant]) -> Result<()> {
        self.workers
            .scatter_words(&grants.iter().map(|&grant| grant.into()).collect::<Vec<_>>())
    }

    /// Gives each free rank its next slice, or ends the programs when time is up.
    fn assign(&mut self, offers: &[Offer], grants: &mut [Grant]) {
        let kill = self.slices.just_timed_out();
        for (rank, grant) in grants.iter_mut().enumerate() {
            if kill {
                grant.flags |= flag::KILL;
            } else if let Some(slice) = self.slices.start_next(rank, offers[rank].wants_slice == 1)
            {
                (grant.flags, grant.slice) = (flag::START, slice as u64);
                self.feeds[rank] = Some(Feed {
                    source: input::open(self.uplink, self.plan, slice),
                    left: self.plan.input_bytes(slice),
                });
            }
            self.feeds[rank].take_if(|feed| feed.left == 0 || !self.slices.is_busy(rank));
        }
    }

    /// Grants each rank all that it wants, from rank `turn` on, until the round's bytes are used up.
    fn share(&self, wanted: impl Fn(usize) -> u64) -> Vec<u64> {
        let size = self.workers.size();
        let (mut granted, mut left) = (
            vec![0; size],
            (PIECES_PER_ROUND * self.plan.tuning.piece_bytes) as u64,
        );
        for rank in (0..size).map(|step| (self.turn + step) % size) {
            if left > 0 && !self.slices.awaits_heading(rank) {
                granted[rank] = wanted(rank);
                left = left.saturating_sub(granted[rank]);
            }
        }
        granted
    }

    /// Packs each rank's next input. A halo's rows are copied for each rank that needs them, so
    /// the scatter reads nothing twice.
    fn pack_input(&mut self, bytes: &[u64], grants: &mut [Grant]) -> Result<Blocks> {
        let blocks = Blocks::packed(bytes.iter().map(|&bytes| bytes as usize))?;
        self.input.resize(self.input.len().max(blocks.total()), 0);
        for (rank, feed) in self
            .feeds
            .iter_mut()
            .enumerate()
            .filter(|(rank, _)| bytes[*rank] > 0)
        {
            let (feed, block) = (
                feed.as_mut()
                    .context("Input was granted to an idle rank.")?,
                &mut self.input[blocks.range(rank, 1)],
            );
            feed.source
                .read_exact(block)
                .context("The master could not fetch the input")?;
            feed.left -= bytes[rank];
            if feed.left == 0 {
                // Reading the end frees the connection for the next slice.
                let _ = feed.source.read(&mut [0]);
            }
            (grants[rank].input_bytes, grants[rank].input_checksum) =
                (bytes[rank], Checksum::of(block).0.into());
        }
        Ok(blocks)
    }

    fn round(&mut self, offers: &[Offer], grants: &mut [Grant], round: &mut Round) -> Result<()> {
        let piece = self.plan.tuning.piece_bytes as u64;
        let has_room = |rank: usize| offers[rank].wants_input == 1 || grants[rank].has(flag::START);
        let input_bytes = self.share(|rank| {
            self.feeds[rank]
                .as_ref()
                .filter(|_| has_room(rank))
                .map_or(0, |feed| feed.left.min(piece))
        });
        let note_bytes = self.share(|rank| offers[rank].note_bytes);
        let row_bytes = self.share(|rank| offers[rank].piece_bytes);
        self.turn += PIECES_PER_ROUND;
        let input = self.pack_input(&input_bytes, grants)?;
        self.notes.lay_out(&note_bytes)?;
        self.transport.lay_out_rows(&mut self.rows, &row_bytes)?;

        let when = |used: bool, flag: u64| if used { flag } else { 0 };
        let transfers = when(input.total() > 0, flag::SCATTER_INPUT)
            | when(self.notes.is_used(), flag::GATHER_NOTES)
            | when(self.rows.is_used(), flag::GATHER_PIECES);
        // Idle ranks sleep for a sixteenth of the time they have been idle, so no slice is slowed by much more.
        let mut pause = (self.last_work.elapsed() / 16).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        if transfers != 0 || grants.iter().any(|grant| grant.flags != 0) {
            (self.last_work, pause) = (Instant::now(), Duration::ZERO);
        }
        for (rank, grant) in grants.iter_mut().enumerate() {
            grant.flags |= transfers
                | when(self.slices.none_waits(), flag::CLOSE)
                | when(note_bytes[rank] > 0, flag::SEND_NOTES)
                | when(row_bytes[rank] > 0, flag::SEND_PIECE);
            grant.pause_us = pause.as_micros() as u64;
        }

        let mut refusal = None;
        round.datatype = self
            .plan
            .spec
            .output
            .datatype
            .as_ref()
            .filter(|_| self.rows.element.extent > 1)
            .unwrap_or(&self.rows.element.datatype)
            .to_string();
        if input.total() > 0 {
            (round.input_counts, round.input_displs) = (input.counts.clone(), input.displs.clone());
            refusal = self.validator.before(
                Collective::Scatterv,
                &self.notes.element,
                &input,
                input.total(),
                input_bytes,
            )?;
        }
        if self.rows.is_used() {
            (round.counts, round.displs) = (
                self.rows.blocks.counts.clone(),
                self.rows.blocks.displs.clone(),
            );
        }
        for (gather, bytes) in [(&mut self.notes, note_bytes), (&mut self.rows, row_bytes)]
            .into_iter()
            .filter(|(gather, _)| gather.is_used())
        {
            let room = gather.buffer.bytes().len();
            refusal = refusal.or(self.validator.before(
                Collective::Gatherv,
                &gather.element,
                &gather.blocks,
                room,
                bytes,
            )?);
        }
        if let Some(message) = refusal {
            bail!("The master's own layout was wrong, so it made no call. {message}");
        }
        self.grant(grants)?;
        self.transfer(&input)?;
        self.deliver(offers)
    }

    /// Makes the round's transfers, then checks the guard zones.
    fn transfer(&mut self, input: &Blocks) -> Result<()> {
        let bytes = &self.input[..input.total()];
        self.transport
            .transfer(bytes, input, &mut self.notes, &mut self.rows)?;
        for gather in [&self.notes, &self.rows]
            .into_iter()
            .filter(|gather| gather.is_used())
        {
            if let Some(message) =
                self.validator
                    .after(&gather.buffer, &gather.blocks, gather.element.extent)
            {
                bail!(message);
            }
        }
        Ok(())
    }

    /// Checks what arrived against its checksums, and passes it on.
    fn deliver(&mut self, offers: &[Offer]) -> Result<()> {
        for (rank, offer) in offers.iter().enumerate() {
            if self.notes.blocks.counts[rank] > 0 {
                let notes = self.notes.block(rank);
                self.validator
                    .arrived(rank, notes, 0, offer.note_checksum)
                    .map_err(anyhow::Error::msg)?;
                for (note, data) in frame::split(notes)? {
                    self.slices.take_note(rank, note, data, &mut self.validator);
                }
            }
            if self.rows.blocks.counts[rank] > 0
                && let Some(offset) = self.slices.next_byte(rank)
            {
                let piece = self.rows.block(rank);
                match self
                    .validator
                    .arrived(rank, piece, offset, offer.piece_checksum)
                {
                    Ok(checksum) => {
                        if let Some(chunk) =
                            self.slices
                                .add_piece(rank, piece, offer.piece_rows, checksum)
                        {
                            self.transport.store(chunk, piece);
                        }
                    }
                    Err(message) => {
                        self.slices
                            .mark_damaged(rank, rules::Rule::ChecksumMismatch, message)
                    }
                }
            }
        }
        Ok(())
    }
}
