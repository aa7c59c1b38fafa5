//! What a call has begun, until it or its request completes.

use std::sync::Arc;

use mpi_model::Bytes;
use trace_format::{Completion, Operation, Record};

use super::capture::Collecting;
use super::in_flight::{Overlap, WatchId, in_flight};
use super::operations::{self, Number};
use super::prepared::Prepared;
use super::thread::{Probed, Thread};
use crate::abi::status::Status;

#[derive(Default)]
pub struct Transfer {
    /// Its send or collective, then its receive; likewise `numbers`.
    pub operations: [Option<Operation>; 2],
    pub numbers: [Option<Number>; 2],
    pub bytes: Bytes,
    pub is_wildcard: bool,
    pub watch: Option<WatchId>,
    pub collecting: Option<Box<Collecting>>,
    /// Of a blocking receive, with a pending buffer.
    overlap: Option<Overlap>,
}

impl Transfer {
    /// Compares the call's buffers with those in flight. With `watch`, they are in flight from now on.
    pub fn add_buffers(&mut self, prepared: &Arc<Prepared>, watch: bool) {
        self.bytes = prepared.bytes;
        let mut in_flight = in_flight();
        let clash = in_flight.compare(prepared);
        match watch {
            true => self.watch = in_flight.watch(prepared, clash),
            false => self.overlap = clash.overlap,
        }
    }

    /// Looks whether the program has stored into the receive buffer.
    pub fn look(&self) {
        self.watch
            .into_iter()
            .for_each(|id| _ = in_flight().look(id));
    }

    /// Call this once it has completed without an error.
    pub fn capture(&mut self) {
        if let Some(collecting) = self.collecting.take() {
            collecting.finish();
        }
    }

    pub fn stop_watching(&mut self) {
        self.watch
            .take()
            .into_iter()
            .for_each(|id| in_flight().release(id));
    }

    pub fn needs_status(&self) -> bool {
        self.is_wildcard || self.overlap.is_some()
    }

    /// Records what its receive took. Returns false if that was a wildcard's, and is not known.
    /// `has_status` tells if the program, too, looks at the status.
    pub fn record_received(&self, status: Option<Status>, has_status: bool) -> bool {
        if let Some(overlap) = &self.overlap {
            overlap.settle(status);
        }
        let Some(number) = self.numbers[1].filter(|_| self.is_wildcard) else {
            return true;
        };
        let envelope = status.and_then(Status::envelope);
        let record = |(from, tag)| {
            operations::write(number, |later| Record::Received {
                later,
                from,
                tag,
                has_status,
            })
        };
        envelope.map(record).is_some()
    }

    pub fn record_completion(&self, how: Completion) {
        for &number in self.numbers.iter().flatten() {
            operations::write(number, |later| Record::Completed { later, how });
        }
    }
}

/// Records the call's send and its receive.
pub fn post(thread: &mut Thread, prepared: &Prepared, transfer: &mut Transfer) {
    transfer.operations = prepared.messages;
    for (number, operation) in transfer.numbers.iter_mut().zip(prepared.messages) {
        let mut preface = None;
        if let Some(Operation::Receive { comm, peer, tag }) = operation {
            transfer.is_wildcard = peer.is_none() || tag.is_none();
            let is_its = |probed: &mut Probed| {
                probed.comm == comm && probed.from.is_none_or(|from| peer == Some(from))
            };
            preface = thread.probed.take_if(is_its).map(|probed| Record::Probed {
                any_source: probed.any_source && probed.from.is_some(),
                any_tag: probed.any_tag,
            });
        }
        *number = prepared
            .id
            .zip(operation)
            .and_then(|(id, operation)| operations::begin(thread, id, operation, preface));
    }
}
