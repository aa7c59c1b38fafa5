//! The user's program as the rounds see it: input goes in, and pieces and notes come out. A thread
//! of its own drives it, in the way of the job's mode.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::thread;

use wire::valid::Mode;

use super::child::Child;
use super::environment::Setting;
use super::protocol::{Failure, Piece};
use super::sink::{Output, QUEUED_PIECES, Sink};
use super::stream::OpenSlices;
use super::{each, feed, stream, whole};

pub struct Program {
    setting: Arc<Setting>,
    child: Arc<Child>,
    /// None once the program's stdin is to end.
    input: Option<feed::Sender>,
    input_left: u64,
    /// The start of the input that the program has had already: a later slice's header.
    input_skipped: u64,
    output: Receiver<Output>,
    recycled: Sender<Vec<u8>>,
    /// Only a streamed program has them.
    open: Option<Arc<OpenSlices>>,
    /// The slices whose end has not been taken.
    pub unended: usize,
}

impl Program {
    pub fn start(setting: &Arc<Setting>, slice: usize) -> Self {
        let plan = &setting.plan;
        let (input, for_stdin) = feed::channel();
        let (sink, output, recycled) = Sink::new(plan.tuning.piece_bytes);
        let mut program = Self {
            setting: setting.clone(),
            child: Arc::new(Child::new(&plan.spec)),
            input: Some(input),
            input_left: plan.input_bytes(slice),
            input_skipped: 0,
            output,
            recycled,
            open: (plan.spec.mode == Mode::Stream).then(|| Arc::new(OpenSlices::new(slice))),
            unended: 1,
        };
        let (setting, child, open) = (setting.clone(), program.child.clone(), program.open.clone());
        thread::spawn(move || match open {
            Some(open) => stream::run(&setting, &child, &open, for_stdin, sink),
            None if setting.plan.spec.is_each() => {
                each::run(&setting, &child, slice, for_stdin, sink)
            }
            None => whole::run(&setting, &child, slice, for_stdin, sink),
        });
        program.feed(&[]);
        program
    }

    /// Gives a streamed program one more slice. False if it can take none.
    pub fn add_slice(&mut self, slice: usize) -> bool {
        let is_added =
            self.input.is_some() && self.open.as_ref().is_some_and(|open| open.add(slice));
        if is_added {
            let plan = &self.setting.plan;
            (self.input_left, self.input_skipped) = (plan.input_bytes(slice), plan.header.bytes);
            self.unended += 1;
        }
        is_added
    }

    pub fn wants_input(&self) -> bool {
        self.input_left > 0
            && self
                .input
                .as_ref()
                .is_some_and(|input| input.queued() < QUEUED_PIECES)
    }

    pub fn wants_slice(&self) -> bool {
        let is_written = self.input.as_ref().is_some_and(|input| input.queued() == 0);
        self.input_left == 0 && is_written && self.child.has_read_all()
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        let skipped = self.input_skipped.min(bytes.len() as u64);
        self.input_skipped -= skipped;
        self.input_left -= bytes.len() as u64;
        self.input
            .take_if(|input| !input.send(bytes[skipped as usize..].to_vec()));
        if self.open.is_none() {
            self.close();
        }
    }

    /// Ends the program's input, unless part of a slice is still to come.
    pub fn close(&mut self) {
        self.input.take_if(|_| self.input_left == 0);
    }

    pub fn tick(&self) {
        self.child.tick();
    }

    pub fn next_output(&self) -> Option<Output> {
        self.output.try_recv().ok()
    }

    /// Takes back a piece that has been sent.
    pub fn recycle(&self, piece: Piece) {
        if !piece.bytes.is_empty() {
            let _ = self.recycled.send(piece.bytes);
        }
    }

    pub fn kill(&mut self, why: Failure) {
        self.child.stop(why);
        self.input = None;
    }
}
