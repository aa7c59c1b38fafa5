//! Starts the program once for slice after slice.
//!
//! Nothing in its output marks where a slice ends, so rows are counted. A program may hold its
//! output back for as long as it likes, so it gets its next slice once it has read the last, and
//! several may be open at once. The newest stays open until the program exits, and so hears how that went.

use std::collections::VecDeque;
use std::fs::File;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use rules::words::counted;
use table::Format;
use wire::plan::RunPlan;

use super::child::Child;
use super::cutter::{Cutter, rows_for_each};
use super::environment::Setting;
use super::protocol::Failure;
use super::sink::{Reader, Sink};
use super::{feed, pipes, whole};

/// How often a program that has answered all its slices is looked at for a new one.
const IDLE_MS: i32 = 10;

#[derive(Default)]
struct Open {
    /// Oldest first, each with the time at which it was given.
    slices: VecDeque<(usize, Instant)>,
    has_exited: bool,
}

/// The slices that a program has been given, and that have not ended.
pub struct OpenSlices(Mutex<Open>);

impl OpenSlices {
    pub fn new(first: usize) -> Self {
        let open = Self(Mutex::default());
        open.add(first);
        open
    }

    fn lock(&self) -> MutexGuard<'_, Open> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// False if it is too late.
    pub fn add(&self, slice: usize) -> bool {
        let mut open = self.lock();
        if !open.has_exited {
            open.slices.push_back((slice, Instant::now()));
        }
        !open.has_exited
    }
}

struct Stream<'a> {
    plan: &'a RunPlan,
    child: &'a Child,
    open: &'a OpenSlices,
    reader: Reader,
    /// The slices that have ended, and their rows of output.
    answered: Vec<usize>,
    answered_rows: u64,
    is_miscounted: bool,
}

pub fn run(
    setting: &Setting,
    child: &Child,
    open: &OpenSlices,
    input: feed::Receiver,
    mut sink: Sink,
) {
    let mut stream = Stream {
        plan: &setting.plan,
        child,
        open,
        reader: Reader::new(Cutter::without_slice(&setting.plan)),
        answered: Vec::new(),
        answered_rows: 0,
        is_miscounted: false,
    };
    let mut command = setting.command(&setting.words, None);
    let exited = whole::use_pipes(&mut command, input).and_then(|stdin| {
        whole::follow(
            setting,
            child,
            command,
            Some(stdin),
            &mut sink,
            |stdout, sink| stream.read_all(stdout, sink),
        )
    });
    open.lock().has_exited = true;
    let done = exited.and_then(|()| match stream.cut(&mut sink, true)? {
        true => Ok(()),
        false => Err(stream.miscounted(&sink)),
    });
    stream.reader.flush(&mut sink);
    let exit = sink.outcome.exit.clone();
    while !open.lock().slices.is_empty() {
        sink.outcome.exit = exit.clone();
        sink.outcome.miscounted = stream
            .is_miscounted
            .then(|| std::mem::take(&mut stream.answered));
        stream.end_oldest(&mut sink, done.clone().err());
    }
}

impl Stream<'_> {
    fn rows_of(&self, slice: usize) -> u64 {
        self.plan.slices[slice].span.unwrap_or_default().count * rows_for_each(self.plan)
    }

    fn read_all(&mut self, stdout: &mut File, sink: &mut Sink) -> Result<(), Failure> {
        loop {
            if self.cut(sink, false)? {
                self.reader.flush(sink);
                self.child.pause_clock();
                if !pipes::poll(stdout, libc::POLLIN, IDLE_MS) {
                    continue;
                }
            }
            if !self.reader.read_into(sink, stdout)? {
                return Ok(());
            }
        }
    }

    /// Shares what has been read among the open slices. True if that answers them all.
    fn cut(&mut self, sink: &mut Sink, eof: bool) -> Result<bool, Failure> {
        loop {
            // Whatever has been read by now can only answer slices that are open by now.
            let (oldest, is_newest) = {
                let slices = &self.open.lock().slices;
                (slices[0].0, slices.len() == 1)
            };
            let rows = self.rows_of(oldest);
            self.reader.cutter.stop_after(self.answered_rows + rows);
            self.reader.cut_into(sink, eof)?;
            if sink.outcome.rows + self.reader.cutter.ready_rows() < rows {
                return Ok(false);
            }
            if is_newest {
                let may_be_blank = self.plan.spec.output.format == Format::Csv;
                let more = self.reader.uncut();
                let is_row = !more.is_empty() && (eof || more.contains(&b'\n'));
                return match !is_row || may_be_blank && more.trim_ascii().is_empty() {
                    true => Ok(true),
                    false => Err(self.miscounted(sink)),
                };
            }
            self.reader.flush(sink);
            self.end_oldest(sink, None);
            self.child.reset_clock();
            self.answered.push(oldest);
            self.answered_rows += rows;
        }
    }

    fn end_oldest(&self, sink: &mut Sink, failure: Option<Failure>) {
        if let Some((_, given)) = { self.open.lock().slices.pop_front() } {
            sink.started = sink.started.max(given);
            sink.outcome.queued_ms = (sink.started - given).as_millis() as u64;
        }
        sink.end(failure);
    }

    fn miscounted(&mut self, sink: &Sink) -> Failure {
        self.is_miscounted = true;
        let open: u64 = self
            .open
            .lock()
            .slices
            .iter()
            .map(|open| self.rows_of(open.0))
            .sum();
        let due = self.answered_rows + open;
        let written = self.answered_rows + sink.outcome.rows + self.reader.cutter.ready_rows();
        let what = match written < due {
            true => format!(
                "wrote {} for the {due} that it was given, ending",
                counted(written, "row")
            ),
            false => format!(
                "wrote more than the {} that it was given, ending",
                counted(due, "row")
            ),
        };
        Failure::new(
            what,
            "a streamed program must write one row for each row read, so that each can be put in its place; run it without --stream",
        )
    }
}
