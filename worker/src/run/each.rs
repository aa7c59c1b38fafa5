//! Starts the program once for each row of a slice.
//!
//! A row's output is held back until its program has succeeded, so a row fails alone and can be
//! tried again on the spot. One thread does all of it, so a row costs little more than its process.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{self, Stdio};

use table::split::Span;
use table::{Format, records};
use tempfile::SpooledTempFile;
use wire::frame::{Heading, Remainder, Step};
use wire::plan::Slice;
use wire::program_files;
use wire::valid::Mode;

use super::child::{self, Child, no_scratch};
use super::cutter::Cutter;
use super::environment::Setting;
use super::protocol::{Exit, Failure, Note, RowFailure};
use super::row::Rows;
use super::sink::{FLUSH, READ_BYTES, Reader, Sink};
use super::stderr::End;
use super::{feed, headings, pipes};

/// A slice with more steps than this to note is run whole by a rerun.
const MAX_STEPS: usize = 10_000;
/// How often a program that has closed its stdout, but not its stderr, is asked whether it has exited.
const EXIT_POLL_MS: i32 = 20;

/// Pieces that wait in memory, or in a file if they are large.
struct Held {
    file: SpooledTempFile,
    /// The bytes and rows of each.
    sizes: Vec<(u64, u64)>,
}

impl Held {
    fn new() -> Self {
        Self {
            file: SpooledTempFile::new(1 << 20),
            sizes: Vec::new(),
        }
    }
}

struct Tasks<'a> {
    setting: &'a Setting,
    child: &'a Child,
    sink: Sink,
    reader: Reader,
    /// The program's file, if every row has the same one and PATH leads to it.
    program: Option<OsString>,
    /// The rows that have not been sent, and how many they are.
    unsent: (Vec<u8>, u64),
    done: Remainder,
    has_failed_rows: bool,
}

pub fn run(setting: &Setting, child: &Child, slice: usize, input: feed::Receiver, sink: Sink) {
    let is_sought = !setting.words[0].contains(['/', '{', '}']);
    let program =
        is_sought.then(|| program_files::executable(&setting.command(&setting.words, None)));
    let mut tasks = Tasks {
        setting,
        child,
        sink,
        reader: Reader::new(Cutter::without_slice(&setting.plan)),
        program: program.flatten().map(Into::into),
        unsent: Default::default(),
        done: Remainder::default(),
        has_failed_rows: false,
    };
    let finished = tasks.run_all(slice, input);
    tasks.flush();
    let can_resume =
        finished.is_ok() && tasks.has_failed_rows && tasks.done.steps.len() <= MAX_STEPS;
    tasks.sink.outcome.remainder = can_resume.then_some(tasks.done);
    tasks.sink.end(finished.err());
}

impl Tasks<'_> {
    fn run_all(&mut self, slice: usize, mut input: feed::Receiver) -> Result<(), Failure> {
        let (plan, child) = (&self.setting.plan, self.child);
        let span = plan.slices[slice].span.unwrap_or_default();
        let unreadable = |error: io::Error| {
            child
                .stopped()
                .unwrap_or_else(|| Failure::new("could not read its rows", error.to_string()))
        };
        let (remainder, mut earlier) = (plan.remainders.get(&slice), Held::new().file);
        let steps: Box<dyn Iterator<Item = Step>> = match remainder {
            Some(remainder) => {
                io::copy(&mut input.by_ref().take(remainder.bytes()), &mut earlier)
                    .map_err(no_scratch)?;
                earlier.rewind().map_err(no_scratch)?;
                self.adopt(remainder.heading.clone());
                Box::new(remainder.steps.iter().copied())
            }
            None => Box::new((span.start..span.start + span.count).map(|row| Step::Failed { row })),
        };
        let mut rows = Rows::new(plan, &self.setting.words, input).map_err(unreadable)?;
        let mut next = span.start;
        for step in steps {
            match step {
                Step::Written { bytes, rows } => {
                    self.keep(&mut earlier, bytes, rows).map_err(unreadable)?
                }
                Step::Failed { row } => {
                    (next..=row)
                        .try_for_each(|_| rows.advance())
                        .map_err(unreadable)?;
                    next = row + 1;
                    self.run_row(&rows, row)?;
                }
            }
        }
        Ok(())
    }

    /// An error ends the slice.
    fn run_row(&mut self, rows: &Rows<feed::Receiver>, row: u64) -> Result<(), Failure> {
        let retries = self.setting.plan.spec.retries;
        for number in 1..=retries + 1 {
            let (started, mut exit) = (self.sink.started.elapsed(), Exit::default());
            let output = self.attempt(rows, row, &mut exit);
            let total = &mut self.sink.outcome.exit;
            total.cpu_ms = Some(total.cpu_ms.unwrap_or(0) + exit.cpu_ms.unwrap_or(0));
            total.peak_memory_bytes = total.peak_memory_bytes.max(exit.peak_memory_bytes);
            total.code = Some(0);
            let failure = match self
                .setting
                .folder()
                .collect(output, Some(row), &mut self.sink)
            {
                Ok((heading, mut held)) => {
                    self.adopt(heading);
                    held.file.rewind().map_err(no_scratch)?;
                    let mut sizes = held.sizes.into_iter();
                    return sizes
                        .try_for_each(|(bytes, rows)| self.keep(&mut held.file, bytes, rows))
                        .map_err(no_scratch);
                }
                Err(failure) => self.child.stopped().map_or(Ok(failure), Err)?,
            };
            let failed = RowFailure {
                row,
                cells: rows.name(),
                number,
                retried: number <= retries,
                started_ms: started.as_millis() as u64,
                ended_ms: self.sink.started.elapsed().as_millis() as u64,
                exit,
                failure,
            };
            self.sink
                .note(Note::RowFailed(Box::new(failed)), Vec::new());
        }
        self.flush();
        self.has_failed_rows = true;
        self.note_step(Step::Failed { row });
        Ok(())
    }

    fn attempt(
        &mut self,
        rows: &Rows<feed::Receiver>,
        row: u64,
        exit: &mut Exit,
    ) -> Result<(Option<Heading>, Held), Failure> {
        let (setting, mut words) = (self.setting, rows.words());
        let alone = Slice {
            span: Some(Span {
                start: row,
                count: 1,
                ..Span::default()
            }),
            ..Slice::default()
        };
        // Given a bare name and a PATH of its own, Rust would fork this whole process to search it.
        let name = self
            .program
            .clone()
            .map(|path| std::mem::replace(&mut words[0], path));
        let mut command = setting.command(&words, Some(&alone));
        command.stdin(Stdio::null()).stdout(Stdio::piped());
        if let Some(name) = name {
            command.arg0(name);
        }
        let mut process = self.child.spawn(command, None)?;
        self.reader.restart(Cutter::without_slice(&setting.plan));
        let (mut output, mut stderr) = ((None, Held::new()), End::default());
        let pipe = self.read_pipes(&mut process, rows, &mut output, &mut stderr);
        *exit = self.child.reap(process.id());
        exit.stderr_end = match pipe {
            Some(pipe) => setting.stderr.collect_rest(pipe, stderr),
            None => setting.stderr.close(stderr),
        };
        self.child.judge(exit)?;
        self.reader.cut(true)?;
        self.hold(rows, &mut output)?;
        match (&self.done.heading, &output.0) {
            (Some(known), Some(own)) if !headings::agree(known, own, &setting.plan) => {
                Err(Failure::new(
                    format!("wrote {}", headings::describe(own)),
                    format!(
                        "an earlier row gave {}; make every row give the same, or, if the program prints no header, {}",
                        headings::describe(known),
                        rules::words::TAKE_LINES
                    ),
                ))
            }
            _ => Ok(output),
        }
    }

    /// Reads until the program has closed its stdout and has exited. Gives its stderr, if that is still open.
    fn read_pipes(
        &mut self,
        process: &mut process::Child,
        rows: &Rows<feed::Receiver>,
        output: &mut (Option<Heading>, Held),
        end: &mut End,
    ) -> Option<File> {
        let mut stdout = process
            .stdout
            .take()
            .map(|pipe| File::from(OwnedFd::from(pipe)));
        let mut stderr = process
            .stderr
            .take()
            .map(|pipe| File::from(OwnedFd::from(pipe)));
        while stdout.is_some() || stderr.is_some() && !child::has_exited(process.id(), false) {
            let wait_ms = if stdout.is_some() {
                FLUSH.as_millis() as i32
            } else {
                EXIT_POLL_MS
            };
            let [has_rows, has_text] =
                pipes::poll_all([stdout.as_ref(), stderr.as_ref()], libc::POLLIN, wait_ms);
            stderr.take_if(|pipe| has_text && !self.setting.stderr.read(pipe, end));
            stdout.take_if(|pipe| {
                has_rows
                    && !self
                        .read_rows(pipe, rows, output)
                        .unwrap_or_else(|failure| {
                            self.child.kill(failure);
                            false
                        })
            });
            if self.sink.flushed.elapsed() > FLUSH {
                self.flush();
            }
        }
        stderr
    }

    /// Reads once. False at the end.
    fn read_rows(
        &mut self,
        stdout: &mut File,
        rows: &Rows<feed::Receiver>,
        output: &mut (Option<Heading>, Held),
    ) -> Result<bool, Failure> {
        let has_more = self
            .reader
            .read(stdout, READ_BYTES.min(self.sink.piece_bytes))?;
        self.reader.cut(false)?;
        self.hold(rows, output)?;
        Ok(has_more)
    }

    /// Puts aside what has been cut, in the form that it has in the result.
    fn hold(
        &mut self,
        input: &Rows<feed::Receiver>,
        (heading, held): &mut (Option<Heading>, Held),
    ) -> Result<(), Failure> {
        let spec = &self.setting.plan.spec;
        let is_tagged = spec.mode == Mode::Each { tag: true };
        if let Some(mut own) = self.reader.cutter.take_heading() {
            if let Some(header) = &mut own.csv {
                if is_tagged {
                    *header = [&input.header_tag(), records::header_record(header)].concat();
                }
                end_line(header);
            }
            *heading = Some(own);
        }
        if self.reader.cutter.ready_bytes() == 0 {
            return Ok(());
        }
        let (mut bytes, rows) = self.reader.cutter.take_ready(None);
        if spec.output.format != Format::Binary {
            end_line(&mut bytes);
        }
        if !is_tagged {
            held.sizes.push((bytes.len() as u64, rows));
            return held.file.write_all(&bytes).map_err(no_scratch);
        }
        // Tags may be much longer than their rows, so they can make many pieces of one.
        let (tag, mut file) = (input.tag(), io::BufWriter::new(&mut held.file));
        let has_blanks = records::iter(Format::Csv, &bytes).count() as u64 > rows;
        for row in
            records::iter(Format::Csv, &bytes).filter(|row| !(has_blanks && records::is_blank(row)))
        {
            let len = (tag.len() + row.len()) as u64;
            match held
                .sizes
                .last_mut()
                .filter(|last| last.0 < self.sink.piece_bytes as u64)
            {
                Some(last) => *last = (last.0 + len, last.1 + 1),
                None => held.sizes.push((len, 1)),
            }
            file.write_all(&tag)
                .and_then(|()| file.write_all(row))
                .map_err(no_scratch)?;
        }
        file.flush().map_err(no_scratch)
    }

    /// The first heading of the slice goes to the master, ahead of any row.
    fn adopt(&mut self, heading: Option<Heading>) {
        if let Some(heading) = heading.filter(|_| self.done.heading.is_none()) {
            self.done.heading = Some(heading.clone());
            self.sink.note(Note::Heading(heading), Vec::new());
        }
    }

    /// Adds the next `bytes` of `source`, which are whole rows, to the slice's output.
    fn keep(&mut self, source: &mut impl Read, bytes: u64, rows: u64) -> io::Result<()> {
        if source.take(bytes).read_to_end(&mut self.unsent.0)? as u64 != bytes {
            self.unsent = Default::default();
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.unsent.1 += rows;
        if self.unsent.0.len() >= self.sink.piece_bytes {
            self.flush();
        }
        Ok(())
    }

    fn flush(&mut self) {
        if self.unsent.0.is_empty() {
            return;
        }
        let mut spare = self.sink.spare().unwrap_or_default();
        spare.clear();
        let (bytes, rows) = std::mem::replace(&mut self.unsent, (spare, 0));
        self.note_step(Step::Written {
            bytes: bytes.len() as u64,
            rows,
        });
        self.sink.piece(bytes, rows);
    }

    fn note_step(&mut self, step: Step) {
        if self.done.steps.len() <= MAX_STEPS {
            self.done.steps.push(step);
        }
    }
}

/// A program that leaves out its last newline would run into the next row's output.
fn end_line(text: &mut Vec<u8>) {
    if !text.ends_with(b"\n") {
        text.push(b'\n');
    }
}
