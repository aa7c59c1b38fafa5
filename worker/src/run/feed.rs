//! A slice's input, on its way from the rounds to the thread that uses it.

use std::io::{self, BufRead, Read, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

pub struct Sender {
    channel: mpsc::Sender<Vec<u8>>,
    queued: Arc<AtomicUsize>,
}

pub struct Receiver {
    channel: mpsc::Receiver<Vec<u8>>,
    queued: Arc<AtomicUsize>,
    piece: Vec<u8>,
    read: usize,
}

pub fn channel() -> (Sender, Receiver) {
    let ((sender, receiver), queued) = (mpsc::channel(), Arc::<AtomicUsize>::default());
    (
        Sender {
            channel: sender,
            queued: queued.clone(),
        },
        Receiver {
            channel: receiver,
            queued,
            piece: Vec::new(),
            read: 0,
        },
    )
}

impl Sender {
    /// The pieces that are not used up yet.
    pub fn queued(&self) -> usize {
        self.queued.load(Ordering::Acquire)
    }

    /// False if nobody reads any more.
    pub fn send(&self, piece: Vec<u8>) -> bool {
        piece.is_empty() || {
            self.queued.fetch_add(1, Ordering::Release);
            self.channel.send(piece).is_ok()
        }
    }
}

impl Receiver {
    /// Writes all the input to `target`. A program may stop reading, so after an error it is drained.
    pub fn copy_to(mut self, target: &mut impl Write) -> io::Result<()> {
        let mut written = Ok(());
        while let piece @ [_, ..] = self.fill_buf()? {
            let len = piece.len();
            written = written.and_then(|()| target.write_all(piece));
            self.consume(len);
        }
        written
    }
}

impl BufRead for Receiver {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.read == self.piece.len() {
            (self.piece, self.read) = (self.channel.recv().unwrap_or_default(), 0);
        }
        Ok(&self.piece[self.read..])
    }

    fn consume(&mut self, len: usize) {
        self.read += len;
        if len > 0 && self.read == self.piece.len() {
            self.queued.fetch_sub(1, Ordering::Release);
        }
    }
}

impl Read for Receiver {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.fill_buf()?.read(buffer)?;
        self.consume(len);
        Ok(len)
    }
}
