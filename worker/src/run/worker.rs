//! A worker's rounds: offer what its program has written, and do as granted.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use mpi_model::Rank;
use process_tree::standby;
use rules::{AlteredData, Checksums, DamagedGuard, Finding};
use wire::Checksum;
use wire::frame;
use wire::plan::RunPlan;
use wire::program_files::ProgramFiles;

use super::environment::Setting;
use super::guard::Guarded;
use super::program::Program;
use super::protocol::{Failure, Grant, Note, Offer, Piece, flag, gathered_as};
use super::sink::Output;
use crate::files;
use crate::mpi::{self, Element, Master};

/// Ranks that stand by have a `job_folder`. The scratch folder and the programs' `TMPDIR` then lie in that.
pub fn worker(master: &Master, plan: &RunPlan, job_folder: Option<&Path>) -> Result<()> {
    master.send_bytes(mpi::host_name().as_bytes())?;
    keep_descriptors_from_programs();
    let tmpdir = job_folder.map(standby::tmpdir);
    let parent = job_folder.map_or_else(tempfile::env::temp_dir, Into::into);
    let scratch = tempfile::TempDir::with_prefix_in("gatherboard-rank-", parent)
        .context("Cannot make a scratch folder")?;
    files::receive(master, plan, scratch.path())?;
    let setting = Setting::new(plan, master.rank(), scratch.path(), tmpdir.as_deref());
    let setting = Arc::new(setting.context("Cannot prepare the folder to run in")?);
    // Only a worker sees the files as the program does. No program starts until rank 0 has looked.
    let mut program_files = (master.rank() == 0).then(|| {
        let command = setting.command(&setting.words, None);
        ProgramFiles::find(&plan.spec.program.command[0], &command)
    });
    send_program_files(master, program_files.as_ref())?;
    let (element, byte) = (gathered_as(plan)?, Element::byte()?);
    let (mut outbox, mut input) = (Outbox::default(), Guarded::default());
    // Output comes from the oldest, and input goes to the newest. There are two only if a streamed
    // program exits just as it is granted a slice.
    let mut programs = VecDeque::<Program>::new();
    loop {
        programs.iter().for_each(Program::tick);
        outbox.fill(programs.front_mut(), &setting);
        programs.pop_front_if(|program| program.unended == 0);
        master.send_words(outbox.offer(programs.back()).into())?;
        let grant = Grant::from(master.receive_words()?);
        if grant.has(flag::STOP) {
            program_files.iter_mut().for_each(ProgramFiles::look_again);
            send_program_files(master, program_files.as_ref())?;
            return master.send_bytes(&serde_json::to_vec(&setting.folder().left_behind())?);
        }
        let slice = grant.slice as usize;
        if grant.has(flag::START)
            && !programs
                .back_mut()
                .is_some_and(|program| program.add_slice(slice))
        {
            programs.push_back(Program::start(&setting, slice));
        }
        if let Some(limit) = plan
            .spec
            .program
            .timeout_s
            .filter(|_| grant.has(flag::KILL))
        {
            let why = Failure::new(format!("ran past the job's timeout of {limit} s"), "");
            programs
                .iter_mut()
                .for_each(|program| program.kill(why.clone()));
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
        if let Some(program) = programs.front() {
            program.recycle(piece);
        }

        if let Some(program) = programs.back_mut() {
            if grant.input_bytes > 0 {
                match check_input(&mut input, &grant, Rank(master.rank())) {
                    None => program.feed(input.bytes()),
                    Some(finding) => {
                        frame::append(&mut outbox.notes, &Note::Damage(Box::new(finding)), &[]);
                        program.kill(Failure::new("received damaged input", ""));
                    }
                }
            }
            if grant.has(flag::CLOSE) {
                program.close();
            }
        }
        std::thread::sleep(Duration::from_micros(grant.pause_us));
    }
}

/// MPI's sockets would otherwise be inherited. Before Linux 5.11 this fails, and they are.
fn keep_descriptors_from_programs() {
    // SAFETY: it only marks descriptors, and closes none in this process.
    unsafe {
        libc::syscall(
            libc::SYS_close_range,
            3,
            u32::MAX,
            libc::CLOSE_RANGE_CLOEXEC,
        )
    };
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

fn check_input(input: &mut Guarded, grant: &Grant, rank: Rank) -> Option<Finding> {
    if let Some(bytes) = input.damage() {
        let damaged = DamagedGuard {
            on_master: false,
            neighbour: rank,
            bytes,
            buffer_bytes: grant.input_bytes as usize,
        };
        return Some(damaged.finding());
    }
    let (sent, found) = (grant.input_checksum as u32, Checksum::of(input.bytes()).0);
    let altered = AlteredData::Input {
        rank,
        bytes: grant.input_bytes,
        checksums: Checksums { sent, found },
    };
    (found != sent).then(|| altered.finding())
}

/// What waits for a grant. Nothing more is taken from the program until it has gone.
#[derive(Default)]
struct Outbox {
    notes: Vec<u8>,
    /// Whether `notes` holds a heading or a slice's end. The rows after it wait until the master has seen it.
    holds_rows_back: bool,
    piece: Option<Piece>,
    /// Held back until the slice's stderr has all been sent.
    end: Option<Note>,
}

impl Outbox {
    fn fill(&mut self, program: Option<&mut Program>, setting: &Setting) {
        self.holds_rows_back &= !self.notes.is_empty();
        if self.notes.is_empty() {
            let text = setting.stderr.take();
            if !text.is_empty() {
                frame::append(&mut self.notes, &Note::Stderr, &text);
            }
        }
        if let Some(program) = program {
            self.take_output(program, setting.plan.tuning.piece_bytes);
        }
        if let Some(end) = self.end.take_if(|_| setting.stderr.is_empty()) {
            frame::append(&mut self.notes, &end, &[]);
            self.holds_rows_back = true;
        }
    }

    fn take_output(&mut self, program: &mut Program, most_note_bytes: usize) {
        while self.piece.is_none()
            && self.end.is_none()
            && !self.holds_rows_back
            && self.notes.len() < most_note_bytes
            && let Some(output) = program.next_output()
        {
            match output {
                Output::Piece(piece) => self.piece = Some(piece),
                Output::Note(end @ Note::End(_), _) => {
                    self.end = Some(end);
                    program.unended -= 1;
                }
                Output::Note(note, data) => {
                    frame::append(&mut self.notes, &note, &data);
                    self.holds_rows_back = matches!(note, Note::Heading(_));
                }
            }
        }
    }

    fn offer(&self, newest: Option<&Program>) -> Offer {
        let nothing = Piece::default();
        let piece = self.piece.as_ref().unwrap_or(&nothing);
        Offer {
            note_bytes: self.notes.len() as u64,
            note_checksum: Checksum::of(&self.notes).0.into(),
            piece_bytes: piece.bytes.len() as u64,
            piece_rows: piece.rows,
            piece_checksum: piece.checksum.0.into(),
            wants_input: newest.is_some_and(Program::wants_input).into(),
            wants_slice: newest.is_some_and(Program::wants_slice).into(),
        }
    }
}
