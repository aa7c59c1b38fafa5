//! The intercommunicator between a master and its workers, and what must be stopped with it.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

use ::mpi::ffi;

pub(super) struct Connection {
    pub comm: ffi::MPI_Comm,
    /// Whether `MPI_Comm_spawn` made it, so that it must be disconnected rather than freed.
    pub spawned: bool,
    pub heartbeat: Option<Background>,
}

impl Connection {
    pub fn new(comm: ffi::MPI_Comm, spawned: bool) -> Self {
        Self {
            comm,
            spawned,
            heartbeat: None,
        }
    }
}

/// A thread that is told to stop by the closing of its channel.
pub(super) struct Background {
    stop: Sender<()>,
    thread: JoinHandle<()>,
}

impl Background {
    pub fn start(work: impl FnOnce(Receiver<()>) + Send + 'static) -> Self {
        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || work(stopped));
        Self { stop, thread }
    }

    pub fn stop(self) {
        drop(self.stop);
        let _ = self.thread.join();
    }
}
