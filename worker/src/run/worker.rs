//! A worker's rounds: offer what its program has written, and do as granted.

use std::time::Duration;

use anyhow::{Context, Result};
use mpi_model::Rank;
use rules::{Finding, Rule};
use wire::Checksum;
use wire::frame;
use wire::plan::RunPlan;

use super::environment;
use super::guard::Guarded;
use super::program::{Output, Program};
use super::program_files::ProgramFiles;
use super::protocol::{Failure, Grant, Note, Offer, Piece, flag, gathered_as};
use super::stderr::Stderr;
use super::validator::guard_finding;
use crate::files;
use crate::mpi::{self, Element, Master};

pub fn worker(master: &Master, plan: &RunPlan) -> Result<()> {
    master.send_bytes(mpi::host_name().as_bytes())?;
    let scratch = tempfile::TempDir::with_prefix("gatherboard-rank-")
        .context("Cannot make a scratch folder")?;
    files::receive(master, plan, scratch.path())?;
    // Only a worker sees the files as the program does. No program starts until rank 0 has looked.
    let mut program_files = (master.rank() == 0).then(|| {
        let command = environment::command(plan, 0, 0, scratch.path());
        ProgramFiles::find(&plan.spec.program.command[0], &command)
    });
    send_program_files(master, program_files.as_ref())?;
    let (element, byte) = (gathered_as(plan)?, Element::byte()?);
    let stderr = Stderr::default();
    let (mut outbox, mut input, mut program) =
        (Outbox::default(), Guarded::default(), None::<Program>);
    loop {
        if let Some(program) = &program {
            outbox.fill(program, &stderr);
        }
        master.send_words(
            outbox
                .offer(program.as_ref().is_some_and(Program::wants_input))
                .into(),
        )?;
        let grant = Grant::from(master.receive_words()?);
        if grant.has(flag::STOP) {
            program_files.iter_mut().for_each(ProgramFiles::look_again);
            return send_program_files(master, program_files.as_ref());
        }
        if grant.has(flag::START) {
            program = Some(Program::start(
                plan,
                grant.slice as usize,
                master.rank(),
                scratch.path(),
                &stderr,
            ));
        }
        if grant.has(flag::KILL)
            && let (Some(program), Some(limit)) = (&mut program, plan.spec.program.timeout_s)
        {
            program.kill(Failure::new(
                format!("ran past the job's timeout of {limit} s"),
                "",
            ));
        }

        let notes = if grant.has(flag::SEND_NOTES) {
            std::mem::take(&mut outbox.notes)
        } else {
            Vec::new()
        };
        let piece = outbox
            .piece
            .take_if(|_| grant.has(flag::SEND_PIECE))
            .unwrap_or_default();
        if grant.has(flag::SCATTER_INPUT) {
            input.reset(grant.input_bytes as usize, 1);
        }
        let pending = [
            grant
                .has(flag::SCATTER_INPUT)
                .then(|| master.start_scatterv(input.bytes())),
            grant
                .has(flag::GATHER_NOTES)
                .then(|| master.start_gatherv(&notes, &byte)),
            grant
                .has(flag::GATHER_PIECES)
                .then(|| master.start_gatherv(&piece.bytes, &element)),
        ];
        pending
            .into_iter()
            .flatten()
            .try_for_each(|transfer| transfer?.wait())?;
        if let Some(program) = &program {
            program.recycle(piece);
        }

        if let Some(program) = program.as_mut().filter(|_| grant.input_bytes > 0) {
            match check_input(&mut input, &grant, master.rank()) {
                None => program.feed(input.bytes().to_vec()),
                Some(finding) => {
                    frame::append(&mut outbox.notes, &Note::Damage(Box::new(finding)), &[]);
                    program.kill(Failure::new("received damaged input", ""));
                }
            }
        }
        std::thread::sleep(Duration::from_micros(grant.pause_us));
    }
}

/// Every worker joins the gather, and all but rank 0 send nothing.
fn send_program_files(master: &Master, files: Option<&ProgramFiles>) -> Result<()> {
    master.send_bytes(
        &files
            .map(serde_json::to_vec)
            .transpose()?
            .unwrap_or_default(),
    )
}

fn check_input(input: &mut Guarded, grant: &Grant, rank: u32) -> Option<Finding> {
    if let Some(damage) = input.damage() {
        return Some(guard_finding(
            "a worker's",
            rank,
            damage,
            grant.input_bytes as usize,
        ));
    }
    let (found, sent) = (
        Checksum::of(input.bytes()),
        Checksum(grant.input_checksum as u32),
    );
    (found != sent).then(|| {
        let message = format!(
            "The master sent rank {rank} {} bytes of input with checksum {sent}, but they arrived with {found}. \
             Run the job again; if it recurs, suspect that host's memory or network.",
            grant.input_bytes
        );
        Finding::new(Rule::ChecksumMismatch, vec![Rank(rank)], message)
    })
}

/// What waits for a grant. Nothing more is taken from the program until it has gone.
#[derive(Default)]
struct Outbox {
    notes: Vec<u8>,
    /// Whether `notes` holds a heading. The rows after it wait until the master has seen it.
    has_heading: bool,
    piece: Option<Piece>,
    /// Held back until the slice's stderr has all been sent.
    end: Option<Note>,
}

impl Outbox {
    fn fill(&mut self, program: &Program, stderr: &Stderr) {
        self.has_heading &= !self.notes.is_empty();
        while self.piece.is_none()
            && !self.has_heading
            && let Some(output) = program.next_output()
        {
            match output {
                Output::Piece(piece) => self.piece = Some(piece),
                Output::Note(end @ Note::End(_)) => self.end = Some(end),
                Output::Note(heading) => {
                    frame::append(&mut self.notes, &heading, &[]);
                    self.has_heading = true;
                }
            }
        }
        if self.notes.is_empty() {
            let text = stderr.take();
            if !text.is_empty() {
                frame::append(&mut self.notes, &Note::Stderr, &text);
            }
        }
        if let Some(end) = self.end.take_if(|_| stderr.is_empty()) {
            frame::append(&mut self.notes, &end, &[]);
        }
    }

    fn offer(&self, wants_input: bool) -> Offer {
        let nothing = Piece::default();
        let piece = self.piece.as_ref().unwrap_or(&nothing);
        Offer {
            note_bytes: self.notes.len() as u64,
            note_checksum: Checksum::of(&self.notes).0.into(),
            piece_bytes: piece.bytes.len() as u64,
            piece_rows: piece.rows,
            piece_checksum: piece.checksum.0.into(),
            wants_input: wants_input.into(),
        }
    }
}
