//! A program's stdout on its way to the rounds: cut into rows, and sent in pieces with checksums.

use std::fs::File;
use std::io::{self, Read};
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::time::{Duration, Instant};

use wire::Checksum;

use super::cutter::Cutter;
use super::pace::Pace;
use super::pipes;
use super::protocol::{Failure, Note, Outcome, Piece};

/// Pieces that may wait on each side of the program.
pub const QUEUED_PIECES: usize = 2;
pub const READ_BYTES: usize = 256 << 10;
const LONG_OUTPUT_BYTES: u64 = 1 << 20;
/// Rows that come slowly are still sent on this often.
pub const FLUSH: Duration = Duration::from_millis(250);

pub enum Output {
    Piece(Piece),
    /// With its frame's data.
    Note(Note, Vec<u8>),
}

/// Takes what one slice after another gives, and keeps count of the current one.
pub struct Sink {
    sender: SyncSender<Output>,
    /// Buffers that have been sent. Using them again saves allocating fresh pages.
    spare: Receiver<Vec<u8>>,
    pub piece_bytes: usize,
    pub outcome: Outcome,
    pub started: Instant,
    pub waited: Duration,
    pub flushed: Instant,
}

impl Sink {
    /// Also gives the end from which the rounds take, and that to which they return buffers.
    pub fn new(piece_bytes: usize) -> (Self, Receiver<Output>, Sender<Vec<u8>>) {
        let ((sender, output), (recycled, spare)) =
            (mpsc::sync_channel(QUEUED_PIECES), mpsc::channel());
        let sink = Self {
            sender,
            spare,
            piece_bytes,
            outcome: Outcome::default(),
            started: Instant::now(),
            waited: Duration::ZERO,
            flushed: Instant::now(),
        };
        (sink, output, recycled)
    }

    /// Waits while the master is behind, which in turn makes the program wait.
    fn send(&mut self, output: Output) {
        let started = Instant::now();
        let _ = self.sender.send(output);
        self.waited += started.elapsed();
    }

    pub fn note(&mut self, note: Note, data: Vec<u8>) {
        self.send(Output::Note(note, data));
    }

    pub fn spare(&self) -> Option<Vec<u8>> {
        self.spare.try_recv().ok()
    }

    /// `bytes` are whole rows, and not empty.
    pub fn piece(&mut self, bytes: Vec<u8>, rows: u64) {
        let checksum = Checksum::of(&bytes);
        self.outcome.rows += rows;
        self.outcome.bytes += bytes.len() as u64;
        self.outcome.checksum = self.outcome.checksum.then(checksum, bytes.len() as u64);
        self.send(Output::Piece(Piece {
            bytes,
            rows,
            checksum,
        }));
        self.flushed = Instant::now();
    }

    /// Ends the current slice. The next one's time starts now.
    pub fn end(&mut self, failure: Option<Failure>) {
        let outcome = Outcome {
            failure,
            elapsed_ms: self.started.elapsed().as_millis() as u64,
            waited_ms: self.waited.as_millis() as u64,
            ..std::mem::take(&mut self.outcome)
        };
        self.note(Note::End(Box::new(outcome)), Vec::new());
        (self.started, self.waited) = (Instant::now(), Duration::ZERO);
    }
}

/// Reads a program's stdout into a cutter.
pub struct Reader {
    pub cutter: Cutter,
    /// What is read goes in here. Its first `unread` bytes have not been cut.
    buffer: Vec<u8>,
    unread: usize,
    pace: Pace,
}

impl Reader {
    pub fn new(cutter: Cutter) -> Self {
        Self {
            cutter,
            buffer: Vec::new(),
            unread: 0,
            pace: Pace::default(),
        }
    }

    /// Goes on to another program's stdout, with the same memory.
    pub fn restart(&mut self, cutter: Cutter) {
        (self.cutter, self.unread) = (cutter, 0);
    }

    pub fn uncut(&self) -> &[u8] {
        &self.buffer[..self.unread]
    }

    /// Reads once, and at most `most` bytes. False at the end.
    pub fn read(&mut self, stdout: &mut File, most: usize) -> Result<bool, Failure> {
        let end = self.unread + most;
        if self.buffer.len() < end {
            // Zeroed memory comes fresh from the allocator, and is not touched until it is used.
            let mut larger = vec![0; end.max(2 * self.buffer.len())];
            larger[..self.unread].copy_from_slice(self.uncut());
            self.buffer = larger;
        }
        match stdout.read(&mut self.buffer[self.unread..end]) {
            Ok(len) => {
                self.unread += len;
                Ok(len > 0)
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Ok(true),
            Err(error) => Err(Failure::new("could not be read from", error.to_string())),
        }
    }

    pub fn cut(&mut self, eof: bool) -> Result<(), Failure> {
        if let taken @ 1.. = self.cutter.take(&self.buffer[..self.unread], eof)? {
            self.buffer.copy_within(taken..self.unread, 0);
            self.unread -= taken;
        }
        if self.unread > table::MAX_ROW_BYTES {
            return Err(Failure::new(
                "printed a row of more than 16 MiB",
                "end each row with a newline and close every quote, or use binary output",
            ));
        }
        Ok(())
    }

    /// Cuts, and sends on the heading if that has come.
    pub fn cut_into(&mut self, sink: &mut Sink, eof: bool) -> Result<(), Failure> {
        let cut = self.cut(eof);
        if let Some(heading) = self.cutter.take_heading() {
            sink.note(Note::Heading(heading), Vec::new());
        }
        cut
    }

    /// Reads once, after sending on the rows that fill a piece or have waited long enough.
    pub fn read_into(&mut self, sink: &mut Sink, stdout: &mut File) -> Result<bool, Failure> {
        let comes_soon =
            |left: Duration| pipes::poll(stdout, libc::POLLIN, left.as_millis() as i32);
        self.pace.pause();
        let ready = self.cutter.ready_bytes();
        if ready >= sink.piece_bytes
            || ready > 0
                && !FLUSH
                    .checked_sub(sink.flushed.elapsed())
                    .is_some_and(comes_soon)
        {
            self.flush(sink);
        }
        let (before, most) = (self.unread, READ_BYTES.min(sink.piece_bytes));
        let has_more = self.read(stdout, most)?;
        // A pause delays the slice's end, which only a long output makes up for.
        let is_long = sink.outcome.bytes >= LONG_OUTPUT_BYTES;
        let most = most.min(pipes::capacity(stdout));
        self.pace
            .note(self.unread - before, most, has_more && is_long);
        Ok(has_more)
    }

    pub fn flush(&mut self, sink: &mut Sink) {
        if self.cutter.ready_bytes() > 0 {
            let (bytes, rows) = self.cutter.take_ready(sink.spare());
            sink.piece(bytes, rows);
        }
    }
}
